"""Thresholding lesion masks. A full scale is inferred only if the values determine it."""

import numpy as np

from lesionflow.exceptions import InputError
from lesionflow.inputs.images.volume import Image

MAX_LESION_ML = 1000  # more than a hemisphere
# For each full scale, the range in which a graded mask's peak value must lie.
SCALE_RANGES = {1: (0, 1.5), 100: (50, 127), 255: (127, 1.5 * 255)}
MIN_KEPT_FRACTION = 0.25  # of the voxels above half the maximum
THRESHOLD_REMEDY = (
    "Give a binary mask, or for lesions set `lesions.threshold` (`mask_threshold` in Python)."
)


def binarise_mask(image: Image, threshold: float | None) -> tuple[np.ndarray, float]:
    """Return the lesioned voxels, and the threshold that was applied (NaN for a binary mask)."""
    values, path = image.values, image.header.path
    if not len(values):
        return image.voxels, np.nan
    min_value, max_value = values.min(), values.max()
    volume_ml = np.count_nonzero(values >= (threshold or max_value / 10)) * image.header.voxel_ml
    if volume_ml > MAX_LESION_ML or min_value < -0.4 * max_value or not np.isfinite(max_value):
        cause = (
            f"the image fills {volume_ml:,.0f} ml with values from {min_value:.3g} to "
            f"{max_value:.3g}"
        )
        raise InputError(
            f"{path}: {cause}, so it looks like a scan or an atlas. {THRESHOLD_REMEDY}"
        )
    is_binary = max_value - min_value <= 1e-6 * max_value
    if is_binary and threshold is None:
        return image.voxels, np.nan
    if is_binary and threshold and max_value < threshold * (1 - 1e-6):
        raise InputError(
            f"{path}: its only value is {max_value:g}, so the threshold of {threshold:g} would "
            "empty it. Save all masks on one scale, or `exclude` this participant."
        )
    threshold = threshold or _infer_scale(image, max_value) / 2
    return image.voxels[values >= threshold * (1 - 1e-6)], threshold


def _infer_scale(image: Image, max_value: float) -> float:
    values, path = image.values, image.header.path
    peak = max_value + min(0, values.min())  # splines overshoot by about as much as they undershoot
    scale = next(
        (
            full_scale
            for full_scale, (min_peak, max_peak) in SCALE_RANGES.items()
            if min_peak < peak <= max_peak
        ),
        None,
    )
    if scale is None or _has_plateaus(image, scale, min(max_value, scale)):
        raise InputError(
            f"{path}: the image has {len(np.unique(values)):,} different values, up to "
            f"{max_value:.4g}, so it looks like a label map, a scan, or a mask drawn with several "
            f"values. {THRESHOLD_REMEDY}"
        )
    if np.count_nonzero(values >= scale / 2) < MIN_KEPT_FRACTION * np.count_nonzero(
        values > max_value / 2
    ):
        raise InputError(
            f"{path}: its graded values peak at {max_value:.4g}, so a threshold of {scale / 2:g} "
            f"would remove most of the lesion. {THRESHOLD_REMEDY}"
        )
    return scale


def _has_plateaus(image: Image, scale: float, peak_value: float) -> bool:
    """Whether low values form separate flat areas, as opposed to a gradient at the lesion's edge.

    In an interpolated or smoothed mask, nearly every intermediate voxel has a higher neighbour.
    `peak_value` is the maximum without any overshoot.
    """
    values = image.values
    lesion_size = int(np.count_nonzero(values >= scale / 2))
    intermediate_count = np.count_nonzero(
        (values > 0.05 * peak_value) & (values < 0.95 * peak_value)
    )
    is_graded = intermediate_count > 0.1 * lesion_size
    # Below 5%, a graded mask has ringing and a quantised tail; a binary one only rounding errors.
    is_low = (values > (0.05 if is_graded else 1e-5) * peak_value) & (values < 0.9 * peak_value)
    if scale == 1:  # probabilities may be flat, so only the loss of most of the lesion counts
        return 0 < lesion_size < _count_plateau_voxels(image, is_low & (values < 0.5 * (1 - 1e-6)))
    tolerance = max(0.1 * lesion_size, 0.15 * int(is_low.sum()) if is_graded else 0)
    return _count_plateau_voxels(image, is_low) > tolerance


def _count_plateau_voxels(image: Image, is_candidate: np.ndarray) -> int:
    """Count the candidates that have no clearly higher face neighbour."""
    voxels, values = image.voxels[is_candidate], image.values[is_candidate]
    for stride in np.cumprod([1, *image.header.shape[:2]]):
        for offset in (-stride, stride):
            index = np.searchsorted(image.voxels, voxels + offset).clip(max=len(image.voxels) - 1)
            is_neighbour_zero = image.voxels[index] != voxels + offset
            is_flat = is_neighbour_zero | (image.values[index] < 1.05 * values)
            voxels, values = voxels[is_flat], values[is_flat]
    return len(voxels)
