"""The tasks of anomaly mapping, with estimates of their cost."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lesionflow.compute.cost import check_resource_limits
from lesionflow.compute.sharding import choose_shard_size
from lesionflow.compute.tasks import InputArrays, Task
from lesionflow.core.cohort import Cohort
from lesionflow.methods.anomaly.settings import AnomalySettings
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.samples import match_value

TASK_MODULE = "lesionflow.methods.anomaly"
MIN_GROUP_SIZE, MIN_CLASS_SIZE = 3, 4


@dataclass(frozen=True)
class AnomalyTaskGraph:
    """The tasks of one analysis, and the data needed to interpret their results."""

    participants: pd.DataFrame  # see `select_participants`
    is_control: np.ndarray
    individual_task: Task
    group_tasks: dict[str, list[Task]]  # the shards of each group's permutations
    classification_tasks: dict[str, Task]  # by column

    def list_tasks(self) -> list[Task]:
        """Return the tasks whose results the summary loads."""
        shards = [task for tasks in self.group_tasks.values() for task in tasks]
        return [self.individual_task, *self.classification_tasks.values(), *shards]


def select_participants(
    settings: AnomalySettings, cohort: Cohort
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the columns, as strings, of the participants with a `group`, and the control mask."""
    ids = cohort.get_complete_case_ids([settings.group])
    participants = cohort.participants.loc[ids, settings.get_column_names()]
    as_strings = participants.map(
        lambda cell: cell if isinstance(cell, str) else f"{cell:g}", na_action="ignore"
    )
    return as_strings, match_value(participants[settings.group], settings.controls).to_numpy()


def can_classify(column: pd.Series) -> bool:
    """Return whether `column` has two or more classes, all of at least `MIN_CLASS_SIZE`."""
    class_sizes = column.value_counts()
    return len(class_sizes) > 1 and bool(class_sizes.min() >= MIN_CLASS_SIZE)


def build_task_graph(settings: AnomalySettings, context: AnalysisContext) -> AnomalyTaskGraph:
    """Return the tasks of the analysis, or raise `InputError` if they exceed a resource limit."""
    cohort = context.cohorts[settings.cohort]
    assert cohort.series
    participants, is_control = select_participants(settings, cohort)
    values = cohort.series.values
    if len(participants) < len(values):
        values = values[cohort.damage.index.get_indexer(participants.index)]
    factory = _MapTaskFactory(settings, context, values, is_control)
    individual_task = factory.create_individual_task()
    groups = participants[settings.group].to_numpy()
    group_tasks = {
        name: factory.create_group_tasks(groups == name)
        for name in sorted(set(groups[~is_control]))
        if (groups == name).sum() >= MIN_GROUP_SIZE
    }
    classification_tasks = {
        name: _create_classification_task(
            settings, context.seed, individual_task, participants[name].mask(is_control)
        )
        for name in _list_classified_columns(settings, participants[~is_control])
    }
    return AnomalyTaskGraph(
        participants, is_control, individual_task, group_tasks, classification_tasks
    )


class _MapTaskFactory:
    """Creates the tasks that share the series, (participants, regions, volumes), and their Gram."""

    def __init__(
        self,
        settings: AnomalySettings,
        context: AnalysisContext,
        values: np.ndarray,
        is_control: np.ndarray,
    ) -> None:
        self.settings, self.context, self.is_control = settings, context, is_control
        self.participant_count, self.region_count = values.shape[:2]
        gram_size = self.participant_count**2
        self.memory = 100e6 + 4 * values.nbytes + 60 * gram_size
        self.seconds_per_map = 1e-4 + 3e-8 * gram_size + 6e-11 * values.size
        self.sample_seconds = 1 + 1e-8 * values.size + self.seconds_per_map * self.participant_count
        series = InputArrays(values=values)
        gram_task = Task(
            f"{TASK_MODULE}.maps.compute_timeseries_gram",
            {"series": series, "scaling": settings.scaling},
            self.sample_seconds,
            self.memory + gram_size * self.region_count,
            8 * gram_size,
        )
        options = settings.model_dump(include={"scaling", "C", "epsilon"}) | {"seed": context.seed}
        self.shared_args = {"series": series, "gram": gram_task, "options": options}

    def create_individual_task(self) -> Task:
        return Task(
            f"{TASK_MODULE}.maps.compute_individual_maps",
            self.shared_args | {"participants": InputArrays(is_control=self.is_control)},
            self.sample_seconds,
            self.memory,
            8 * self.participant_count * self.region_count,
        )

    def create_group_tasks(self, is_in_group: np.ndarray) -> list[Task]:
        permutation_count = self.settings.permutations
        shard_size = self.settings.block_size or choose_shard_size(self.seconds_per_map)
        check_resource_limits(
            self.seconds_per_map * permutation_count,
            permutation_count / shard_size,
            "Decrease `permutations`.",
        )
        rows = np.flatnonzero(self.is_control | is_in_group)
        participants = InputArrays(rows=rows, is_patient=~self.is_control[rows])
        create_task = partial(self._create_permutation_task, participants)
        # Permutation 0 has the observed labels.
        return self.context.create_shard_tasks(create_task, permutation_count + 1, shard_size)

    def _create_permutation_task(self, participants: InputArrays, start: int, stop: int) -> Task:
        result_bytes = 8 * (stop - start) * (self.region_count + 2 * self.participant_count)
        return Task(
            f"{TASK_MODULE}.maps.permute_group_maps",
            self.shared_args | {"participants": participants, "start": start, "stop": stop},
            1 + self.seconds_per_map * (stop - start),
            self.memory + 3 * result_bytes,
            result_bytes,
            range_name="permutations",
        )


def _list_classified_columns(settings: AnomalySettings, patients: pd.DataFrame) -> list[str]:
    if settings.classify is not None:
        return settings.classify
    return [settings.group] if can_classify(patients[settings.group]) else []


def _create_classification_task(
    settings: AnomalySettings, seed: int, individual_task: Task, column: pd.Series
) -> Task:
    rows = np.flatnonzero(column.notna())
    classes = pd.factorize(column.iloc[rows], sort=True)[0]
    args = {
        "maps": individual_task,
        "participants": InputArrays(rows=rows, classes=classes),
        "split_count": settings.splits,
        "permutation_count": settings.split_permutations,
        "seed": seed,
    }
    # 10 is `classify.SPLITS_PER_PERMUTATION`, whose import would load LIBSVM.
    fit_count = settings.splits + 10 * settings.split_permutations
    seconds = fit_count * (4e-4 + 1e-8 * len(rows) ** 2)
    return Task(f"{TASK_MODULE}.classify.classify_maps", args, seconds, 50e6 + 60 * len(rows) ** 2)
