"""A saved model, as arrays and JSON details, and its predictions for new participants."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.core.cohort import Cohort
from lesionflow.core.spatial import Atlas, Grid, Lesions, count_overlap
from lesionflow.exceptions import InputError, format_examples
from lesionflow.methods.common import voxels
from lesionflow.methods.common.samples import match_value
from lesionflow.methods.prognosis.features import select_voxels
from lesionflow.methods.prognosis.settings import (
    ACUTE_SCORE,
    COMPONENT_PREDICTORS,
    REGIONAL_DAMAGE,
    ROI_COMPONENTS,
    ROI_OVERLAP,
)
from lesionflow.stats.svm import compute_squared_distances
from lesionflow.utils.typing import Arrays

RESEARCH_USE_NOTICE = "For research use only. Not a medical device."
CHANCE_LEVEL_NOTICE = "This model did no better than chance, so do not use its predictions."
TRANSFORM_EXPONENTS = {"cube_root": 1 / 3, "square_root": 1 / 2, "none": 1}
Encoding = Mapping[str, Any]  # defines the raw values: `transform`, `regions`, `levels`, `acute`
ModelDetails = Mapping[str, Any]  # a saved model's JSON data, which includes its `Encoding`


def compute_raw_values(name: str, encoding: Encoding, cohort: Cohort, ids: pd.Index) -> np.ndarray:
    """Return the unscaled values of a predictor other than components: (participants, columns)."""
    participants = cohort.participants.loc[ids]
    exponent = TRANSFORM_EXPONENTS[encoding["transform"]]
    if name == REGIONAL_DAMAGE:
        return cohort.damage.loc[ids, encoding["regions"]].to_numpy(float) ** exponent
    if name == ROI_OVERLAP:
        assert cohort.lesions and cohort.lesions.roi is not None
        lesions = cohort.lesions.select_participants(ids.tolist())
        return voxels.compute_roi_coverage(lesions, cohort.lesions.roi)[:, None] ** exponent
    if name in encoding["levels"]:
        return _encode_categories(participants[name], encoding["levels"][name])
    if name == ACUTE_SCORE:
        acute = encoding["acute"]
        return _compute_weighted_sum(participants, acute["weights"]) + acute["offset"]
    values = _compute_weighted_sum(participants, {name: 1.0})
    return values.clip(0) ** exponent if name == "lesion_volume" else values


def list_required_columns(details: ModelDetails) -> list[str]:
    """Return the columns of the participants table that the model reads."""
    return [
        column
        for name in details["predictors"]
        if name not in (REGIONAL_DAMAGE, ROI_OVERLAP, *COMPONENT_PREDICTORS)
        for column in (details["acute"]["weights"] if name == ACUTE_SCORE else [name])
    ]


def compute_error_bounds(residuals: np.ndarray, coverage: float) -> list[float | None]:
    """Return the lower and upper offset of a cross-conformal prediction interval.

    They are order statistics of the held-out `residuals`, with shape (repeats, participants),
    averaged over repeats. Both are None if there are too few participants for `coverage`.
    """
    rank = int((residuals.shape[1] + 1) * (1 - coverage) / 2 + 1e-9)
    if not rank:
        return [None, None]
    return np.sort(residuals)[:, [rank - 1, -rank]].mean(axis=0).tolist()


def get_clip_range(limits: Sequence[float | None] | None) -> tuple[float, float]:
    """Return a target's limits, with infinity for an absent limit."""
    minimum, maximum = limits or (None, None)
    return -np.inf if minimum is None else minimum, np.inf if maximum is None else maximum


def find_unknown_categories(details: ModelDetails, cohort: Cohort) -> dict[str, str]:
    """Return a note for each participant with a category that was absent from training."""
    notes = {}
    categorical_names = [name for name in details["predictors"] if name in details["levels"]]
    for name in categorical_names:
        column, levels = cohort.participants[name].dropna(), details["levels"][name]
        for participant_id, value in column[~_match_levels(column, levels).any(axis=1)].items():
            notes[str(participant_id)] = (
                f"{name} is {value!r}, and the model knows only {format_examples(levels, 20)}"
            )
    return notes


def load_model_geometry(arrays: Arrays, details: ModelDetails) -> tuple[Grid, Atlas | None]:
    """Return the voxel grid of a model trained on masks, and its atlas if it uses regions."""
    grid = Grid.from_dict(details["grid"])
    return grid, Atlas(grid, arrays["atlas"], details["regions"]) if "atlas" in arrays else None


