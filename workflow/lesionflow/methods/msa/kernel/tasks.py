"""The kernel predictor's tasks. They compute linear operators that depend only on the damage."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lesionflow.compute.sharding import split_range
from lesionflow.compute.threads import map_in_threads
from lesionflow.methods.msa.coalitions import count_coalitions, iterate_coalition_ranges
from lesionflow.methods.msa.kernel.predictor import Kernel
from lesionflow.methods.msa.shapley import (
    compute_depth_weights,
    compute_excess,
    compute_excess_by_depth,
)
from lesionflow.stats.resampling import draw_replicate_counts
from lesionflow.utils.typing import Arrays

WEIGHTS_PER_BATCH = 2e9  # coalitions times participants; about one second on one thread
FULL_SAMPLE_INDEX = -1  # the replicate index that denotes the sample without resampling


def train_predictor(data: Arrays, options: dict[str, Any], threads: int) -> Arrays:
    """Return the kernel predictor: its training `damage`, and its leave-one-out operator.

    Row `i` of `held_out`, of shape (participant_count, participant_count + 1), predicts participant
    `i` from the scores of the others.
    """
    kernel = Kernel(data["damage"], **options)
    return {"damage": kernel.damage, "held_out": kernel.compute_leave_one_out_operator()}


def predict_coalitions(
    data: Arrays, options: dict[str, Any], depth: int, start: int, stop: int, threads: int
) -> Arrays:
    """Sum the prediction weights over coalitions `start` to `stop - 1` of exactly `depth` regions.

    Row `i` of `sums`, of shape (region_count, participant_count + 1), covers the coalitions that
    lesion region `i`.
    """
    from lesionflow.methods.msa.kernel.weights import sum_coalition_weights  # loads Numba

    kernel = Kernel(data["damage"], **options)
    participant_count, region_count = kernel.damage.shape
    weight_count = (stop - start) * participant_count
    batch_count = min(max(threads, int(weight_count / WEIGHTS_PER_BATCH)), max(32, threads))

    def sum_batch(bounds: tuple[int, int]) -> np.ndarray:
        ranges = list(iterate_coalition_ranges(region_count, depth, *bounds))
        return sum_coalition_weights(kernel, np.ones(participant_count), ranges, depth)[-1]

    offset = count_coalitions(region_count, depth - 1)
    batches = split_range(offset + start, offset + stop, -(-(stop - start) // batch_count))
    return {"sums": np.sum(map_in_threads(sum_batch, batches, threads, "Coalitions"), axis=0)}


def aggregate_shapley(
    shards: Sequence[Arrays], shard_depths: list[int], depth: int, threads: int
) -> Arrays:
    """Combine coalition shards into the operator from scores to Shapley values, for each depth.

    `by_depth`, of shape (depth, region_count, participant_count + 1), gives each region's value
    minus the equal share.
    """
    sums = np.zeros((depth, *shards[0]["sums"].shape))
    for shard, shard_depth in zip(shards, shard_depths, strict=True):
        sums[shard_depth - 1] += shard["sums"]
    return {"by_depth": compute_excess_by_depth(sums)}


def bootstrap_shapley(
    data: Arrays,
    options: dict[str, Any],
    depth: int,
    scheme: str,
    seed: int,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Compute the Shapley operator for bootstrap or jackknife replicates `start` to `stop - 1`.

    Returns a mapping from region index, as a string, to an array of shape
    (stop - start, participant_count + 1). Each region is a separate Parquet column, so it can be
    loaded alone.
    """
    kernel = Kernel(data["damage"], **options)
    depth_weights = compute_depth_weights(kernel.damage.shape[1], [depth])
    draw_counts = partial(draw_replicate_counts, scheme, seed)
    indices = range(start, stop)
    return _compute_replicate_operators(kernel, depth_weights, 0, draw_counts, indices, threads)


def bootstrap_depth_layer(
    data: Arrays,
    options: dict[str, Any],
    depth: int,
    scheme: str,
    seed: int,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Compute the unweighted term of `bootstrap_shapley` for coalitions of exactly `depth` regions.

    If `start` is 0, each array has an additional first row, for the full sample.
    """

    def draw_counts(participant_count: int, index: int) -> np.ndarray:
        if index == FULL_SAMPLE_INDEX:
            return np.ones(participant_count)
        return draw_replicate_counts(scheme, seed, participant_count, index)

    kernel = Kernel(data["damage"], **options)
    first_coalition = count_coalitions(kernel.damage.shape[1], depth - 1)
    indices = range(FULL_SAMPLE_INDEX if start == 0 else start, stop)
    return _compute_replicate_operators(
        kernel, np.eye(depth)[-1:], first_coalition, draw_counts, indices, threads
    )


def sample_orderings(
    data: Arrays,
    options: dict[str, Any],
    ordering_count: int,
    scheme: str,
    seed: int,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Estimate the Shapley operator from `ordering_count` random orderings of the regions.

    The result has the layout of `bootstrap_shapley`. If `scheme` is `sample`, it has that of
    `aggregate_shapley` with a single depth, and also `batch_operators`, of shape
    (ORDERING_BATCH_COUNT, region_count, participant_count + 1), for the Monte Carlo error.
    """
    from lesionflow.methods.msa.games import CoalitionDesign

    kernel = Kernel(data["damage"], **options)
    participant_count, region_count = kernel.damage.shape
    design = CoalitionDesign(region_count, orderings=ordering_count, seed=seed)
    equal_share = np.append(np.zeros(participant_count), 1 / region_count)

    def estimate_operator(counts: np.ndarray) -> dict[str, np.ndarray]:
        return design.compute_shapley_values(partial(kernel.compute_game_operator, counts=counts))

    if scheme == "sample":
        estimate = estimate_operator(np.ones(participant_count))
        return {
            "by_depth": estimate["values"][None] - equal_share,
            "batch_operators": estimate["batch_values"],
        }

    def compute_replicate(index: int) -> np.ndarray:
        counts = draw_replicate_counts(scheme, seed, participant_count, index)
        return estimate_operator(counts)["values"] - equal_share

    operators = map_in_threads(compute_replicate, range(start, stop), threads, "Replicates")
    return _split_by_region(np.stack(operators, axis=1))


def _compute_replicate_operators(
    kernel: Kernel,
    depth_weights: np.ndarray,
    first_coalition: int,
    draw_counts: Callable[[int, int], np.ndarray],
    indices: range,
    threads: int,
) -> Arrays:
    from lesionflow.methods.msa.kernel.weights import sum_coalition_weights  # loads Numba

    participant_count, region_count = kernel.damage.shape
    depth = depth_weights.shape[1]
    coalition_count = count_coalitions(region_count, depth)
    ranges = list(iterate_coalition_ranges(region_count, depth, first_coalition, coalition_count))
    operators = np.empty((region_count, len(indices), participant_count + 1))

    def compute_replicate(index: int) -> None:
        sums = sum_coalition_weights(kernel, draw_counts(participant_count, index), ranges, depth)
        operators[:, index - indices.start] = compute_excess(sums, depth_weights)[0]

    map_in_threads(compute_replicate, indices, threads, f"Replicates up to {indices.stop}")
    return _split_by_region(operators)


def _split_by_region(operators: np.ndarray) -> Arrays:
    return {str(region): rows for region, rows in enumerate(operators)}
