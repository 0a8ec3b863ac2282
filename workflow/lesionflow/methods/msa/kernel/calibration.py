"""Calibration (Ofir-Geva et al. 2022, section 2.1.4): rescale values so that their mode is zero."""

from dataclasses import dataclass

import numpy as np

MAX_FACTOR = 10.0  # the paper's cohorts have factors of 2 to 6


@dataclass(frozen=True)
class Calibration:
    """A linear rescaling about the mean. The field names are keys of the summary."""

    mode: float | None  # the modal value of the unimportant regions, if one exists
    factor: float  # 1 if calibration is not applied
    problem: str | None  # the reason that calibration is not applied

    def to_percent(self, values: np.ndarray, mean: float, region_count: int) -> np.ndarray:
        """Return the calibrated `values` as a percentage of the total, `mean * region_count`."""
        return 100 * (mean + self.factor * (values - mean)) / (mean * region_count)


def fit_calibration(values: np.ndarray) -> Calibration:
    """Return the calibration of `values` (region_count,), with factor 1 if it is implausible."""
    mode, mean = _find_lower_mode(values), float(values.mean())
    if mode is None:
        return Calibration(None, 1.0, "the values show no cluster of unimportant regions")
    calibration = Calibration(mode, 1 / (1 - mode / mean), None)
    if calibration.factor > MAX_FACTOR:
        return Calibration(mode, 1.0, f"it would stretch the values {calibration.factor:.0f}-fold")
    max_percent = np.abs(calibration.to_percent(values, mean, len(values))).max()
    if max_percent > 100:
        return Calibration(mode, 1.0, f"it would give one region {max_percent:.0f}% of the total")
    return calibration


def _find_lower_mode(values: np.ndarray) -> float | None:
    """Return the peak of the density of `values` that precedes its steepest descent below the mean."""
    minimum, span = values.min(), np.ptp(values)
    if span <= 1e-12 * abs(minimum):
        return None
    grid = minimum + span * np.arange(1, 1001) / 1000
    grid = grid[grid < values.mean()]
    gaussians = np.exp(-2 * np.square((grid[:, None] - values) / span))  # bandwidth span / 2
    density = np.zeros(len(grid))
    for height in (1, 2, 4, 8):
        density += height * gaussians.sum(axis=1)
        gaussians = np.square(np.square(gaussians))  # halves the bandwidth without calling `exp`
    slopes = np.diff(density)
    if not (slopes < 0).any():
        return None
    steepest_index = int(slopes.argmin())
    peak_index = int(density[: steepest_index + 1].argmax())
    return float(grid[peak_index]) if 0 < peak_index < steepest_index else None
