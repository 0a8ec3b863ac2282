"""Validation and planning of a simulation.

A task's id depends only on its own grid cell, so extending the grid computes only the new cells.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.compute.cost import Cost, check_resource_limits
from lesionflow.compute.sharding import choose_shard_size
from lesionflow.compute.tasks import InputArrays, ResultLoader, Task
from lesionflow.core.cohort import Cohort
from lesionflow.core.result import Result
from lesionflow.core.settings import Scale
from lesionflow.exceptions import ErrorCollector, InputError
from lesionflow.methods.base import AnalysisContext, DetectorSpec, Plan
from lesionflow.methods.common.regions import check_region_count
from lesionflow.methods.common.samples import get_lesion_size
from lesionflow.methods.simulation.settings import (
    SIMULATED_COHORT,
    SIMULATED_SCORE,
    SimulationSettings,
)
from lesionflow.methods.simulation.truth import MIN_DAMAGED_PARTICIPANTS, GridCell
from lesionflow.stats.collinearity import find_informative_columns
from lesionflow.stats.resampling import create_rng
from lesionflow.utils.hashing import compute_code_digest

TASK_MODULE = "lesionflow.methods.simulation.cells"
MAX_REGIONS = 1000
MAX_MODELS_PER_SHARD = 200

# For each grid cell: the values that identify it in the tables, and its shards.
CellTasks = list[tuple[dict[str, Any], list[Task]]]


def check_analysis(settings: SimulationSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if any sample does not support `network_size` or one of `methods`."""
    errors = ErrorCollector()
    for cohort_name, sample_context in _iterate_simulation_contexts(settings, context):
        damage = sample_context.cohorts[SIMULATED_COHORT].damage.to_numpy()
        eligible_count = find_informative_columns(damage, MIN_DAMAGED_PARTICIPANTS).sum()
        # Specificity and AUC require at least one region outside the network.
        max_network_size = min(eligible_count, damage.shape[1] - 1)
        if max(settings.network_size) > max_network_size:
            errors.append(
                f"`network_size` must be at most {max_network_size} for {len(damage)} participants "
                f"of cohort {cohort_name!r}; got {max(settings.network_size)}. Decrease it."
            )
        for label, (_, analysis) in settings.expand_methods().items():
            with errors.collect(f"methods: {label}: "):
                analysis.check_analysis(sample_context)
    errors.raise_if_any()


def create_plan(settings: SimulationSettings, context: AnalysisContext) -> Plan:
    """Return the shards of every combination of sample, analysis and grid cell."""
    cell_tasks = _create_cell_tasks(settings, context)

    def summarise_analysis(load_result: ResultLoader, threads: int) -> Result:
        from lesionflow.methods.simulation.measures import build_result

        cell_results = [(keys, [load_result(task) for task in tasks]) for keys, tasks in cell_tasks]
        return build_result(settings, context, cell_results)

    row_count = len(cell_tasks) * settings.models
    return Plan(
        [task for _, tasks in cell_tasks for task in tasks],
        summarise_analysis,
        Cost.for_job(1e-4 * row_count, 500 * row_count),
    )


def _create_cell_tasks(settings: SimulationSettings, context: AnalysisContext) -> CellTasks:
    cells, analyses = _list_grid_cells(settings), settings.expand_methods()
    samples = list(_iterate_simulation_contexts(settings, context))
    runs = [
        (name, sample.cohorts[SIMULATED_COHORT], label, analysis.create_detector(sample))
        for name, sample in samples
        for label, (_, analysis) in analyses.items()
    ]
    _check_total_cost([detector for *_, detector in runs], len(cells), settings.models)
    cell_tasks = []
    for cohort_name, cohort, label, detector in runs:
        cohort_arrays = InputArrays(
            damage=cohort.damage.to_numpy(float),
            volume=cohort.participants["lesion_volume"].to_numpy(),
        )
        shard_size = _choose_models_per_shard(detector)
        for cell in cells:
            keys = {
                "cohort": cohort_name,
                "patients": len(cohort.damage),
                "analysis": label,
                "rule": cell.rule,
                "network_size": cell.network_size,
                "noise": cell.noise,
                "regions": cohort.damage.shape[1],
            }
            create_task = partial(_create_shard_task, cohort_arrays, cell, detector, context.seed)
            tasks = context.create_shard_tasks(create_task, settings.models, shard_size)
            cell_tasks.append((keys, tasks))
    return cell_tasks


