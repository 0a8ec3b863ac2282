"""Adjustment for covariates by orthogonal projection."""

import numpy as np


def compute_covariate_basis(covariates: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the span of an intercept and the covariates.

    `covariates` has shape (participant_count, covariate_count), and the result
    (participant_count, rank).
    """
    columns = np.column_stack([np.ones(len(covariates)), covariates - covariates.mean(axis=0)])
    vectors, singular_values, _ = np.linalg.svd(normalise_columns(columns), full_matrices=False)
    return vectors[:, singular_values > 1e-8]


def compute_residuals(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Subtract from a vector, or from each column, its projection on the orthonormal `basis`.

    A residual that is only rounding error becomes exactly 0, so normalising cannot amplify it.
    """
    residuals = columns - basis @ (basis.T @ columns)
    is_rounding_error = _sum_squares(residuals) <= 1e-20 * _sum_squares(columns)
    return np.where(is_rounding_error, 0.0, residuals)


def normalise_columns(columns: np.ndarray) -> np.ndarray:
    """Scale each column to unit Euclidean norm. A column of zeros is unchanged."""
    return columns / np.sqrt(np.maximum(_sum_squares(columns), 1e-300))


def _sum_squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("i...,i...->...", columns, columns)
