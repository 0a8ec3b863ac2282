"""A simulation's result: accuracy with intervals, paired comparisons, and recommended depths."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lesionflow.core.result import Result
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.simulation.settings import SimulationSettings
from lesionflow.stats.corrections import compute_fdr_p_values
from lesionflow.stats.resampling import create_rng
from lesionflow.utils.typing import Arrays

# For each grid cell: the values of `CELL_COLUMNS` and `regions`, and the results of its shards.
CellResults = Sequence[tuple[dict[str, Any], Sequence[Arrays]]]

SAMPLE_COLUMNS = ["cohort", "patients", "analysis"]
CELL_COLUMNS = [*SAMPLE_COLUMNS, "rule", "network_size", "noise"]
MEASURE_COLUMNS = ["auc", "sensitivity", "specificity", "fdr", "any_finding", "localization"]
COMPARISON_COLUMNS = [
    "cohort",
    "analysis",
    "other_cohort",
    "other_analysis",
    "auc_difference",
    "ci_low",
    "ci_high",
    "p_value",
]
MIN_REPLICATES, MAX_REPLICATES = 500, 10_000


def build_result(
    settings: SimulationSettings, context: AnalysisContext, cell_results: CellResults
) -> Result:
    """Aggregate the measures of all models by grid cell and by sample, and compare the analyses."""
    alpha, seed = settings.alpha, context.seed
    models = pd.concat(
        [_build_model_table(keys, shards) for keys, shards in cell_results], ignore_index=True
    )
    network_models = models[models["network_size"] > 0]
    tables = {
        "cells": _aggregate_models(models, CELL_COLUMNS, alpha, seed),
        "overall": _aggregate_models(network_models, SAMPLE_COLUMNS, alpha, seed),
        "comparisons": _build_comparison_table(settings, network_models, seed),
        "calibration": _build_calibration_table(cell_results),
        "models": models,
    }
    analyses = {
        label: {"family": family, "depth": getattr(analysis, "depth", None)}
        for label, (family, analysis) in settings.expand_methods().items()
    }
    recommended = list(_recommend_depths(analyses, tables["overall"]))
    summary = settings.build_summary(context, analyses=analyses, recommended=recommended)
    return Result(summary, tables)


def _build_model_table(keys: dict[str, Any], shards: Sequence[Arrays]) -> pd.DataFrame:
    """Return a row of measures for each model of one grid cell."""
    auc, true_positives, false_positives, localization = (
        np.concatenate([shard[name] for shard in shards])
        for name in ("auc", "hits", "false_alarms", "localization")
    )
    network_size, detection_counts = keys["network_size"], true_positives + false_positives
    measures = {
        "auc": auc,
        "sensitivity": true_positives / (network_size or np.nan),
        "specificity": 1 - false_positives / (keys["regions"] - network_size),
        "fdr": false_positives / np.maximum(detection_counts, 1),
        "any_finding": (detection_counts > 0).astype(float),
        "localization": localization,
    }
    cell_columns = {name: keys[name] for name in CELL_COLUMNS}
    return pd.DataFrame(cell_columns | {"model": np.arange(len(auc))} | measures)


@cache
def _draw_bootstrap_weights(seed: int, model_count: int) -> np.ndarray:
    """Return weights of shape (replicate_count, model_count) that give each replicate's mean."""
    replicate_count = min(MAX_REPLICATES, max(MIN_REPLICATES, 10**7 // model_count))
    probabilities = np.full(model_count, 1 / model_count)
    counts = create_rng(seed, "models").multinomial(model_count, probabilities, replicate_count)
    return counts / model_count


def _aggregate_models(
    models: pd.DataFrame, group_columns: list[str], alpha: float, seed: int
) -> pd.DataFrame:
    """Return each group's mean measures with bootstrap intervals.

    The resampling unit is the model, because a model's random draws are shared between grid cells.
    """
    rows = []
    for keys, group in models.groupby(group_columns, sort=False):
        model_means = group.groupby("model")[MEASURE_COLUMNS].mean().to_numpy()
        model_count, means = len(model_means), model_means.mean(axis=0)
        replicates = _draw_bootstrap_weights(seed, model_count) @ model_means
        low, high = np.quantile(replicates, [alpha / 2, 1 - alpha / 2], axis=0)
        if len(group) == model_count:
            # `any_finding` is then binomial, and its bootstrap interval would have no width at 0.
            index = MEASURE_COLUMNS.index("any_finding")
            success_count = round(means[index] * model_count)
            low[index], high[index] = _compute_binomial_interval(success_count, model_count, alpha)
        rows.append([*keys, *np.column_stack([means, low, high]).ravel()])
    names = [name + suffix for name in MEASURE_COLUMNS for suffix in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=[*group_columns, *names])


def _compute_binomial_interval(
    success_count: int, total_count: int, alpha: float
) -> tuple[float, float]:
    """Return the Clopper-Pearson interval of a proportion."""
    failure_count = total_count - success_count
    low = special.betaincinv(success_count, failure_count + 1, alpha / 2) if success_count else 0
    high = (
        special.betaincinv(success_count + 1, failure_count, 1 - alpha / 2) if failure_count else 1
    )
    return low, high


def _build_comparison_table(
    settings: SimulationSettings, models: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Compare the AUC of analyses within a cohort, and of cohorts within an analysis.

    Comparisons are paired by model, and use each cohort's largest sample size.
    """
    is_largest = models["patients"] == models.groupby("cohort")["patients"].transform("max")
    auc = {
        keys: group.groupby("model")["auc"].mean().to_numpy()
        for keys, group in models[is_largest].groupby(["cohort", "analysis"], sort=False)
    }
    rows = [
        [*first, *second, *_test_mean_difference(auc[first] - auc[second], settings.alpha, seed)]
        for first, second in combinations(auc, 2)
        if first[0] == second[0] or first[1] == second[1]
    ]
    table = pd.DataFrame(rows, columns=COMPARISON_COLUMNS)
    table["q_value"] = compute_fdr_p_values(table["p_value"].to_numpy(float))
    return table.assign(differs=table["q_value"] <= settings.alpha)


def _test_mean_difference(differences: np.ndarray, alpha: float, seed: int) -> list[float]:
    """Return the mean of `differences`, its two interval limits and a two-sided bootstrap p-value."""
    mean = differences.mean()
    replicates = _draw_bootstrap_weights(seed, len(differences)) @ differences
    exceedance_count = (np.abs(replicates - mean) >= abs(mean) - 1e-12).sum()
    low, high = np.quantile(replicates, [alpha / 2, 1 - alpha / 2])
    return [mean, low, high, (1 + exceedance_count) / (1 + len(replicates))]


def _build_calibration_table(cell_results: CellResults) -> pd.DataFrame:
    """Return the mean probability and the fraction of true regions per analysis and probability bin."""
    totals: dict[str, Any] = {}
    for keys, shards in cell_results:
        if keys["network_size"] and "calibration" in shards[0]:
            cell_total = sum(shard["calibration"] for shard in shards)
            totals[keys["analysis"]] = totals.get(keys["analysis"], 0) + cell_total
    rows = [
        [label, int(region_count), probability_sum / region_count, true_count / region_count]
        for label, total in totals.items()
        for region_count, probability_sum, true_count in total.T
        if region_count
    ]
    return pd.DataFrame(rows, columns=["analysis", "regions", "stated", "true"])


def _recommend_depths(
    analyses: dict[str, dict[str, Any]], overall: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    """Yield the depth with the highest AUC, for each cohort and each family with several depths."""
    families = overall["analysis"].map(lambda label: analyses[label]["family"])
    for (cohort, family), rows in overall.groupby(["cohort", families], sort=False):
        if rows["analysis"].nunique() > 1:
            is_largest = rows["patients"] == rows["patients"].max()
            best = overall.loc[rows.loc[is_largest, "auc"].idxmax()]
            yield {
                "cohort": cohort,
                "analysis": family,
                "depth": analyses[best["analysis"]]["depth"],
                "auc": best["auc"],
            }
