"""The kernel predictor's loop over coalitions, which dominates the run time of the analysis.

A coalition's prediction is `scale * sum(weight * score)`. This module sums `scale * weight` per
participant over the coalitions that lesion each region, so it needs no scores. The scale is
`min(intact_count / sum(G), 1 / max(G))`, where `G = weight @ activity`.

A weight is the product of a factor for the coalition's head and a factor for its tail. A block of
heads and a panel of four tails are processed like a tile of a matrix product: `_compute_scales`
sums over participants, `_bound_scales` corrects the few scales that need `max(G)`, and
`_accumulate_weights` sums over coalitions. In every loop, `p` is a participant index, and numbered
variables are the registers of an unrolled loop. docs/development/engine.md has the derivation.
"""

from typing import Any, NamedTuple

import numpy as np

from lesionflow.compute.jit import jit_cached, jit_inline
from lesionflow.compute.simd import (
    LANES,
    broadcast_load,
    broadcast_scalar,
    compare_greater_mask,
    extract_lane,
    fma,
    vector_load,
    vector_max,
    vector_store,
)
from lesionflow.methods.msa.coalitions import CoalitionRange

HEADS_PER_BLOCK = 64  # amortises the set-up of a panel and fits in cache
REGION_TILE = 3 * LANES  # `activity` has a multiple of this many columns


class WeightFactors(NamedTuple):
    """One replicate. The participant axis is padded with zero weights to a multiple of `LANES`."""

    base: np.ndarray  # (1, participant_count): the weight when no region is lesioned
    gain: np.ndarray  # (region_count, participant_count): the factor for lesioning each region
    activity: np.ndarray  # (participant_count, region_count)
    total_activity: np.ndarray  # (participant_count,): activity summed over regions


@jit_cached
def add_coalition_weights(
    factors: WeightFactors, floor: Any, coalitions: CoalitionRange, sums: np.ndarray
) -> None:
    """Add each coalition's scaled weights to the rows of `sums` for the regions that it lesions.

    `sums` has shape (region_count, participant_count). `floor` is each participant's minimum weight
    under `cap`; if it is None, Numba compiles a version without the comparison.
    """
    region_count, participant_count = factors.gain.shape
    head, tails = coalitions.first_head, coalitions.tails
    intact_count = float(region_count - len(head) - tails.shape[1])
    tail_count = coalitions.tail_counts[head[-1]]
    panel_count = (tail_count + LANES - 1) // LANES

    tail_weight = _allocate_zeros(panel_count * LANES, participant_count)
    tail_sums = _allocate_zeros(panel_count * LANES, participant_count)
    panel_weight = _allocate_zeros(panel_count, participant_count * LANES)
    _tabulate_tail_factors(factors.gain, tails, tail_count, tail_weight, panel_weight)

    heads = np.empty((HEADS_PER_BLOCK + 1, len(head)), np.int64)
    tails_per_head = np.empty(HEADS_PER_BLOCK, np.int64)
    pending = np.empty(HEADS_PER_BLOCK * LANES + LANES, np.int64)
    head_weight = _allocate_zeros(HEADS_PER_BLOCK, participant_count)
    head_sums = _allocate_zeros(HEADS_PER_BLOCK, participant_count)
    scale = _allocate_zeros(HEADS_PER_BLOCK, LANES)
    scratch = _allocate_zeros(LANES, participant_count)
    for index in range(len(head)):
        heads[0, index] = head[index]

    for block_start in range(0, coalitions.head_count, HEADS_PER_BLOCK):
        row_count = min(HEADS_PER_BLOCK, coalitions.head_count - block_start)
        for row in range(row_count):
            _multiply_gains(factors.gain, heads, row, factors.base, head_weight)
            tails_per_head[row] = coalitions.tail_counts[heads[row, -1]]
            _write_next_head(heads, row)
        active_count = row_count
        for tail in range(0, tails_per_head[0], LANES):
            while tails_per_head[active_count - 1] <= tail:  # later heads have fewer tails
                active_count -= 1
            _compute_scales(head_weight, panel_weight, tail // LANES, active_count,
                            factors.total_activity, floor, intact_count, scale, tails_per_head,
                            pending)  # fmt: skip
            _bound_scales(head_weight, tail_weight, tail, factors.activity, floor, scale,
                          pending, scratch)  # fmt: skip
            _accumulate_weights(head_weight, tail_weight, tail, active_count, floor, scale,
                                head_sums, tail_sums)  # fmt: skip
        _add_to_region_sums(head_sums, head_weight, floor, heads, row_count, sums)
        for index in range(len(head)):
            heads[0, index] = heads[HEADS_PER_BLOCK, index]
    _add_to_region_sums(tail_sums, tail_weight, floor, tails, tail_count, sums)


