"""Time an unchanged rerun, reading a damage table, and rejecting input that exceeds a limit.

`python benchmarks/inputs.py CHECKOUT` also times the rerun with another checkout of lesionflow.
"""

import os
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from lesionflow.pipeline.preflight.checks import run_preflight
from measure import get_data_directory, measure_seconds, print_table

MASK_COUNT = 1000
TABLE_COHORT = {
    "participants": "scores.csv",
    "damage": {"table": "damage.csv", "unit": "percent"},
}


def write_config(path: Path, **config: Any) -> Path:
    path.write_text(yaml.safe_dump(config))
    return path


def run_command(*arguments: object, exit_code: int = 0, checkout: str | None = None) -> None:
    environment = os.environ | ({"PYTHONPATH": f"{checkout}/workflow"} if checkout else {})
    command = [sys.executable, "-P", "-m", "lesionflow", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if process.returncode != exit_code:
        sys.exit(process.stderr)


def time_rerun(directory: Path, checkout: str | None) -> float:
    directory.mkdir()
    masks = cycle(sorted(get_data_directory().glob("soop/lesions/*.nii.gz")))
    for index in range(MASK_COUNT):
        (directory / f"{index}.nii.gz").write_bytes(next(masks).read_bytes())
    scores = np.random.default_rng(0).integers(0, 42, MASK_COUNT)
    pd.DataFrame({"nihss": scores}).rename_axis("participant_id").to_csv(directory / "scores.csv")
    config = write_config(
        directory / "config.yaml",
        scores={"nihss": {"best": 0, "worst": 42}},
        cohorts={"c": {"participants": "scores.csv", "lesions": "{id}.nii.gz"}},
        analyses={"a": {"method": "vlsm", "cohort": "c", "score": "nihss", "permutations": 100}},
    )
    run_command("run", config, checkout=checkout)
    return measure_seconds(lambda: run_command("run", config, checkout=checkout))


def write_damage_table(directory: Path, row_count: int, region_count: int) -> Path:
    values = np.random.default_rng(0).uniform(0, 100, (row_count, region_count)).round(2)
    damage = pd.DataFrame(values).add_prefix("region").rename_axis("participant_id")
    damage.to_csv(directory / "damage.csv")
    damage[[]].assign(age=60).to_csv(directory / "scores.csv")
    return write_config(directory / "config.yaml", cohorts={"c": TABLE_COHORT})


def time_table_reading(directory: Path, row_count: int, region_count: int) -> list[str]:
    config = write_damage_table(directory, row_count, region_count)
    duration = measure_seconds(lambda: run_preflight(config))
    microseconds_per_cell = 1e6 * duration / row_count / region_count
    return [
        f"{row_count:,} × {region_count:,}",
        f"{duration:.2f} s",
        f"{microseconds_per_cell:.1f} µs",
    ]


def time_rejection(directory: Path, row_count: int, region_count: int) -> list[str]:
    config = write_damage_table(directory, row_count, region_count)
    duration = measure_seconds(lambda: run_command("check", config, exit_code=2))
    return [f"{row_count:,} × {region_count:,}", f"{duration:.1f} s"]


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        shapes = [(100, 250), (100, 2500), (100, 5000), (1000, 2500), (20_000, 25)]
        print_table(
            ["Damage table", "Reading", "Per cell"],
            (time_table_reading(directory, *shape) for shape in shapes),
        )
        print_table(
            ["Table past a limit", "Refused by `lesionflow check` after"],
            (time_rejection(directory, *shape) for shape in [(1000, 6000), (200_000, 30)]),
        )
        print_table(
            ["Checkout", f"Unchanged rerun, {MASK_COUNT:,} masks"],
            (
                [checkout or "this", f"{time_rerun(directory / str(index), checkout):.1f} s"]
                for index, checkout in enumerate([None, *sys.argv[1:]])
            ),
        )


if __name__ == "__main__":
    main()