def apply_model(
    arrays: Arrays, details: ModelDetails, cohort: Cohort, ids: pd.Index
) -> pd.DataFrame:
    """Predict for the participants `ids`, who must have all the data that the model needs."""
    lesions = cohort.lesions.select_participants(ids.tolist()) if cohort.lesions else None
    blocks = []
    for index, name in enumerate(details["predictors"]):
        if name in COMPONENT_PREDICTORS:
            raw_values = _count_training_overlaps(name, arrays, details, lesions)
        else:
            raw_values = compute_raw_values(name, details, cohort, ids)
        blocks.append(raw_values @ arrays[f"{index}/weights"] + arrays[f"{index}/offset"])
    distances = compute_squared_distances(np.hstack(blocks), arrays["features"])
    predicted = np.exp(-details["gamma"] * distances) @ arrays["duals"] + details["intercept"]
    flags = _flag_extrapolation(arrays, details, blocks, distances, lesions)
    flags |= _flag_mask_quality(cohort, ids)
    notes = [
        "; ".join(note for note, is_flagged in flags.items() if is_flagged[row])
        for row in range(len(ids))
    ]
    columns = _build_interval_columns(predicted, details)
    columns |= {"unlike_training": list(map(bool, notes)), "note": notes}
    return pd.DataFrame(columns, ids)


def _build_interval_columns(predicted: np.ndarray, details: ModelDetails) -> dict[str, Any]:
    minimum, maximum = get_clip_range(details["limits"])
    lower_offset, upper_offset = details["error_bounds"]
    clipped = predicted.clip(minimum, maximum)
    low = minimum if lower_offset is None else (clipped + lower_offset).clip(minimum, maximum)
    high = maximum if upper_offset is None else (clipped + upper_offset).clip(minimum, maximum)
    return {"predicted": clipped, "low": low, "high": high}


def _flag_extrapolation(
    arrays: Arrays,
    details: ModelDetails,
    blocks: list[np.ndarray],
    distances: np.ndarray,
    lesions: Lesions | None,
) -> dict[str, np.ndarray]:
    """Return, by note, a mask of the participants who differ from the training set."""
    # Features span 0 to 1 in training, and a margin of 0.1 is tolerated.
    flags = {
        f"{name} outside the training range": (np.abs(block - 0.5) > 0.6).any(axis=1)
        for name, block in zip(details["predictors"], blocks, strict=True)
    }
    max_distance = _compute_max_neighbour_distance(arrays["features"])
    flags["no similar training patient"] = distances.min(axis=1) > max_distance
    if lesions:
        is_covered = count_overlap(arrays, lesions.grid.size) > 0
        flags["lesion mostly where no training patient had one"] = np.array(
            [
                2 * is_covered[lesioned].sum() < len(lesioned)
                for lesioned in lesions.iterate_voxels()
            ]
        )
    return flags


def _flag_mask_quality(cohort: Cohort, ids: pd.Index) -> dict[str, np.ndarray]:
    if cohort.quality is None:
        return {}
    notes = cohort.quality["flags"][ids]
    return {note: (notes == note).to_numpy() for note in notes.unique() if note}


def _compute_weighted_sum(participants: pd.DataFrame, weights: Mapping[str, float]) -> np.ndarray:
    """Return the weighted sum of the columns in `weights`, with shape (participants, 1)."""
    columns = participants[list(weights)]
    non_numeric = columns.select_dtypes(exclude="number").columns
    if len(participants) and len(non_numeric):
        raise InputError(
            f"the model needs numbers in {non_numeric[0]!r}, which contains "
            f"{format_examples(columns[non_numeric[0]])}."
        )
    return columns.to_numpy(float) @ np.array([*weights.values()])[:, None]


def _match_levels(column: pd.Series, levels: list[str]) -> np.ndarray:
    return np.column_stack([match_value(column, level, required=False) for level in levels])


def _encode_categories(column: pd.Series, levels: list[str]) -> np.ndarray:
    """Return an indicator column per level, or a single one for two levels."""
    matches = _match_levels(column, levels)
    return (matches[:, 1:] if len(levels) == 2 else matches).astype(float)


def _count_training_overlaps(
    name: str, arrays: Arrays, details: ModelDetails, new_lesions: Lesions | None
) -> np.ndarray:
    """Return the shared voxel counts, with shape (new participants, training participants)."""
    assert new_lesions
    training = {key: arrays[key] for key in ("runs", "counts", "size")}
    if name == ROI_COMPONENTS:
        training["roi"] = arrays["roi"]
    combined = {
        key: np.concatenate([training[key], new_array], axis=-1)
        for key, new_array in new_lesions.to_arrays().items()
    }
    gram = voxels.compute_overlap_gram(combined, select_voxels(training, details["min_patients"]))
    training_count = len(training["counts"])
    return gram[training_count:, :training_count]


def _compute_max_neighbour_distance(features: np.ndarray) -> float:
    """Return the squared distance within which 99% of the training set have a neighbour."""
    distances = compute_squared_distances(features)
    np.fill_diagonal(distances, np.inf)
    return max(np.quantile(distances.min(axis=1), 0.99), 1e-2)
