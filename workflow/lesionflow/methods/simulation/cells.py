"""The simulation's task function: simulate scores, run one detector, and evaluate its output."""

from typing import Any

import numpy as np

from lesionflow.compute.tasks import execute_task
from lesionflow.methods.simulation.truth import GridCell, simulate_scores
from lesionflow.stats.accuracy import compute_auc
from lesionflow.utils.typing import Arrays

CALIBRATION_BIN_COUNT = 10


def simulate_grid_cell(
    cohort_arrays: Arrays,
    cell: list[Any],
    simulation_seed: int,
    start: int,
    stop: int,
    detector: list[str],
    threads: int,
    **detector_args: Any,
) -> Arrays:
    """Task: evaluate a detector on models `start` to `stop - 1` of one grid cell.

    `cell` holds the fields of a `GridCell`. `detector` holds a function's dotted path and its code
    digest, which makes the task id depend on the detector's code. The other parameter names must
    differ from all keys of `detector_args`, which may include `seed`.

    Returns `auc`, `hits`, `false_alarms` and `localization`, each of shape (stop - start,), and
    `calibration` if the detector returns probabilities.
    """
    damage, volume = cohort_arrays["damage"], cohort_arrays["volume"]
    models = [
        simulate_scores(damage, volume, GridCell(*cell), simulation_seed, model_index)
        for model_index in range(start, stop)
    ]
    is_true, y = (np.column_stack(arrays) for arrays in zip(*models, strict=True))
    output = execute_task(detector[0], {"y": y, **detector_args}, threads)
    auc = [
        compute_auc(evidence[in_network], evidence[~in_network])
        for evidence, in_network in zip(output["evidence"].T, is_true.T, strict=True)
    ]
    measures = {
        "auc": np.array(auc),
        "hits": (output["detected"] & is_true).sum(axis=0),
        "false_alarms": (output["detected"] & ~is_true).sum(axis=0),
        "localization": output.get("localization", np.full(stop - start, np.nan)),
    }
    if "probability" in output:
        measures["calibration"] = _bin_probabilities(output["probability"].ravel(), is_true.ravel())
    return measures


def _bin_probabilities(probabilities: np.ndarray, is_true: np.ndarray) -> np.ndarray:
    """Return each bin's region count, probability sum and true-region count, as three rows."""
    bins = np.minimum(probabilities * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    return np.array(
        [
            np.bincount(bins, weights, CALIBRATION_BIN_COUNT)
            for weights in (None, probabilities, is_true)
        ]
    )
