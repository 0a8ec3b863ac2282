"""Anomaly maps: each region's mean absolute weight in a linear SVR, from one shared Gram matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lesionflow.compute.sharding import split_range
from lesionflow.compute.threads import map_in_threads
from lesionflow.stats.resampling import generate_permutations
from lesionflow.stats.svm import Gram
from lesionflow.utils.typing import Arrays

MODELS_PER_BATCH, REGIONS_PER_BATCH = 256, 16
Options = Mapping[str, Any]


class ScaledSeries:
    """Time series of shape (participants, regions, volumes), scaled from 0 to 1.

    Regions are scaled on access, which avoids a scaled copy of the whole array.
    """

    def __init__(self, series: Arrays, scaling: str) -> None:
        self.values = series["values"]
        minimum = self.values.min(axis=2).astype(float)
        maximum = self.values.max(axis=2).astype(float)
        self.usable = maximum > minimum
        if scaling == "person":
            minimum = np.broadcast_to(minimum.min(axis=1)[:, None], self.usable.shape)
            maximum = np.broadcast_to(maximum.max(axis=1)[:, None], self.usable.shape)
        self.origins = np.where(maximum > minimum, minimum, -0.5)
        self.ranges = np.where(maximum > minimum, maximum - minimum, 1)
        self.region_batches = split_range(0, self.values.shape[1], REGIONS_PER_BATCH)

    def scale_region(self, region: int, rows: Any = slice(None)) -> np.ndarray:
        """Return one region's series for the participants `rows`: (participants, volumes)."""
        shifted = self.values[rows, region] - self.origins[rows, region, None]
        return shifted / self.ranges[rows, region, None]

    def compute_mean_weights(self, duals: np.ndarray, rows: np.ndarray, threads: int) -> np.ndarray:
        """Return the mean absolute weights, (models, regions), from `duals`, (models, len(rows))."""
        mean_weights = np.empty((len(duals), self.values.shape[1]))

        def compute_batch(bounds: tuple[int, int]) -> None:
            for region in range(*bounds):
                region_series = self.scale_region(region, rows)
                for start, stop in split_range(0, len(duals), MODELS_PER_BATCH):
                    weights = duals[start:stop] @ region_series
                    mean_weights[start:stop, region] = np.abs(weights, out=weights).mean(axis=1)

        map_in_threads(compute_batch, self.region_batches, threads, "Maps")
        return mean_weights


def compute_timeseries_gram(series: Arrays, scaling: str, threads: int) -> Arrays:
    """Compute the inner `products` of the scaled series, with shape (participants, participants).

    The series are centred across participants, which changes no SVR and reduces rounding error.
    """
    scaled = ScaledSeries(series, scaling)

    def compute_batch_gram(bounds: tuple[int, int]) -> np.ndarray:
        features = np.hstack([scaled.scale_region(region) for region in range(*bounds)])
        features -= features.mean(axis=0)
        return features @ features.T

    batch_grams = map_in_threads(compute_batch_gram, scaled.region_batches, threads)
    return {"products": np.sum(batch_grams, axis=0)}


def compute_individual_maps(
    series: Arrays, gram: Arrays, participants: Arrays, options: Options, threads: int
) -> Arrays:
    """Contrast each patient with the controls, and each control with the other controls.

    Returns `weights`, with shape (participants, regions), and NaN where a series is constant.
    """
    scaled = ScaledSeries(series, options["scaling"])
    svm_gram = Gram(gram["products"])
    is_control = participants["is_control"]
    rows = np.arange(len(is_control))

    def fit_participant(row: int) -> np.ndarray:
        is_target = rows == row
        return _fit_duals(svm_gram, is_target, np.flatnonzero(is_control | is_target), options)

    duals = np.array(map_in_threads(fit_participant, rows.tolist(), threads))
    weights = scaled.compute_mean_weights(duals, rows, threads)
    return {"weights": np.where(scaled.usable, weights, np.nan)}


def permute_group_maps(
    series: Arrays,
    gram: Arrays,
    participants: Arrays,
    options: Options,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Compute a group's map for permutations `start` to `stop - 1`; 0 has the observed labels.

    The group map, `weights`, is nearly insensitive to amplitude, because the same participants
    contribute to it under any labels. So `differences` also contrasts the groups' individual maps,
    each fitted against all other participants. Both have shape (stop - start, usable regions), and
    `usable` marks the regions that vary in every participant.
    """
    rows, is_patient = participants["rows"], participants["is_patient"]
    svm_gram = Gram(gram["products"][np.ix_(rows, rows)])
    scaled = ScaledSeries(series, options["scaling"])
    labels = is_patient[generate_permutations(options["seed"], len(rows), start, stop)]
    if start == 0:
        labels[0] = is_patient
    targets = [*np.eye(len(rows)), *labels]
    duals = map_in_threads(
        lambda y: _fit_duals(svm_gram, y, None, options), targets, threads, "Permutations"
    )
    weights = scaled.compute_mean_weights(np.array(duals), rows, threads)
    individual_weights, group_weights = np.split(weights, [len(rows)])
    usable = scaled.usable[rows].all(axis=0)
    contrasts = labels - is_patient.mean()
    return {
        "weights": group_weights[:, usable],
        "differences": contrasts @ compute_log_ratios(individual_weights[:, usable]),
        "usable": usable,
    }


def scale_to_unit_range(weights: np.ndarray) -> np.ndarray:
    """Scale each map, along the last axis, from 0 to 1. NaN is ignored."""
    minimum = np.nanmin(weights, axis=-1, keepdims=True)
    maximum = np.nanmax(weights, axis=-1, keepdims=True)
    return (weights - minimum) / np.where(maximum > minimum, maximum - minimum, 1)


def compute_log_ratios(weights: np.ndarray) -> np.ndarray:
    """Return the log of each weight relative to the median of its map, along the last axis.

    Unlike the range in `scale_to_unit_range`, the median is robust to one extreme region.
    """
    log_weights = np.log(np.maximum(weights, 1e-300))
    return log_weights - np.nanmedian(log_weights, axis=-1, keepdims=True)


def _fit_duals(gram: Gram, y: np.ndarray, rows: np.ndarray | None, options: Options) -> np.ndarray:
    return gram.fit_regressor(y.astype(float), rows, options["C"], options["epsilon"]).coefficients
