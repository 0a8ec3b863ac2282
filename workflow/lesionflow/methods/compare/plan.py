"""Validation and planning of a comparison of two cohorts. It has a summary step and no tasks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lesionflow.compute.cost import Cost
from lesionflow.compute.tasks import ResultLoader
from lesionflow.core.cohort import Cohort
from lesionflow.core.result import Result
from lesionflow.exceptions import InputError, format_examples
from lesionflow.methods.base import AnalysisContext, Plan
from lesionflow.methods.compare.groups import compare_groups
from lesionflow.methods.compare.localization import compare_localization
from lesionflow.methods.compare.settings import CompareSettings
from lesionflow.stats.resampling import Permutations

MAX_CATEGORIES = 20


def check_analysis(settings: CompareSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if a column cannot be compared, or if the cohorts share participants."""
    first, second = (context.cohorts[name] for name in settings.cohorts)
    for name in settings.columns:
        _check_column(name, first.participants[name], second.participants[name])
    _check_disjoint_participants(first.damage, second.damage)


def _check_column(name: str, first: pd.Series, second: pd.Series) -> None:
    if first.dtype.kind != second.dtype.kind:
        raise InputError(
            f"column {name!r} is numeric in one cohort and text in the other. Recode one of them."
        )
    if first.dtype.kind != "O":
        return
    for column in (first, second):
        if column.nunique() > min(MAX_CATEGORIES, column.count() / 2):
            raise InputError(
                f"column {name!r} has too many categories to compare: {column.nunique()} in "
                f"{column.count()} values. Recode it, or remove it from `columns`."
            )


def _check_disjoint_participants(first_damage: pd.DataFrame, second_damage: pd.DataFrame) -> None:
    if first_damage.shape[1] != second_damage.shape[1]:
        return
    # The damage must match as well as the id, because every .mat matrix numbers its rows from 1.
    ids = first_damage.index.intersection(second_damage.index)
    first, second = first_damage.loc[ids].to_numpy(), second_damage.loc[ids].to_numpy()
    shared_ids = ids[(first == second).all(axis=1) & first.any(axis=1)]
    if len(shared_ids):
        raise InputError(
            f"both cohorts contain {format_examples(shared_ids)}, but the tests require independent "
            "samples. Keep each participant in one cohort."
        )


def create_plan(settings: CompareSettings, context: AnalysisContext) -> Plan:
    """Return a plan whose summary step runs all tests."""

    def summarise_analysis(load_result: ResultLoader, threads: int) -> Result:
        msa_summaries = context.summaries.values()
        first, second = (
            [summary for summary in msa_summaries if summary["settings"]["cohort"] == name]
            for name in settings.cohorts
        )
        sizes = {name: len(context.cohorts[name].damage) for name in settings.cohorts}
        tables = {
            "groups": _build_group_table(settings, context, threads),
            "localization": compare_localization(first, second, settings.alpha),
        }
        return Result(settings.build_summary(context, sample_sizes=sizes), tables)

    value_count = sum(context.cohorts[name].damage.size for name in settings.cohorts)
    return Plan([], summarise_analysis, Cost.for_job(3e-9 * value_count * settings.permutations))


def build_families(
    settings: CompareSettings, cohorts_by_name: Mapping[str, Cohort]
) -> tuple[dict[str, pd.DataFrame], np.ndarray]:
    """Return each test family's variables for both cohorts, and a mask of the first cohort's rows."""
    cohorts = [cohorts_by_name[name] for name in settings.cohorts]
    is_first = np.repeat([True, False], [len(cohort.damage) for cohort in cohorts])
    participant_tables = [
        cohort.participants[settings.columns].reindex(cohort.damage.index) for cohort in cohorts
    ]
    damage = pd.concat([cohort.damage for cohort in cohorts], join="inner", ignore_index=True)
    families = {
        "demographics": pd.concat(participant_tables, ignore_index=True),
        "any damage": damage > 0,
        "extent": 100 * damage.where(damage > 0),
    }
    return families, is_first


def _build_group_table(
    settings: CompareSettings, context: AnalysisContext, threads: int
) -> pd.DataFrame:
    families, is_first = build_families(settings, context.cohorts)
    permutations = Permutations(context.seed, len(is_first), settings.permutations)
    tables = {
        family: compare_groups(variables, is_first, permutations, settings.alpha, threads)
        for family, variables in families.items()
        if variables.size
    }
    if not tables:
        return pd.DataFrame(columns=["family", "variable"])
    return pd.concat(tables, names=["family"]).reset_index(0).reset_index(drop=True)
