"""A cohort's masks in standard space, for the checks and for the step that stores them."""

from pathlib import Path

import pandas as pd

from lesionflow.core.spatial import Atlas
from lesionflow.inputs.cohort.loader import LoadedMasks
from lesionflow.inputs.cohort.sources import CohortSources
from lesionflow.inputs.images.masks import read_masks
from lesionflow.storage.files import read_json
from lesionflow.storage.paths import get_normalised_path

NORMALISATION_COLUMNS = ["fit", "native_volume", "cut_at"]


def read_cohort_masks(
    results: Path, name: str, sources: CohortSources, atlas: Atlas | None, threads: int
) -> LoadedMasks:
    """Read the user's masks, or their normalised copies under `results`."""
    settings, grid = sources.settings.lesions, atlas.grid if atlas else None
    assert settings
    if not settings.normalise:
        return read_masks(
            sources.get_files("mask"), grid, settings.threshold, threads, settings.roi
        )
    paths = {key: results / get_normalised_path(name, key, ".nii.gz") for key in sources.files}
    lesions, quality = read_masks(paths, grid, None, threads, settings.roi)
    rows = [read_json(results / get_normalised_path(name, key, ".json")) for key in paths]
    quality[NORMALISATION_COLUMNS] = pd.DataFrame(rows, quality.index, NORMALISATION_COLUMNS, float)
    return lesions, quality
