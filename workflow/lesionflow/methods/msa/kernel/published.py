"""The inference of Ofir-Geva et al. (2022), section 2.1.5, as their toolbox computes it.

It detects regions in most datasets with permuted scores, and exists to reproduce published work.
The paper calls the components of its two-component Gaussian mixture "humps".
"""

from functools import cache
from typing import Any

import numpy as np
from scipy import special

from lesionflow.compute.jit import jit_cached, jit_inline
from lesionflow.compute.simd import (
    broadcast_scalar,
    extract_lane,
    fma,
    round_up,
    vector_load,
    vector_max,
)

TRIM_COUNT = 5  # replicates dropped from each tail before the mixture is fitted


def compute_winsorised_errors(replicates: np.ndarray, participant_count: int) -> np.ndarray:
    """Return the bias-corrected winsorised standard deviation of each row of `replicates`.

    `replicates` has shape (region_count, replicate_count).
    """
    return _compute_winsorised_sd(replicates) / _simulate_winsorised_normal_sd(participant_count)


def compute_mixture_errors(
    replicates: np.ndarray, values: np.ndarray, mode: float | None, participant_count: int
) -> np.ndarray:
    """Return each region's standard error, from the mixture component that contains its value.

    `replicates` has shape (region_count, replicate_count) and `values` (region_count,). The error
    is the winsorised one if a region's replicates are not bimodal, or if `mode` is None.
    """
    standard_errors = compute_winsorised_errors(replicates, participant_count)
    if mode is not None:
        for region, trimmed in enumerate(np.sort(replicates)[:, TRIM_COUNT:-TRIM_COUNT]):
            component_sd = _estimate_component_sd(trimmed, float(values[region]), mode)
            standard_errors[region] = component_sd or standard_errors[region]
    return standard_errors


def compute_two_sided_p_values(
    excess: np.ndarray, standard_errors: np.ndarray, participant_count: int
) -> np.ndarray:
    """Return the t-test p-value of each element of `excess`; 1 where its standard error is 0."""
    t_values = np.abs(excess) / np.where(standard_errors > 0, standard_errors, np.inf)
    return 2 * special.stdtr(participant_count - 1, -t_values)


def _compute_winsorised_sd(rows: np.ndarray) -> np.ndarray:
    sorted_rows = np.sort(rows)
    return np.clip(sorted_rows, sorted_rows[:, [2]], sorted_rows[:, [-3]]).std(axis=1, ddof=1)


@cache
def _simulate_winsorised_normal_sd(participant_count: int) -> float:
    """Simulate the toolbox's bias correction. It is a constant of the method, so the seed is fixed."""
    shape = (2_000_000 // participant_count, participant_count)
    samples = np.random.default_rng(0).standard_normal(shape)
    return float(np.sqrt(np.mean(_compute_winsorised_sd(samples) ** 2)))


def _estimate_component_sd(replicates: np.ndarray, value: float, mode: float) -> float | None:
    """Return the SD of the component that contains `value`; None unless `replicates` is bimodal.

    `replicates` must be sorted.
    """
    if replicates[0] == replicates[-1]:
        return None
    replicate_count = len(replicates)
    centred, valid_mask = np.zeros((2, round_up(replicate_count)))
    centred[:replicate_count], valid_mask[:replicate_count] = replicates - mode, 1.0
    initial_sigma = float(replicates.std(ddof=1)) / 2
    offset, proportion, sigma = _fit_mixture(centred, valid_mask, value - mode, initial_sigma)
    if not (0 < proportion < 1 and abs(offset) > 1.5 * sigma > 0):
        return None
    low, high = sorted((mode, mode + offset))
    boundary = (low + high) / 2 - sigma**2 / (high - low) * np.log(proportion / (1 - proportion))
    if value > boundary:
        component, distance = replicates[replicates > boundary], high - boundary
    else:
        component, distance = replicates[replicates < boundary], boundary - low
    z = np.clip(distance / sigma, -4, 4)
    truncation_factor = special.ndtr(z) - z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return float(component.std(ddof=1) / truncation_factor) if len(component) > 1 else None


@jit_cached
def _fit_mixture(
    x: np.ndarray, valid_mask: np.ndarray, mean: float, sigma: float
) -> tuple[float, ...]:
    """Fit by EM a component fixed at 0 and a free component initialised at `mean`.

    Returns the free component's mean and proportion, and the common standard deviation. `x` is
    padded to a multiple of four elements, and `valid_mask` is 0 at the padding.
    """
    count = sum_of_squares = 0.0
    for i in range(len(x)):
        count, sum_of_squares = count + valid_mask[i], sum_of_squares + x[i] * x[i]
    proportion = 0.5
    for _ in range(1000):
        # The log odds of the component at 0 are linear in x. The toolbox omits the factor 1/2.
        intercept = broadcast_scalar(np.log((1 - proportion) / proportion) + (mean / sigma) ** 2)
        slope = broadcast_scalar(-2 * mean / sigma**2)
        weights = moments = broadcast_scalar(0.0)
        for i in range(0, len(x), 4):
            points = vector_load(x, (i,))
            log_odds = fma(slope, points, intercept)
            posterior = _compute_reverse_logistic(log_odds, vector_load(valid_mask, (i,)))
            weights, moments = weights + posterior, fma(posterior, points, moments)
        weight, moment = _sum_lanes(weights), _sum_lanes(moments)
        new_mean = moment / max(1.0, weight)
        new_sigma = np.sqrt((sum_of_squares + new_mean * (new_mean * weight - 2 * moment)) / count)
        change = max(abs(new_mean - mean), abs(new_sigma - sigma), abs(weight / count - proportion))
        mean, sigma, proportion = new_mean, new_sigma, weight / count
        if not change >= 1e-8:  # also stops on NaN
            break
    return mean, proportion, sigma


@jit_inline
def _sum_lanes(vector: Any) -> float:
    return (
        extract_lane(vector, 0)
        + extract_lane(vector, 1)
        + extract_lane(vector, 2)
        + extract_lane(vector, 3)
    )


@jit_inline
def _compute_reverse_logistic(t: Any, numerator: Any) -> Any:
    """Return `numerator / (1 + exp(t))` per lane, several times as fast as the C library's `exp`."""
    lower_bound = broadcast_scalar(-48.0)
    clipped_negative = vector_max(vector_max(t, lower_bound) * broadcast_scalar(-1.0), lower_bound)
    reduced = clipped_negative * broadcast_scalar(-1 / 64)
    exponential = broadcast_scalar(1.0)
    for order in range(12, 0, -1):  # the Taylor series of exp(t / 64)
        exponential = fma(exponential, reduced * broadcast_scalar(1 / order), broadcast_scalar(1.0))
    for _ in range(6):  # raises it to the power 64
        exponential = exponential * exponential
    return numerator / (exponential + broadcast_scalar(1.0))