@jit_inline
def _allocate_zeros(row_count: int, column_count: int) -> np.ndarray:
    return np.zeros((row_count, column_count))


@jit_inline
def _write_next_head(heads: np.ndarray, row: int) -> None:
    """Set `heads[row + 1]` to the colexicographic successor of `heads[row]`."""
    head_size = heads.shape[1]
    carry = 0
    while carry + 1 < head_size and heads[row, carry] + 1 == heads[row, carry + 1]:
        carry += 1
    for index in range(head_size):
        heads[row + 1, index] = index if index < carry else heads[row, index]
    heads[row + 1, carry] += 1


@jit_inline
def _multiply_gains(
    gain: np.ndarray, members: np.ndarray, row: int, initial: np.ndarray, out: np.ndarray
) -> None:
    """Set `out[row]` to `initial` times the product of `gain` over the regions in `members[row]`."""
    for p in range(0, gain.shape[1], LANES):
        product = vector_load(initial, (0, p))
        for index in range(members.shape[1]):
            product = product * vector_load(gain, (members[row, index], p))
        vector_store(out, (row, p), product)


@jit_inline
def _tabulate_tail_factors(
    gain: np.ndarray, tails: np.ndarray, tail_count: int, by_tail: np.ndarray, by_panel: np.ndarray
) -> None:
    """Tabulate the tail factors with participants in the lanes (`by_tail`) and tails (`by_panel`)."""
    ones = _allocate_zeros(1, gain.shape[1])
    for p in range(gain.shape[1]):
        ones[0, p] = 1.0
    for tail in range(tail_count):
        _multiply_gains(gain, tails, tail, ones, by_tail)
        for p in range(gain.shape[1]):
            by_panel[tail // LANES, p * LANES + tail % LANES] = by_tail[tail, p]


@jit_inline
def _apply_scalar_floor(weight: Any, floor: Any, p: int) -> Any:
    return weight if floor is None else vector_max(weight, broadcast_load(floor, (p,)))


@jit_inline
def _apply_vector_floor(weight: Any, floor: Any, p: int) -> Any:
    return weight if floor is None else vector_max(weight, vector_load(floor, (p,)))


@jit_inline
def _compute_scales(
    head_weight: np.ndarray,
    panel_weight: np.ndarray,
    panel: int,
    row_count: int,
    total_activity: np.ndarray,
    floor: Any,
    intact_count: float,
    scale: np.ndarray,
    tails_per_head: np.ndarray,
    pending: np.ndarray,
) -> None:
    """Set `scale` to `intact_count / sum(G)`, and list in `pending` where `1 / max(G)` may be less.

    `max(G)` is at most the sum of the weights, which excludes most coalitions. `pending` holds flat
    indices into `scale`, and is terminated by -1.
    """
    pending_count = 0
    for row in range(0, row_count, 4):
        w0 = w1 = w2 = w3 = g0 = g1 = g2 = g3 = broadcast_scalar(0.0)
        for p in range(len(total_activity)):
            tails = vector_load(panel_weight, (panel, p * LANES))
            activity = broadcast_load(total_activity, (p,))
            weight = _apply_scalar_floor(broadcast_load(head_weight, (row, p)) * tails, floor, p)
            w0, g0 = w0 + weight, fma(weight, activity, g0)
            weight = _apply_scalar_floor(
                broadcast_load(head_weight, (row + 1, p)) * tails, floor, p
            )
            w1, g1 = w1 + weight, fma(weight, activity, g1)
            weight = _apply_scalar_floor(
                broadcast_load(head_weight, (row + 2, p)) * tails, floor, p
            )
            w2, g2 = w2 + weight, fma(weight, activity, g2)
            weight = _apply_scalar_floor(
                broadcast_load(head_weight, (row + 3, p)) * tails, floor, p
            )
            w3, g3 = w3 + weight, fma(weight, activity, g3)
        for offset, (weight_sum, activity_sum) in enumerate(
            ((w0, g0), (w1, g1), (w2, g2), (w3, g3))
        ):
            if row + offset < row_count:
                vector_store(
                    scale, (row + offset, 0), broadcast_scalar(intact_count) / activity_sum
                )
                bound_mask = compare_greater_mask(
                    broadcast_scalar(intact_count) * weight_sum, activity_sum
                )
                valid_lane_count = tails_per_head[row + offset] - panel * LANES
                if bound_mask or valid_lane_count < LANES:
                    for lane in range(LANES):
                        pending[pending_count] = (row + offset) * LANES + lane
                        pending_count += (bound_mask >> lane) & (
                            lane < valid_lane_count
                        )  # avoids a branch
                        if lane >= valid_lane_count:  # the tail overlaps the head: not a coalition
                            scale[row + offset, lane] = 0.0
    for lane in range(LANES):
        pending[pending_count + lane] = -1


@jit_inline
def _bound_scales(
    head_weight: np.ndarray,
    tail_weight: np.ndarray,
    tail: int,
    activity: np.ndarray,
    floor: Any,
    scale: np.ndarray,
    pending: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Limit the scales listed in `pending` to `1 / max(G)`, four coalitions at a time."""
    batch_start = 0
    while pending[batch_start] >= 0:
        for offset in range(4):
            row, lane = divmod(max(pending[batch_start + offset], 0), LANES)
            for p in range(0, len(activity), LANES):
                head_factor = vector_load(head_weight, (row, p))
                weight = head_factor * vector_load(tail_weight, (tail + lane, p))
                vector_store(weights, (offset, p), _apply_vector_floor(weight, floor, p))
        for offset, g in enumerate(_compute_max_activity(weights, activity)):
            if pending[batch_start + offset] >= 0:
                row, lane = divmod(pending[batch_start + offset], LANES)
                maximum = max(
                    extract_lane(g, 0), extract_lane(g, 1), extract_lane(g, 2), extract_lane(g, 3)
                )
                scale[row, lane] = min(scale[row, lane], 1.0 / maximum)
        batch_start += 4


@jit_inline
def _compute_max_activity(weights: np.ndarray, activity: np.ndarray) -> Any:
    """Return a vector per row of `weights`, whose largest lane is the maximum of `row @ activity`."""
    zero = broadcast_scalar(0.0)
    max0 = max1 = max2 = max3 = zero
    for region in range(0, activity.shape[1], REGION_TILE):
        g0 = g1 = g2 = g3 = (zero, zero, zero)
        for p in range(len(activity)):
            x = (
                vector_load(activity, (p, region)),
                vector_load(activity, (p, region + LANES)),
                vector_load(activity, (p, region + 2 * LANES)),
            )
            g0 = _fma_tile(broadcast_load(weights, (0, p)), x, g0)
            g1 = _fma_tile(broadcast_load(weights, (1, p)), x, g1)
            g2 = _fma_tile(broadcast_load(weights, (2, p)), x, g2)
            g3 = _fma_tile(broadcast_load(weights, (3, p)), x, g3)
        max0, max1 = _update_max(max0, g0), _update_max(max1, g1)
        max2, max3 = _update_max(max2, g2), _update_max(max3, g3)
    return max0, max1, max2, max3


@jit_inline
def _fma_tile(weight: Any, x: Any, g: Any) -> Any:
    return fma(weight, x[0], g[0]), fma(weight, x[1], g[1]), fma(weight, x[2], g[2])


@jit_inline
def _update_max(maximum: Any, g: Any) -> Any:
    return vector_max(vector_max(maximum, g[0]), vector_max(g[1], g[2]))


@jit_inline
def _accumulate_weights(
    head_weight: np.ndarray,
    tail_weight: np.ndarray,
    tail: int,
    row_count: int,
    floor: Any,
    scale: np.ndarray,
    head_sums: np.ndarray,
    tail_sums: np.ndarray,
) -> None:
    """Add each coalition's `scale * weight` to its rows of `head_sums` and `tail_sums`."""
    for p in range(0, head_weight.shape[1], LANES):
        t0, t1 = vector_load(tail_weight, (tail, p)), vector_load(tail_weight, (tail + 1, p))
        t2, t3 = vector_load(tail_weight, (tail + 2, p)), vector_load(tail_weight, (tail + 3, p))
        s0, s1 = vector_load(tail_sums, (tail, p)), vector_load(tail_sums, (tail + 1, p))
        s2, s3 = vector_load(tail_sums, (tail + 2, p)), vector_load(tail_sums, (tail + 3, p))
        for row in range(row_count):
            head, head_sum = vector_load(head_weight, (row, p)), vector_load(head_sums, (row, p))
            scale0 = broadcast_load(scale, (row, 0))
            s0, head_sum = _add_weight(scale0, head, t0, floor, p, s0, head_sum)
            scale1 = broadcast_load(scale, (row, 1))
            s1, head_sum = _add_weight(scale1, head, t1, floor, p, s1, head_sum)
            scale2 = broadcast_load(scale, (row, 2))
            s2, head_sum = _add_weight(scale2, head, t2, floor, p, s2, head_sum)
            scale3 = broadcast_load(scale, (row, 3))
            s3, head_sum = _add_weight(scale3, head, t3, floor, p, s3, head_sum)
            vector_store(head_sums, (row, p), head_sum)
        for offset, tail_sum in enumerate((s0, s1, s2, s3)):
            vector_store(tail_sums, (tail + offset, p), tail_sum)


@jit_inline
def _add_weight(
    scale: Any, head: Any, tail: Any, floor: Any, p: int, tail_sum: Any, head_sum: Any
) -> Any:
    if floor is None:
        # A head's or tail's factor is constant over its sum, so `_add_to_region_sums` applies it.
        return fma(scale, head, tail_sum), fma(scale, tail, head_sum)
    weight = _apply_vector_floor(head * tail, floor, p)
    return fma(scale, weight, tail_sum), fma(scale, weight, head_sum)


@jit_inline
def _add_to_region_sums(
    partial_sums: np.ndarray,
    factors: np.ndarray,
    floor: Any,
    members: np.ndarray,
    row_count: int,
    sums: np.ndarray,
) -> None:
    """Add each row of `partial_sums` to the rows of `sums` for its `members`, and reset it to 0."""
    for row in range(row_count):
        for p in range(0, partial_sums.shape[1], LANES):
            partial_sum = vector_load(partial_sums, (row, p))
            if floor is None:
                partial_sum = partial_sum * vector_load(factors, (row, p))
            vector_store(partial_sums, (row, p), broadcast_scalar(0.0))
            for index in range(members.shape[1]):
                region = members[row, index]
                vector_store(sums, (region, p), vector_load(sums, (region, p)) + partial_sum)
