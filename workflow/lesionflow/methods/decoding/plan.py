"""Validation and planning of a decoding analysis."""

import numpy as np

from lesionflow.compute.cost import Cost
from lesionflow.compute.tasks import ResultLoader
from lesionflow.core.result import Result
from lesionflow.exceptions import ErrorCollector, InputError
from lesionflow.methods.base import AnalysisContext, Plan
from lesionflow.methods.common.regions import check_region_count
from lesionflow.methods.common.samples import list_sample_errors
from lesionflow.methods.decoding.deficits import build_deficit_labels
from lesionflow.methods.decoding.settings import DecodingSettings
from lesionflow.methods.decoding.task_graph import build_task_graph, get_max_order

MAX_REGIONS, MIN_CLASS_SIZE = 1000, 5


def check_analysis(settings: DecodingSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if the cohort does not support `features`, or a class is too small."""
    cohort, errors = context.cohorts[settings.cohort], ErrorCollector()
    if get_max_order(settings, cohort):
        check_region_count(cohort, MAX_REGIONS)
    if "voxels" in (settings.features or []) and not cohort.lesions:
        raise InputError("`voxels` needs a cohort with masks. Remove it from `features`.")
    min_class_size = max(settings.folds, MIN_CLASS_SIZE)
    for name, y in build_deficit_labels(settings, context).items():
        class_sizes = np.bincount(y, minlength=2)
        if class_sizes.min() < min_class_size:
            errors.append(
                f"{class_sizes[1]} participants have the deficit in {name!r} and {class_sizes[0]} "
                f"do not; each group needs at least {min_class_size}. "
                "Check the column and any `cutoff`."
            )
        else:
            errors += list_sample_errors(y.to_frame(name), 2 * min_class_size)
    errors.raise_if_any()


def create_plan(settings: DecodingSettings, context: AnalysisContext) -> Plan:
    """Return the tasks of every deficit, and the step that summarises their results."""
    cohort = context.cohorts[settings.cohort]
    graphs = {
        name: build_task_graph(settings, context, y)
        for name, y in build_deficit_labels(settings, context).items()
    }

    def summarise(load_result: ResultLoader, threads: int) -> Result:
        from lesionflow.methods.decoding.tables import build_result  # loads LIBSVM

        return build_result(settings, context, graphs, load_result)

    tasks = [graph.gram_task for graph in graphs.values()]
    tasks += [task for graph in graphs.values() for task in graph.list_decoding_tasks()]
    accuracy_count = max(len(graph.spaces) for graph in graphs.values()) * settings.permutations
    map_memory = 30 * cohort.lesions.grid.size if cohort.lesions else 0
    summary_cost = Cost.for_job(1 + 2e-7 * accuracy_count, 100e6 + 60 * accuracy_count + map_memory)
    exclusion_reasons = {name: cohort.get_exclusion_reasons([name]) for name in graphs}
    return Plan(tasks, summarise, summary_cost, exclusion_reasons)
