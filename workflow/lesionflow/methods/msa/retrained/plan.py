"""The plan and the tables of a Shapley analysis whose predictor is not linear in the scores."""

from typing import Any

import numpy as np
from scipy import special

from lesionflow.compute.tasks import InputArrays, ResultLoader, concatenate_results
from lesionflow.core.cohort import ID
from lesionflow.core.result import Result
from lesionflow.exceptions import InputError
from lesionflow.methods.base import AnalysisContext, DetectorSpec, Plan
from lesionflow.methods.common.regions import (
    NOT_ASSESSABLE,
    OK,
    build_region_result,
    check_region_count,
    find_correlated_pairs,
    screen_regions,
)
from lesionflow.methods.common.samples import Columns, check_samples, extract_columns
from lesionflow.methods.msa import diagnostics
from lesionflow.methods.msa.retrained.task_graph import (
    TASK_MODULE,
    RetrainedTaskGraph,
    build_task_graphs,
)
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.stats.collinearity import compute_rank_correlation
from lesionflow.stats.resampling import compute_standard_error

MAX_REGIONS = 1000
MAX_CLASSES = 101


def check_analysis(settings: MsaSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if the region count, samples, depth or estimator are invalid."""
    cohort = context.cohorts[settings.cohort]
    check_region_count(cohort, MAX_REGIONS)
    check_samples(cohort, settings.score)
    settings.check_depth(cohort.damage.shape[1])
    if settings.predictor == "sklearn":
        _check_estimator(build_task_graphs(settings, context)[settings.score[0]])


def create_plan(settings: MsaSettings, context: AnalysisContext) -> Plan:
    graphs = build_task_graphs(settings, context)
    for score, graph in graphs.items():
        class_count = graph.observed.nunique()
        if settings.predictor == "svm" and class_count > MAX_CLASSES:
            raise InputError(
                f"score {score!r} has {class_count} distinct values, and `predictor: svm` allows "
                f"at most {MAX_CLASSES} classes. Use `predictor: svr`."
            )

    def summarise(load_result: ResultLoader, threads: int) -> Result:
        parts = {score: _summarise_score(graph, load_result) for score, graph in graphs.items()}
        first_graph = graphs[settings.score[0]]
        return build_region_result(
            settings,
            context,
            parts,
            game=first_graph.design_args,
            permutations=first_graph.permutation_count,
        )

    tasks = [
        task
        for graph in graphs.values()
        for shards in (*graph.refit_tasks.values(), graph.create_cross_validation_tasks())
        for task in shards
    ]
    return Plan(tasks, summarise)


def create_detector(settings: MsaSettings, context: AnalysisContext) -> DetectorSpec:
    [graph] = build_task_graphs(settings, context).values()
    status = screen_regions(graph.damage, settings.min_patients)["status"].to_numpy()
    args = {
        "data": InputArrays(damage=graph.data["damage"], assessable=status == OK),
        "options": graph.options,
        "game": graph.design_args,
        "permutations": graph.permutation_count,
        "alpha": settings.alpha,
    }
    seconds_per_score = graph.permutation_count * graph.refit_seconds
    return DetectorSpec(f"{TASK_MODULE}.detect_regions", args, seconds_per_score, 300e6)


def _check_estimator(graph: RetrainedTaskGraph) -> None:
    """Fit the estimator to a subsample, because scikit-learn validates parameters only in `fit`."""
    from lesionflow.methods.msa.retrained.predictors import create_estimator

    try:
        create_estimator(graph.options).fit(graph.data["damage"][:200], graph.data["y"][:200])
    except (TypeError, ValueError) as error:
        raise InputError(f"{error} Check `estimator` and `parameters`.") from None


def _summarise_score(graph: RetrainedTaskGraph, load_result: ResultLoader) -> dict[str, Any]:
    """Return one score's table columns and summary, as `build_region_result` takes them."""
    y, scale = graph.data["y"], graph.scale
    regions = _build_region_columns(graph, load_result)
    predicted = concatenate_results(load_result, graph.create_cross_validation_tasks(), "predicted")
    total_damage = graph.damage.mean(axis=1)
    return {
        "regions": regions,
        "predictions": {
            ID: graph.observed.index,
            "observed": graph.observed,
            "predicted": scale.to_score(predicted),
            "total_damage": total_damage,
        },
        "pairs": extract_columns(find_correlated_pairs(graph.damage)),
        "summary": {
            "best": scale.best,
            "worst": scale.worst,
            "patients": len(y),
            "replicates": graph.replicate_count,
            "gap": float(regions["shapley"].sum()),
            "detected": graph.damage.columns[regions["detected"]].tolist(),
            "accuracy": diagnostics.compute_error_metrics(predicted, y, graph.settings.tolerance),
            "total_damage_rho": compute_rank_correlation(total_damage, -y),
        },
    }


def _build_region_columns(graph: RetrainedTaskGraph, load_result: ResultLoader) -> Columns:
    from lesionflow.methods.msa.retrained.tasks import compute_corrected_p_values

    settings = graph.settings
    screening = extract_columns(screen_regions(graph.damage, settings.min_patients))
    is_testable = screening["status"] == OK
    estimate = load_result(graph.refit_tasks["sample"][0])
    values = estimate["values"][0]

    def load_values(scheme: str) -> np.ndarray:
        if shards := graph.refit_tasks[scheme]:
            return concatenate_results(load_result, shards, "values")
        return np.empty((0, len(values)))

    standard_errors = compute_standard_error(load_values(settings.resampling), settings.resampling)
    standard_errors = np.where(is_testable, standard_errors, np.nan)
    half_widths = special.stdtrit(len(graph.damage) - 1, 1 - settings.alpha / 2) * standard_errors
    p_values = compute_corrected_p_values(
        values, load_values("permutation"), screening["status"] != NOT_ASSESSABLE
    )
    return {
        "region": graph.damage.columns,
        "shapley": values,
        "calibrated": np.full(len(values), np.nan),
        "se": standard_errors,
        "ci_low": values - half_widths,
        "ci_high": values + half_widths,
        "mc_error": estimate["mc_error"][0],
        "p_corrected": p_values,
        "detected": (p_values <= settings.alpha) & (values > 0) & is_testable,
    } | screening
