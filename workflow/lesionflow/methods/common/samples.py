"""Selection and validation of each score's sample, and the tables of excluded participants."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.core.cohort import ID, Cohort
from lesionflow.exceptions import ErrorCollector, InputError, format_suggestion

MIN_PARTICIPANTS, MAX_PARTICIPANTS = 6, 5000
MIN_PARTICIPANTS_PER_TERM = 3  # for each column of the covariate matrix
Columns = dict[str, Any]  # a table, as a mapping from column name to values


def group_scores_by_sample(
    cohort: Cohort, scores: Sequence[str], columns: Sequence[str] = ()
) -> list[pd.DataFrame]:
    """Return a (participants, scores) table per group of scores with the same complete cases.

    A complete case has lesion data, the score and all of `columns`. Samples are not intersected,
    because a score's result must not depend on which other scores are analysed.
    """
    scores_by_ids: dict[tuple[str, ...], list[str]] = {}
    for score in scores:
        ids = tuple(cohort.get_complete_case_ids([score, *columns]).tolist())
        scores_by_ids.setdefault(ids, []).append(score)
    return [cohort.participants.loc[list(ids), names] for ids, names in scores_by_ids.items()]


def check_samples(
    cohort: Cohort,
    scores: Sequence[str],
    covariates: Sequence[str] = (),
    min_participants: int = MIN_PARTICIPANTS,
) -> None:
    """Raise `InputError` for invalid sample sizes, constant scores and invalid covariates."""
    errors = ErrorCollector(
        f"{name!r} is both a score and a covariate. Remove it from `score` or `covariates`."
        for name in covariates
        if name in scores
    )
    for table in group_scores_by_sample(cohort, scores, covariates):
        errors += list_sample_errors(table, min_participants)
        if not covariates or not len(table):
            continue
        covariate_table = cohort.participants.loc[table.index, list(covariates)]
        term_count = build_covariate_matrix(covariate_table).shape[1]
        if MIN_PARTICIPANTS_PER_TERM * term_count > len(table):
            errors.append(
                f"`covariates` expands to {term_count} terms, too many for {len(table)} participants "
                f"(each term requires {MIN_PARTICIPANTS_PER_TERM}). Remove or recode some covariates."
            )
    errors.raise_if_any()


def build_covariate_matrix(covariates: pd.DataFrame) -> np.ndarray:
    """Return a matrix of shape (participant_count, term_count), with categories dummy-coded.

    `lesion_volume` also gets a square-root and a logarithmic term, because a linear term alone
    leaves much of its effect in the residuals.
    """
    if covariates.size:
        matrix = pd.get_dummies(covariates, drop_first=True).to_numpy(float)
    else:
        matrix = np.empty((len(covariates), 0))
    volume = covariates.get("lesion_volume")
    if volume is not None and volume.dtype.kind == "f" and volume.max() > 0:
        scaled = (volume / volume.max()).clip(0).to_numpy()
        matrix = np.column_stack([matrix, np.sqrt(scaled), np.log(scaled + 1e-3)])
    return matrix


def match_value(column: pd.Series, value: str, required: bool = True) -> pd.Series:
    """Return a mask of the rows that equal `value`, ignoring case and a trailing `.0`.

    If `required` is true and no row matches, raise `InputError`.
    """
    is_match = (column.map(_normalise_value) == _normalise_value(value)) & column.notna()
    if required and not is_match.any():
        choices = map(_normalise_value, column.dropna().unique())
        raise InputError(
            f"no participant has the value {value!r} in column {column.name!r}. "
            f"{format_suggestion(value, choices)}"
        )
    return is_match


def _normalise_value(value: object) -> str:
    return str(value).casefold().removesuffix(".0")


def get_lesion_size(cohort: Cohort, ids: pd.Index) -> np.ndarray:
    """Return each participant's lesion volume or, without masks, mean damage over regions."""
    if cohort.quality is None:
        return cohort.damage.mean(axis=1)[ids].to_numpy(float)
    return cohort.quality["lesion_volume"][ids].to_numpy(float)


def list_sample_errors(scores: pd.DataFrame, min_participants: int) -> list[str]:
    """Return messages for a (participants, scores) table of invalid size or with constant scores."""
    if not min_participants <= len(scores) <= MAX_PARTICIPANTS:
        return [
            f"{len(scores):,} participants have both lesion data and a value for {score!r}; the "
            f"analysis requires {min_participants} to {MAX_PARTICIPANTS:,}. "
            "Check the ids and the column."
            for score in scores
        ]
    return [
        f"all participants have the same {score!r} ({values.iloc[0]:g}), so its variance is 0. "
        "Check the column, or choose another score."
        for score, values in scores.items()
        if values.min() == values.max()
    ]


def build_exclusion_table(
    cohort: Cohort, scores: Sequence[str], columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Return a row for each score and each participant who is not one of its complete cases."""
    return build_reason_table(
        {score: cohort.get_exclusion_reasons([score, *columns]) for score in scores}
    )


def build_reason_table(reasons_by_score: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """Convert `{score: {participant id: exclusion reason}}` to a table with those three columns."""
    columns_by_score = {
        score: {ID: list(reasons), "reason": list(reasons.values())}
        for score, reasons in reasons_by_score.items()
    }
    return stack_score_tables(columns_by_score).astype("str")


def stack_score_tables(columns_by_score: Mapping[str, Columns]) -> pd.DataFrame:
    """Concatenate the scores' tables, and prepend a `score` column.

    Concatenating arrays is much faster than creating a data frame per score.
    """
    tables = list(columns_by_score.values())
    names = list(tables[0])
    row_counts = [len(table[names[0]]) for table in tables]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in names}
    return pd.DataFrame({"score": pd.Index(list(columns_by_score)).repeat(row_counts), **columns})


def extract_columns(frame: pd.DataFrame) -> Columns:
    """Convert a data frame to the format that `stack_score_tables` takes."""
    return {name: column.to_numpy() for name, column in frame.items()}
