"""The sparse predictor's plan and tables."""

from typing import Any

import numpy as np
import pandas as pd

from lesionflow.compute.cost import check_resource_limits
from lesionflow.compute.sharding import choose_shard_size, split_range
from lesionflow.compute.tasks import InputArrays, ResultLoader, Task
from lesionflow.core.cohort import ID, Cohort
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
from lesionflow.methods.common.samples import (
    Columns,
    build_covariate_matrix,
    check_samples,
    extract_columns,
    get_lesion_size,
    group_scores_by_sample,
)
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.stats.collinearity import compute_correlations, compute_rank_correlation
from lesionflow.utils.typing import Arrays

TASK_MODULE = "lesionflow.methods.msa.sparse.fit"
MAX_REGIONS = 500
MIN_PARTICIPANTS = 15
MAX_SCORES_PER_SHARD = 50
DEFAULT_PERMUTATION_COUNT = 2000
BYTES_PER_PARTICIPANT = 4 * 100e3
MAX_SPARSE_NETWORK_SIZE = 8  # a network with more members counts towards `large_network`
MIN_SET_PROBABILITY = 0.8  # that a credible set contains a member of the network
MIN_SET_CORRELATION = 0.6  # between the damage of any two regions of a credible set


def check_analysis(settings: MsaSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if the region count, samples or run time are out of range."""
    cohort = context.cohorts[settings.cohort]
    check_region_count(cohort, MAX_REGIONS)
    check_samples(cohort, settings.score, settings.covariates, MIN_PARTICIPANTS)
    seconds = len(settings.score) * _estimate_fit_seconds(settings, *cohort.damage.shape)
    check_resource_limits(seconds, 0, "Decrease `steps`.")


def create_plan(settings: MsaSettings, context: AnalysisContext) -> Plan:
    cohort = context.cohorts[settings.cohort]
    options = _build_options(settings, context)
    tasks = []
    sources: dict[str, tuple[Task, int, pd.Series]] = {}  # task, index in it, observed score
    for scores in group_scores_by_sample(cohort, settings.score, settings.covariates):
        data = _build_input_arrays(settings, cohort, scores.index)
        fit_seconds = _estimate_fit_seconds(settings, *data["damage"].shape)
        seconds_per_score = (1 + settings.folds / 5) * fit_seconds
        shard_size = choose_shard_size(seconds_per_score, 1, MAX_SCORES_PER_SHARD)
        for start, stop in split_range(0, scores.shape[1], shard_size):
            shard = scores.iloc[:, start:stop]
            task = _create_fit_task(context, data, shard, options, seconds_per_score)
            tasks.append(task)
            sources |= {name: (task, index, shard[name]) for index, name in enumerate(shard)}

    def summarise(load_result: ResultLoader, threads: int) -> Result:
        parts = {}
        for name in settings.score:
            task, index, observed = sources[name]
            arrays = _select_score_arrays(load_result(task), index)
            parts[name] = _summarise_score(settings, context, observed, arrays, task)
        return build_region_result(settings, context, parts, permutations=options["permutations"])

    return Plan(tasks, summarise)


def create_detector(settings: MsaSettings, context: AnalysisContext) -> DetectorSpec:
    cohort = context.cohorts[settings.cohort]
    args = {
        "data": _build_input_arrays(settings, cohort, cohort.damage.index),
        "options": _build_options(settings, context),
    }
    return DetectorSpec(
        f"{TASK_MODULE}.detect_regions",
        args,
        _estimate_fit_seconds(settings, *cohort.damage.shape),
        BYTES_PER_PARTICIPANT * len(cohort.damage),
    )


def _get_step_count(settings: MsaSettings, region_count: int) -> int:
    return settings.steps or max(25_000, 1000 * region_count)


def _estimate_fit_seconds(
    settings: MsaSettings, participant_count: int, region_count: int
) -> float:
    seconds_per_step = 3e-7 + 1.5e-9 * participant_count
    sampling_seconds = 12 * _get_step_count(settings, region_count) * seconds_per_step
    return sampling_seconds + 4e-8 * participant_count * 2000


def _build_options(settings: MsaSettings, context: AnalysisContext) -> dict[str, Any]:
    region_count = context.cohorts[settings.cohort].damage.shape[1]
    return {
        "alpha": settings.alpha,
        "inclusion": settings.inclusion,
        "folds": settings.folds,
        "seed": context.seed,
        "steps": _get_step_count(settings, region_count),
        "permutations": settings.permutations or DEFAULT_PERMUTATION_COUNT,
    }


def _build_input_arrays(settings: MsaSettings, cohort: Cohort, ids: pd.Index) -> InputArrays:
    """`assessable` regions are candidate members; only `testable` regions can be detected."""
    damage = cohort.damage.loc[ids]
    status = screen_regions(damage, settings.min_patients)["status"].to_numpy()
    if (status == NOT_ASSESSABLE).all():
        raise InputError(
            f"no region is damaged in at least min_patients={settings.min_patients} participants. "
            "Group regions, or decrease `min_patients`."
        )
    return InputArrays(
        damage=damage.to_numpy(float),
        lesion_size=get_lesion_size(cohort, ids),
        covariates=build_covariate_matrix(cohort.participants.loc[ids, settings.covariates]),
        assessable=status != NOT_ASSESSABLE,
        testable=status == OK,
    )


def _create_fit_task(
    context: AnalysisContext,
    data: InputArrays,
    scores: pd.DataFrame,
    options: dict[str, Any],
    seconds_per_score: float,
) -> Task:
    participant_count, score_count = scores.shape
    y = np.column_stack([context.scales[name].to_performance(scores[name]) for name in scores])
    spans = np.array([context.scales[name].span for name in scores])
    return Task(
        f"{TASK_MODULE}.fit_sparse_predictor",
        {"data": data, "scores": InputArrays(y=y, span=spans), "options": options},
        seconds_per_score * score_count,
        BYTES_PER_PARTICIPANT * participant_count + 50e6,
        1e5 * score_count,
    )


def _select_score_arrays(result: Arrays, score_index: int) -> Arrays:
    prefix = f"{score_index}/"
    return {key.removeprefix(prefix): result[key] for key in result if key.startswith(prefix)}


def _summarise_score(
    settings: MsaSettings, context: AnalysisContext, observed: pd.Series, arrays: Arrays, task: Task
) -> dict[str, Any]:
    """Return one score's table columns and summary, as `build_region_result` takes them."""
    from lesionflow.methods.msa.sparse.fit import MAX_MC_ERROR  # loads Numba

    damage = context.cohorts[settings.cohort].damage.loc[observed.index]
    scale = context.scales[str(observed.name)]
    y = scale.to_performance(observed.to_numpy())
    p_value, mc_error, step_count = arrays["scalars"]
    credible_sets = []
    if p_value <= settings.alpha:
        credible_sets = _summarise_credible_sets(damage.columns, arrays, task.args["data"])
    regions = _build_region_columns(damage.columns, arrays, task, credible_sets)
    mse, total_damage = np.mean((arrays["predicted"] - y) ** 2), damage.mean(axis=1)
    return {
        "regions": regions | extract_columns(screen_regions(damage, settings.min_patients)),
        "predictions": {
            ID: observed.index,
            "observed": observed,
            "predicted": scale.to_score(arrays["predicted"]),
            "total_damage": total_damage,
        },
        "pairs": extract_columns(find_correlated_pairs(damage)),
        "summary": {
            "best": scale.best,
            "worst": scale.worst,
            "patients": len(y),
            "gap": float(regions["shapley"].sum()),
            "detected": damage.columns[regions["detected"]].tolist(),
            "p_value": float(p_value),
            "sets": credible_sets,
            **_summarise_networks(arrays["members"], arrays["forms"]),
            "accuracy": {"mse": float(mse), "r2": float(1 - mse / y.var())},
            "sampling": {
                "steps": int(step_count),
                "error": float(mc_error),
                "converged": bool(mc_error <= MAX_MC_ERROR),
            },
            "total_damage_rho": compute_rank_correlation(total_damage, -y),
        },
    }


def _build_region_columns(
    region_names: pd.Index, arrays: Arrays, task: Task, credible_sets: list[dict[str, Any]]
) -> Columns:
    from lesionflow.methods.msa.sparse.fit import select_regions  # loads Numba

    is_assessable, is_testable = task.args["data"]["assessable"], task.args["data"]["testable"]
    statistics = np.zeros((5, len(region_names)))
    statistics[:4, is_assessable] = arrays["values"]
    statistics[4, is_assessable] = arrays["members"][:, :-1].mean(axis=0)
    values, posterior_sds, ci_low, ci_high, inclusion = statistics
    p_value = arrays["scalars"][0]
    set_labels = {
        name: ", ".join(credible_set["regions"])
        for credible_set in credible_sets
        for name in credible_set["regions"]
    }
    return {
        "region": region_names,
        "shapley": values,
        "calibrated": np.full(len(values), np.nan),
        "se": np.where(is_testable, posterior_sds, np.nan),
        # The mean of a posterior with a point mass at 0 can lie outside its quantiles.
        "ci_low": np.where(is_testable, np.minimum(ci_low, values), np.nan),
        "ci_high": np.where(is_testable, np.maximum(ci_high, values), np.nan),
        "inclusion": np.where(is_assessable, inclusion, np.nan),
        "detected": select_regions(inclusion, p_value, is_testable, task.args["options"]),
        "one_of": [set_labels.get(name, "") for name in region_names],
    }


def _summarise_networks(members: np.ndarray, forms: np.ndarray) -> dict[str, Any]:
    """Return the posterior distribution of the networks' size, transform and rule."""
    from lesionflow.methods.msa.sparse.model import RULE_PRIOR, TRANSFORM_PRIOR  # loads Numba

    sizes = members[:, :-1].sum(axis=1)
    transforms, rules = forms[sizes > 0].T

    def compute_frequencies(indices: np.ndarray, names: list[str]) -> dict[str, float]:
        frequencies = (indices[:, None] == range(len(names))).sum(axis=0) / max(1, len(indices))
        return dict(zip(names, frequencies.tolist(), strict=True))

    return {
        "size": np.quantile(sizes, [0.05, 0.5, 0.95], method="nearest").tolist(),
        "large_network": float((sizes > MAX_SPARSE_NETWORK_SIZE).mean()),
        "total_damage": float(members[:, -1].mean()),
        "shapes": compute_frequencies(transforms, list(TRANSFORM_PRIOR)),
        "rules": compute_frequencies(rules, list(RULE_PRIOR)),
    }


def _summarise_credible_sets(
    region_names: pd.Index, arrays: Arrays, data: Arrays
) -> list[dict[str, Any]]:
    names, members = region_names[data["assessable"]], arrays["members"][:, :-1]
    correlations = compute_correlations(data["damage"][:, data["assessable"]])
    return [
        {"regions": names[indices].tolist(), "probability": members[:, indices].any(axis=1).mean()}
        for indices in _find_credible_sets(members, correlations)
    ]


def _find_credible_sets(members: np.ndarray, correlations: np.ndarray) -> list[list[int]]:
    """Return disjoint sets of correlated regions that probably contain a member of the network.

    No region of a set reaches `MIN_SET_PROBABILITY` alone. `members` is a boolean array of shape
    (draw_count, region_count). Each set grows greedily from its most probable region.
    """
    inclusion, credible_sets = members.mean(axis=0), []
    is_available = (inclusion > 0.05) & (inclusion < MIN_SET_PROBABILITY)
    for first_region in np.argsort(-inclusion, kind="stable"):
        selected, is_covered = [int(first_region)], members[:, first_region]
        while is_available[first_region] and is_covered.mean() < 0.95:
            is_correlated = (correlations[selected] >= MIN_SET_CORRELATION).all(axis=0)
            coverage_gains = members[~is_covered].sum(axis=0) / len(members)
            coverage_gains[~(is_available & is_correlated)] = 0.0
            if coverage_gains.max() < 0.05:
                break
            selected.append(int(coverage_gains.argmax()))
            is_covered = is_covered | members[:, selected[-1]]
        if len(selected) > 1 and is_covered.mean() >= MIN_SET_PROBABILITY:
            credible_sets.append(sorted(selected))
            is_available[selected] = False
    return credible_sets
