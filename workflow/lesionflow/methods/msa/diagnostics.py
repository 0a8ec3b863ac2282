"""Diagnostics of a Shapley analysis: the predictor's accuracy and the localization index."""

from typing import Any

import numpy as np

from lesionflow.compute.threads import map_in_threads
from lesionflow.stats.corrections import compute_permutation_p_values
from lesionflow.stats.resampling import Permutations


def compute_localization_index(excess: np.ndarray, span: float | np.ndarray) -> np.ndarray:
    """Return the index of Aharonov et al. (2003): 0 for equal values, 1 for a single contributor.

    `excess` holds the Shapley values minus the equal share, with regions on the first axis.
    `span` is the sum of the Shapley values.
    """
    region_count = len(excess)
    return np.sqrt(np.square(excess).sum(axis=0) * region_count / (region_count - 1)) / span


def compute_null_distributions(
    operator: np.ndarray,
    leave_one_out_operator: np.ndarray,
    scores: np.ndarray,
    permutations: Permutations,
    threads: int,
) -> np.ndarray:
    """Return the localization index and the leave-one-out MSE under each permutation.

    `scores` has shape (participant_count + 1, score_count); its last row is the score range.
    The result has shape (2, permutation_count, score_count).
    """

    def evaluate_block(block_index: int) -> np.ndarray:
        indices = permutations.generate_block(block_index).T
        # The last row belongs to the intact pseudo-subject, which is never permuted.
        indices = np.vstack([indices, np.full(indices.shape[1], len(indices))])
        statistics = []
        for y in scores.T:
            permuted = y[indices]
            localization = compute_localization_index(operator @ permuted, y[-1])
            statistics.append([localization, _compute_mse(leave_one_out_operator, permuted)])
        return np.moveaxis(np.array(statistics), 0, -1)

    blocks = map_in_threads(
        evaluate_block, permutations.block_indices, threads, "Null distributions"
    )
    return np.concatenate(blocks, axis=1)


def compute_error_metrics(predicted: np.ndarray, y: np.ndarray, tolerance: float) -> dict[str, Any]:
    """Return the summary's error metrics for `predicted` and `y`, both (participant_count,).

    `chance_within_tolerance` follows Zavaglia et al. (2015): it is the mean hit rate of the
    constant predictions, one for each distinct value of `y`.
    """
    mse = float(np.mean((predicted - y) ** 2))
    max_error = tolerance + 1e-9  # so that rounding cannot exclude an error equal to `tolerance`
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "r2": float(1 - mse / y.var()),
        "within_tolerance": float(np.mean(np.abs(predicted - y) <= max_error)),
        "chance_within_tolerance": float(np.mean(np.abs(np.unique(y)[:, None] - y) <= max_error)),
    }


def summarise_accuracy(
    leave_one_out_operator: np.ndarray,
    y: np.ndarray,
    null_mse: np.ndarray,
    alpha: float,
    tolerance: float,
) -> dict[str, Any]:
    """Return the leave-one-out error metrics, with a permutation test of the MSE.

    `y` has shape (participant_count + 1,) and `null_mse` has shape (permutation_count,).
    """
    metrics = compute_error_metrics(leave_one_out_operator @ y, y[:-1], tolerance)
    p_value = float(compute_permutation_p_values(-metrics["mse"], -null_mse))
    return metrics | {
        "chance_mse": float(np.median(null_mse)),
        "p_value": p_value,
        "beats_chance": p_value <= alpha,
    }


def summarise_localization(
    localization: float, standard_error: float, critical_value: float, null_values: np.ndarray
) -> dict[str, float]:
    """Return the localization index with its confidence interval and its permutation test.

    `critical_value` is the interval's half-width in standard errors. `null_values` holds the index
    under each permutation.
    """
    null_low, null_median, null_high = np.quantile(null_values, [0.025, 0.5, 0.975])
    half_width = critical_value * standard_error
    statistics = {
        "index": localization,
        "se": standard_error,
        "ci_low": np.maximum(localization - half_width, 0),
        "ci_high": localization + half_width,
        "shuffled_median": null_median,
        "shuffled_low": null_low,
        "shuffled_high": null_high,
        "shuffled_sd": null_values.std(ddof=1),
        "excess": localization - null_median,
        "p_value": compute_permutation_p_values(localization, null_values),
    }
    return {name: float(value) for name, value in statistics.items()}


def _compute_mse(leave_one_out_operator: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.square(leave_one_out_operator @ y - y[:-1]).mean(axis=0)
