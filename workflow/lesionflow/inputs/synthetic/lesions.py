"""A synthetic cohort of left-hemisphere strokes, written in the format of user input."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from lesionflow.core.cohort import ID
from lesionflow.core.settings import Scale
from lesionflow.core.spatial import Grid
from lesionflow.inputs.cohort.image_settings import (
    AtlasSettings,
    LabelFile,
    MaskSettings,
    TimeSeriesSettings,
)
from lesionflow.inputs.cohort.settings import CohortSettings, TableFile
from lesionflow.stats.resampling import create_rng
from lesionflow.storage.files import write_text, write_tsv

SYNTHETIC_GRID = Grid((79, 95, 78), (-78.0, -112.0, -70.0), (2.0, 2.0, 2.0))
# Each region consists of the voxels nearest to its centre, in mm. The names are approximate.
REGION_CENTRES = {
    "Frontal pole": (-20, 56, 6), "Orbital": (-24, 32, -14), "Inferior frontal": (-48, 24, 12),
    "Middle frontal": (-34, 28, 38), "Medial frontal": (-8, 20, 46), "Premotor": (-28, -2, 58),
    "Motor": (-46, -12, 40), "Sensory": (-30, -34, 60), "Inferior parietal": (-50, -46, 36),
    "Superior parietal": (-20, -64, 48), "Insula": (-40, -2, 4), "Striatum": (-16, 10, 6),
    "Capsule": (-24, -16, 18), "Thalamus": (-10, -22, 2), "Temporal pole": (-42, 4, -28),
    "Superior temporal": (-56, -28, 4), "Inferior temporal": (-48, -48, -14),
    "Medial temporal": (-24, -26, -18), "Lateral occipital": (-38, -78, 12),
    "Medial occipital": (-10, -80, 6),
}  # fmt: skip
LESION_GROUND_TRUTH = ["Motor", "Capsule", "Inferior parietal"]
# Per artery: its fraction of strokes, its trunk, and the endpoints of its branches, in mm.
ARTERIES = [
    (0.36, (-40, 2, 8), [(-46, 26, 16), (-34, 26, 40), (-34, -2, 54), (-48, -12, 42), (-36, -32, 56)]),
    (0.24, (-46, -18, 4), [(-46, 2, -24), (-58, -30, 0), (-50, -48, 38), (-42, -70, 16), (-52, -48, -12)]),
    (0.18, (-22, 0, -2), [(-16, 10, 12), (-25, -16, 24), (-22, -18, 12)]),
    (0.11, (-8, 34, 14), [(-16, 54, 8), (-18, 32, -12), (-8, 18, 50), (-14, -20, 62), (-14, -60, 50)]),
    (0.11, (-18, -36, -6), [(-10, -20, 4), (-26, -24, -18), (-10, -84, 6), (-16, -70, 34)]),
]  # fmt: skip


def get_input_settings(
    settings: CohortSettings, directory: Path
) -> tuple[CohortSettings, dict[str, AtlasSettings]]:
    """Return the cohort and atlas settings that read the generated files in `directory`."""
    overrides: dict[str, object] = {
        "synthetic": None,
        "participants": TableFile(file=directory / "participants.tsv"),
        "atlas": "synthetic",
    }
    if settings.synthetic and settings.synthetic.kind == "timeseries":
        overrides["timeseries"] = TimeSeriesSettings(files=directory / "series/{id}.tsv")
    else:
        overrides["lesions"] = MaskSettings(masks=directory / "masks/{id}.nii.gz")
    atlas = AtlasSettings(
        image=directory / "atlas.nii.gz", labels=LabelFile(file=directory / "atlas.tsv")
    )
    return settings.model_copy(update=overrides), {"synthetic": atlas}


def write_lesion_cohort(
    directory: Path, participant_count: int, scales: Mapping[str, Scale], seed: int
) -> None:
    """Write an atlas, a mask per participant, and a participants table to `directory`."""
    from lesionflow.storage.nifti import write_nifti

    voxels, points, region_indices = build_parcellation()
    write_synthetic_atlas(
        directory, create_volume(voxels, region_indices + 1), list(REGION_CENTRES)
    )
    ids, damage = [f"synthetic-{i + 1:03}" for i in range(participant_count)], []
    for participant_id, lesion in zip(ids, _generate_lesions(points, seed), strict=False):
        write_nifti(
            directory / f"masks/{participant_id}.nii.gz",
            SYNTHETIC_GRID,
            create_volume(voxels, lesion),
        )
        damage.append(np.bincount(region_indices, lesion) / np.bincount(region_indices))
    participants = _generate_participants(
        pd.DataFrame(damage, pd.Index(ids, name=ID), list(REGION_CENTRES)), scales, seed
    )
    write_text(directory / "participants.tsv", participants.to_csv(sep="\t"))


def write_synthetic_atlas(directory: Path, volume: np.ndarray, names: list[str]) -> None:
    from lesionflow.storage.nifti import write_nifti

    write_nifti(directory / "atlas.nii.gz", SYNTHETIC_GRID, volume)
    write_tsv(
        directory / "atlas.tsv", pd.DataFrame({"index": range(1, len(names) + 1), "name": names})
    )


def build_parcellation() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the voxels of the left cerebrum, their coordinates, and their region indices."""
    from lesionflow.inputs.images import nifti
    from lesionflow.inputs.images.resampling import resample_to_dense
    from lesionflow.storage.nifti import TEMPLATE

    template = nifti.read_image(TEMPLATE)
    voxels = np.flatnonzero(
        resample_to_dense(template, template.values > 0.4 * template.values.max(), SYNTHETIC_GRID)
    )
    x, y, z = SYNTHETIC_GRID.get_world_coordinates(voxels).T
    is_hindbrain = (y < -12) & (
        z < np.minimum(-8 - 0.3 * np.abs(x), 0.9 * (-y - 12) - 48).clip(-40)
    )
    is_brainstem = (x > -16) & (y < -8) & (z < -12)
    voxels = voxels[(x < 0) & ~is_hindbrain & ~is_brainstem]
    points = SYNTHETIC_GRID.get_world_coordinates(voxels).astype(np.float32)
    distances = np.linalg.norm(points[:, None] - list(REGION_CENTRES.values()), axis=2)
    return voxels, points, distances.argmin(axis=1)


