"""One bootstrap replicate of the kernel predictor on one core, against Numba without intrinsics.

The baseline uses the engine's algebra (docs/development/engine.md): factored weights, no participants of
negligible weight, and `max(G)` only where it can matter. LLVM auto-vectorises its loops over
participants. The ratio therefore compares explicit SIMD and tiling, with their set-up cost, to
straightforward loops.
"""

from math import comb

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from engine import REPLICATE_COUNT, format_case, load_cases, run_engine
from lesionflow.stats.resampling import draw_replicate_counts
from measure import measure_seconds, print_table

KERNEL_B = 15.0  # the default of the setting `b`
MIN_LOG_WEIGHT = -40.0  # the engine's threshold for dropping a participant

jit = numba.njit(fastmath=True, error_model="numpy")


@jit
def advance_combination(members: np.ndarray, stop: int) -> bool:
    """Set `members` to the next lexicographic combination of `range(stop)`; False if none."""
    size = len(members)
    for index in range(size - 1, -1, -1):
        if members[index] < stop - size + index:
            members[index] += 1
            for following in range(index + 1, size):
                members[following] = members[following - 1] + 1
            return True
    return False


@jit
def compute_max_activity(weights: np.ndarray, activity: np.ndarray) -> float:
    """Return `max(G)`, the maximum of `activity @ weights`."""
    maximum = 0.0
    for region in range(len(activity)):
        total = 0.0
        for participant in range(len(weights)):
            total += activity[region, participant] * weights[participant]
        maximum = max(maximum, total)
    return maximum


@jit
def sum_weights(
    base_weights: np.ndarray, factors: np.ndarray, activity: np.ndarray, depth: int
) -> np.ndarray:
    """Sum the scaled weights over the coalitions of exactly `depth` that lesion each region.

    `factors`, `activity` and the result have shape (region_count, participant_count). Coalitions
    that differ in their last region only share a head, whose product and sum are computed once.
    """
    region_count, participant_count = factors.shape
    intact_count = region_count - depth
    total_activity = activity.sum(axis=0)
    sums = np.zeros((region_count, participant_count))
    head_weights, head_sums = np.empty(participant_count), np.empty(participant_count)
    weights = np.empty(participant_count)
    head = np.arange(depth - 1)
    while True:
        for participant in range(participant_count):
            head_weights[participant] = base_weights[participant]
            head_sums[participant] = 0.0
        for region in head:
            for participant in range(participant_count):
                head_weights[participant] *= factors[region, participant]

        for last_region in range(head[-1] + 1 if depth > 1 else 0, region_count):
            weight_sum = activity_sum = 0.0
            for participant in range(participant_count):
                weight = head_weights[participant] * factors[last_region, participant]
                weights[participant] = weight
                weight_sum += weight
                activity_sum += weight * total_activity[participant]
            scale = intact_count / activity_sum
            if scale * weight_sum > 1.0:  # otherwise `max(G) <= weight_sum` cannot lower the scale
                scale = min(scale, 1.0 / compute_max_activity(weights, activity))
            for participant in range(participant_count):
                scaled_weight = scale * weights[participant]
                sums[last_region, participant] += scaled_weight
                head_sums[participant] += scaled_weight

        for region in head:
            for participant in range(participant_count):
                sums[region, participant] += head_sums[participant]
        if not advance_combination(head, region_count - 1):
            return sums


def run_numba_replicate(damage: np.ndarray, depth: int, replicate: int) -> np.ndarray:
    """Return the replicate's Shapley operator, of shape (region_count, participant_count + 1)."""
    participant_count, region_count = damage.shape
    # The last row is the intact pseudo-subject, which is in every replicate once.
    counts = np.append(draw_replicate_counts("bootstrap", 0, participant_count, replicate), 1)
    sample = np.flatnonzero(counts)
    scaled = np.vstack([damage, np.zeros(region_count)])[sample]
    scaled /= np.maximum(scaled.max(axis=0), 1e-300)
    log_base = -KERNEL_B * np.square(scaled).sum(axis=1)
    max_log_weight = log_base + 2 * KERNEL_B * np.sort(scaled)[:, -depth:].sum(axis=1)
    is_weighted = max_log_weight >= MIN_LOG_WEIGHT
    sample, scaled = sample[is_weighted], np.ascontiguousarray(scaled[is_weighted].T)
    base_weights = counts[sample] * np.exp(log_base[is_weighted])
    factors, activity = np.exp(2 * KERNEL_B * scaled), 1 - scaled

    potentials = np.zeros_like(scaled)
    for size in range(1, depth + 1):
        coefficient = 1 / size - 1 / region_count if size == depth else 1 / size
        sums = sum_weights(base_weights, factors, activity, size)
        potentials -= coefficient / comb(region_count - 1, size) * sums
    operator = np.zeros((region_count, participant_count + 1))
    operator[:, sample] = potentials - potentials.mean(axis=0)
    return operator


def run_numba(damage: np.ndarray, depth: int) -> list[np.ndarray]:
    return [run_numba_replicate(damage, depth, index) for index in range(REPLICATE_COUNT)]


def measure_case(damage: np.ndarray, depth: int) -> list[str]:
    damage = np.ascontiguousarray(damage)
    expected = np.stack(list(run_engine(damage, depth).values()), axis=1)
    np.testing.assert_allclose(run_numba(damage, depth), expected, rtol=1e-8, atol=1e-11)
    engine_seconds = measure_seconds(lambda: run_engine(damage, depth), 5) / REPLICATE_COUNT
    numba_seconds = measure_seconds(lambda: run_numba(damage, depth), 5) / REPLICATE_COUNT
    return [
        format_case(damage, depth),
        f"{1000 * engine_seconds:.2f} ms",
        f"{1000 * numba_seconds:.2f} ms",
        f"{numba_seconds / engine_seconds:.1f}×",
    ]


def main() -> None:
    with threadpool_limits(1):
        print_table(
            ["Participants × regions", "lesionflow", "Numba without intrinsics", "Ratio"],
            (measure_case(*case) for case in load_cases()),
        )


if __name__ == "__main__":
    main()
