"""The tables and maps of anomaly mapping, from the results of its tasks.

Individual `weights` have shape (participants, regions).
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lesionflow.compute.tasks import ResultLoader, concatenate_results
from lesionflow.core.cohort import ID
from lesionflow.core.result import Result
from lesionflow.core.spatial import Atlas, IndexedVolume
from lesionflow.methods.anomaly.classify import build_feature_matrix
from lesionflow.methods.anomaly.maps import compute_log_ratios, scale_to_unit_range
from lesionflow.methods.anomaly.settings import AnomalySettings
from lesionflow.methods.anomaly.task_graph import MIN_GROUP_SIZE, AnomalyTaskGraph
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.regions import NOT_ASSESSABLE, OK
from lesionflow.methods.common.samples import build_reason_table
from lesionflow.stats.corrections import (
    compute_fwer_p_values,
    compute_permutation_p_values,
    standardise_columns,
)
from lesionflow.utils.typing import Arrays

TABLE_COLUMNS = {
    "regions": [
        "group",
        "region",
        "anomaly",
        "z_group",
        "z_individual",
        "p_corrected",
        "detected",
        "status",
    ],
    "top_regions": ["group", "subgroup", "people", "region", "share"],
    "importance": ["column", "region", "importance"],
    "projection": ["column", ID, "class", "first", "second"],
}
METRIC_NAMES = ("accuracy", "balanced_accuracy", "auc")


class _Classification(NamedTuple):
    importance: pd.DataFrame
    projection: pd.DataFrame
    summary: dict[str, Any]


def build_result(
    settings: AnomalySettings,
    context: AnalysisContext,
    graph: AnomalyTaskGraph,
    load_result: ResultLoader,
) -> Result:
    """Return the summary, tables and maps of the analysis."""
    cohort = context.cohorts[settings.cohort]
    assert cohort.series
    individual_maps = dict(load_result(graph.individual_task))
    region_names, weights = cohort.series.regions, individual_maps["weights"]
    group_tables = {
        group: _build_group_table(settings, graph, group, region_names, load_result)
        for group in graph.group_tasks
    }
    classifications = {
        name: _summarise_classification(
            settings, graph, name, region_names, individual_maps, dict(load_result(task))
        )
        for name, task in graph.classification_tasks.items()
    }
    frames_by_table: dict[str, Iterable[pd.DataFrame]] = {
        "regions": group_tables.values(),
        "top_regions": _iterate_top_region_tables(settings, graph, region_names, weights),
        "importance": [result.importance for result in classifications.values()],
        "projection": [result.projection for result in classifications.values()],
    }
    tables = {
        name: _concatenate_frames(name, list(frames)) for name, frames in frames_by_table.items()
    }
    exclusion_reasons = cohort.get_exclusion_reasons([settings.group])
    tables |= {
        "individual": _build_individual_table(settings, graph, region_names, weights),
        "normal_range": _build_normal_range_table(graph, region_names, weights),
        "left_out": build_reason_table({settings.group: exclusion_reasons}),
    }
    summary = settings.build_summary(
        context,
        regions=len(region_names),
        volumes=cohort.series.values.shape[2],
        standardised=bool(cohort.series.standardised.any()),
        controls=int(graph.is_control.sum()),
        groups=_summarise_groups(settings, graph, group_tables),
        classifications={name: result.summary for name, result in classifications.items()},
    )
    maps = {
        group: _create_group_maps(cohort.atlas, region_names, group, table, tables["top_regions"])
        for group, table in group_tables.items()
        if cohort.atlas
    }
    return Result(summary, tables, maps=maps)


def _create_frame(table_name: str, columns: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(TABLE_COLUMNS[table_name], columns, strict=True)))


def _concatenate_frames(table_name: str, frames: list[pd.DataFrame]) -> pd.DataFrame:
    if not frames:
        return pd.DataFrame(columns=TABLE_COLUMNS[table_name])
    return pd.concat(frames, ignore_index=True)


def _summarise_groups(
    settings: AnomalySettings, graph: AnomalyTaskGraph, group_tables: Mapping[str, pd.DataFrame]
) -> dict[str, dict[str, Any]]:
    """Return each group's size and detected regions, which are None for a group without a map."""
    detected = {
        group: table.query("detected")["region"].tolist() for group, table in group_tables.items()
    }
    sizes = graph.participants.loc[~graph.is_control, settings.group].value_counts().sort_index()
    return {
        group: {"patients": size, "detected": detected.get(group)} for group, size in sizes.items()
    }


def _create_group_maps(
    atlas: Atlas,
    region_names: list[str],
    group: str,
    group_table: pd.DataFrame,
    top_regions: pd.DataFrame,
) -> dict[str, IndexedVolume]:
    is_whole_group = (top_regions["group"] == group) & (top_regions["subgroup"] == "all")
    columns = {
        "anomaly": group_table["anomaly"],
        "z": group_table["z_individual"],
        "z_detected": group_table["z_individual"].where(group_table["detected"]),
        "top_share": top_regions.loc[is_whole_group, "share"],
    }
    return {name: atlas.create_region_map(region_names, values) for name, values in columns.items()}


def _compute_deviations(weights: np.ndarray, is_control: np.ndarray) -> np.ndarray:
    """Return each log ratio's t score against the controls, leaving a control out of its own."""
    log_ratios = compute_log_ratios(weights)
    is_reference = is_control[:, None] & ~np.isnan(log_ratios)
    reference = np.where(is_reference, log_ratios, 0)
    counts, sums, sums_of_squares = (
        terms.sum(axis=0) - terms
        for terms in (is_reference.astype(float), reference, reference * reference)
    )
    counts[counts < 3] = np.nan
    control_variance = (sums_of_squares - sums**2 / counts) / (counts - 1)
    variance = control_variance * (1 + 1 / counts)  # of a new value's difference from the mean
    return (log_ratios - sums / counts) / np.sqrt(np.where(variance > 1e-18, variance, np.nan))


