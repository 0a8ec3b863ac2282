"""The tasks that retrain a predictor for one score, with their resource estimates."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.compute.cost import check_resource_limits
from lesionflow.compute.sharding import choose_shard_size
from lesionflow.compute.tasks import InputArrays, Task
from lesionflow.core.settings import Scale
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.samples import group_scores_by_sample
from lesionflow.methods.msa.games import CoalitionDesign
from lesionflow.methods.msa.settings import MsaSettings

TASK_MODULE = "lesionflow.methods.msa.retrained.tasks"
MAX_EXACT_REGIONS = 12  # with more regions and no `depth`, orderings are sampled
DEFAULT_ORDERING_COUNT = 200
DEFAULT_PERMUTATION_COUNT = 1000
SLOW_ESTIMATOR_KEYWORDS = ("Forest", "Trees", "Boost", "Bagging", "MLP", "CV", "Process")
RANGE_NAMES = {
    "sample": "samples",
    "bootstrap": "replicates",
    "jackknife": "replicates",
    "permutation": "permutations",
}


@dataclass(frozen=True)
class RetrainedTaskGraph:
    """The tasks for the score `observed`, which is indexed by participant id."""

    settings: MsaSettings
    context: AnalysisContext
    observed: pd.Series

    @cached_property
    def damage(self) -> pd.DataFrame:
        return self.context.cohorts[self.settings.cohort].damage.loc[self.observed.index]

    @property
    def scale(self) -> Scale:
        return self.context.scales[str(self.observed.name)]

    @cached_property
    def data(self) -> InputArrays:
        return InputArrays(
            damage=self.damage.to_numpy(float),
            y=self.scale.to_performance(self.observed.to_numpy()),
            span=np.array([self.scale.span]),
        )

    @property
    def options(self) -> dict[str, Any]:
        """The `options` argument of `fit_predictor`."""
        keys = ("predictor", "b", "cap", "scaling", "estimator", "parameters")
        return {key: getattr(self.settings, key) for key in keys} | {"seed": self.context.seed}

    @property
    def design_args(self) -> dict[str, Any]:
        """The keyword arguments of `CoalitionDesign`, which the summary reports as `game`."""
        settings, region_count = self.settings, self.damage.shape[1]
        orderings, depth = settings.orderings, region_count
        if not settings.interactions:
            if settings.depth is not None:
                depth = settings.get_depth(region_count)
            elif region_count > MAX_EXACT_REGIONS:
                orderings = orderings or DEFAULT_ORDERING_COUNT
        return {
            "depth": None if orderings else depth,
            "orderings": orderings,
            "interactions": settings.interactions,
        }

    @property
    def replicate_count(self) -> int:
        return self.settings.get_replicate_count(len(self.damage))

    @property
    def permutation_count(self) -> int:
        return self.settings.permutations or DEFAULT_PERMUTATION_COUNT

    @cached_property
    def refit_tasks(self) -> dict[str, list[Task]]:
        """The shards of `refit_predictor` by scheme: `sample`, `settings.resampling`, `permutation`."""
        refit_counts = {
            "sample": 1,
            self.settings.resampling: self.replicate_count,
            "permutation": self.permutation_count,
        }
        seconds = self.refit_seconds
        shard_size = self.settings.block_size or choose_shard_size(seconds, 1, 1000)
        total_count = sum(refit_counts.values()) * len(self.settings.score)
        check_resource_limits(
            total_count * seconds,
            total_count / shard_size,
            "Use `orderings`, a lower `depth`, or fewer regions.",
        )
        tasks = {}
        for scheme, count in refit_counts.items():
            args = {"game": self.design_args, "scheme": scheme}
            create_task = partial(
                self._create_task, "refit_predictor", args, seconds, RANGE_NAMES[scheme]
            )
            tasks[scheme] = self.context.create_shard_tasks(create_task, count, shard_size)
        return tasks

    def create_cross_validation_tasks(self, omitted_region: int | None = None) -> list[Task]:
        """Return the leave-one-out shards, for a predictor without the column `omitted_region`."""
        args, seconds = {"omitted_region": omitted_region}, self._fit_seconds
        create_task = partial(
            self._create_task, "cross_validate_predictor", args, seconds, "participants"
        )
        shard_size = choose_shard_size(seconds, 1, 5000)
        return self.context.create_shard_tasks(create_task, len(self.damage), shard_size)

    @property
    def refit_seconds(self) -> float:
        """The estimated CPU seconds to fit one predictor and compute its Shapley values."""
        return self._fit_seconds + self._game_seconds

    @property
    def _fit_seconds(self) -> float:
        participant_count = len(self.damage)
        if self.settings.predictor == "sklearn":
            estimator = self.settings.estimator or ""
            is_slow = any(keyword in estimator for keyword in SLOW_ESTIMATOR_KEYWORDS)
            return (0.15 + 5e-4 * participant_count if is_slow else 0.0) + 2e-3
        seconds_per_pair = {"svm": 1e-7, "svr": 6e-8}.get(self.settings.predictor, 0)
        return 2e-4 + seconds_per_pair * (participant_count + 40) ** 2

    @property
    def _game_seconds(self) -> float:
        participant_count, region_count = self.damage.shape
        prediction_seconds = {
            "svm": 2e-9 * self.observed.nunique() ** 2,
            "kernel": 1.5e-8 * participant_count,
            "sklearn": 2e-5 * self._fit_seconds,
        }.get(self.settings.predictor, 0)
        state_count = CoalitionDesign(region_count, **self.design_args).state_count
        return state_count * (prediction_seconds + 1e-8 * region_count)

    def _create_task(
        self,
        function_name: str,
        args: dict[str, Any],
        seconds_per_item: float,
        range_name: str,
        start: int,
        stop: int,
    ) -> Task:
        participant_count, region_count = self.damage.shape
        value_count = region_count**2 if self.settings.interactions else region_count
        result_bytes = 8 * (stop - start) * value_count
        return Task(
            f"{TASK_MODULE}.{function_name}",
            args | {"data": self.data, "options": self.options, "start": start, "stop": stop},
            seconds_per_item * (stop - start),
            300e6 + 100 * participant_count**2 + 3 * result_bytes,
            result_bytes,
            range_name,
        )


def build_task_graphs(
    settings: MsaSettings, context: AnalysisContext
) -> dict[str, RetrainedTaskGraph]:
    """Return a task graph for each score, in the order of `settings.score`."""
    tables = group_scores_by_sample(context.cohorts[settings.cohort], settings.score)
    observed = {score: table[score] for table in tables for score in table}
    return {
        score: RetrainedTaskGraph(settings, context, observed[score]) for score in settings.score
    }
