"""The tables and the summary of a kernel analysis, from its operators and its scores."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lesionflow.compute.tasks import ResultLoader
from lesionflow.compute.threads import map_in_threads
from lesionflow.core.cohort import ID
from lesionflow.core.result import Result
from lesionflow.core.settings import Scale
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.regions import (
    OK,
    create_region_maps,
    find_correlated_pairs,
    screen_regions,
)
from lesionflow.methods.common.samples import (
    Columns,
    build_exclusion_table,
    extract_columns,
    stack_score_tables,
)
from lesionflow.methods.msa import diagnostics
from lesionflow.methods.msa.kernel.calibration import Calibration, fit_calibration
from lesionflow.methods.msa.kernel.inference import InferenceResult, compute_significance
from lesionflow.methods.msa.kernel.task_graph import KernelTaskGraph
from lesionflow.stats.collinearity import compute_rank_correlation
from lesionflow.stats.resampling import Permutations

MAX_STORED_PERMUTATIONS = 1000  # sufficient to plot the null distribution


def build_result(
    graphs: list[KernelTaskGraph], load_result: ResultLoader, context: AnalysisContext, threads: int
) -> Result:
    """Return the result of the analysis. Table rows follow the order of `settings.score`."""
    scores: dict[str, _ScoreTables] = {}
    for graph in graphs:
        sample = _SampleStatistics(graph, load_result, context.scales, threads)
        for score_index, name in enumerate(graph.scores):
            scores[name] = _ScoreTables(sample, score_index, context.scales[name])
    # The settings, the depth and the permutation count are the same in every graph.
    settings = graph.settings
    cohort = context.cohorts[settings.cohort]

    def stack_tables(
        build_columns: Callable[[_ScoreTables], Columns], names: list[str] = settings.score
    ) -> Any:
        return stack_score_tables({name: build_columns(scores[name]) for name in names})

    tables = {
        "regions": stack_tables(_ScoreTables.build_region_columns),
        "depths": stack_tables(_ScoreTables.build_depth_columns),
        "predictions": stack_tables(_ScoreTables.build_prediction_columns),
        "pairs": stack_tables(lambda score: score.sample.correlated_pairs),
        "left_out": build_exclusion_table(cohort, settings.score),
    }
    summary = settings.build_summary(
        context, regions=graph.damage.shape[1], permutations=sample.permutations.count
    )
    summary["settings"]["depth"] = graph.depth
    summary["scores"] = {name: scores[name].build_summary() for name in settings.score}
    plotted_scores = settings.get_plotted_scores()
    draws = {
        "replicates": stack_tables(_ScoreTables.build_replicate_columns, plotted_scores),
        "shuffles": stack_tables(_ScoreTables.build_permutation_columns, plotted_scores),
    }
    return Result(summary, tables, draws, create_region_maps(cohort, tables["regions"], "shapley"))


class _SampleStatistics:
    """The statistics of all scores of one task graph. Scores are on the last axis of each array."""

    def __init__(
        self,
        graph: KernelTaskGraph,
        load_result: ResultLoader,
        scales: Mapping[str, Scale],
        threads: int,
    ) -> None:
        self.graph, settings = graph, graph.settings
        participant_count, region_count = graph.damage.shape
        shapley = load_result(graph.shapley_task)
        operator = shapley["by_depth"][-1]
        shards = [load_result(task) for task in graph.replicate_tasks]

        self.y = _stack_performance(graph.scores, scales)
        self.values_by_depth = shapley["by_depth"] @ self.y + self.y[-1] / region_count
        self.mc_error = self._compute_mc_error(shapley.get("batch_operators"))
        self.calibrations = map_in_threads(self._fit_calibrations, range(self.y.shape[1]), threads)

        scaled_damage = pd.DataFrame(graph.kernel.get_scaled_damage(), columns=graph.damage.columns)
        self.screening = extract_columns(screen_regions(scaled_damage, settings.min_patients))
        self.correlated_pairs = extract_columns(find_correlated_pairs(scaled_damage))
        self.total_damage = graph.damage.mean(axis=1)

        permutation_count = settings.get_permutation_count(region_count)
        self.permutations = Permutations(graph.context.seed, participant_count, permutation_count)
        self.critical_value = float(special.stdtrit(participant_count - 1, 1 - settings.alpha / 2))
        self.inference: InferenceResult = compute_significance(
            settings,
            operator,
            lambda region: np.vstack([shard[str(region)] for shard in shards]),
            self.y,
            [calibrations[-1].mode for calibrations in self.calibrations],
            self.screening["status"],
            self.permutations,
            threads,
        )
        self.leave_one_out_operator = load_result(graph.predictor_task)["held_out"]
        self.null_localization, self.null_mse = diagnostics.compute_null_distributions(
            operator, self.leave_one_out_operator, self.y, self.permutations, threads
        )

    def _compute_mc_error(self, batch_operators: np.ndarray | None) -> np.ndarray:
        if batch_operators is None:  # only sampled orderings have a Monte Carlo error
            return 0 * self.values_by_depth[-1]
        return (batch_operators @ self.y).std(axis=0, ddof=1) / np.sqrt(len(batch_operators))

    def _fit_calibrations(self, score_index: int) -> list[Calibration]:
        return [fit_calibration(values) for values in self.values_by_depth[..., score_index]]


def _stack_performance(scores: pd.DataFrame, scales: Mapping[str, Scale]) -> np.ndarray:
    """Return (participant_count + 1, score_count). The last row is the intact pseudo-subject's."""
    return np.column_stack(
        [np.append(scales[name].to_performance(scores[name]), scales[name].span) for name in scores]
    )


