"""Bounded-perturbation Shapley values by potentials (Ofir-Geva et al. 2022, section 2.1.2).

A region's excess is its Shapley value minus the equal share (the score range / region_count).
"""

from collections.abc import Sequence
from math import comb

import numpy as np


def compute_depth_weights(region_count: int, depths: Sequence[int]) -> np.ndarray:
    """Return the coefficient of each depth's coalition sums in the potential at each of `depths`.

    The result has shape (len(depths), max(depths)). A region's potential uses the mean outcome of
    the coalitions in which it is intact. That equals a total, common to all regions, minus the sum
    over the coalitions that lesion it, so the coefficients are negative.
    """
    weights = np.zeros((len(depths), max(depths)))
    for row, max_depth in enumerate(depths):
        for depth in range(1, min(max_depth, region_count - 1) + 1):
            correction = 1 / region_count if depth == max_depth else 0.0
            weights[row, depth - 1] = -(1 / depth - correction) / comb(region_count - 1, depth)
    return weights


def compute_excess(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each region's excess, of shape (len(weights), region_count, column_count).

    `sums[depth - 1, region]` is the sum of the outcomes of the coalitions of `depth` lesioned
    regions that include `region`. `weights` is the result of `compute_depth_weights`.
    """
    potential = (weights @ sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])
    return potential - potential.sum(axis=1, keepdims=True) / sums.shape[1]


def compute_excess_by_depth(sums: np.ndarray) -> np.ndarray:
    """Return `compute_excess` at every depth from 1 to `len(sums)`, in the shape of `sums`."""
    return compute_excess(sums, compute_depth_weights(sums.shape[1], range(1, len(sums) + 1)))
