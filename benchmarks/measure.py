"""Timing, peak memory and printing, for all benchmarks."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

BIN_DIRECTORY = Path(sys.executable).parent
# A child inherits its parent's `ru_maxrss`, so a small intermediate process starts the command.
PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def get_data_directory() -> Path:
    if "LESIONFLOW_TEST_DATA" not in os.environ:
        sys.exit("Set LESIONFLOW_TEST_DATA to the directory of public test data.")
    return Path(os.environ["LESIONFLOW_TEST_DATA"]).resolve()


def read_soop_participants() -> Any:
    """Return the Stroke Outcome Optimization Project participants with a mask and an NIHSS."""
    import pandas as pd

    participants = pd.read_csv(get_data_directory() / "soop/participants.tsv", sep="\t").dropna(
        subset="nihss"
    )
    mask_directory = get_data_directory() / "soop/lesions"
    has_mask = [
        (mask_directory / f"bwsr{participant_id}_lesion.nii.gz").exists()
        for participant_id in participants["participant_id"]
    ]
    return participants[has_mask].replace({"age": {"89+": "90"}})


def measure_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the minimum wall time of `repeat_count` calls, which excludes JIT compilation."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def measure_command(*arguments: object) -> tuple[float, float]:
    """Run a command, and return its wall time in seconds and its largest process's peak MB."""
    start_time = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
    )
    if process.returncode:
        sys.exit(process.stderr)
    return time.perf_counter() - start_time, int(process.stdout.split()[-1]) / 1024


def measure_workflow(directory: Path, config: dict[str, Any]) -> tuple[float, float]:
    """Return (seconds, peak MB) of `lesionflow run` with an empty results directory."""
    shutil.rmtree(directory / "results", ignore_errors=True)
    (directory / "config.yaml").write_text(yaml.safe_dump(config | {"results": "results"}))
    return measure_command(BIN_DIRECTORY / "lesionflow", "run", directory / "config.yaml")


def compare_with_estimates(directory: Path) -> tuple[float, float]:
    """Return (actual / estimated core-seconds, maximum peak / requested memory) of the last run."""
    from lesionflow.pipeline.preflight.checks import run_preflight

    logs = "".join(log.read_text() for log in directory.glob("results/logs/**/*.log"))
    jobs = re.findall(r"Done in (\S+) core-seconds, with (\d+) of (\d+)", logs)
    estimated_seconds = run_preflight(directory / "config.yaml").estimate_cost().seconds
    core_seconds = sum(float(seconds) for seconds, _, _ in jobs)
    max_memory_fraction = max(int(peak_mb) / int(requested_mb) for _, peak_mb, requested_mb in jobs)
    return core_seconds / estimated_seconds, max_memory_fraction


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as soon as it is computed."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
