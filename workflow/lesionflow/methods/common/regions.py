"""Screening, binarisation and maps of regional damage, for all region-level methods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.core.cohort import Cohort
from lesionflow.core.result import Result
from lesionflow.core.spatial import IndexedVolume
from lesionflow.exceptions import InputError
from lesionflow.methods.base import AnalysisContext, ScoreAnalysis
from lesionflow.methods.common.samples import build_exclusion_table, stack_score_tables
from lesionflow.stats.collinearity import (
    COLLINEARITY_THRESHOLD,
    compute_correlations,
    find_informative_columns,
)

OK, NOT_ASSESSABLE, NOT_SEPARABLE = "ok", "not assessable", "not separable"
MIN_REPORTED_CORRELATION = 0.8  # the threshold of Ofir-Geva et al. (2022), figure 4


def screen_regions(damage: pd.DataFrame, min_participants: int) -> pd.DataFrame:
    """Return a row per region: its count of damaged participants, status and collinear regions."""
    values, names = damage.to_numpy(), damage.columns
    is_assessable = find_informative_columns(values, min_participants)
    is_collinear = compute_correlations(values) >= COLLINEARITY_THRESHOLD
    is_collinear &= is_assessable & is_assessable[:, None]
    status = np.select(
        [~is_assessable, is_collinear.any(axis=1)], [NOT_ASSESSABLE, NOT_SEPARABLE], OK
    )
    return pd.DataFrame(
        {
            "region": names,
            "patients_damaged": np.count_nonzero(values, axis=0),
            "status": status,
            "same_as": [", ".join(names[row]) for row in is_collinear],
        }
    )


def find_correlated_pairs(damage: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs of regions with highly correlated damage, in descending order of `r`."""
    correlations = np.triu(compute_correlations(damage.to_numpy()))
    first, second = np.nonzero(correlations >= MIN_REPORTED_CORRELATION)
    names = {"region": damage.columns[first], "other": damage.columns[second]}
    pairs = pd.DataFrame(names | {"r": correlations[first, second]})
    return pairs.sort_values("r", ascending=False, kind="stable", ignore_index=True)


def create_region_maps(
    cohort: Cohort, regions: pd.DataFrame, column: str
) -> dict[str, dict[str, IndexedVolume]]:
    """Return two atlas maps of `regions[column]` per score, or no maps without an atlas.

    The map `column` has the regions with status `OK`, and `{column}_detected` the detected ones.
    """
    if cohort.atlas is None:
        return {}
    return {
        str(score): {
            column: cohort.atlas.create_region_map(
                rows["region"], rows[column].where(rows["status"] == OK)
            ),
            f"{column}_detected": cohort.atlas.create_region_map(
                rows["region"], rows[column].where(rows["detected"])
            ),
        }
        for score, rows in regions.groupby("score", sort=False)
    }


def check_region_count(cohort: Cohort, max_count: int) -> None:
    """Raise `InputError` unless the cohort has 2 to `max_count` regions."""
    region_count = cohort.damage.shape[1]
    if region_count == 0:
        raise InputError("the analysis requires regions. Give the cohort an `atlas`.")
    if not 2 <= region_count <= max_count:
        raise InputError(
            f"the analysis requires 2 to {max_count:,} regions; the cohort has {region_count:,}."
        )


def build_region_result(
    settings: ScoreAnalysis,
    context: AnalysisContext,
    outputs_by_score: Mapping[str, Any],
    **scalars: Any,
) -> Result:
    """Assemble the result of a Shapley analysis. `scalars` are added to its summary.

    Each value of `outputs_by_score` maps `summary` to that score's summary, and each table name to
    that table's columns.
    """
    cohort = context.cohorts[settings.cohort]
    table_names = [name for name in outputs_by_score[settings.score[0]] if name != "summary"]
    tables = {
        name: stack_score_tables(
            {score: output[name] for score, output in outputs_by_score.items()}
        )
        for name in table_names
    }
    tables["left_out"] = build_exclusion_table(cohort, settings.score, settings.get_column_names())
    summary = settings.build_summary(context, regions=cohort.damage.shape[1], **scalars)
    summary["scores"] = {score: output["summary"] for score, output in outputs_by_score.items()}
    return Result(summary, tables, maps=create_region_maps(cohort, tables["regions"], "shapley"))


def binarise_damage(
    damage: np.ndarray, reference_damage: np.ndarray, cutoff: float | None = None
) -> np.ndarray:
    """Return where `damage`, of shape (row_count, region_count), is positive and at least `cutoff`.

    The default cutoff of a region is the median of its non-zero values in `reference_damage`.
    """
    threshold = cutoff or _compute_nonzero_medians(reference_damage)
    return (damage > 0) & (damage >= threshold)


def _compute_nonzero_medians(damage: np.ndarray) -> np.ndarray:
    """Return the median of each column's non-zero values, or 0 if it has none."""
    row_count, zero_counts = len(damage), (damage == 0).sum(axis=0)
    # Zeros sort first. The two middle indices are equal for an odd number of non-zero values.
    middle_indices = (zero_counts + row_count - np.array([[1], [0]])) // 2
    middle_indices = np.minimum(middle_indices, row_count - 1)
    return np.take_along_axis(np.sort(damage, axis=0), middle_indices, axis=0).mean(axis=0)
