"""After a run that failed or was killed."""

import fcntl
import shutil
import socket
import sys
from functools import cache
from pathlib import Path
from typing import IO

from lesionflow.exceptions import InputError
from lesionflow.pipeline.step_runner import FAILED
from lesionflow.storage.paths import MARKER_FILE

MIN_FREE_BYTES = 20e6  # bytes; with less, Snakemake cannot keep its own records
MAX_LOGS = 5


@cache
def clear_stale_lock(results: Path) -> IO[str]:
    """Remove the lock of a killed Snakemake process. Return the marker, locked while this one runs."""
    marker = (results / MARKER_FILE).open("r+")
    try:
        fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # another run is active, or flock is unsupported: keep Snakemake's lock
        return marker
    locks = list(results.glob(".snakemake/locks/*"))
    last_hostname = marker.read()
    hostname = socket.gethostname()
    if locks and last_hostname != hostname:
        print(
            f"A run on {last_hostname or 'another machine'} left a lock. "
            "If that run is dead, run this once with --unlock.",
            file=sys.stderr,
        )
        return marker
    if locks:
        print("The last run was killed. Removing its lock, and resuming.", file=sys.stderr)
    for lock in locks:
        lock.unlink()
    marker.seek(0)
    marker.truncate(marker.write(hostname))
    marker.flush()
    return marker


def check_disk_space(directory: Path, required_bytes: float = 0) -> None:
    free_bytes = shutil.disk_usage(directory).free
    if free_bytes < required_bytes + MIN_FREE_BYTES:
        raise InputError(
            f"the disk of {directory.absolute()} is too full: {free_bytes / 1e6:,.0f} MB are free, and about "
            f"{(required_bytes + MIN_FREE_BYTES) / 1e6:,.0f} MB are needed. "
            "Make room and run again; finished work is kept."
        )


def explain_failure(results: Path, start_time: float) -> None:
    """Say which jobs failed and why, from the logs written since then."""
    causes = []
    for log in sorted(results.glob("logs/**/*.log")):
        if log.stat().st_mtime >= start_time:
            _, failed, cause = log.read_text(encoding="utf-8", errors="replace").rpartition(FAILED)
            if failed:
                causes.append(f"{cause.strip()}\n  The log is {log}")
    try:
        check_disk_space(results)
    except InputError as error:
        causes.insert(0, str(error))
    unknown = "a job was stopped from outside, perhaps for memory or time. Its error and log are named above."
    for cause in causes[:MAX_LOGS] or [unknown]:
        print(f"\nlesionflow: {cause}", file=sys.stderr)
    print("Run the same command again to resume.\n", file=sys.stderr)
