"""An analysis's results without the statistics and counts of small groups of participants."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.core.cohort import Cohort
from lesionflow.core.result import Result
from lesionflow.methods.base import Analysis
from lesionflow.methods.compare.groups import describe_column
from lesionflow.methods.compare.plan import build_families
from lesionflow.methods.compare.settings import CompareSettings

MIN_GROUP_SIZE = 5
POOLED_LEVEL, SUPPRESSED = "other", "suppressed"
# Maps with a value per voxel that is computed from the participants lesioned there.
_VOXEL_MAP_PREFIXES = {"vlsm": "", "svr_lsm": "", "decoding": "voxel"}


def suppress_small_groups(
    result: Result, analysis: Analysis, cohorts: Mapping[str, Cohort]
) -> Result:
    """Model coefficients, such as Shapley values, are fitted to the whole sample and remain."""
    if isinstance(analysis, CompareSettings):
        return replace(
            result, tables=result.tables | _suppress_comparison(result, analysis, cohorts)
        )
    if analysis.method == "anomaly":
        return _suppress_anomaly_groups(result)
    tables = dict(result.tables)
    if "patients_damaged" in tables.get("regions", ()):
        tables |= _suppress_rare_regions(result)
    if analysis.method in ("vlsm", "svr_lsm"):
        tables |= _suppress_mapping_tables(result, cohorts)
    return replace(result, tables=tables)


def get_public_voxels(
    result: Result, cohorts: Mapping[str, Cohort], score: str, map_name: str
) -> np.ndarray | None:
    """Return a flat mask of the voxels that a map may show, or None if it may show all."""
    settings, prefix = result.summary["settings"], _VOXEL_MAP_PREFIXES.get(result.summary["method"])
    if (
        prefix is None
        or not map_name.startswith(prefix)
        or settings["min_patients"] >= MIN_GROUP_SIZE
    ):
        return None
    cohort = cohorts[settings["cohort"]]
    if settings.get("level") == "region":
        assert cohort.atlas
        rows = result.regions[result.regions["score"] == score]
        region_map = cohort.atlas.create_region_map(rows["region"], rows["stat"].notna())
        return region_map.values[region_map.codes] > 0
    assert cohort.lesions
    ids = cohort.get_complete_case_ids([score, *settings.get("covariates", [])]).tolist()
    overlap = cohort.lesions.select_participants(ids).count_overlap()
    return np.minimum(overlap, len(ids) - overlap) >= MIN_GROUP_SIZE


def _is_small(counts: Any) -> Any:
    return (counts > 0) & (counts < MIN_GROUP_SIZE)


def _blank(table: pd.DataFrame, rows: Any, columns: list[str]) -> pd.DataFrame:
    return table.assign(**{column: table[column].mask(rows) for column in columns})


def _suppress_rare_regions(result: Result) -> dict[str, pd.DataFrame]:
    is_rare = _is_small(result.regions["patients_damaged"])
    rare_keys = pd.MultiIndex.from_frame(result.regions.loc[is_rare, ["score", "region"]])

    def find_rare_rows(table: pd.DataFrame, column: str) -> np.ndarray:
        return pd.MultiIndex.from_frame(table[["score", column]]).isin(rare_keys)

    tables = {"regions": _blank(result.regions, is_rare, ["patients_damaged"])}
    if (pairs := result.tables.get("pairs")) is not None:
        tables["pairs"] = pairs[~find_rare_rows(pairs, "region") & ~find_rare_rows(pairs, "other")]
    if (table := result.tables.get("comparisons")) is not None:
        columns = ["median_overlap", "vlsm_sample", "vlsc", "vlsc_partial"]
        tables["comparisons"] = _blank(table, find_rare_rows(table, "region"), columns)
    return tables


def _suppress_mapping_tables(
    result: Result, cohorts: Mapping[str, Cohort]
) -> dict[str, pd.DataFrame]:
    settings, regions = result.summary["settings"], result.regions
    if settings["min_patients"] >= MIN_GROUP_SIZE:
        return {}
    if settings["level"] == "region":
        sizes = {score: details["patients"] for score, details in result.summary["scores"].items()}
        lesioned = regions["patients_lesioned"]
        is_small = _is_small(lesioned) | _is_small(regions["score"].map(sizes) - lesioned)
        return {"regions": _blank(regions, is_small, ["stat", "p_corrected", "patients_lesioned"])}
    # A region's or a cluster's peak may lie in a voxel that few participants share.
    clusters, lesions = result.clusters, cohorts[settings["cohort"]].lesions
    assert lesions
    indices = np.round(
        (clusters[list("xyz")].to_numpy() - lesions.grid.origin) / lesions.grid.spacing
    )
    peaks = np.ravel_multi_index(tuple(indices.astype(int).T), lesions.grid.shape, order="F")
    is_public = np.zeros(len(clusters), bool)
    for score, rows in clusters.groupby("score").indices.items():
        voxels = get_public_voxels(result, cohorts, str(score), "stat")
        is_public[rows] = voxels is None or voxels[peaks[rows]]
    return {"regions": regions.assign(stat=np.nan), "clusters": clusters[is_public]}


def _suppress_comparison(
    result: Result, settings: CompareSettings, cohorts: Mapping[str, Cohort]
) -> dict[str, pd.DataFrame]:
    groups = result.groups.copy()
    families, is_first = build_families(settings, cohorts)
    for index, row in groups.iterrows():
        column = families[row["family"]][row["variable"]]
        parts = {"first": column[is_first].dropna(), "second": column[~is_first].dropna()}
        cells = {key: _describe_public_column(part) for key, part in parts.items()}
        groups.loc[index, list(cells)] = list(cells.values())
        if SUPPRESSED in cells.values() or any(map(_has_small_level, parts.values())):
            groups.loc[index, ["p_value", "q_value"]] = np.nan  # it would determine the count
    return {"groups": groups}


def _has_small_level(column: pd.Series) -> bool:
    return column.dtype.kind != "f" and bool(_is_small(column.value_counts()).any())


def _describe_public_column(column: pd.Series) -> str:
    if _is_small(len(column)) or (column.dtype == bool and _has_small_level(column)):
        return SUPPRESSED
    if column.dtype.kind in "fb" or column.empty:
        return describe_column(column)
    counts = _pool_small_levels(column.value_counts().sort_index().to_dict())
    if list(counts) == [POOLED_LEVEL]:
        return SUPPRESSED
    return ", ".join(f"{level}: {count}" for level, count in counts.items())


def _pool_small_levels(counts: Mapping[Any, int]) -> dict[Any, int]:
    """Pool the rarest levels until the pool is large, so that no subtraction gives a small count."""
    pooled_count, kept = 0, dict(counts)
    for level in sorted(counts, key=counts.__getitem__):
        if _is_small(counts[level]) or _is_small(pooled_count):
            pooled_count += kept.pop(level)
    return kept | {POOLED_LEVEL: kept.get(POOLED_LEVEL, 0) + pooled_count} if pooled_count else kept


def _suppress_anomaly_groups(result: Result) -> Result:
    summary = result.summary
    groups = {k: v for k, v in summary["groups"].items() if v["patients"] >= MIN_GROUP_SIZE}
    classifications = {
        column: details | {"classes": _pool_small_levels(details["classes"])}
        for column, details in summary["classifications"].items()
    }
    maps = {group: names for group, names in summary["files"]["maps"].items() if group in groups}
    normal = result.normal_range
    tables = {
        "regions": result.regions[result.regions["group"].isin(groups)],
        "top_regions": result.top_regions[result.top_regions["people"] >= MIN_GROUP_SIZE],
        "normal_range": _blank(normal, _is_small(normal["controls"]), ["mean", "sd"]),
    }
    changes = {"groups": groups, "classifications": classifications}
    changes["files"] = summary["files"] | {"maps": maps}
    return replace(result, summary=summary | changes, tables=result.tables | tables)
