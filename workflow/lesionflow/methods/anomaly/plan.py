"""Validation and planning of an anomaly mapping analysis."""

from lesionflow.compute.cost import Cost
from lesionflow.compute.tasks import ResultLoader
from lesionflow.core.result import Result
from lesionflow.exceptions import ErrorCollector, format_examples
from lesionflow.methods.anomaly.settings import AnomalySettings
from lesionflow.methods.anomaly.task_graph import (
    MIN_CLASS_SIZE,
    build_task_graph,
    can_classify,
    select_participants,
)
from lesionflow.methods.base import AnalysisContext, Plan
from lesionflow.methods.common.samples import MAX_PARTICIPANTS

MIN_CONTROLS, MAX_CATEGORIES = 5, 10


def check_analysis(settings: AnomalySettings, context: AnalysisContext) -> None:
    """Raise `InputError` if the groups, the classes or the usable regions are insufficient."""
    cohort, errors = context.cohorts[settings.cohort], ErrorCollector()
    participants, is_control = select_participants(settings, cohort)
    if is_control.sum() < MIN_CONTROLS or is_control.all() or len(participants) > MAX_PARTICIPANTS:
        errors.append(
            f"there are {is_control.sum()} controls and {(~is_control).sum()} patients. "
            f"The analysis requires at least {MIN_CONTROLS} controls and 1 patient, and at most "
            f"{MAX_PARTICIPANTS:,} participants."
        )
    for name, column in participants.items():
        if column.nunique() > MAX_CATEGORIES:
            errors.append(
                f"{name!r} has more than {MAX_CATEGORIES} distinct values: "
                f"{format_examples(column.dropna().unique())}. Recode it into groups."
            )
    for name in settings.classify or []:
        if not can_classify(participants.loc[~is_control, name]):
            errors.append(
                f"to classify {name!r}, the column needs at least 2 distinct values, each in at "
                f"least {MIN_CLASS_SIZE} patients. Recode it."
            )
    assert cohort.series
    usable_count = cohort.series.usable.all(axis=0).sum()
    if settings.v > usable_count // 2:
        errors.append(
            f"v={settings.v} exceeds half of the {usable_count} regions that are usable in all "
            "participants. Decrease `v`, or `exclude` participants."
        )
    errors.raise_if_any()


def create_plan(settings: AnomalySettings, context: AnalysisContext) -> Plan:
    """Return the tasks of the maps and classifications, and the step that summarises them."""
    graph = build_task_graph(settings, context)

    def summarise(load_result: ResultLoader, threads: int) -> Result:
        from lesionflow.methods.anomaly.tables import build_result  # loads LIBSVM

        return build_result(settings, context, graph, load_result)

    values = graph.individual_task.args["series"]["values"]
    permutation_memory = 80 * settings.permutations * values.shape[1] * len(graph.group_tasks)
    summary_cost = Cost.for_job(2, 200e6 + 4 * values.nbytes + permutation_memory)
    exclusion_reasons = context.cohorts[settings.cohort].get_exclusion_reasons([settings.group])
    return Plan(graph.list_tasks(), summarise, summary_cost, {settings.group: exclusion_reasons})
