"""Splitting work into shards, each of which is one job."""

from collections.abc import Callable

JOB_SECONDS = 300.0  # core-seconds per job: long beside a cluster's 10 s of overhead


def split_range(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Return ranges of `size` items. Raising `stop` does not change the earlier whole ranges."""
    return [(first, min(first + size, stop)) for first in range(start, stop, size)]


def split_reusing_shards(
    total: int, size: int, is_done: Callable[[int, int], bool]
) -> list[tuple[int, int]]:
    """Split `total` items into ranges of at most `size`, preferring those for which `is_done`.

    An earlier run with a lower total ended in a shorter shard, which is reused here.
    """
    ranges, start = [], 0
    step = 10 if size > 200 else 1  # bounds the number of look-ups
    while start < total:
        max_stop = min(start + size, total)
        candidates = [max_stop, *range((max_stop - 1) // step * step, start, -step)]
        stop = next((stop for stop in candidates if is_done(start, stop)), max_stop)
        ranges.append((start, stop))
        start = stop
    return ranges


def choose_shard_size(
    seconds_per_item: float, min_size: int = 1, max_size: float = float("inf")
) -> int:
    """Return the items per job: 1, 2 or 5 times a power of ten, so round totals split evenly."""
    target_size = max(min_size, min(max_size, JOB_SECONDS / seconds_per_item))
    power = 10 ** (len(str(int(target_size))) - 1)
    return max(factor * power for factor in (1, 2, 5) if factor * power <= target_size)