def _build_individual_table(
    settings: AnomalySettings, graph: AnomalyTaskGraph, region_names: list[str], weights: np.ndarray
) -> pd.DataFrame:
    columns = {
        ID: graph.participants.index.repeat(len(region_names)),
        "group": graph.participants[settings.group].to_numpy().repeat(len(region_names)),
        "region": np.tile(region_names, len(weights)),
        "anomaly": scale_to_unit_range(weights).ravel(),
        "weight": weights.ravel(),
        "deviation": _compute_deviations(weights, graph.is_control).ravel(),
    }
    return pd.DataFrame(columns)


def _build_normal_range_table(
    graph: AnomalyTaskGraph, region_names: list[str], weights: np.ndarray
) -> pd.DataFrame:
    control_maps = pd.DataFrame(scale_to_unit_range(weights))[graph.is_control]
    columns = {
        "region": region_names,
        "controls": control_maps.count(),
        "mean": control_maps.mean(),
        "sd": control_maps.std(),
    }
    return pd.DataFrame(columns)


def _build_group_table(
    settings: AnomalySettings,
    graph: AnomalyTaskGraph,
    group: str,
    region_names: list[str],
    load_result: ResultLoader,
) -> pd.DataFrame:
    """Test both contrasts of `group` with one threshold, Bonferroni-corrected over the groups.

    A region that is unusable in any member of the group, or in any control, is not tested.
    """
    tasks = graph.group_tasks[group]
    usable = load_result(tasks[0])["usable"]
    weights = concatenate_results(load_result, tasks, "weights")
    z_group = standardise_columns(compute_log_ratios(weights))
    z_individual = standardise_columns(concatenate_results(load_result, tasks, "differences"))
    statistics = np.maximum(np.abs(z_group), np.abs(z_individual))
    null_statistics = np.partition(statistics[1:], -settings.v, axis=1)[:, -settings.v]
    p_values = compute_fwer_p_values(statistics[0], null_statistics) * len(graph.group_tasks)
    anomaly = scale_to_unit_range(weights[0])
    values = np.full((4, len(region_names)), np.nan)
    values[:, usable] = anomaly, z_group[0], z_individual[0], np.minimum(p_values, 1)
    is_detected, status = values[-1] <= settings.alpha, np.where(usable, OK, NOT_ASSESSABLE)
    return _create_frame("regions", [group, region_names, *values, is_detected, status])


def _iterate_top_region_tables(
    settings: AnomalySettings, graph: AnomalyTaskGraph, region_names: list[str], weights: np.ndarray
) -> Iterator[pd.DataFrame]:
    """Yield, per subgroup, the fraction of participants with each region among their highest.

    Subgroups below `MIN_GROUP_SIZE` are omitted, because they would disclose individual maps.
    """
    top_count = max(1, round(settings.top * len(region_names)))
    is_top = pd.DataFrame(weights).rank(axis=1, ascending=False, method="first") <= top_count
    for group, members in graph.participants.reset_index(drop=True).groupby(settings.group):
        rows_by_subgroup = {"all": members.index} | {
            f"{column} {value}": rows
            for column in settings.subgroups
            for value, rows in members.groupby(column).groups.items()
        }
        for subgroup, rows in rows_by_subgroup.items():
            if len(rows) >= MIN_GROUP_SIZE:
                columns = [group, subgroup, len(rows), region_names, is_top.loc[rows].mean()]
                yield _create_frame("top_regions", columns)


def _project_on_components(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first two principal components' scores, (participants, 2), and variance ratios."""
    vectors, singular_values, _ = np.linalg.svd(
        features - features.mean(axis=0), full_matrices=False
    )
    # The SVD's signs are arbitrary, so the largest score of each component is made positive.
    signs = np.sign(vectors[np.abs(vectors[:, :2]).argmax(axis=0), [0, 1]])
    scores = vectors[:, :2] * singular_values[:2] * signs
    return scores, singular_values[:2] ** 2 / np.square(singular_values).sum()


def _summarise_classification(
    settings: AnomalySettings,
    graph: AnomalyTaskGraph,
    column_name: str,
    region_names: list[str],
    individual_maps: Arrays,
    result: Arrays,
) -> _Classification:
    rows = graph.classification_tasks[column_name].args["participants"]["rows"]
    classes = graph.participants[column_name].iloc[rows]
    scores, variance_ratios = _project_on_components(build_feature_matrix(individual_maps, rows))
    mean_auc = result["metrics"][:, METRIC_NAMES.index("auc")].mean()
    uncorrected_p_value = float(compute_permutation_p_values(mean_auc, result["null_aucs"]))
    p_value = min(1.0, uncorrected_p_value * len(graph.classification_tasks))
    quartiles = np.quantile(result["metrics"], [0.25, 0.5, 0.75], axis=0).T
    quartiles_by_metric = {
        metric: dict(zip(("low", "median", "high"), values, strict=True))
        for metric, values in zip(METRIC_NAMES, quartiles, strict=True)
    }
    importance = np.sqrt(np.mean(result["weights"] ** 2, axis=1))
    return _Classification(
        _create_frame("importance", [column_name, region_names, importance]),
        _create_frame("projection", [column_name, classes.index, classes.to_numpy(), *scores.T]),
        {
            "classes": classes.value_counts().sort_index().to_dict(),
            **quartiles_by_metric,
            "p_value": p_value,
            "detected": p_value <= settings.alpha,
            "variance": variance_ratios.tolist(),
        },
    )
