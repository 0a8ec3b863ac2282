"""The optional tables: interactions, and the comparison measures of Zavaglia et al. (2015)."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from lesionflow.compute.tasks import ResultLoader, Task, concatenate_results
from lesionflow.core.result import Result
from lesionflow.exceptions import InputError
from lesionflow.methods.base import AnalysisContext, Plan
from lesionflow.methods.common.regions import OK, binarise_damage
from lesionflow.methods.common.samples import Columns, get_lesion_size, stack_score_tables
from lesionflow.methods.msa.retrained.task_graph import RetrainedTaskGraph, build_task_graphs
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.stats.collinearity import compute_rank_correlation, compute_ranks
from lesionflow.stats.corrections import compute_standardised_fwer_p_values
from lesionflow.stats.resampling import compute_standard_error
from lesionflow.stats.residuals import compute_covariate_basis, compute_residuals, normalise_columns

MAX_INTERACTION_REGIONS = 22
MIN_CORRELATION_PARTICIPANTS = 4


def add_optional_tables(plan: Plan, settings: MsaSettings, context: AnalysisContext) -> Plan:
    """Return `plan` with the tasks and tables that `interactions` and `comparisons` enable."""
    region_count = context.cohorts[settings.cohort].damage.shape[1]
    if settings.interactions and region_count > MAX_INTERACTION_REGIONS:
        raise InputError(
            "`interactions` evaluates every combination of regions, so it allows at most "
            f"{MAX_INTERACTION_REGIONS} regions; got {region_count}. Group regions."
        )
    graphs = build_task_graphs(settings, context)
    tasks = [task for graph in graphs.values() for task in _list_optional_tasks(graph)]
    builders = {
        "interactions": _build_interaction_columns,
        "comparisons": _build_comparison_columns,
    }

    def summarise(load_result: ResultLoader, threads: int) -> Result:
        result = plan.summarise(load_result, threads)
        regions_by_score = dict(list(result.regions.groupby("score")))
        tables = dict(result.tables)
        for table_name, build_columns in builders.items():
            if getattr(settings, table_name):
                columns_by_score = {
                    score: build_columns(graph, regions_by_score[score], load_result)
                    for score, graph in graphs.items()
                }
                tables[table_name] = stack_score_tables(columns_by_score)
        return replace(result, tables=tables)

    return Plan(plan.tasks + tasks, summarise, plan.summary_cost)


def _list_optional_tasks(graph: RetrainedTaskGraph) -> list[Task]:
    tasks: list[Task] = []
    if graph.settings.interactions:
        for shards in graph.refit_tasks.values():
            tasks += shards
    if graph.settings.comparisons:
        for omitted_region in [None, *range(graph.damage.shape[1])]:
            tasks += graph.create_cross_validation_tasks(omitted_region)
    return tasks


def _build_interaction_columns(
    graph: RetrainedTaskGraph, regions: pd.DataFrame, load_result: ResultLoader
) -> Columns:
    """A pair is detected if its permutation test is significant and its interval excludes 0."""
    settings = graph.settings
    first, second = np.triu_indices(len(regions), 1)
    values_by_scheme = {
        scheme: concatenate_results(load_result, shards, "interactions")[:, first, second]
        for scheme, shards in graph.refit_tasks.items()
        if shards
    }
    values = values_by_scheme["sample"][0]
    is_region_testable = (regions["status"] == OK).to_numpy()
    is_testable = is_region_testable[first] & is_region_testable[second]
    p_values = np.full(len(values), np.nan)
    p_values[is_testable] = compute_standardised_fwer_p_values(
        values[is_testable], values_by_scheme["permutation"][:, is_testable], two_sided=True
    )
    replicates = values_by_scheme.get(settings.resampling, np.empty((0, len(values))))
    standard_errors = compute_standard_error(replicates, settings.resampling)
    standard_errors = np.where(is_testable, standard_errors, np.nan)
    half_widths = special.stdtrit(len(graph.damage) - 1, 1 - settings.alpha / 2) * standard_errors
    return {
        "region": graph.damage.columns[first],
        "other": graph.damage.columns[second],
        "interaction": values,
        "se": standard_errors,
        "ci_low": values - half_widths,
        "ci_high": values + half_widths,
        "p_corrected": p_values,
        "detected": (p_values <= settings.alpha) & (np.abs(values) > half_widths + 1e-9),
    }


def _build_comparison_columns(
    graph: RetrainedTaskGraph, regions: pd.DataFrame, load_result: ResultLoader
) -> Columns:
    """The measures are descriptive, and signed so that a larger value means more importance."""
    from lesionflow.methods.msa.retrained.tasks import predict_complete_set

    damage, y = graph.data["damage"], graph.data["y"]
    volume = get_lesion_size(graph.context.cohorts[graph.settings.cohort], graph.damage.index)

    def compute_rmse(omitted_region: int | None) -> float:
        tasks = graph.create_cross_validation_tasks(omitted_region)
        return np.sqrt(np.mean((concatenate_results(load_result, tasks, "predicted") - y) ** 2))

    rmse_by_omitted_region = [compute_rmse(region) for region in range(len(regions))]
    return {
        "region": graph.damage.columns,
        "shapley": regions["shapley"],
        "median_overlap": graph.damage.where(graph.damage > 0).median(),
        "vlsm_sample": _compute_t_values(~binarise_damage(damage, damage), y),
        "vlsm_predicted": _compute_t_values(*predict_complete_set(graph.data, graph.options)),
        "vlsc": [_compute_vlsc(column, -y) for column in damage.T],
        "vlsc_partial": [_compute_vlsc(column, -y, volume) for column in damage.T],
        "mapp": np.subtract(rmse_by_omitted_region, compute_rmse(None)),
    }


def _compute_t_values(intact_mask: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each region's two-sample t statistic, intact minus lesioned; NaN if a group is empty."""
    intact = intact_mask.astype(float)
    basis = compute_covariate_basis(np.empty((len(y), 0)))
    unit_scores = normalise_columns(compute_residuals(y, basis))
    r = unit_scores @ normalise_columns(compute_residuals(intact, basis))
    t_values = r * np.sqrt((len(y) - 2) / np.maximum(1 - r * r, 1e-12))
    return np.where(np.ptp(intact, axis=0) > 0, t_values, np.nan)


def _compute_vlsc(
    damage: np.ndarray, deficit: np.ndarray, covariate: np.ndarray | None = None
) -> float:
    """Return Spearman's correlation among participants with `damage`; partial given `covariate`."""
    is_damaged = damage > 0
    if is_damaged.sum() < MIN_CORRELATION_PARTICIPANTS:
        return np.nan
    damage, deficit = damage[is_damaged], deficit[is_damaged]
    if covariate is None:
        return compute_rank_correlation(damage, deficit)
    basis = compute_covariate_basis(compute_ranks(covariate[is_damaged])[:, None])
    ranks = np.column_stack([compute_ranks(damage), compute_ranks(deficit)])
    unit_residuals = normalise_columns(compute_residuals(ranks, basis))
    return float(np.prod(unit_residuals, axis=1).sum())
