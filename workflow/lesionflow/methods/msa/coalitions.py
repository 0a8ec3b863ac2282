"""Counting and indexing of coalitions.

A coalition is identified by its lesioned regions, and their count is its depth. It splits into a
head (its lowest region indices) and a short tail (the rest). Coalitions are indexed by depth, then
by head in colexicographic order, then by tail, so any index range can be computed independently.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

MAX_TAIL_COUNT = 5000  # the engine allocates three (tail_count, participant_count) tables
MAX_TAIL_SIZE = 3


class CoalitionRange(NamedTuple):
    """Consecutive heads of one depth, each combined with every tail that can follow it."""

    first_head: np.ndarray  # (head_size,)
    head_count: int
    tails: np.ndarray  # (tail_count, tail_size), in descending lexicographic order
    tail_counts: np.ndarray  # (region_count,): the number of tails entirely above each region


def count_coalitions(region_count: int, max_depth: int) -> int:
    """Return the number of coalitions up to `max_depth` that need a prediction.

    The intact and the fully lesioned coalition are excluded, because their outcomes are fixed.
    """
    depths = range(1, min(max_depth, region_count - 1) + 1)
    return sum(comb(region_count, depth) for depth in depths)


def iterate_coalition_ranges(
    region_count: int, max_depth: int, start: int, stop: int
) -> Iterator[tuple[int, CoalitionRange]]:
    """Yield each depth with its heads whose first coalition has an index in `range(start, stop)`."""
    for depth in range(1, min(max_depth, region_count - 1) + 1):
        offset = count_coalitions(region_count, depth - 1)
        tail_size = _choose_tail_size(region_count, depth)
        head_size = depth - tail_size
        head_start = _count_heads_before(region_count, head_size, tail_size, start - offset)
        head_stop = _count_heads_before(region_count, head_size, tail_size, stop - offset)
        if head_start < head_stop:
            first_head = _unrank_combination(head_size, head_start)
            tails, tail_counts = _enumerate_tails(region_count, tail_size)
            yield depth, CoalitionRange(first_head, head_stop - head_start, tails, tail_counts)


def _choose_tail_size(region_count: int, depth: int) -> int:
    sizes = range(min(depth // 2, MAX_TAIL_SIZE) + 1)
    return max(size for size in sizes if comb(region_count, size) <= MAX_TAIL_COUNT)


def _count_heads_before(region_count: int, head_size: int, tail_size: int, index: int) -> int:
    """Return the number of heads whose first coalition precedes `index` within their depth."""
    total = 0
    for last_region in range(head_size - 1, region_count - tail_size):
        head_count = comb(last_region, head_size - 1)
        tails_per_head = comb(region_count - 1 - last_region, tail_size)
        total += min(head_count, max(0, -(-index // tails_per_head)))
        index -= head_count * tails_per_head
    return total


def _unrank_combination(size: int, rank: int) -> np.ndarray:
    """Return the combination of `size` elements that has colexicographic rank `rank`."""
    members = np.arange(size)
    for index in reversed(range(size)):
        while comb(int(members[index]) + 1, index + 1) <= rank:
            members[index] += 1
        rank -= comb(int(members[index]), index + 1)
    return members


@cache
def _enumerate_tails(region_count: int, tail_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `tails` and `tail_counts` of a `CoalitionRange`."""
    tails = np.array(list(combinations(range(region_count), tail_size))[::-1], dtype=np.int64)
    tail_counts = [comb(region_count - 1 - region, tail_size) for region in range(region_count)]
    return tails, np.array(tail_counts)
