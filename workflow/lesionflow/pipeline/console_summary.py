"""What the console says before the work starts: who is analysed, what to look at, and the cost."""

from collections import Counter
from collections.abc import Iterator, Mapping

import pandas as pd

from lesionflow.compute.cost import SECTION_COST, Cost
from lesionflow.config.analysis_set import AnalysisSet
from lesionflow.core.cohort import NO_ROW, Cohort
from lesionflow.exceptions import format_examples
from lesionflow.methods.base import Analysis, Plan

MAX_SCORES = 5


def describe_cohort(name: str, cohort: Cohort) -> Iterator[str]:
    participant_count, region_count = cohort.damage.shape
    series = cohort.series
    region_count = len(series.regions) if series else region_count
    yield f"Cohort {name}: data for {participant_count} people, {region_count} regions"
    if series and len(set(series.lengths)) > 1:
        yield f"  Series of up to {max(series.lengths)} volumes are cut to the shortest, {min(series.lengths)}"
    if series and series.standardised.any():
        yield "  The series are standardised in each region, so differences of amplitude cannot be found"
    if series and (notes := series.list_unusable_regions()):
        yield f"  Look at {len(notes)} (a constant or missing region, which is left out): {format_examples(notes)}"
    yield from (f"  {note}" for note in cohort.notes)
    if without_row := [key for key, reason in cohort.excluded.items() if reason == NO_ROW]:
        yield f"  Not read: {len(without_row)} ({NO_ROW}): {format_examples(without_row)}"
    if cohort.quality is not None:
        yield from _describe_flags(cohort.quality)
    if cohort.atlas and cohort.atlas.corrections:
        old, new, side = cohort.atlas.corrections[0]
        yield (
            f"  {len(cohort.atlas.corrections)} atlas labels lie on the side opposite to their name, "
            f"and were renamed: {old!r} is on the {side}, so it is {new!r}"
        )


def _describe_flags(quality: pd.DataFrame) -> Iterator[str]:
    flagged = quality.loc[quality["flags"] != "", ["flags", "left_out"]]
    flagged = flagged.assign(flags=flagged["flags"].str.split("; ")).explode("flags")
    for (is_left_out, flag), rows in flagged.groupby(["left_out", "flags"]):
        yield f"  {'Left out' if is_left_out else 'Look at'} {len(rows)} ({flag}): {format_examples(rows.index)}"
    if quality["left_out"].any():
        yield "  `lesions.admit` keeps such masks in the analyses"


def describe_analyses(
    analysis_set: AnalysisSet, cohorts: Mapping[str, Cohort], plans: Mapping[str, Plan]
) -> Iterator[str]:
    for name, plan in plans.items():
        yield f"Analysis {name}: {estimate_plan_cost([plan])}"
        for cohort in analysis_set.analyses[name].get_cohort_names():
            yield from _describe_exclusions(cohorts[cohort], analysis_set.analyses[name], plan)


def estimate_plan_cost(plans: list[Plan]) -> Cost:
    tasks = Cost.for_tasks(task for plan in plans for task in plan.tasks)
    return sum((plan.summary_cost + SECTION_COST for plan in plans), tasks)


def _describe_exclusions(cohort: Cohort, analysis: Analysis, plan: Plan) -> Iterator[str]:
    columns = analysis.get_column_names()
    all_ids = {*cohort.damage.index, *cohort.participants.index, *cohort.excluded}
    reasons = plan.left_out or {
        score: cohort.get_exclusion_reasons([score, *columns])
        for score in analysis.get_score_names()
    }
    affected = {score: exclusions for score, exclusions in reasons.items() if exclusions}
    for score, exclusions in list(affected.items())[:MAX_SCORES]:
        counts = "; ".join(
            f"{count}: {reason}" for reason, count in Counter(exclusions.values()).items()
        )
        yield f"  {score}: {len(all_ids) - len(exclusions)} analysed, {len(exclusions)} left out ({counts})"
    if len(affected) > MAX_SCORES:
        yield f"  People are also left out of {len(affected) - MAX_SCORES} more scores; see the report"
