"""The tasks that decode one deficit, with estimates of their cost."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lesionflow.compute.cost import check_resource_limits
from lesionflow.compute.sharding import choose_shard_size, split_range
from lesionflow.compute.tasks import InputArrays, Task
from lesionflow.core.cohort import Cohort
from lesionflow.core.spatial import count_overlap
from lesionflow.exceptions import InputError
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common import voxels
from lesionflow.methods.common.samples import get_lesion_size
from lesionflow.methods.decoding.settings import REGION_FEATURES, DecodingSettings
from lesionflow.methods.decoding.spaces import NO_PART, list_spaces
from lesionflow.stats.collinearity import find_informative_columns

TASK_MODULE = "lesionflow.methods.decoding"
RESOURCE_REMEDY = "Choose fewer `features` or `permutations`, or set `with_size: false`."
MAX_ACCURACY_COUNT, MAX_GRAM_BYTES = 2e8, 8e9


@dataclass(frozen=True)
class AccuracyTasks:
    """The shards of the repeats and of the permutations, as one list per chunk of spaces."""

    observed: list[list[Task]]
    permuted: list[list[Task]]


@dataclass(frozen=True)
class DecodingTaskGraph:
    """The tasks of one deficit, and the data needed to interpret their results."""

    y: pd.Series
    region_mask: np.ndarray  # True for the regions that are decoded
    spaces: np.ndarray
    gram_task: Task
    region_tasks: AccuracyTasks
    voxel_tasks: dict[str, AccuracyTasks]  # by map name
    pattern_codes: np.ndarray | None  # each voxel's pattern index plus 1, or 0 if it is not tested

    def list_decoding_tasks(self) -> list[Task]:
        """Return every task except `gram_task`."""
        return [
            task
            for tasks in (self.region_tasks, *self.voxel_tasks.values())
            for shards in (*tasks.observed, *tasks.permuted)
            for task in shards
        ]


class _Chunk(NamedTuple):
    """A subset of the feature spaces, which is decoded in the same tasks."""

    args: dict[str, Any]
    seconds_per_round: float
    setup_seconds: float


def get_max_order(settings: DecodingSettings, cohort: Cohort) -> int:
    """Return the maximum number of regions in a combination, or 0 if no region is decoded."""
    if settings.features is None:
        return min(2, cohort.damage.shape[1])
    orders = [order for order, name in enumerate(REGION_FEATURES, 1) if name in settings.features]
    return max(orders, default=0)


def build_task_graph(
    settings: DecodingSettings, context: AnalysisContext, y: pd.Series
) -> DecodingTaskGraph:
    """Return the tasks that decode the labels `y`, or raise `InputError` if they exceed a limit."""
    cohort = context.cohorts[settings.cohort]
    max_order = get_max_order(settings, cohort)
    region_mask = _select_regions(settings, cohort, y.index, max_order)
    region_count = int(region_mask.sum())
    _check_combination_count(settings, region_count, max_order, len(y))
    gram_task = _create_gram_task(cohort, y.index, region_mask)
    with_brain = settings.features is None or "brain" in settings.features
    spaces = list_spaces(region_count, max_order, with_brain, settings.with_size)
    factory = _TaskFactory(settings, context, y)
    voxel_tasks, pattern_codes = {}, None
    if "voxels" in (settings.features or []):
        patterns, pattern_codes = _find_patterns(gram_task.args["lesions"], settings.min_patients)
        voxel_tasks = factory.create_voxel_tasks(patterns)
    region_tasks = factory.create_space_tasks(gram_task, spaces, gram_task.disk)
    return DecodingTaskGraph(
        y, region_mask, spaces, gram_task, region_tasks, voxel_tasks, pattern_codes
    )


class _TaskFactory:
    """Creates the sharded cross-validation tasks of one deficit."""

    def __init__(self, settings: DecodingSettings, context: AnalysisContext, y: pd.Series) -> None:
        self.settings, self.context, self.participant_count = settings, context, len(y)
        self.seconds_per_space = _estimate_seconds_per_space(settings, len(y))
        lesion_sizes = get_lesion_size(context.cohorts[settings.cohort], y.index)
        options = settings.model_dump(include={"kernel", "C", "folds"}) | {"seed": context.seed}
        self.shared_args: dict[str, Any] = {
            "participants": InputArrays(y=y.to_numpy(), size=lesion_sizes),
            "options": options,
        }

    def create_space_tasks(
        self, parts: Task | InputArrays, spaces: np.ndarray, input_bytes: float
    ) -> AccuracyTasks:
        chunks = []
        for start, stop in split_range(0, len(spaces), self.settings.chunk_size):
            args = {"parts": parts, "spaces": InputArrays(rows=spaces[start:stop])}
            chunks.append(_Chunk(args, self.seconds_per_space * (stop - start), 1))
        return self._create_shards("decode_regions", chunks, input_bytes)

    def create_voxel_tasks(self, patterns: InputArrays) -> dict[str, AccuracyTasks]:
        pattern_count, fold_count = len(patterns["patterns"]), self.settings.folds
        fit_count = min(pattern_count, self.participant_count**2 / 10)
        chunk = _Chunk(
            {"parts": patterns},
            seconds_per_round=pattern_count * fold_count * (1e-7 + 5e-10 * self.participant_count),
            setup_seconds=fit_count * self.seconds_per_space / fold_count,
        )
        tasks = {
            "voxel_accuracy": self._create_shards("decode_voxels", [chunk], 300 * pattern_count)
        }
        if self.settings.with_size:
            padding = np.full((pattern_count, 2), NO_PART)
            size_flags = np.ones(pattern_count, int)
            spaces = np.column_stack([np.arange(pattern_count), padding, size_flags])
            tasks["voxel_accuracy_with_size"] = self.create_space_tasks(
                patterns, spaces, self.participant_count * pattern_count / 2
            )
        return tasks

    def _create_shards(
        self, function: str, chunks: list[_Chunk], input_bytes: float
    ) -> AccuracyTasks:
        settings = self.settings
        round_count = settings.permutations + settings.repeats
        min_shard_size = max(1, int(round_count * len(chunks) / 2000))
        shard_size = settings.block_size or choose_shard_size(
            chunks[0].seconds_per_round, min_shard_size
        )
        seconds = sum(chunk.seconds_per_round for chunk in chunks) * round_count
        check_resource_limits(seconds, len(chunks) * round_count / shard_size, RESOURCE_REMEDY)
        base_memory = 100e6 + 200 * self.participant_count**2 + 3 * input_bytes

        def create_task(chunk: _Chunk, permuted: bool, start: int, stop: int) -> Task:
            space_count = len(chunk.args["spaces"]["rows"]) if "spaces" in chunk.args else 1
            accuracy_count = (stop - start) * space_count
            round_args = {"permuted": permuted, "start": start, "stop": stop}
            return Task(
                f"{TASK_MODULE}.classify.{function}",
                self.shared_args | chunk.args | round_args,
                chunk.setup_seconds + chunk.seconds_per_round * (stop - start),
                base_memory + 50 * accuracy_count,
                4 * accuracy_count,
                range_name="permutations" if permuted else "repeats",
            )

        def split_rounds(permuted: bool, count: int) -> list[list[Task]]:
            create_shard_tasks = self.context.create_shard_tasks
            return [
                create_shard_tasks(partial(create_task, chunk, permuted), count, shard_size)
                for chunk in chunks
            ]

        return AccuracyTasks(
            observed=split_rounds(False, settings.repeats),
            permuted=split_rounds(True, settings.permutations),
        )


def _select_regions(
    settings: DecodingSettings, cohort: Cohort, ids: pd.Index, max_order: int
) -> np.ndarray:
    damage = cohort.damage.loc[ids].to_numpy(float)
    if cohort.lesions and not max_order:  # with masks, the whole brain needs no regions
        return np.zeros(damage.shape[1], bool)
    region_mask = find_informative_columns(damage, settings.min_patients)
    if region_mask.sum() < max(max_order, 1):
        raise InputError(
            f"only {region_mask.sum()} regions are damaged in at least "
            f"min_patients={settings.min_patients} participants. Decrease `min_patients`."
        )
    return region_mask


def _estimate_seconds_per_space(settings: DecodingSettings, participant_count: int) -> float:
    """Return the CPU seconds to cross-validate one feature space once."""
    train_count = participant_count * (1 - 1 / settings.folds)
    seconds_per_fit = 6e-5 + 2e-8 * train_count**2 * np.mean(np.sqrt(settings.C).clip(1))
    seconds = seconds_per_fit * settings.folds
    if len(settings.C) > 1:  # inner folds select C
        seconds *= 1 + 1.3 * len(settings.C)
    return seconds


def _check_combination_count(
    settings: DecodingSettings, region_count: int, max_order: int, participant_count: int
) -> None:
    """Check the limits before the combinations are listed, since they may not fit in memory."""
    space_count = sum(math.comb(region_count, order) for order in range(1, max_order + 1))
    if settings.with_size:
        space_count *= 2
    seconds_per_round = _estimate_seconds_per_space(settings, participant_count) * space_count
    round_count = settings.permutations + settings.repeats
    check_resource_limits(seconds_per_round * round_count, 0, RESOURCE_REMEDY)
    gram_bytes = 8 * region_count * participant_count**2
    if space_count * settings.permutations > MAX_ACCURACY_COUNT or gram_bytes > MAX_GRAM_BYTES:
        raise InputError(
            f"{space_count:,} combinations of {region_count} regions exceed the memory limit. "
            f"Use a coarser atlas. {RESOURCE_REMEDY}"
        )


def _create_gram_task(cohort: Cohort, ids: pd.Index, region_mask: np.ndarray) -> Task:
    function = f"{TASK_MODULE}.spaces.compute_region_grams"
    gram_bytes = 4.0 * (region_mask.sum() + 2) * len(ids) ** 2
    if not cohort.lesions:
        damage = InputArrays(damage=cohort.damage.loc[ids].to_numpy(float)[:, region_mask])
        return Task(function, {"lesions": damage}, 0.1, 6 * gram_bytes, 2 * gram_bytes)
    # The decoded regions are renumbered from 1, and all others become background.
    renumbered = np.append(0, np.where(region_mask, region_mask.cumsum(), 0)).astype(np.int16)
    voxel_count = cohort.lesions.grid.size
    codes = renumbered[cohort.atlas.codes] if cohort.atlas else np.zeros(voxel_count, np.int16)
    lesions = InputArrays(cohort.lesions.select_participants(ids.tolist()).to_arrays(), codes=codes)
    seconds, memory, _ = voxels.estimate_gram_cost(lesions)
    return Task(
        function,
        {"lesions": lesions},
        3 * seconds + 1e-8 * voxel_count * region_mask.sum(),
        1.5 * memory + 3 * gram_bytes + 30 * voxel_count,
        gram_bytes,
    )


def _find_patterns(lesions: InputArrays, min_count: int) -> tuple[InputArrays, np.ndarray]:
    """Return the distinct bit-packed lesion patterns, and each voxel's pattern code.

    Voxels that are lesioned in the same participants share a pattern, which is fitted once.
    """
    voxel_count, participant_count = len(lesions["codes"]), len(lesions["counts"])
    overlap = count_overlap(lesions, voxel_count)
    tested = np.flatnonzero((overlap >= min_count) & (overlap <= participant_count - min_count))
    if not len(tested):
        raise InputError(
            f"no voxel has at least min_patients={min_count} lesioned and {min_count} non-lesioned "
            f"participants (sample size {participant_count}). Decrease `min_patients`."
        )
    first_voxels, pattern_indices = voxels.find_lesion_patterns(lesions, tested, voxel_count)
    pattern_codes = np.zeros(voxel_count, np.int32)
    pattern_codes[tested] = pattern_indices + 1
    return InputArrays(patterns=voxels.pack_lesion_bits(lesions, first_voxels)), pattern_codes
