"""Validation and planning of VLSM and SVR-LSM."""

from collections.abc import Sequence

from lesionflow.compute.cost import START_SECONDS, Cost
from lesionflow.compute.tasks import ResultLoader
from lesionflow.core.result import Result
from lesionflow.exceptions import InputError
from lesionflow.methods.base import AnalysisContext, DetectorSpec, Plan
from lesionflow.methods.common.regions import check_region_count
from lesionflow.methods.common.samples import check_samples
from lesionflow.methods.vlsm.settings import MapSettings
from lesionflow.methods.vlsm.task_graph import (
    TASK_MODULE,
    MapSample,
    build_sample,
    build_task_graphs,
    estimate_permutation_seconds,
    is_voxel_level,
)

MAX_REGIONS = 5000


def check_analysis(settings: MapSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if the cohort does not support the level, correction, scores or test."""
    cohort = context.cohorts[settings.cohort]
    if not is_voxel_level(settings, cohort):
        check_region_count(cohort, MAX_REGIONS)
        if settings.correction == "cluster":
            raise InputError("`correction: cluster` requires `level: voxel`.")
    elif cohort.lesions is None:
        raise InputError("`level: voxel` requires a cohort with masks. Set `level: region`.")
    check_samples(cohort, settings.score, settings.covariates)
    if getattr(settings, "test", "") == "liebermeister":
        for score in settings.score:
            if (value_count := cohort.participants[score].nunique()) > 2:
                raise InputError(
                    f"`test: liebermeister` requires a score with two values; {score!r} has "
                    f"{value_count}. Choose another `test`."
                )


def create_plan(settings: MapSettings, context: AnalysisContext) -> Plan:
    """Return the Gram matrix tasks of SVR-LSM, the permutation shards and the summary step."""
    graphs = build_task_graphs(settings, context)

    def summarise_analysis(load_result: ResultLoader, threads: int) -> Result:
        # Imported here, so that planning does not load Numba.
        from lesionflow.methods.vlsm.tables import build_result

        return build_result(settings, context, graphs, load_result, threads)

    samples = [graph.sample for graph in graphs.values()]
    tasks = [sample.mapper_args["gram"] for sample in samples if "gram" in sample.mapper_args]
    tasks += [task for graph in graphs.values() for task in graph.permutation_tasks]
    return Plan(tasks, summarise_analysis, _estimate_summary_cost(samples))


def create_detector(settings: MapSettings, context: AnalysisContext) -> DetectorSpec:
    """Return the call with which a simulation runs this method on the whole cohort."""
    ids = context.cohorts[settings.cohort].damage.index
    sample = build_sample(settings, context, ids)
    return DetectorSpec(
        f"{TASK_MODULE}.detect_regions",
        sample.mapper_args | {"permutation_count": settings.permutations},
        settings.permutations * estimate_permutation_seconds(settings, sample, len(ids)),
        sample.memory_bytes,
    )


def _estimate_summary_cost(samples: Sequence[MapSample]) -> Cost:
    """Estimate the cost of the summary step. `samples` has one element per score."""
    seconds = sum(START_SECONDS + 4e-7 * sample.event_count for sample in samples)
    memory = max(sample.memory_bytes for sample in samples) + 100e6 + 20e6 * len(samples)
    return Cost.for_job(seconds, memory)
