"""The kernel weights of one replicate, factorised for the engine."""

import numpy as np

from lesionflow.compute.simd import aligned_zeros, round_up
from lesionflow.methods.msa.coalitions import CoalitionRange
from lesionflow.methods.msa.kernel.engine import REGION_TILE, WeightFactors, add_coalition_weights
from lesionflow.methods.msa.kernel.predictor import Kernel

MIN_LOG_WEIGHT = -40.0  # relative to the intact pseudo-subject; below the precision of float64


def sum_coalition_weights(
    kernel: Kernel, counts: np.ndarray, ranges: list[tuple[int, CoalitionRange]], max_depth: int
) -> np.ndarray:
    """Sum the prediction weights over the coalitions in `ranges` that lesion each region.

    `counts` is each participant's multiplicity in the replicate. The result has shape
    (max_depth, region_count, participant_count + 1).
    """
    region_count = kernel.damage.shape[1]
    sample, damage, log_base = _select_weighted_participants(
        kernel, np.flatnonzero(counts), max_depth
    )
    padded_counts = np.zeros(round_up(len(sample) + 1))
    padded_counts[: len(sample)], padded_counts[len(sample)] = counts[sample], 1.0
    # Weights range from exp(-2 b depth) to exp(b depth). The offset centres them within float64.
    log_offset = kernel.b * max_depth / 2
    factors = _factorise_weights(damage, log_base + log_offset, log_offset, padded_counts, kernel.b)

    sample_sums = aligned_zeros(max_depth, region_count, len(padded_counts))
    for depth, coalitions in ranges:
        floor = None
        if kernel.cap is not None:
            floor = padded_counts * np.exp(kernel.b * (depth - kernel.cap) + log_offset)
        add_coalition_weights(factors, floor, coalitions, sample_sums[depth - 1])
    sums = np.zeros((max_depth, region_count, len(counts) + 1))
    sums[:, :, np.append(sample, len(counts))] = sample_sums[:, :, : len(sample) + 1]
    return sums


def _select_weighted_participants(
    kernel: Kernel, sample: np.ndarray, depth: int
) -> tuple[np.ndarray, ...]:
    """Return the participants with non-negligible weight: indices, scaled damage and log base weight.

    Weights are relative to the intact pseudo-subject's, which cancels in the prediction. They are
    therefore `exp(b * (2 * damage in the lesioned regions - |damage|^2))`. The base weight is the
    weight when no region is lesioned.
    """
    damage = kernel.get_scaled_damage(sample)[sample]
    log_base = -kernel.b * np.einsum("pr,pr->p", damage, damage)
    max_log_weight = log_base + 2 * kernel.b * np.sort(damage)[:, -depth:].sum(axis=1)
    has_weight = max_log_weight >= MIN_LOG_WEIGHT
    if kernel.cap is None:
        return sample[has_weight], damage[has_weight], log_base[has_weight]
    # With `cap`, every participant keeps a minimum weight, so none can be dropped.
    return sample, damage, np.where(has_weight, log_base, -np.inf)


def _factorise_weights(
    damage: np.ndarray, log_base: np.ndarray, log_intact: float, padded_counts: np.ndarray, b: float
) -> WeightFactors:
    participant_count, region_count = damage.shape
    intact_index = participant_count  # the intact pseudo-subject follows the participants
    base = padded_counts[None].copy()
    base[0, : intact_index + 1] *= np.exp(np.append(log_base, log_intact))
    gain = aligned_zeros(region_count, len(padded_counts))
    gain[:, :participant_count] = np.exp(2 * b * damage.T)
    gain[:, intact_index] = 1.0
    activity = aligned_zeros(len(padded_counts), round_up(region_count, REGION_TILE))
    activity[:participant_count, :region_count] = 1 - damage
    activity[intact_index, :region_count] = 1.0
    return WeightFactors(base, gain, activity, activity.sum(axis=1))
