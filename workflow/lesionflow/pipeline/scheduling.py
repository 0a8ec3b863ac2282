"""A job's threads, memory and time limit, from its entry in the plan."""

import math
from collections.abc import Mapping
from typing import Any

from lesionflow.compute.cost import SLURM_OVERHEAD_BYTES

Entry = Mapping[str, Any]  # has the fields of `Cost`, and `share` of its rule's pending work
SECONDS_PER_THREAD = 0.5  # the least work for which a local job takes another thread
MAX_GROUPED_SECONDS = 20  # a submission costs about ten seconds, so shorter jobs share one
JOBS_PER_GROUP = 8
MEMORY_MARGIN = 1.3


def compute_thread_count(entry: Entry, core_count: int, is_remote: bool) -> int:
    if is_remote:
        return math.ceil(entry["seconds"] / 60)  # Snakemake lowers it to `--cores`
    useful_count = (entry["seconds"] - 1) / SECONDS_PER_THREAD
    return max(1, int(min(useful_count, 2 * entry["share"] * core_count + 0.5)))


def compute_mem_mb(entry: Entry, attempt: int, is_remote: bool) -> int:
    """Return the memory request in MB, doubled on each retry."""
    size = MEMORY_MARGIN * entry["memory"] + (SLURM_OVERHEAD_BYTES if is_remote else 0)
    return math.ceil(size / 1e6) * 2 ** (attempt - 1)


def compute_runtime(entry: Entry, attempt: int, threads: int) -> int:
    """Return the time limit in minutes: 5 + 6 * estimated CPU minutes / threads, doubled on each retry.

    The factor allows for three times the estimate on a node that is half as fast.
    """
    return math.ceil(5 + entry["seconds"] / threads / 10) * 2 ** (attempt - 1)


def describe_task(task_id: str, entry: Entry) -> str:
    """Return, for example, `depth 3, replicates 0 to 499 for motor`."""
    labels = []
    for name, *bounds in (part.split("-") for part in task_id.split("_")[:-1]):
        stop = f" to {int(bounds[1]) - 1}" if bounds[1:] else ""
        labels.append(f"{name} {bounds[0]}{stop}")
    return f"{', '.join(labels)} for {', '.join(entry['analyses'])}".strip()
