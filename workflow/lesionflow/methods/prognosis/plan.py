"""Validation and planning of a prognosis."""

from lesionflow.compute.cost import Cost
from lesionflow.compute.tasks import ResultLoader
from lesionflow.core.cohort import Cohort
from lesionflow.core.result import Result
from lesionflow.exceptions import ErrorCollector, InputError
from lesionflow.methods.base import AnalysisContext, Plan
from lesionflow.methods.common.regions import check_region_count
from lesionflow.methods.common.samples import list_sample_errors
from lesionflow.methods.prognosis.settings import (
    COMPONENT_PREDICTORS,
    REGIONAL_DAMAGE,
    ROI_COMPONENTS,
    ROI_OVERLAP,
    PrognosisSettings,
)
from lesionflow.methods.prognosis.targets import build_targets
from lesionflow.methods.prognosis.task_graph import build_task_graph, list_category_levels

MAX_LEVELS, MAX_PREDICTORS, MAX_REGIONS, MIN_SAMPLE_SIZE = 20, 40, 5000, 10


def check_analysis(settings: PrognosisSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if the cohort does not support the predictors or the targets."""
    cohort, errors = context.cohorts[settings.cohort], ErrorCollector()
    _check_predictors(settings.predictors, cohort)
    min_sample_size = max(settings.folds, 2 * settings.inner_folds, MIN_SAMPLE_SIZE)
    for name, target in build_targets(settings, context).items():
        errors += list_sample_errors(target.values[target.scored].to_frame(name), min_sample_size)
    for name, levels in list_category_levels(settings, cohort).items():
        if len(levels) > MAX_LEVELS:
            errors.append(
                f"{name!r} has {len(levels)} categories, and the limit is {MAX_LEVELS}. Recode it."
            )
    errors.raise_if_any()


def create_plan(settings: PrognosisSettings, context: AnalysisContext) -> Plan:
    """Return the tasks of every target, and the step that summarises their results."""
    graphs = {
        name: build_task_graph(settings, context, target)
        for name, target in build_targets(settings, context).items()
    }

    def summarise(load_result: ResultLoader, threads: int) -> Result:
        from lesionflow.methods.prognosis.tables import build_result

        return build_result(settings, context, graphs, load_result)

    tasks = [task for graph in graphs.values() for task in graph.list_tasks()]
    lesions = context.cohorts[settings.cohort].lesions
    map_memory = (40 + 4 * len(graphs)) * lesions.grid.size if lesions else 0
    exclusion_reasons = {name: graph.target.exclusion_reasons for name, graph in graphs.items()}
    return Plan(tasks, summarise, Cost.for_job(2, 200e6 + map_memory), exclusion_reasons)


def _check_predictors(names: list[str], cohort: Cohort) -> None:
    if len(names) > MAX_PREDICTORS:
        raise InputError(
            f"`predictors` has {len(names)} entries, and the limit is {MAX_PREDICTORS}. "
            f"Use `{REGIONAL_DAMAGE}` for regions."
        )
    if REGIONAL_DAMAGE in names:
        check_region_count(cohort, MAX_REGIONS)
    for name in sorted(set(names) & {ROI_OVERLAP, *COMPONENT_PREDICTORS}):
        if not cohort.lesions:
            raise InputError(f"{name} needs a cohort with masks. Use `{REGIONAL_DAMAGE}`.")
        if name in (ROI_OVERLAP, ROI_COMPONENTS) and cohort.lesions.roi is None:
            raise InputError(
                f"{name} needs a region of interest. Add `roi` to the cohort's `lesions`."
            )
