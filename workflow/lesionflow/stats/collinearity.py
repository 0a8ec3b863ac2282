"""Correlations and ranks, and the detection of near-constant columns."""

import numpy as np

COLLINEARITY_THRESHOLD = 0.9999  # a correlation this high differs from 1 only by rounding


def compute_correlations(columns: np.ndarray) -> np.ndarray:
    """Return Pearson's r for each pair of columns, with shape (column_count, column_count).

    The diagonal is 0, as is every correlation with a constant column.
    """
    centred = columns - columns.mean(axis=0)
    norms = np.where(np.ptp(columns, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    normalised = centred / norms
    correlations = np.clip(normalised.T @ normalised, -1, 1)
    np.fill_diagonal(correlations, 0)
    return correlations


def find_informative_columns(columns: np.ndarray, min_count: int) -> np.ndarray:
    """Return a boolean mask of shape (column_count,).

    A column is informative if at least `min_count` rows are above its minimum and at least
    `min_count` rows are below its maximum.
    """
    above_min_counts = (columns > columns.min(axis=0)).sum(axis=0)
    below_max_counts = (columns < columns.max(axis=0)).sum(axis=0)
    return (above_min_counts >= min_count) & (below_max_counts >= min_count)


# The next two functions duplicate `scipy.stats.rankdata` and `scipy.stats.spearmanr`, because
# importing `scipy.stats` would slow every job.


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return the ranks of a 1-D array, starting at 1. Tied values get their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[inverse]


def compute_rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return Spearman's correlation of two 1-D arrays, or 0 if either is constant."""
    ranks = np.column_stack([compute_ranks(first), compute_ranks(second)])
    return float(compute_correlations(ranks)[0, 1])
