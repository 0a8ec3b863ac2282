"""Accuracy measures for held-out predictions and for rankings."""

import numpy as np

from lesionflow.stats.corrections import compute_permutation_p_values
from lesionflow.stats.resampling import create_rng

REPLICATE_COUNT = 2000
SIGN_FLIP_COUNT = 5000


def compute_auc(positive_scores: np.ndarray, negative_scores: np.ndarray) -> float:
    """Return the area under the ROC curve, from the 1-D scores of the two classes.

    This is the probability that a positive case has a higher score than a negative case. A tie
    counts as one half, and a NaN score ranks last. The result is NaN if either class is empty.
    """
    if not len(positive_scores) or not len(negative_scores):
        return np.nan
    positive = np.nan_to_num(positive_scores, nan=-1e300)
    negative = np.nan_to_num(negative_scores, nan=-1e300)
    return float((np.sign(positive[:, None] - negative).mean() + 1) / 2)


class Accuracy:
    """Regression accuracy with percentile bootstrap intervals of coverage `1 - alpha`.

    The bootstrap resamples participants with their predictions fixed; no model is refitted.
    `observed` and all predictions have shape (participant_count,).
    """

    def __init__(self, observed: np.ndarray, alpha: float, seed: int) -> None:
        self.observed, self.seed = observed, seed
        self.quantile_levels = [alpha / 2, 1 - alpha / 2]
        participant_count = len(observed)
        replicate_counts = create_rng(seed, "accuracy").multinomial(
            participant_count, np.full(participant_count, 1 / participant_count), REPLICATE_COUNT
        )
        # Row 0 is the original sample, so one product gives the estimate and all replicates.
        weights = np.vstack([np.ones(participant_count), replicate_counts])
        self._weights = weights / participant_count

    def compute_measures(self, predicted: np.ndarray) -> dict[str, float]:
        """Return `r2`, `r` and `mse`, each with its `_low` and `_high` interval limits."""
        mse = self._weights @ (predicted - self.observed) ** 2
        observed_variance = self._compute_variance(self.observed)
        covariance = self._compute_covariance(self.observed, predicted)
        correlation = covariance / np.sqrt(observed_variance * self._compute_variance(predicted))
        return (
            self._summarise_replicates("r2", 1 - mse / observed_variance)
            | self._summarise_replicates("r", correlation)
            | self._summarise_replicates("mse", mse)
        )

    def compute_gain(self, predicted: np.ndarray, baseline: np.ndarray) -> dict[str, float]:
        """Return the increase in R² from `baseline` to `predicted`, its interval and its p-value.

        The one-sided test flips the sign of each participant's difference in squared error.
        """
        error_reductions = (baseline - self.observed) ** 2 - (predicted - self.observed) ** 2
        shape = (SIGN_FLIP_COUNT, len(error_reductions))
        signs = 2 * create_rng(self.seed, "swaps").integers(2, size=shape, dtype=np.int8) - 1
        p_value = compute_permutation_p_values(error_reductions.sum(), signs @ error_reductions)
        gains = self._weights @ error_reductions / self._compute_variance(self.observed)
        return self._summarise_replicates("gain", gains) | {"gain_p": float(p_value)}

    def _compute_covariance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        first, second = first - first.mean(), second - second.mean()
        return self._weights @ (first * second) - (self._weights @ first) * (self._weights @ second)

    def _compute_variance(self, values: np.ndarray) -> np.ndarray:
        """Return the variance in each replicate, or NaN where it is only rounding error."""
        variance = self._compute_covariance(values, values)
        return np.where(variance > 1e-12 * np.var(self.observed), variance, np.nan)

    def _summarise_replicates(self, name: str, values: np.ndarray) -> dict[str, float]:
        """Return the estimate `values[0]` and the interval of the replicates `values[1:]`."""
        finite = values[1:][np.isfinite(values[1:])]
        low, high = np.quantile(finite, self.quantile_levels) if len(finite) else (np.nan, np.nan)
        return {name: float(values[0]), f"{name}_low": float(low), f"{name}_high": float(high)}
