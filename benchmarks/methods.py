"""Time every method, from files to results, at a typical cohort size and at ten times that.

Arguments select rows by name; the default is all.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lesionflow
from measure import (
    compare_with_estimates,
    get_data_directory,
    measure_command,
    measure_workflow,
    print_table,
    read_soop_participants,
)

COHORT_SIZES = 63, 630
SCORES = {"nihss": {"best": 0, "worst": 42}}
MASK_PATTERN, ATLAS_PATH = (
    str(get_data_directory() / "soop/lesions/bwsr{id}_lesion.nii.gz"),
    str(get_data_directory() / "soop/ArterialAtlas136.nii.gz"),
)
ANALYSIS_SETTINGS: dict[str, dict[str, Any]] = {
    "kernel": {"method": "msa"},
    "sparse": {"method": "msa", "predictor": "sparse"},
    "svr": {"method": "msa", "predictor": "svr", "bootstrap": 100, "permutations": 100},
    "vlsm": {"method": "vlsm"},
    "svr_lsm": {"method": "svr_lsm"},
    "decoding": {
        "method": "decoding",
        "cutoff": 8,
        "features": ["brain", "regions"],
        "permutations": 20,
    },
    "prognosis": {
        "method": "prognosis",
        "predictors": ["lesion_volume", "lesion_components"],
        "repeats": 1,
        "permutations": 20,
    },
    "simulation": {
        "method": "simulation",
        "models": 10,
        "methods": {"kernel": {"depth": 3}, "sparse": {"predictor": "sparse"}},
    },
    "anomaly": {"method": "anomaly", "group": "group", "controls": 0},
}


def write_inputs(directory: Path, size: int) -> None:
    """Link real masks, and write Gaussian noise time series with the shape of the real data."""
    participants = read_soop_participants()[:size].assign(group=np.arange(size) % 2)
    rng = np.random.default_rng(0)
    participants.to_csv(directory / "participants.csv", index=False)
    for participant_id in participants["participant_id"]:
        (directory / f"{participant_id}.nii.gz").symlink_to(MASK_PATTERN.format(id=participant_id))
        np.savetxt(directory / f"{participant_id}.tsv", rng.normal(size=(100, 116)), "%.5f", "\t")


def measure_command_line(directory: Path, settings: dict[str, Any]) -> tuple[float, float]:
    uses_timeseries = settings["method"] == "anomaly"
    source = (
        {"timeseries": "{id}.tsv"} if uses_timeseries else {"lesions": "{id}.nii.gz", "atlas": "a"}
    )
    score = {} if uses_timeseries or settings["method"] == "simulation" else {"score": "nihss"}
    config = {
        "scores": SCORES,
        "atlases": {"a": {"image": ATLAS_PATH}},
        "cohorts": {"c": {"participants": "participants.csv", **source}},
    }
    return measure_workflow(
        directory, config | {"analyses": {"a": {"cohort": "c", **score, **settings}}}
    )


def run_python_api(directory: Path, settings: dict[str, Any]) -> None:
    uses_timeseries = settings["method"] == "anomaly"
    source = (
        {"timeseries": directory / "{id}.tsv"}
        if uses_timeseries
        else {"masks": directory / "{id}.nii.gz", "atlas": ATLAS_PATH}
    )
    lesionflow.analyse(
        data=pd.read_csv(directory / "participants.csv"), scores=SCORES, **source, **settings
    )


def measure_methods(directories: list[Path], names: list[str]) -> Iterator[list[str]]:
    for name in names:
        python_command = [sys.executable, __file__, "--python", json.dumps(ANALYSIS_SETTINGS[name])]
        measure_command(*python_command, directories[0])  # fills the JIT cache
        runs = [
            measure_command_line(directory, ANALYSIS_SETTINGS[name]) for directory in directories
        ]
        cost_ratios, memory_fractions = zip(*map(compare_with_estimates, directories), strict=True)
        runs += [measure_command(*python_command, directory) for directory in directories]
        cells = [f"{duration:.0f} s, {peak_mb:,.0f} MB" for duration, peak_mb in runs]
        yield [name, *cells, "{:.1f}, {:.1f}".format(*cost_ratios), f"{max(memory_fractions):.0%}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directories = [Path(temporary_directory, str(size)) for size in COHORT_SIZES]
        for directory, size in zip(directories, COHORT_SIZES, strict=True):
            directory.mkdir()
            write_inputs(directory, size)
        titles = [
            f"{interface}, {size} participants"
            for interface in ("Command line", "Python")
            for size in COHORT_SIZES
        ]
        print_table(
            ["Method", *titles, "Cost / estimate", "Memory / request"],
            measure_methods(directories, sys.argv[1:] or list(ANALYSIS_SETTINGS)),
        )


if __name__ == "__main__":
    if "--python" in sys.argv:  # the subprocess that `measure_methods` starts
        run_python_api(Path(sys.argv[3]), json.loads(sys.argv[2]))
    else:
        main()
