"""The binary labels that are decoded, from scores or from a deficit column."""

import numpy as np
import pandas as pd

from lesionflow.core.settings import Scale
from lesionflow.exceptions import InputError, format_examples
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.samples import match_value
from lesionflow.methods.decoding.settings import DecodingSettings

TRUE_VALUES, FALSE_VALUES = ("1", "yes", "y", "true"), ("0", "no", "n", "false")


def build_deficit_labels(
    settings: DecodingSettings, context: AnalysisContext
) -> dict[str, pd.Series]:
    """Return each column's labels by participant id: 1 for a deficit, and otherwise 0."""
    cohort, labels = context.cohorts[settings.cohort], {}
    for name in settings.score or settings.get_column_names():
        values = cohort.participants.loc[cohort.get_complete_case_ids([name]), name]
        if settings.deficit:
            has_deficit = _parse_deficit_column(values, settings.present)
        else:
            has_deficit = _apply_cutoff(values, context.scales[name], settings.cutoff)
        labels[name] = has_deficit.astype(int)
    return labels


def _apply_cutoff(values: pd.Series, scale: Scale, cutoff: float | None) -> pd.Series:
    if cutoff is None and values.nunique() > 2:
        raise InputError(f"{values.name!r} has more than two values. Add a `cutoff`.")
    performance = scale.to_performance(values)
    threshold = performance.min() if cutoff is None else scale.to_performance(cutoff)
    return performance <= threshold


def _match_any_value(column: pd.Series, values: tuple[str, ...]) -> pd.Series:
    return sum(match_value(column, value, required=False) for value in values) > 0


def _parse_deficit_column(values: pd.Series, present: str | None) -> pd.Series:
    is_true = _match_any_value(values, TRUE_VALUES)
    is_false = _match_any_value(values, FALSE_VALUES)
    if not present and np.all(is_true | is_false):
        return is_true
    examples = format_examples(values.unique())
    if values.nunique() < 2:
        raise InputError(
            f"{values.name!r} contains only {examples}; cells such as - and n/a count as missing. "
            "`recode` those that mean no deficit."
        )
    if values.nunique() > 2:
        raise InputError(
            f"{values.name!r} contains {examples}, but `deficit` requires exactly two values. "
            "Recode it, or give it as a `score` with a `cutoff`."
        )
    if not present:
        raise InputError(
            f"{values.name!r} contains {examples}. Set `present` to the value that means a deficit."
        )
    return match_value(values, present)
