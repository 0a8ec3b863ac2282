"""Running one job's work on several threads."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")

PROGRESS_INTERVAL = 10.0  # seconds between progress lines
log = logging.getLogger(__name__)


def map_in_threads(
    function: Callable[[T], R], items: Sequence[T], threads: int, task: str = "Working"
) -> list[R]:
    """Map in order on `threads` cores, logging progress when it takes long."""
    results: list[R] = []
    start_time = reported = time.monotonic()
    pool = ThreadPoolExecutor(threads)
    try:
        with threadpool_limits(1):
            for result in pool.map(function, items):
                results.append(result)
                if time.monotonic() - reported > PROGRESS_INTERVAL:
                    reported, completed = time.monotonic(), len(results) / len(items)
                    left = format_duration((reported - start_time) * (1 - completed) / completed)
                    log.info("%s: %.0f%% done, about %s to go", task, 100 * completed, left)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def format_duration(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:{',.0f' if seconds < 1e6 * length else '.0e'}} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def get_cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
