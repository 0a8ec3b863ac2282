"""A synthetic resting-state cohort: controls, and patients with unilaterally raised amplitude."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionflow.core.cohort import ID
from lesionflow.inputs.synthetic.lesions import (
    REGION_CENTRES,
    build_parcellation,
    create_volume,
    write_synthetic_atlas,
)
from lesionflow.stats.resampling import create_rng
from lesionflow.storage.files import write_tsv

SIDES = ("left", "right")
ANOMALOUS_REGIONS = ("Medial temporal", "Temporal pole")
ANOMALY_GAIN = 2.0
VOLUME_COUNT = 150
NETWORK_COUNT = 5
SMOOTHING_WINDOW = 5  # volumes


def list_anomalous_regions() -> list[str]:
    return [f"{region} {side}" for side in SIDES for region in ANOMALOUS_REGIONS]


def write_timeseries_cohort(directory: Path, participant_count: int, seed: int) -> None:
    """Write an atlas, regional series per participant, and a participants table to `directory`."""
    names = [f"{region} {side}" for side in SIDES for region in REGION_CENTRES]
    write_synthetic_atlas(directory, _build_bilateral_labels(), names)
    cohort_rng = create_rng(seed, "synthetic networks")
    loadings = cohort_rng.normal(0, 0.5, (NETWORK_COUNT, len(names)))
    amplitudes = cohort_rng.lognormal(0, 0.2, len(names))
    table = pd.DataFrame(
        {"diagnosis": np.resize(["healthy", SIDES[0], "healthy", SIDES[1]], participant_count)},
        pd.Index([f"synthetic-{i + 1:03}" for i in range(participant_count)], name=ID),
    )
    sample_count = VOLUME_COUNT + SMOOTHING_WINDOW - 1
    for index, (participant_id, diagnosis) in enumerate(table["diagnosis"].items()):
        rng = create_rng(seed, "synthetic series", index)
        network_signals = rng.normal(size=(sample_count, NETWORK_COUNT)) @ loadings
        signals = network_signals + rng.normal(size=(sample_count, len(names)))
        is_anomalous = np.isin(names, [f"{region} {diagnosis}" for region in ANOMALOUS_REGIONS])
        anomaly_gain = np.where(is_anomalous, ANOMALY_GAIN, 1)
        gain = amplitudes * rng.lognormal(0, 0.15, len(names)) * anomaly_gain
        series = pd.DataFrame(signals * gain, columns=names)
        smoothed = series.rolling(SMOOTHING_WINDOW).mean().dropna()
        write_tsv(directory / f"series/{participant_id}.tsv", smoothed.round(4))
    write_tsv(directory / "participants.tsv", table.reset_index())


def _build_bilateral_labels() -> np.ndarray:
    """Mirror the left parcellation, and number the right regions after the left."""
    voxels, _, region_indices = build_parcellation()
    left_labels = create_volume(voxels, region_indices + 1)
    mirrored = left_labels[::-1]
    return left_labels + np.where(mirrored > 0, mirrored + np.uint8(len(REGION_CENTRES)), 0)
