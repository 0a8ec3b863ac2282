"""The tasks of VLSM and SVR-LSM, with their arguments and cost estimates."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.compute.cost import check_resource_limits
from lesionflow.compute.sharding import choose_shard_size
from lesionflow.compute.tasks import InputArrays, Task
from lesionflow.core.cohort import Cohort
from lesionflow.exceptions import InputError
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.regions import binarise_damage
from lesionflow.methods.common.samples import (
    build_covariate_matrix,
    get_lesion_size,
    group_scores_by_sample,
)
from lesionflow.methods.vlsm.settings import MapSettings
from lesionflow.stats.collinearity import find_informative_columns

TASK_MODULE = "lesionflow.methods.vlsm.mapping"
# `Mapper` does not read these settings. They are omitted from its options, so that editing one
# does not by itself change the task ids.
PLANNING_SETTINGS = {
    "cohort",
    "score",
    "figures",
    "covariates",
    "permutations",
    "block_size",
    "level",
    "cutoff",
}


@dataclass(frozen=True, eq=False)
class MapSample:
    """The inputs that all scores with the same participants share."""

    mapper_args: dict[str, Any]  # the keyword arguments of `Mapper`; `gram` is a `Task`
    participant_count: int
    event_count: int  # of the sweep; it determines time and memory

    @property
    def memory_bytes(self) -> float:
        """The estimated peak memory of a task."""
        return 120 * self.event_count + 60 * self.participant_count**2 + 50e6


@dataclass(frozen=True)
class VlsmTaskGraph:
    """The inputs and the permutation shards of one score."""

    observed: pd.Series
    loss: np.ndarray  # `observed`, oriented so that higher is worse
    sample: MapSample
    permutation_tasks: list[Task]


def is_voxel_level(settings: MapSettings, cohort: Cohort) -> bool:
    """Return whether voxels are tested, which is the default for a cohort with masks."""
    return settings.level == "voxel" or (settings.level is None and cohort.lesions is not None)


def build_task_graphs(settings: MapSettings, context: AnalysisContext) -> dict[str, VlsmTaskGraph]:
    """Return the task graph of each score, by score name."""
    cohort = context.cohorts[settings.cohort]
    graphs = {}
    for scores in group_scores_by_sample(cohort, settings.score, settings.covariates):
        sample = build_sample(settings, context, scores.index)
        for name, observed in scores.items():
            loss = -context.scales[str(name)].to_performance(observed.to_numpy())
            tasks = _create_permutation_tasks(settings, context, sample, loss)
            graphs[str(name)] = VlsmTaskGraph(observed, loss, sample, tasks)
    return graphs


def build_sample(settings: MapSettings, context: AnalysisContext, ids: pd.Index) -> MapSample:
    """Collect the inputs for the participants `ids`. Raise `InputError` if too little is testable."""
    cohort = context.cohorts[settings.cohort]
    lesions, event_count, tested_count = _select_lesions(settings, cohort, ids)
    _check_tested_count(settings, tested_count, len(ids))
    covariates = cohort.participants.loc[ids, settings.covariates]
    lesion_size = get_lesion_size(cohort, ids)
    if settings.volume_correction == "regress":
        covariates = covariates.assign(lesion_volume=lesion_size)
    options = {
        key: value for key, value in settings.to_dict().items() if key not in PLANNING_SETTINGS
    }
    mapper_args = {
        "lesions": lesions,
        "participants": InputArrays(
            covariates=build_covariate_matrix(covariates), lesion_size=lesion_size
        ),
        "options": options | {"seed": context.seed},
    }
    sample = MapSample(mapper_args, len(ids), event_count)
    if settings.method == "svr_lsm":
        sample.mapper_args["gram"] = _create_gram_task(sample, settings.min_patients)
    return sample


def estimate_permutation_seconds(
    settings: MapSettings, sample: MapSample, distinct_score_count: int
) -> float:
    """Return the estimated CPU seconds of one permutation."""
    test_factors = {"welch": 3, "liebermeister": 8, "brunner_munzel": 3 + distinct_score_count / 2}
    seconds = 1e-5 + 5e-10 * sample.event_count * test_factors.get(getattr(settings, "test", ""), 1)
    if settings.method == "svr_lsm":
        seconds += 1e-4 + 8e-8 * sample.participant_count**2
    if settings.correction == "cluster":
        seconds += 3e-3
    return seconds


def _select_lesions(
    settings: MapSettings, cohort: Cohort, ids: pd.Index
) -> tuple[InputArrays, int, int]:
    """Return the lesion arrays, the event count, and the number of testable voxels or regions."""
    min_count = settings.min_patients
    if cohort.lesions and is_voxel_level(settings, cohort):
        selected = cohort.lesions.select_participants(ids.tolist())
        lesions = InputArrays(**selected.to_arrays(), shape=np.array(selected.grid.shape))
        overlap = selected.count_overlap()
        is_testable = (overlap >= min_count) & (overlap <= len(ids) - min_count)
        return lesions, lesions["runs"].size, int(is_testable.sum())
    damage = cohort.damage.loc[ids].to_numpy(float)
    if getattr(settings, "test", "regression") != "regression":
        damage = binarise_damage(damage, damage, getattr(settings, "cutoff", None)).astype(float)
    is_testable = find_informative_columns(damage, min_count)
    return InputArrays(damage=damage), damage.size, int(is_testable.sum())


def _check_tested_count(settings: MapSettings, tested_count: int, participant_count: int) -> None:
    if not tested_count:
        raise InputError(
            f"no voxel or region has at least min_patients={settings.min_patients} lesioned and "
            f"{settings.min_patients} non-lesioned participants (sample size {participant_count}). "
            "Decrease `min_patients`."
        )
    if 2 * settings.v > max(2, tested_count):
        raise InputError(
            f"v={settings.v} exceeds half of the {tested_count:,} tested voxels or regions. "
            "Decrease `v`."
        )


def _create_gram_task(sample: MapSample, min_participants: int) -> Task:
    return Task(
        f"{TASK_MODULE}.compute_lesion_gram",
        {"lesions": sample.mapper_args["lesions"], "min_participants": min_participants},
        seconds=4e-10 * sample.event_count * sample.participant_count,
        memory=sample.memory_bytes,
        disk=8 * sample.participant_count**2,
    )


def _create_permutation_tasks(
    settings: MapSettings, context: AnalysisContext, sample: MapSample, loss: np.ndarray
) -> list[Task]:
    # Adjusting for covariates breaks the ties between scores.
    distinct_score_count = len(loss) if settings.covariates else len(np.unique(loss))
    permutation_seconds = estimate_permutation_seconds(settings, sample, distinct_score_count)
    shard_size = settings.block_size or choose_shard_size(permutation_seconds, max_size=2000)
    permutation_count = 0 if settings.correction == "bonferroni" else settings.permutations
    check_resource_limits(
        permutation_seconds * permutation_count * len(settings.score),
        permutation_count / shard_size * len(settings.score),
        "Decrease `permutations`.",
    )
    create_task = partial(_create_shard_task, sample, InputArrays(loss=loss), permutation_seconds)
    return context.create_shard_tasks(create_task, permutation_count, shard_size)


def _create_shard_task(
    sample: MapSample, score: InputArrays, permutation_seconds: float, start: int, stop: int
) -> Task:
    return Task(
        f"{TASK_MODULE}.permute_lesion_maps",
        sample.mapper_args | {"score": score, "start": start, "stop": stop},
        seconds=1e-7 * sample.event_count + permutation_seconds * (stop - start),
        memory=sample.memory_bytes,
        disk=2 * sample.event_count,
        range_name="permutations",
    )
