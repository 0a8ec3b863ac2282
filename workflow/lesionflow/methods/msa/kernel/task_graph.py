"""The kernel predictor's tasks for one sample of participants, with their resource estimates."""

from dataclasses import dataclass
from functools import cached_property, partial
from math import comb
from typing import Any

import pandas as pd

from lesionflow.compute.sharding import choose_shard_size, split_range
from lesionflow.compute.tasks import InputArrays, Task
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.samples import group_scores_by_sample
from lesionflow.methods.msa.coalitions import MAX_TAIL_COUNT, count_coalitions
from lesionflow.methods.msa.kernel.predictor import Kernel
from lesionflow.methods.msa.settings import MsaSettings

SECONDS_PER_WEIGHT = 4e-10  # per participant and coalition, measured by benchmarks/engine.py
BOOTSTRAP_UNIQUE_FRACTION = 0.632  # the expected fraction of participants in a bootstrap replicate
MAX_SHARD_BYTES = 100e6
TASK_MODULE = "lesionflow.methods.msa.kernel.tasks"


@dataclass(frozen=True)
class KernelTaskGraph:
    """The tasks shared by `scores`, which are all observed in the same participants."""

    settings: MsaSettings
    damage: pd.DataFrame
    scores: pd.DataFrame
    context: AnalysisContext

    @cached_property
    def kernel(self) -> Kernel:
        damage = self.damage.to_numpy(float).copy(order="C")
        return Kernel(damage, self.settings.b, self.settings.cap, self.settings.scaling)

    @cached_property
    def kernel_args(self) -> dict[str, Any]:
        """The `data` and `options` arguments of `train_predictor`."""
        options = {name: getattr(self.settings, name) for name in ("b", "cap", "scaling")}
        return {"data": InputArrays(damage=self.kernel.damage), "options": options}

    @property
    def depth(self) -> int:
        return self.settings.get_depth(self.damage.shape[1])

    @property
    def replicate_count(self) -> int:
        return self.settings.get_replicate_count(len(self.damage))

    @cached_property
    def predictor_task(self) -> Task:
        participant_count, region_count = self.damage.shape
        matrix_bytes = 8 * participant_count**2
        return Task(
            f"{TASK_MODULE}.train_predictor",
            self.kernel_args,
            6e-10 * matrix_bytes * region_count,
            4 * matrix_bytes,
            matrix_bytes + self._operator_bytes,
        )

    @cached_property
    def shapley_task(self) -> Task:
        """The task that returns the Shapley operator of the full sample."""
        if self.settings.orderings:
            return self._create_orderings_task("sample", 0, 1)
        shards = [
            self._create_coalition_task(depth, start, stop)
            for depth, count in self._coalition_counts.items()
            for start, stop in split_range(0, count, self._coalitions_per_shard)
        ]
        shard_depths = [shard.args["depth"] for shard in shards]
        args = {"shards": shards, "shard_depths": shard_depths, "depth": self.depth}
        result_bytes = self.depth * self._operator_bytes
        return Task(f"{TASK_MODULE}.aggregate_shapley", args, 0, 8 * result_bytes, result_bytes)

    @cached_property
    def replicate_tasks(self) -> list[Task]:
        """The replicate shards. A replicate depends only on its index, so a larger run reuses them."""
        if self.settings.orderings:
            create_task = partial(self._create_orderings_task, self.settings.resampling)
        else:
            seconds = self._estimate_replicate_seconds()
            create_task = partial(
                self._create_replicate_task, "bootstrap_shapley", self.depth, seconds
            )
        return self.context.create_shard_tasks(
            create_task, self.replicate_count, self._choose_replicates_per_shard()
        )

    def create_layer_tasks(self, depth: int) -> list[Task]:
        """Return the replicate shards of exactly `depth`, which a simulation's deeper analyses share."""
        seconds = self._estimate_replicate_seconds(depth)
        create_task = partial(self._create_replicate_task, "bootstrap_depth_layer", depth, seconds)
        tasks = self.context.create_shard_tasks(
            create_task, self.replicate_count, self._choose_replicates_per_shard(depth)
        )
        # The first shard also computes the full sample, so it is needed even without replicates.
        return tasks or [create_task(0, 0)]

    def _create_coalition_task(self, depth: int, start: int, stop: int) -> Task:
        """A shard depends only on `depth`, not on the analysis depth, so a deeper analysis reuses it."""
        return Task(
            f"{TASK_MODULE}.predict_coalitions",
            self._predictor_args | {"depth": depth, "start": start, "stop": stop},
            (stop - start) * len(self.damage) * SECONDS_PER_WEIGHT,
            self._engine_bytes + 64 * depth * self._operator_bytes,
            self._operator_bytes,
            "coalitions",
        )

    def _create_orderings_task(self, scheme: str, start: int, stop: int) -> Task:
        args = {
            "ordering_count": self.settings.orderings,
            "scheme": scheme,
            "seed": self.context.seed,
            "start": start,
            "stop": stop,
        }
        result_bytes = self._operator_bytes * (stop - start)
        return Task(
            f"{TASK_MODULE}.sample_orderings",
            self._predictor_args | args,
            (stop - start) * self._estimate_replicate_seconds(),
            250e6 + 3e5 * len(self.damage) + 3 * result_bytes,
            result_bytes,
            "replicates",
        )

    def _create_replicate_task(
        self, function_name: str, depth: int, seconds_per_replicate: float, start: int, stop: int
    ) -> Task:
        args = {
            "depth": depth,
            "scheme": self.settings.resampling,
            "seed": self.context.seed,
            "start": start,
            "stop": stop,
        }
        result_bytes = self._operator_bytes * (stop - start)
        return Task(
            f"{TASK_MODULE}.{function_name}",
            self._predictor_args | args,
            (stop - start) * seconds_per_replicate,
            self._engine_bytes + 2 * result_bytes,
            result_bytes,
            "replicates",
        )

    @property
    def job_count(self) -> int:
        """The number of tasks, computed without creating them, since there may be too many."""
        coalition_shard_count = sum(
            -(-count // self._coalitions_per_shard) for count in self._coalition_counts.values()
        )
        replicate_shard_count = -(-self.replicate_count // self._choose_replicates_per_shard())
        return 2 + coalition_shard_count + replicate_shard_count

    def estimate_seconds(self, depth: int | None = None) -> float:
        """Return the CPU seconds of the whole analysis at `depth`, by default the configured depth."""
        # The full sample costs more than a bootstrap replicate, which omits some participants.
        replicate_equivalents = self.replicate_count + 1 / BOOTSTRAP_UNIQUE_FRACTION
        replicate_seconds = self._estimate_replicate_seconds(depth)
        return replicate_equivalents * replicate_seconds + self.summary_seconds

    @property
    def permutation_test_seconds(self) -> float:
        """The estimated CPU seconds of the permutation test of one score."""
        participant_count, region_count = self.damage.shape
        permutation_count = self.settings.get_permutation_count(region_count)
        return 1e-11 * region_count * (participant_count + 50) ** 2 * permutation_count

    @property
    def summary_seconds(self) -> float:
        """The estimated CPU seconds of the summary step."""
        participant_count, region_count = self.damage.shape
        setup_seconds = 2e-10 * region_count * participant_count**3
        return self.permutation_test_seconds * self.scores.shape[1] + setup_seconds

    @property
    def summary_bytes(self) -> float:
        """The estimated peak memory of the summary step."""
        participant_count, region_count = self.damage.shape
        permutation_count = self.settings.get_permutation_count(region_count)
        floats_per_score = 4 * region_count * self.replicate_count + 4 * permutation_count
        quadratic_form_bytes = min(400e6, 16 * region_count * participant_count**2)
        scratch_bytes = 100 * participant_count * (participant_count + self.replicate_count)
        return quadratic_form_bytes + scratch_bytes + 8 * floats_per_score * self.scores.shape[1]

    @property
    def _operator_bytes(self) -> int:
        return 8 * self.damage.size

    @property
    def _engine_bytes(self) -> float:
        return 4 * 24 * MAX_TAIL_COUNT * len(self.damage)  # four threads, three float64 tables each

    @property
    def _predictor_args(self) -> dict[str, Any]:
        return self.kernel_args | {"data": self.predictor_task}

    @property
    def _coalition_counts(self) -> dict[int, int]:
        """The number of coalitions at each depth. The fully lesioned one needs no prediction."""
        region_count = self.damage.shape[1]
        max_depth = 0 if self.settings.orderings else min(self.depth, region_count - 1)
        return {depth: comb(region_count, depth) for depth in range(1, max_depth + 1)}

    @property
    def _coalitions_per_shard(self) -> int:
        return self.settings.chunk_size or choose_shard_size(len(self.damage) * SECONDS_PER_WEIGHT)

    def _choose_replicates_per_shard(self, depth: int | None = None) -> int:
        max_size = min(1000, MAX_SHARD_BYTES / self._operator_bytes)
        seconds = self._estimate_replicate_seconds(depth)
        return self.settings.block_size or choose_shard_size(seconds, 2, max_size)

    def _estimate_replicate_seconds(self, depth: int | None = None) -> float:
        participant_count, region_count = self.damage.shape
        is_bootstrap = self.settings.resampling == "bootstrap"
        unique_count = participant_count * (BOOTSTRAP_UNIQUE_FRACTION if is_bootstrap else 1)
        if self.settings.orderings:
            state_count = self.settings.orderings * (region_count + 1)
            return state_count * unique_count * (1.2e-8 + 2e-10 * region_count)
        coalition_count = min(count_coalitions(region_count, depth or self.depth), 10**200)
        weight_count = (coalition_count + 100 * region_count) * (unique_count + 4)
        return 2e-4 + weight_count * SECONDS_PER_WEIGHT


def build_task_graphs(settings: MsaSettings, context: AnalysisContext) -> list[KernelTaskGraph]:
    """Return a task graph for each group of scores that is observed in the same participants."""
    cohort = context.cohorts[settings.cohort]
    return [
        KernelTaskGraph(settings, cohort.damage.loc[scores.index], scores, context)
        for scores in group_scores_by_sample(cohort, settings.score)
    ]
