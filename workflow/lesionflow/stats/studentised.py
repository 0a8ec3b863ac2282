"""A permutation test of `estimate / standard error`, for estimates that are linear in the scores.

The resampling variance of such an estimate is a quadratic form in the scores, so a permutation
needs no new replicates. The form's leading eigenvectors give a lower and an upper bound on the
variance. These decide nearly every comparison, and the full form is evaluated for the remainder,
so the counts are exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lesionflow.compute.sharding import split_range
from lesionflow.compute.threads import map_in_threads
from lesionflow.stats.corrections import subtract_tie_tolerance
from lesionflow.stats.resampling import Permutations

BATCH_BYTES = 200e6
MAX_BOUND_GAP = 0.4  # between the variance's two bounds, as a fraction of a typical variance


class VarianceForm(NamedTuple):
    """A quadratic form: the variance for scores `y` is `|factor @ y|^2`."""

    factor: np.ndarray  # rows in descending order of norm
    leading_count: int  # the number of rows that the bounds use
    tail_eigenvalue: float  # the other rows add at most `tail_eigenvalue * |y|^2`


def compute_studentised_p_values(
    operator: np.ndarray,
    get_deviations: Callable[[int], np.ndarray],
    scores: np.ndarray,
    permutations: Permutations,
    threads: int = 1,
) -> np.ndarray:
    """Return one-sided p-values for `operator @ scores`, with shape (estimate_count, score_count).

    `operator` has shape (estimate_count, participant_count + 1) and `scores`
    (participant_count + 1, score_count). The last row of `scores` is never permuted.
    `get_deviations(i)` returns the centred replicates of `operator[i]`, one per row, scaled so that
    sums of squares are variances.
    """
    batch_size = max(1, int(BATCH_BYTES / (8 * len(scores) ** 2)))
    counts = []
    for start, stop in split_range(0, len(operator), batch_size):
        forms = map_in_threads(
            lambda index: _compute_variance_form(get_deviations(index)),
            range(start, stop),
            threads,
            "Errors",
        )
        batch = _EstimateBatch(
            _augment_operator(operator[start:stop]), forms, _centre_scores(scores)
        )
        counts.append(batch.count_exceedances(permutations, threads))
    return (1 + np.vstack(counts)) / (1 + permutations.count)


def _centre_scores(scores: np.ndarray) -> np.ndarray:
    """Return a row per score: its centred values, its mean and its fixed last value.

    The shape is (score_count, participant_count + 2). No permutation changes the last two columns.
    """
    mean = scores[:-1].mean(axis=0)
    return np.vstack([scores[:-1] - mean, mean, scores[-1]]).T.copy()


def _augment_operator(rows: np.ndarray) -> np.ndarray:
    """Insert a column for the mean, so that `rows` applies to the output of `_centre_scores`."""
    return np.column_stack([rows[:, :-1], rows[:, :-1].sum(axis=1), rows[:, -1]])


def _compute_variance_form(deviations: np.ndarray) -> VarianceForm:
    augmented = _augment_operator(deviations)
    row_count, column_count = augmented.shape
    is_wide = row_count < column_count
    # Both Gram matrices have the same non-zero eigenvalues, so the smaller is decomposed.
    gram = augmented @ augmented.T if is_wide else augmented.T @ augmented
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues, eigenvectors = np.maximum(eigenvalues[::-1], 0), eigenvectors.T[::-1]
    factor = eigenvectors @ augmented if is_wide else eigenvectors * np.sqrt(eigenvalues)[:, None]
    is_leading = eigenvalues * column_count > MAX_BOUND_GAP * eigenvalues.sum()
    leading_count = min(max(int(np.count_nonzero(is_leading)), 1), len(eigenvalues) - 1)
    tail_eigenvalue = float(eigenvalues[leading_count])
    return VarianceForm(np.ascontiguousarray(factor), leading_count, tail_eigenvalue)


class _EstimateBatch:
    """Estimates stacked so that a block of permutations takes one matrix product per score."""

    def __init__(self, operator: np.ndarray, forms: list[VarianceForm], scores: np.ndarray) -> None:
        self.forms, self.scores = forms, scores
        leading_rows = [form.factor[: form.leading_count] for form in forms]
        self.projection = np.vstack([operator, *leading_rows])
        self.form_offsets = np.cumsum([0] + [form.leading_count for form in forms])[:-1]
        self.tail_eigenvalues = np.array([[form.tail_eigenvalue] for form in forms])
        errors = np.array([np.linalg.norm(form.factor @ scores.T, axis=0) for form in forms])
        z_scores = operator @ scores.T / np.where(errors > 0, errors, np.inf)
        # A standard error of 0 must give a p-value of 1, so every permutation exceeds its threshold.
        self.thresholds = np.where(errors > 0, subtract_tie_tolerance(z_scores), -1e100)

    def count_exceedances(self, permutations: Permutations, threads: int) -> np.ndarray:
        """Count the permutations with at least the observed z-score: (estimate_count, score_count)."""
        block_counts = map_in_threads(
            lambda index: self._count_in_block(permutations.generate_block(index)),
            permutations.block_indices,
            threads,
            "Permutation test",
        )
        return np.sum(block_counts, axis=0)

    def _count_in_block(self, indices: np.ndarray) -> np.ndarray:
        fixed = np.arange(indices.shape[1], self.scores.shape[1])
        indices = np.hstack([indices, np.broadcast_to(fixed, (len(indices), len(fixed)))])
        counts = [
            self._count_for_score(score[indices], thresholds)
            for score, thresholds in zip(self.scores, self.thresholds.T, strict=True)
        ]
        return np.column_stack(counts)

    def _count_for_score(self, permuted: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Count, for each estimate, the rows of `permuted` with a z-score at or above its threshold."""
        projected = self.projection @ permuted.T
        estimates, components = projected[: len(thresholds)], projected[len(thresholds) :]
        min_variance = np.add.reduceat(np.square(components, out=components), self.form_offsets)
        max_variance = min_variance + self.tail_eigenvalues * (permuted[0] @ permuted[0])
        exceeds = estimates >= thresholds[:, None] * np.sqrt(min_variance)
        is_undecided = exceeds != (estimates >= thresholds[:, None] * np.sqrt(max_variance))
        for index in np.flatnonzero(is_undecided.any(axis=1)):
            undecided = np.flatnonzero(is_undecided[index])
            all_components = permuted[undecided] @ self.forms[index].factor.T
            errors = np.sqrt(np.einsum("sf,sf->s", all_components, all_components))
            exceeds[index, undecided] = estimates[index, undecided] >= thresholds[index] * errors
        return exceeds.sum(axis=1)