def _check_total_cost(detectors: Sequence[DetectorSpec], cell_count: int, model_count: int) -> None:
    seconds = model_count * cell_count * sum(detector.seconds for detector in detectors)
    shard_counts = (-(-model_count // _choose_models_per_shard(detector)) for detector in detectors)
    remedy = "Decrease `models`, or list fewer parameter values or `methods`."
    check_resource_limits(seconds, cell_count * sum(shard_counts), remedy)


def _choose_models_per_shard(detector: DetectorSpec) -> int:
    return choose_shard_size(detector.seconds, max_size=MAX_MODELS_PER_SHARD)


def _create_shard_task(
    cohort_arrays: InputArrays,
    cell: GridCell,
    detector: DetectorSpec,
    seed: int,
    start: int,
    stop: int,
) -> Task:
    detector_module = detector.function.rsplit(".", 1)[0]
    args = {
        "cohort_arrays": cohort_arrays,
        "cell": list(cell),
        "simulation_seed": seed,
        "start": start,
        "stop": stop,
        "detector": [detector.function, compute_code_digest(detector_module)],
    }
    return Task(
        f"{TASK_MODULE}.simulate_grid_cell",
        args | detector.args,
        seconds=(stop - start) * detector.seconds,
        memory=detector.memory,
        disk=5e3,
        range_name="models",
    )


def _list_grid_cells(settings: SimulationSettings) -> list[GridCell]:
    """Return the distinct cells in sorted order. A parameter that a rule ignores is set to 0."""
    cells = {
        GridCell(
            rule,
            network_size=0 if rule in ("volume", "none") else network_size,
            noise=0.0 if rule == "none" else noise,
        )
        for rule, network_size, noise in product(
            settings.rule, settings.network_size, settings.noise
        )
    }
    return sorted(cells)


def _iterate_simulation_contexts(
    settings: SimulationSettings, context: AnalysisContext
) -> Iterator[tuple[str, AnalysisContext]]:
    """Yield the cohort name and a context for each cohort and sample size. Samples are nested."""
    columns, scales = settings.get_column_names(), {SIMULATED_SCORE: Scale(best=1, worst=0)}
    for name in sorted(settings.cohort):
        cohort = context.cohorts[name]
        check_region_count(cohort, MAX_REGIONS)
        ids = cohort.get_complete_case_ids(columns) if columns else cohort.damage.index
        order = create_rng(context.seed, "subsample").permutation(len(ids))
        for size in sorted({len(ids) if size == "all" else size for size in settings.patients}):
            if size > len(ids):
                raise InputError(
                    f"`patients` must be at most {len(ids)}, the sample size of cohort {name!r}; "
                    f"got {size}. Decrease it."
                )
            sample = _create_sample_cohort(cohort, ids[np.sort(order[:size])], columns)
            yield name, replace(context, cohorts={SIMULATED_COHORT: sample}, scales=scales)


def _create_sample_cohort(cohort: Cohort, ids: pd.Index, columns: list[str]) -> Cohort:
    """Return a region-level cohort of `ids`, with a placeholder score that passes validation."""
    participants: pd.DataFrame = cohort.participants.reindex(ids)[columns]
    participants = participants.assign(
        lesion_volume=get_lesion_size(cohort, ids), **{SIMULATED_SCORE: np.linspace(0, 1, len(ids))}
    )
    return Cohort(cohort.damage.loc[ids], participants, quality=participants[["lesion_volume"]])
