"""The checks of a cohort that has images."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from lesionflow.compute.cost import (
    NORMALISATION_COST,
    SECTION_COST,
    Cost,
    estimate_mask_reading_cost,
)
from lesionflow.compute.threads import get_cpu_count
from lesionflow.core.cohort import ID, MASK_COLUMNS, Cohort
from lesionflow.core.spatial import Atlas, Grid, Lesions
from lesionflow.exceptions import ErrorCollector
from lesionflow.inputs.atlases.builder import build_atlas
from lesionflow.inputs.atlases.fetch import fetch_atlas
from lesionflow.inputs.cohort.loader import CohortRequest, LoadedMasks, load_cohort
from lesionflow.inputs.cohort.sources import CohortSources, discover_sources
from lesionflow.inputs.images.quality import EXCLUSION_REASONS
from lesionflow.inputs.synthetic.generate import generate_synthetic_cohort
from lesionflow.inputs.synthetic.lesions import SYNTHETIC_GRID
from lesionflow.pipeline.cohort_masks import read_cohort_masks
from lesionflow.pipeline.preflight.timeseries import check_series
from lesionflow.pipeline.workspace import Workspace
from lesionflow.stats.resampling import create_rng
from lesionflow.storage.paths import (
    get_fetched_atlas_paths,
    get_store_directory,
    get_synthetic_directory,
)
from lesionflow.storage.serialization import read_mask_store


def check_cohort(workspace: Workspace, name: str) -> tuple[Cohort, Cost]:
    """Load a cohort without writing to the results, and estimate the cost of preparing it."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        request = _generate_inputs(workspace, name, Path(temporary_directory))
        settings = request.settings
        sources = workspace.get_sources(name) or discover_sources(settings)
        atlas = build_atlas(settings.atlas, request.atlases) if settings.atlas else None
        if settings.timeseries:
            return check_series(request, sources, atlas)
        if settings.lesions:
            return _check_masks(workspace, name, request, sources, atlas)
        return load_cohort(request, sources, atlas), Cost.for_job()


def _generate_inputs(workspace: Workspace, name: str, temporary_directory: Path) -> CohortRequest:
    """Write synthetic files and fetched atlases to `scratch`, unless the results have them."""
    if all(map(workspace.is_current, workspace.list_generator_jobs(name))):
        return workspace.get_request(name)
    config = workspace.config
    request = config.create_cohort_request(name, temporary_directory)
    if recipe := config.cohorts[name].synthetic:
        generate_synthetic_cohort(
            temporary_directory / get_synthetic_directory(name),
            recipe,
            request.scales,
            config.top.seed,
        )
    for part in config.list_fetched_atlases(name):
        atlas = config.atlases[part]
        paths = map(temporary_directory.joinpath, get_fetched_atlas_paths(part))
        fetch_atlas(atlas.fetch or "", atlas.options, *paths)
    return request


def _check_masks(
    workspace: Workspace,
    name: str,
    request: CohortRequest,
    sources: CohortSources,
    atlas: Atlas | None,
) -> tuple[Cohort, Cost]:
    pending_ids = [
        participant_id
        for participant_id in workspace.get_normalised_ids(name)
        if not workspace.is_current(workspace.get_normalisation_job(name, participant_id))
    ]

    def read_masks() -> LoadedMasks:
        assert request.settings.lesions
        if pending_ids:
            _check_native_files(sources, pending_ids, request.settings.lesions.threshold)
            grid = atlas.grid if atlas else SYNTHETIC_GRID
            return _create_placeholder_masks(
                name, list(sources.files), grid, bool(request.settings.lesions.roi)
            )
        if workspace.is_current(workspace.get_lesions_job(name)):
            return read_mask_store(workspace.results / get_store_directory(name))
        return read_cohort_masks(workspace.results, name, sources, atlas, get_cpu_count())

    cost = sum(
        [NORMALISATION_COST, SECTION_COST] * len(pending_ids),
        estimate_mask_reading_cost(len(sources.files)),
    )
    checked_request = _without_mask_criteria(request) if pending_ids else request
    return load_cohort(checked_request, sources, atlas, read_masks), cost


def _check_native_files(sources: CohortSources, ids: list[str], threshold: float | None) -> None:
    from lesionflow.inputs.images.registration import check_registration_inputs

    errors = ErrorCollector()
    for participant_id in ids:
        with errors.collect():
            check_registration_inputs(sources.files[participant_id], threshold)
    errors.raise_if_any()


def _without_mask_criteria(request: CohortRequest) -> CohortRequest:
    """Placeholder masks must not leave anyone out."""
    settings = request.settings
    assert settings.lesions
    changes = {
        "select": {key: rule for key, rule in settings.select.items() if key not in MASK_COLUMNS},
        "lesions": settings.lesions.model_copy(update={"admit": list(EXCLUSION_REASONS)}),
    }
    return request.model_copy(update={"settings": settings.model_copy(update=changes)})


def _create_placeholder_masks(name: str, ids: list[str], grid: Grid, roi: bool) -> LoadedMasks:
    """Random boxes, so that analyses can be checked and costed before hours of registration."""
    rng, runs = create_rng(0, f"stand-ins {name}"), []
    for _ in ids:
        centre, half_width = rng.uniform([-40, -60, 0], [40, 30, 40]), rng.uniform(8, 22)
        x, y, z = (
            np.flatnonzero(np.abs(grid.get_centres(axis) - centre[axis]) < half_width)
            for axis in range(3)
        )
        runs.append(
            Lesions.encode(
                (x + grid.shape[0] * (y[:, None] + grid.shape[1] * z[:, None, None])).ravel()
            )
        )
    columns = {
        "lesion_volume": [
            (1 + participant_runs[1].sum()) * grid.voxel_ml for participant_runs in runs
        ],
        "lesion_side": rng.choice(["left", "right"], len(ids)),
        "volume_change": 0.0,
        "outside_brain": 0.0,
    }
    return Lesions(grid, ids, runs, runs[0] if roi else None), pd.DataFrame(
        columns, pd.Index(ids, name=ID)
    )