class _ScoreTables:
    """The table columns and the summary of one score of a `_SampleStatistics`."""

    def __init__(self, sample: _SampleStatistics, score_index: int, scale: Scale) -> None:
        self.sample, self.score_index, self.scale = sample, score_index, scale
        self.region_names = sample.graph.damage.columns.to_numpy()
        self.y = sample.y[:, score_index]
        self.values_by_depth = sample.values_by_depth[..., score_index]
        self.equal_share = scale.span / len(self.region_names)
        self.calibration = sample.calibrations[score_index][-1]
        self.is_testable = sample.screening["status"] == OK

    def _to_percent(self, values: np.ndarray, calibration: Calibration) -> np.ndarray:
        percent = calibration.to_percent(values, self.equal_share, len(self.region_names))
        return np.where(self.is_testable, percent, np.nan)

    def build_region_columns(self) -> Columns:
        inference, score_index = self.sample.inference, self.score_index
        values = self.values_by_depth[-1]
        standard_errors = np.where(
            self.is_testable, inference.standard_errors[:, score_index], np.nan
        )
        half_widths = self.sample.critical_value * standard_errors
        ci_low, ci_high = values - half_widths, values + half_widths
        return {
            "region": self.region_names,
            "shapley": values,
            "calibrated": self._to_percent(values, self.calibration),
            "se": standard_errors,
            "ci_low": ci_low,
            "ci_high": ci_high,
            "calibrated_low": self._to_percent(ci_low, self.calibration),
            "calibrated_high": self._to_percent(ci_high, self.calibration),
            "mc_error": self.sample.mc_error[:, score_index],
            "p_value": inference.p_values[:, score_index],
            "q_value": inference.q_values[:, score_index],
            "detected": inference.detected[:, score_index],
        } | self.sample.screening

    def build_depth_columns(self) -> Columns:
        calibrations = self.sample.calibrations[self.score_index]
        depth_count, region_count = self.values_by_depth.shape
        # Sampled orderings give values at the full depth only.
        depths = np.arange(1, self.sample.graph.depth + 1)[-depth_count:]
        return {
            "depth": depths.repeat(region_count),
            "region": np.tile(self.region_names, depth_count),
            "shapley": self.values_by_depth.ravel(),
            "calibrated": np.ravel(list(map(self._to_percent, self.values_by_depth, calibrations))),
            "factor": np.repeat([calibration.factor for calibration in calibrations], region_count),
        }

    def build_prediction_columns(self) -> Columns:
        return {
            ID: self.sample.graph.damage.index,
            "observed": self.sample.graph.scores.iloc[:, self.score_index],
            "predicted": self.scale.to_score(self.sample.leave_one_out_operator @ self.y),
            "total_damage": self.sample.total_damage,
        }

    def build_replicate_columns(self) -> Columns:
        """Return a column of replicate Shapley values per region, named by the region's index."""
        replicates = self.sample.inference.replicates[..., self.score_index] + self.equal_share
        return {str(region): values for region, values in enumerate(replicates)}

    def build_permutation_columns(self) -> Columns:
        null_values = self.sample.null_localization[:MAX_STORED_PERMUTATIONS, self.score_index]
        return {"localization": null_values}

    def build_summary(self) -> dict[str, Any]:
        sample, settings = self.sample, self.sample.graph.settings
        return {
            "best": self.scale.best,
            "worst": self.scale.worst,
            "patients": len(self.y) - 1,
            "replicates": sample.graph.replicate_count,
            "gap": self.scale.span,
            "equal_share": self.equal_share,
            "detected": self.region_names[sample.inference.detected[:, self.score_index]].tolist(),
            "calibration": vars(self.calibration),
            "accuracy": diagnostics.summarise_accuracy(
                sample.leave_one_out_operator,
                self.y,
                sample.null_mse[:, self.score_index],
                settings.alpha,
                settings.tolerance,
            ),
            "localization": self._summarise_localization(),
            "total_damage_rho": compute_rank_correlation(sample.total_damage, -self.y[:-1]),
        }

    def _summarise_localization(self) -> dict[str, float]:
        inference, span = self.sample.inference, self.scale.span
        excess = self.values_by_depth[-1] - self.equal_share
        replicate_excess = inference.replicates[..., self.score_index]
        replicates = diagnostics.compute_localization_index(replicate_excess, span)
        return diagnostics.summarise_localization(
            float(diagnostics.compute_localization_index(excess, span)),
            float(inference.compute_standard_error(replicates[None])[0]),
            self.sample.critical_value,
            self.sample.null_localization[:, self.score_index],
        )
