"""Permutation p-values and corrections for multiple tests."""

import numpy as np

# Relative. A permutation that only swaps equal scores must count as a tie despite rounding error.
TIE_TOLERANCE = 1e-9


def subtract_tie_tolerance(observed: np.ndarray) -> np.ndarray:
    """Return the lowest values that count as equal to `observed`."""
    return observed - TIE_TOLERANCE * (1 + np.abs(observed))


def compute_permutation_p_values(observed: np.ndarray | float, permuted: np.ndarray) -> np.ndarray:
    """Return upper-tail p-values with the shape of `observed`.

    `permuted` has the permutations on its first axis; its other axes broadcast with `observed`.
    """
    is_as_extreme = permuted >= observed - TIE_TOLERANCE * np.abs(observed)
    return (1 + is_as_extreme.sum(axis=0)) / (1 + len(permuted))


def compute_fdr_p_values(p_values: np.ndarray) -> np.ndarray:
    """Apply the Benjamini-Hochberg adjustment to a 1-D array. NaN is not counted, and stays NaN."""
    # Duplicates `scipy.stats.false_discovery_control`: importing `scipy.stats` would slow every job.
    test_count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:test_count]
    ratios = p_values[order] * test_count / np.arange(1, test_count + 1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(ratios[::-1])[::-1]
    return adjusted


def compute_fwer_p_values(observed: np.ndarray, null_maxima: np.ndarray) -> np.ndarray:
    """Return p-values corrected for the family-wise error rate, with the shape of `observed`.

    `null_maxima` has shape (permutation_count,): each permutation's maximum over all tests.
    """
    lower_counts = np.searchsorted(np.sort(null_maxima), subtract_tie_tolerance(observed))
    return (1 + len(null_maxima) - lower_counts) / (1 + len(null_maxima))


def standardise_columns(values: np.ndarray) -> np.ndarray:
    """Return each column as z-scores. A constant column becomes 0."""
    standard_deviations = values.std(axis=0)
    is_variable = standard_deviations > 1e-12 * np.abs(values).max(initial=0)
    return (values - values.mean(axis=0)) / np.where(is_variable, standard_deviations, np.inf)


def compute_standardised_fwer_p_values(
    observed: np.ndarray, permuted: np.ndarray, two_sided: bool = False
) -> np.ndarray:
    """Apply `compute_fwer_p_values` after standardising each test by its mean and deviation.

    `observed` has shape (test_count,) and `permuted` (permutation_count, test_count). The
    standardisation includes the observed value, which keeps the test exact.
    """
    z_scores = standardise_columns(np.vstack([observed, permuted]))
    if two_sided:
        z_scores = np.abs(z_scores)
    return compute_fwer_p_values(z_scores[0], z_scores[1:].max(axis=1, initial=-np.inf))