def create_volume(voxels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a volume on `SYNTHETIC_GRID` with `values` at the flat indices `voxels`."""
    flat = np.zeros(SYNTHETIC_GRID.size, np.uint8)
    flat[voxels] = values
    return SYNTHETIC_GRID.reshape_to_volume(flat)


def _generate_lesions(points: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Yield lesions as boolean masks over `points`.

    Each consists of the voxels nearest to an occluded branch, preferably in its artery's territory,
    with noise added to its edge.
    """
    endpoints = np.array([endpoint for _, _, branches in ARTERIES for endpoint in branches])
    artery_indices = np.repeat(range(len(ARTERIES)), [len(branches) for _, _, branches in ARTERIES])
    territory = artery_indices[np.linalg.norm(points[:, None] - endpoints, axis=2).argmin(axis=1)]
    for participant_index in range(10**6):
        rng = create_rng(seed, "synthetic lesion", participant_index)
        artery = rng.choice(len(ARTERIES), p=[fraction for fraction, _, _ in ARTERIES])
        _, trunk, branches = ARTERIES[artery]
        endpoint = branches[rng.integers(len(branches))] + rng.normal(0, 4, 3)
        occlusion = endpoint + rng.uniform(0.1, 1) * (trunk - endpoint)
        projection = np.clip(
            (points - occlusion) @ (endpoint - occlusion) / np.square(endpoint - occlusion).sum(),
            0,
            1,
        )
        distance = np.linalg.norm(
            points - occlusion - projection[:, None] * (endpoint - occlusion), axis=1
        )
        edge_noise = np.sin(points @ rng.normal(0, 0.15, (3, 6)).astype(np.float32)).sum(axis=1)
        perturbed_distance = distance + 1.5 * edge_noise + np.where(territory == artery, 0, 8)
        volume_ml = np.clip(rng.lognormal(np.log(10 if artery == 2 else 32), 0.8), 1, 180)
        yield perturbed_distance <= np.quantile(
            perturbed_distance, volume_ml / SYNTHETIC_GRID.voxel_ml / len(points)
        )


def _generate_participants(
    damage: pd.DataFrame, scales: Mapping[str, Scale], seed: int
) -> pd.DataFrame:
    rng, participant_count = create_rng(seed, "synthetic people"), len(damage)
    participants = pd.DataFrame(
        {
            "age": rng.integers(40, 90, participant_count),
            "sex": rng.choice(["F", "M"], participant_count),
        },
        damage.index,
    )
    for name, scale in scales.items():
        noise = create_rng(seed, f"synthetic {name}").normal(0, 0.08, participant_count)
        deficit = (
            0.1
            + 0.45 * damage[LESION_GROUND_TRUTH].sum(axis=1)
            + 0.002 * (participants["age"] - 65)
            + noise
        )
        assert scale.best is not None and scale.worst is not None
        score = scale.best + deficit.clip(0, 1) * (scale.worst - scale.best)
        participants[name] = score.round(3).clip(*scale.limits)
    return participants
