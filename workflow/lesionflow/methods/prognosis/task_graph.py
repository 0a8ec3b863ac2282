"""The tasks that predict one target, with estimates of their cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lesionflow.compute.cost import check_resource_limits
from lesionflow.compute.sharding import choose_shard_size
from lesionflow.compute.tasks import InputArrays, Task
from lesionflow.core.cohort import Cohort
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.voxels import estimate_gram_cost
from lesionflow.methods.prognosis.model import Encoding, compute_raw_values
from lesionflow.methods.prognosis.settings import (
    COMPONENT_PREDICTORS,
    LOCATION_PREDICTORS,
    REGIONAL_DAMAGE,
    ROI_COMPONENTS,
    PrognosisSettings,
)
from lesionflow.methods.prognosis.targets import Target

TASK_MODULE = "lesionflow.methods.prognosis"
RESOURCE_REMEDY = "Use a coarser grid, or fewer repeats, permutations or predictors."
Candidates = list[list[int]]  # sets of predictor indices; an empty list means forward selection


@dataclass(frozen=True)
class PrognosisTaskGraph:
    """The tasks of one target, and the data needed to interpret their results."""

    target: Target
    encoding: dict[str, Any]  # see `model.Encoding`
    fold_tasks: list[Task]
    permutation_tasks: list[Task]
    final_task: Task

    def list_tasks(self) -> list[Task]:
        """Return the tasks whose results the summary loads."""
        return [*self.fold_tasks, *self.permutation_tasks, self.final_task]


def list_model_candidates(settings: PrognosisSettings) -> dict[str, Candidates]:
    """Return the candidate predictor sets of each model, with the model `main` first.

    `with i` and `without i` measure what predictor `i` adds to the others. A set contains at most
    one location predictor.
    """
    names = settings.get_predictor_names()
    locations = [index for index, name in enumerate(names) if name in LOCATION_PREDICTORS]
    non_locations = [index for index in range(len(names)) if index not in locations]
    full_sets = [[*non_locations, location] for location in locations] or [non_locations]
    models = {"main": full_sets if settings.selection == "full" else []}
    for index in range(len(names)):
        containing_sets = [predictors for predictors in full_sets if index in predictors]
        models[f"alone {index}"] = [[index]]
        models[f"with {index}"] = containing_sets
        models[f"without {index}"] = [
            [other for other in predictors if other != index] for predictors in containing_sets
        ]
    return models | {"full": full_sets}


def list_category_levels(settings: PrognosisSettings, cohort: Cohort) -> dict[str, list[str]]:
    """Return the sorted distinct values of each non-numeric predictor column."""
    columns = cohort.participants[settings.get_predictor_columns()].select_dtypes(exclude="number")
    return {str(name): sorted(column.dropna().unique()) for name, column in columns.items()}


def build_task_graph(
    settings: PrognosisSettings, context: AnalysisContext, target: Target
) -> PrognosisTaskGraph:
    """Return the tasks that predict `target`, or raise `InputError` if they exceed a limit."""
    cohort, participant_count = context.cohorts[settings.cohort], len(target.values)
    encoding = {
        "transform": settings.transform,
        "regions": cohort.damage.columns.tolist(),
        "levels": list_category_levels(settings, cohort),
        "acute": target.acute_formula,
    }
    shared_args = _build_shared_args(settings, context, target, encoding)
    models = list(list_model_candidates(settings).values())
    single_seconds, total_seconds = _estimate_tuning_seconds(settings, participant_count)
    memory = 250e6 + 120 * settings.inner_folds * participant_count**2  # for up to four threads

    def create_shards(
        function: str, range_name: str, item_count: int, seconds_per_item: float, **args: Any
    ) -> list[Task]:
        def create_task(start: int, stop: int) -> Task:
            return Task(
                f"{TASK_MODULE}.selection.{function}",
                shared_args | args | {"start": start, "stop": stop},
                1 + seconds_per_item * (stop - start),
                memory,
                1e4 * (stop - start),
                range_name=range_name,
            )

        shard_size = settings.block_size or choose_shard_size(seconds_per_item)
        seconds, job_count = seconds_per_item * item_count, item_count / shard_size
        check_resource_limits(seconds, job_count, RESOURCE_REMEDY)
        return context.create_shard_tasks(create_task, item_count, shard_size)

    fold_tasks = create_shards(
        "fit_outer_folds",
        "folds",
        settings.repeats * settings.folds,
        total_seconds * (1 - 1 / settings.folds) ** 2,
        models=models,
        fold_count=settings.folds,
    )
    # Permutation 0 has the observed target.
    permutation_count = settings.permutations + 1 if settings.permutations else 0
    permutation_tasks = create_shards(
        "permute_predictors", "permutations", permutation_count, single_seconds
    )
    final_task = Task(
        f"{TASK_MODULE}.selection.fit_final_model",
        shared_args | {"candidates": models[0]},
        1 + 0.7 * total_seconds,
        memory,
    )
    return PrognosisTaskGraph(target, encoding, fold_tasks, permutation_tasks, final_task)


def _build_shared_args(
    settings: PrognosisSettings, context: AnalysisContext, target: Target, encoding: Encoding
) -> dict[str, Any]:
    """Return `target` and the arguments of `FeatureExtractor`, which every fitting task takes."""
    cohort, ids = context.cohorts[settings.cohort], target.values.index
    names = settings.get_predictor_names()
    component_indices = [index for index, name in enumerate(names) if name in COMPONENT_PREDICTORS]
    raw_values = {
        str(index): compute_raw_values(name, encoding, cohort, ids)
        for index, name in enumerate(names)
        if index not in component_indices
    }
    return {
        "target": InputArrays(y=target.values.to_numpy(float), scored=target.scored),
        "inputs": InputArrays({"rows": np.arange(len(ids))} | raw_values),
        "products": [
            _create_gram_task(names[index], cohort, ids.tolist(), settings.min_patients)
            for index in component_indices
        ],
        "options": {
            "predictor_count": len(names),
            "component_predictors": component_indices,
            "location_predictors": [
                index for index, name in enumerate(names) if name in LOCATION_PREDICTORS
            ],
            "C": settings.log2_c.list_values(),
            "gamma": settings.log2_gamma.list_values(),
            "seed": context.seed,
            **settings.model_dump(include={"components", "inner_folds", "epsilon"}),
        },
    }


def _create_gram_task(name: str, cohort: Cohort, ids: list[str], min_overlap: int) -> Task:
    assert cohort.lesions
    lesions = InputArrays(
        cohort.lesions.select_participants(ids).to_arrays(),
        size=np.array([cohort.lesions.grid.size]),
    )
    if name == ROI_COMPONENTS and cohort.lesions.roi is not None:
        lesions["roi"] = cohort.lesions.roi
    return Task(
        f"{TASK_MODULE}.features.count_shared_voxels",
        {"lesions": lesions, "min_overlap": min_overlap},
        *estimate_gram_cost(lesions),
    )


def _estimate_tuning_seconds(
    settings: PrognosisSettings, participant_count: int
) -> tuple[float, float]:
    """Return the CPU seconds to tune every predictor alone, and to tune every model."""
    names, costs = settings.get_predictor_names(), np.array(settings.log2_c.list_values())
    train_count = participant_count * (1 - 1 / settings.inner_folds)
    fit_seconds = 1e-4 + 2e-8 * train_count**2 * (1 + np.sqrt(costs) / 5)
    kernel_seconds = fit_seconds.sum() + 2e-8 * participant_count**2
    search_seconds = kernel_seconds * len(settings.log2_gamma.list_values()) * settings.inner_folds
    # A component predictor is searched once for each component rule.
    location_count = names.count(REGIONAL_DAMAGE) + sum(
        len(settings.components) for name in names if name in COMPONENT_PREDICTORS
    )
    other_count = sum(name not in LOCATION_PREDICTORS for name in names)
    single_count = other_count + location_count
    variant_count = max(location_count, 1 if other_count > 1 else 0)
    combined_count = min(2 * other_count, other_count**2) * variant_count
    pair_count = other_count * (other_count - 1) / 2
    total_count = single_count + combined_count + pair_count
    return search_seconds * single_count, search_seconds * total_count
