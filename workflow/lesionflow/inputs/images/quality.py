"""Quality checks that exclude a mask or flag it for inspection."""

import numpy as np
import pandas as pd

from lesionflow.core.spatial import Atlas, Lesions, fill_envelope
from lesionflow.inputs.cohort.image_settings import MaskSettings

MAX_OUTSIDE_FRACTION, MAX_VOLUME_CHANGE = 0.5, 0.25  # fractions of a lesion's volume
# A smaller atlas covers less than a hemisphere, so a lesion outside it is a valid control.
MIN_ATLAS_ML = 400
# By the value of `lesions.admit` that keeps such a mask.
EXCLUSION_REASONS = {
    "empty": "empty mask",
    "outside_brain": "mostly outside the brain",
    "outside_atlas": "mostly outside the extent of the atlas",
}


def assess_masks(
    quality: pd.DataFrame, lesions: Lesions, atlas: Atlas | None, settings: MaskSettings
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table with `flags` and `left_out`, and the reason for each excluded mask."""
    optional_metrics = quality.reindex(columns=["outside_atlas", "fit", "native_volume"])
    is_unlabelled = optional_metrics["outside_atlas"] > MAX_OUTSIDE_FRACTION
    # Atlases differ from the template at the edge of the brain, so either may contain a lesion.
    is_outside_brain = (quality["outside_brain"] > MAX_OUTSIDE_FRACTION) & (
        is_unlabelled | (not atlas)
    )
    is_outside_extent = _find_outside_extent(lesions, atlas, is_unlabelled & ~is_outside_brain)
    volume_ratio = quality["lesion_volume"] / optional_metrics["native_volume"]
    min_fit = settings.normalise.min_fit if settings.normalise else 0
    failed_checks = pd.DataFrame(
        {
            EXCLUSION_REASONS["empty"]: quality["lesion_volume"] == 0,
            EXCLUSION_REASONS["outside_brain"]: is_outside_brain,
            EXCLUSION_REASONS["outside_atlas"]: is_outside_extent,
            "mostly outside the atlas": is_unlabelled & ~is_outside_brain & ~is_outside_extent,
            "volume changed by resampling": quality["volume_change"].abs() > MAX_VOLUME_CHANGE,
            "poor fit to the template": _find_poor_fits(optional_metrics["fit"], min_fit),
            "volume halved or doubled by normalising": (volume_ratio < 0.5) | (volume_ratio > 2),
        }
    )
    reasons = {
        participant_id: reason
        for key, reason in EXCLUSION_REASONS.items()
        if key not in settings.admit
        for participant_id in quality.index[failed_checks[reason]]
    }
    flags = ["; ".join(failed_checks.columns[row]) for row in failed_checks.to_numpy()]
    return quality.assign(flags=flags, left_out=quality.index.isin(list(reasons))), reasons


def _find_outside_extent(lesions: Lesions, atlas: Atlas | None, candidates: pd.Series) -> pd.Series:
    """Return which `candidates` lie mostly outside the atlas's extent.

    The extent includes unlabelled tissue between labels, such as a cortical atlas's white matter.
    """
    is_outside = pd.Series(False, candidates.index)
    if atlas and candidates.any() and atlas.sizes.sum() * atlas.grid.voxel_ml >= MIN_ATLAS_ML:
        extent = fill_envelope(atlas.grid.reshape_to_volume(atlas.codes) > 0).ravel(order="F")
        for index in np.flatnonzero(candidates):
            is_inside = extent[lesions.decode(lesions.runs[index])]
            is_outside.iloc[index] = is_inside.sum() <= (1 - MAX_OUTSIDE_FRACTION) * len(is_inside)
    return is_outside


def _find_poor_fits(fit: pd.Series, min_fit: float) -> pd.Series:
    """Flag scores below `min_fit`, and low outliers, since scores depend on the scans' contrast."""
    if fit.count() < 8:
        return fit < min_fit
    median_deviation = (fit - fit.median()).abs().median()
    return fit < max(min_fit, fit.median() - max(4.5 * median_deviation, 0.1))
