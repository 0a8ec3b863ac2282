"""Resampling standard-space images to a grid through their affines."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import groupby
from typing import Any

import numpy as np

from lesionflow.core.spatial import Grid
from lesionflow.exceptions import InputError
from lesionflow.inputs.images.volume import Header, Image

MAX_TILT = 1e-3  # radians; above an affine's rounding, below any scanner's angulation
TIE_BREAK_OFFSET = 0.01  # voxels; makes a centre on a boundary independent of affine rounding
BRAIN_BOUNDS = np.array(
    [[-80, -115, -80], [80, 85, 95]]
)  # mm; contains every MNI or Talairach brain
NORMALISE_REMEDY = "Normalise it, or give its scan under `lesions.normalise`."


def get_ras_grid(header: Header) -> Grid:
    """Return the image's grid in RAS order. Raise `InputError` if it is not in standard space."""
    axes, steps = _get_axis_mapping(header)
    tilt = np.abs(header.affine[:3, :3]) / np.linalg.norm(header.affine[:3, :3], axis=0)
    tilt[range(3), axes] = 0
    if len(set(axes)) < 3 or tilt.max() > MAX_TILT:
        raise InputError(
            f"{header.path}: its grid is tilted by {np.degrees(np.arcsin(tilt.max())):.1f}°, so it "
            f"is in scanner space. {NORMALISE_REMEDY}"
        )
    shape = np.array(header.shape)[axes]
    origin = header.affine[:3, 3] + np.minimum(0, steps * (shape - 1))
    extent_mm = np.abs(steps) * shape
    # A cropped mask may lie anywhere, but a whole-brain field of view must be centred.
    centre_offset = np.abs(origin + extent_mm / 2 - BRAIN_BOUNDS.mean(axis=0))
    if ((extent_mm > 140) & (centre_offset > 50)).any():
        raise InputError(
            f"{header.path}: its grid is not centred on a standard brain. {NORMALISE_REMEDY}"
        )
    source_axis_codes = "".join(("LR", "PA", "IS")[i][int(steps[i] > 0)] for i in np.argsort(axes))
    geometry = (tuple(part.tolist()) for part in (shape, origin.round(3), np.abs(steps).round(6)))
    return Grid(*geometry, source_axis_codes)  # type: ignore[call-arg, arg-type]


def compute_bounding_grid(grids: Sequence[Grid], reference: Grid | None = None) -> Grid:
    """Extend `reference`, by default the most common of `grids`, to contain all `grids`."""
    reference = reference or _find_most_common_grid(grids)
    spacing = np.array(reference.spacing)
    first_centres = [[grid.get_centres(axis)[0] for axis in range(3)] for grid in grids]
    last_centres = [[grid.get_centres(axis)[-1] for axis in range(3)] for grid in grids]
    min_index = np.round((np.min(first_centres, 0) - reference.origin) / spacing)
    max_index = np.round((np.max(last_centres, 0) - reference.origin) / spacing)
    shape = (max_index - min_index + 1).astype(int)
    origin = reference.origin + min_index * spacing
    return replace(reference, shape=tuple(shape.tolist()), origin=tuple(origin.tolist()))


def _find_most_common_grid(grids: Sequence[Grid]) -> Grid:
    """Select the most common voxel size, then lattice offset, and then complete grid.

    A tie goes to the finer grid, so the order of the files has no effect.
    """

    def get_spacing(grid: Grid) -> Any:
        return round(grid.voxel_ml, 7), np.round(grid.spacing, 3).tolist()

    def get_offset(grid: Grid) -> Any:
        return (np.round(np.divide(grid.origin, grid.spacing), 1) % 1).round(1).tolist()

    for get_key in (get_spacing, get_offset, astuple):
        keys = sorted(map(get_key, grids))
        most_common_key = max((list(group) for _, group in groupby(keys)), key=len)[0]
        grids = [grid for grid in grids if get_key(grid) == most_common_key]
    return grids[0]


def crop_to_voxels(
    header: Header, voxels: np.ndarray, values: np.ndarray
) -> tuple[Grid, np.ndarray]:
    """Return the bounding box of `voxels` as a RAS grid, and a volume with their `values`."""
    grid, (axes, steps) = get_ras_grid(header), _get_axis_mapping(header)
    if not len(voxels):
        return replace(grid, shape=(1, 1, 1)), np.zeros((1, 1, 1), values.dtype)
    rows, first_axis_indices = np.divmod(voxels.astype(np.int32), np.int32(header.shape[0]))
    stored_indices = [first_axis_indices, *np.divmod(rows, np.int32(header.shape[1]))[::-1]]
    ras_indices = [
        stored_indices[axis] if step > 0 else size - 1 - stored_indices[axis]
        for axis, step, size in zip(axes, steps, grid.shape, strict=True)
    ]
    min_indices = np.array([indices.min() for indices in ras_indices])
    box = np.zeros(
        [indices.max() + 1 - indices.min() for indices in ras_indices], values.dtype, order="F"
    )
    box[tuple(indices - start for indices, start in zip(ras_indices, min_indices, strict=True))] = (
        values
    )
    origin = tuple((grid.origin + min_indices * grid.spacing).tolist())
    return replace(grid, shape=box.shape, origin=origin), box


def resample_nearest(
    source: Grid, volume: np.ndarray, target: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """Resample by nearest neighbour. Return the sorted non-zero target voxels and their values."""
    covered_indices = []
    for axis in range(3):
        position = (target.get_centres(axis) - source.origin[axis]) / source.spacing[axis]
        nearest = np.floor(position + 0.5 + TIE_BREAK_OFFSET).astype(int)
        covered_indices.append(np.flatnonzero((nearest >= 0) & (nearest < source.shape[axis])))
        if not np.array_equal(nearest[covered_indices[axis]], np.arange(source.shape[axis])):
            volume = volume.T.take(nearest[covered_indices[axis]], axis=2 - axis).T
    flat = volume.ravel(order="F")
    nonzero_indices = np.flatnonzero(flat)
    row, x = np.divmod(nonzero_indices, max(1, len(covered_indices[0])))
    row_starts = (
        target.shape[0] * (covered_indices[1] + target.shape[1] * covered_indices[2][:, None])
    ).ravel()
    return row_starts[row] + covered_indices[0][x], flat[nonzero_indices]


def resample_to_dense(image: Image, values: np.ndarray, grid: Grid) -> np.ndarray:
    """Resample `values`, one per voxel in `image.voxels`, to a flat array over all of `grid`."""
    flat = np.zeros(grid.size, values.dtype)
    np.put(flat, *resample_nearest(*crop_to_voxels(image.header, image.voxels, values), grid))
    return flat


def _get_axis_mapping(header: Header) -> tuple[np.ndarray, np.ndarray]:
    """Return the voxel axis and the signed step in mm for each of x, y and z."""
    axes = np.abs(header.affine[:3, :3]).argmax(axis=1)
    return axes, header.affine[range(3), axes]
