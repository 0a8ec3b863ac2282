"""The targets of a prognosis, each with its sample and its definition of the acute score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.core.cohort import Cohort
from lesionflow.core.settings import check_score_ranges
from lesionflow.exceptions import InputError
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.samples import match_value
from lesionflow.methods.prognosis.settings import PrognosisSettings


@dataclass(frozen=True)
class Target:
    """One outcome to predict."""

    values: pd.Series  # by participant id, including the controls
    scored: np.ndarray  # False for controls
    limits: list[float | None] | None  # the minimum and maximum; None is unbounded
    acute_formula: dict[str, Any]  # the acute score is the tests times `weights`, plus `offset`
    exclusion_reasons: dict[str, str]  # by participant id


def build_targets(settings: PrognosisSettings, context: AnalysisContext) -> dict[str, Target]:
    """Return each target, under the name of its score or of its composite."""
    targets = {}
    for kind in settings.target:
        if kind == "score":
            for index, name in enumerate(settings.score):
                acute_tests = [settings.acute[index]] if settings.acute else []
                targets[name] = _build_score_target(name, acute_tests, settings, context)
        else:
            targets[kind] = _build_composite_target(kind, settings, context)
    return targets


def _find_controls(settings: PrognosisSettings, cohort: Cohort, ids: pd.Index) -> np.ndarray:
    """Return a mask of the controls among `ids`."""
    if settings.group is None or settings.controls is None:
        return np.zeros(len(ids), bool)
    return match_value(cohort.participants[settings.group], settings.controls)[ids].to_numpy()


def _build_score_target(
    name: str, acute_tests: list[str], settings: PrognosisSettings, context: AnalysisContext
) -> Target:
    cohort = context.cohorts[settings.cohort]
    required_columns = [name, *acute_tests, *settings.get_column_names()]
    values = cohort.participants.loc[cohort.get_complete_case_ids(required_columns), name]
    return Target(
        values,
        scored=~_find_controls(settings, cohort, values.index),
        limits=[None if np.isinf(limit) else limit for limit in context.scales[name].limits],
        acute_formula={"weights": dict.fromkeys(acute_tests, 1.0), "offset": 0.0},
        exclusion_reasons=cohort.get_exclusion_reasons(required_columns),
    )


def _build_composite_target(
    kind: str, settings: PrognosisSettings, context: AnalysisContext
) -> Target:
    """Combine all tests. Controls need no chronic tests: they get a z of 0 and full recovery."""
    cohort, acute_tests = context.cohorts[settings.cohort], settings.acute or []
    required_columns = [*acute_tests, *settings.get_column_names()]
    participants = cohort.participants.loc[cohort.get_complete_case_ids(required_columns)]
    is_control = _find_controls(settings, cohort, participants.index)
    best, worst = _get_test_ranges(kind, settings, context)
    acute_loss, chronic_loss = (
        (participants[tests].to_numpy() - best) / (worst - best)
        for tests in (acute_tests, settings.score)
    )
    if kind == "recovery":
        mean, sd = np.zeros(len(acute_tests)), np.ones(len(acute_tests))
        values = np.where(is_control, 100, _compute_recovery(acute_loss, chronic_loss))
    else:
        mean, sd = _compute_control_norms(acute_loss[is_control], acute_tests)
        acute_z = ((acute_loss - mean) / sd).mean(axis=1)
        chronic_z = np.where(is_control, 0, ((chronic_loss - mean) / sd).mean(axis=1))
        values = chronic_z if kind == "chronic_z" else acute_z - chronic_z
    weights, is_defined = 1 / ((worst - best) * sd * len(acute_tests)), ~np.isnan(values)
    missing_reasons = cohort.get_exclusion_reasons([*settings.score, *required_columns])
    undefined_reasons = {
        participant_id: missing_reasons.get(participant_id, "no acute deficit to recover from")
        for participant_id in participants.index[~is_defined]
    }
    return Target(
        pd.Series(values, participants.index)[is_defined],
        scored=~is_control[is_defined],
        limits=[0.0, 100.0] if kind == "recovery" else None,
        acute_formula={
            "weights": dict(zip(acute_tests, weights.tolist(), strict=True)),
            "offset": float(-weights @ best - (mean / sd).mean()),
        },
        exclusion_reasons=cohort.get_exclusion_reasons(required_columns) | undefined_reasons,
    )


def _get_test_ranges(
    kind: str, settings: PrognosisSettings, context: AnalysisContext
) -> np.ndarray:
    """Return the best and the worst value of each test, with shape (2, tests)."""
    scales, acute_tests = context.scales, settings.acute or []
    check_score_ranges(scales, [*acute_tests, *settings.score], f"the target {kind}")
    for acute_test, chronic_test in zip(acute_tests, settings.score, strict=True):
        if scales[acute_test] != scales[chronic_test]:
            raise InputError(
                f"{acute_test!r} and {chronic_test!r} are the same test, but their scales differ. "
                "Give them the same scale under `scores`."
            )
    return np.array([[scales[name].best, scales[name].worst] for name in acute_tests]).T


def _compute_control_norms(
    control_loss: np.ndarray, test_names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each test's mean and standard deviation, from `control_loss`: (controls, tests)."""
    for name, column in zip(test_names, control_loss.T, strict=True):
        if len(set(column)) < 2:
            raise InputError(
                f"{name!r} has no variance among the controls, so its z-score is undefined. "
                "Remove that test from `acute` and `score`."
            )
    return control_loss.mean(axis=0), control_loss.std(axis=0, ddof=1)


def _compute_recovery(acute_loss: np.ndarray, chronic_loss: np.ndarray) -> np.ndarray:
    """Return the recovered percentage of the acute loss, averaged over the tests with a loss.

    Both arguments have shape (participants, tests). The result is NaN for a participant without
    an acute loss, or with any chronic test missing.
    """
    is_impaired = acute_loss > 0
    fractions = (1 - chronic_loss / np.where(is_impaired, acute_loss, 1)).clip(0, 1)
    # Unlike `np.where`, the product propagates a missing chronic value of an unimpaired test.
    fraction_sums = (fractions * is_impaired).sum(axis=1)
    impaired_counts = np.where(is_impaired.any(axis=1), is_impaired.sum(axis=1), np.nan)
    return 100 * fraction_sums / impaired_counts
