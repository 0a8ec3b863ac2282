"""Lesion masks in standard space, read onto one grid."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lesionflow.compute.threads import map_in_threads
from lesionflow.core.cohort import ID
from lesionflow.core.spatial import Grid, Lesions, classify_hemisphere, fill_envelope
from lesionflow.exceptions import ErrorCollector, InputError
from lesionflow.inputs.images.binarisation import binarise_mask
from lesionflow.inputs.images.formats import read_header, read_image
from lesionflow.inputs.images.resampling import (
    BRAIN_BOUNDS,
    NORMALISE_REMEDY,
    compute_bounding_grid,
    crop_to_voxels,
    get_ras_grid,
    resample_nearest,
    resample_to_dense,
)
from lesionflow.inputs.images.volume import ImageSource
from lesionflow.storage.nifti import TEMPLATE

BRAIN_GRID = Grid((44, 54, 48), (-86.0, -120.0, -86.0), (4.0, 4.0, 4.0))
MAX_DISPLACEMENT_MM = 10  # between two images with the same dimensions
HEADER_REMEDY = "If it was saved without its header, copy the header from its template."


class _ResampledMask(NamedTuple):
    runs: np.ndarray
    source_grid: Grid
    quality: dict[str, Any]


def read_masks(
    paths: Mapping[str, ImageSource],
    grid: Grid | None,
    threshold: float | None,
    threads: int = 1,
    roi: ImageSource | None = None,
) -> tuple[Lesions, pd.DataFrame]:
    """Return the lesions on `grid`, and a quality table with a row per mask.

    If `grid` is None, the most common grid is extended to contain all masks.
    """
    files = list(paths.values())
    target_grid = grid or compute_bounding_grid(
        _read_all(lambda path: get_ras_grid(read_header(path)), files, threads)
    )
    _load_brain_mask()  # once, before the threads need it
    masks = _read_all(lambda path: _read_mask_on_grid(path, target_grid, threshold), files, threads)
    _check_consistent_affines(files, [mask.source_grid for mask in masks], grid)
    roi_runs = _read_mask_on_grid(roi, target_grid, None).runs if roi else None
    if roi_runs is not None and not roi_runs.size:
        raise InputError(f"{roi}: this region of interest is empty. Give a mask in standard space.")
    quality = pd.DataFrame([mask.quality for mask in masks], pd.Index(paths, name=ID))
    return Lesions(target_grid, list(paths), [mask.runs for mask in masks], roi_runs), quality


def _read_all(
    read_file: Callable[[ImageSource], Any], paths: Sequence[ImageSource], threads: int
) -> list[Any]:
    """Apply `read_file` to every path, and report all invalid files at once."""
    errors = ErrorCollector()

    def read_and_collect_errors(path: ImageSource) -> Any:
        with errors.collect():
            return read_file(path)

    results = map_in_threads(read_and_collect_errors, paths, threads, "Reading masks")
    errors.sort()
    errors.raise_if_any()
    return results


def _read_mask_on_grid(path: ImageSource, grid: Grid, threshold: float | None) -> _ResampledMask:
    image = read_image(path)
    voxels, applied_threshold = binarise_mask(image, threshold)
    box, volume = crop_to_voxels(image.header, voxels, np.array(True))
    _check_position(path, image.header.affine, box, volume)
    grid_voxels, _ = resample_nearest(box, volume, grid)
    left_count = volume.sum(axis=(1, 2)) @ box.get_left_weights(np.arange(box.shape[0]))
    lattice_offset = (np.subtract(box.origin, grid.origin) / grid.spacing + 0.5) % 1 - 0.5
    is_same_lattice = (
        np.allclose(box.spacing, grid.spacing, rtol=1e-4) and np.abs(lattice_offset).max() < 0.01
    )
    # On the same lattice the target's voxel size is used, so that affine rounding has no effect.
    volume_ml = len(voxels) * (grid if is_same_lattice else box).voxel_ml
    quality = {
        "lesion_volume": volume_ml,
        "lesion_side": classify_hemisphere(left_count / len(voxels)) if len(voxels) else "none",
        "cut_at": applied_threshold,
        "resampled": not is_same_lattice,
        "volume_change": len(grid_voxels) * grid.voxel_ml / volume_ml - 1 if volume_ml else 0.0,
        "outside_brain": _compute_fraction_outside_brain(box, volume),
    }
    return _ResampledMask(Lesions.encode(grid_voxels), get_ras_grid(image.header), quality)


def _check_position(path: ImageSource, affine: np.ndarray, box: Grid, volume: np.ndarray) -> None:
    is_within_bounds = [
        (box.get_centres(axis) >= low) & (box.get_centres(axis) <= high)
        for axis, (low, high) in enumerate(BRAIN_BOUNDS.T)
    ]
    if (
        not all(map(np.all, is_within_bounds))
        and 2 * volume[np.ix_(*is_within_bounds)].sum() < volume.sum()
    ):
        raise InputError(f"{path}: the lesion lies outside a standard brain. {NORMALISE_REMEDY}")
    if not affine[:3, 3].any():
        raise InputError(
            f"{path}: its affine puts the origin at the corner voxel, which no standard space "
            f"does. {HEADER_REMEDY}"
        )


def _check_consistent_affines(
    paths: list[ImageSource], grids: list[Grid], target_grid: Grid | None
) -> None:
    """Reject a mask that has the dimensions of most masks, but a different position or size."""
    [(reference, count)] = Counter(grids).most_common(1)
    if 2 * count <= len(grids) or count == 1:
        if target_grid is None or len(grids) > 2:
            return
        reference = target_grid

    def get_corners(grid: Grid) -> np.ndarray:
        return grid.get_world_coordinates(np.array([0, grid.size - 1]))

    ErrorCollector(
        f"{path}: it has the dimensions of the other images, but its affine displaces it by up to "
        f"{distance:.0f} mm. {HEADER_REMEDY}"
        for path, grid in zip(paths, grids, strict=True)
        if grid.shape == reference.shape and grid != reference
        if (distance := np.abs(get_corners(grid) - get_corners(reference)).max())
        > MAX_DISPLACEMENT_MM
    ).raise_if_any()


@cache
def _load_brain_mask() -> np.ndarray:
    """Return the template's brain on `BRAIN_GRID`, dilated by one voxel."""
    template = read_image(TEMPLATE)
    flat = resample_to_dense(template, template.values > 0, BRAIN_GRID)
    brain = fill_envelope(BRAIN_GRID.reshape_to_volume(flat))
    for axis in range(3):
        brain |= np.roll(brain, 1, axis) | np.roll(brain, -1, axis)
    return brain


def _compute_fraction_outside_brain(box: Grid, volume: np.ndarray) -> float:
    """Count lesioned voxels through a separable look-up, which needs no list of coordinates."""
    brain = np.pad(_load_brain_mask(), 1)
    for axis in range(3):
        position = (box.get_centres(axis) - BRAIN_GRID.origin[axis]) / BRAIN_GRID.spacing[axis]
        brain = brain.take(np.floor(position + 1.51).astype(int), axis, mode="clip")
    return float(np.count_nonzero(volume & ~brain) / (np.count_nonzero(volume) or 1))
