"""Brain slices and glass brains, in neurological orientation (left is left) and labelled so."""

from functools import cache
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from lesionflow.core.spatial import Grid
from lesionflow.report.plotting.style import FIGURE_WIDTH
from lesionflow.storage.nifti import TEMPLATE

SLICE_COUNT = 7
SLICE_ROW_HEIGHT = 2.1  # inches
SAGITTAL, CORONAL, AXIAL = range(3)  # the axis normal to each slice plane
VIEW_LIMITS_MM = {SAGITTAL: (-76, 76), CORONAL: (-110, 76), AXIAL: (-70, 86)}
Volume = tuple[Grid, np.ndarray]


def load_volume(path: Path) -> Volume:
    """Read an axis-aligned NIfTI image in RAS orientation."""
    image = nib.as_closest_canonical(nib.load(path))
    origin, spacing = tuple(image.affine[:3, 3]), tuple(np.diag(image.affine)[:3])
    return Grid(image.shape, origin, spacing), np.asanyarray(image.dataobj)


def plot_slices(
    volume: Volume,
    colour_bar_label: str,
    centre: float | None = None,
    outline: Volume | None = None,
    glass_brain: bool = False,
) -> Figure:
    """Plot axial slices of the non-zero voxels of `volume` over the template.

    With `centre`, the colour map diverges from that value. A non-empty `outline` is drawn as a
    contour, and replaces `volume` in choosing the slices and in the projections that `glass_brain`
    adds below. An empty `colour_bar_label` omits the colour bar.
    """
    colour_scale = _create_colour_scale(volume[1], centre)
    outline = outline if outline and outline[1].any() else None
    height = 2 * SLICE_ROW_HEIGHT if glass_brain else SLICE_ROW_HEIGHT
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    row_fraction = SLICE_ROW_HEIGHT / height
    for index, z in enumerate(choose_slice_coordinates(outline or volume)):
        left, bottom = index / SLICE_COUNT, 1 - 0.76 * row_fraction
        axes = figure.add_axes((left, bottom, 1 / SLICE_COUNT, 0.74 * row_fraction))
        _draw_slice(axes, _load_template(), AXIAL, z, cmap="gray", vmin=-60, vmax=270)
        image = _draw_slice(
            axes, volume, AXIAL, z, alpha=0.9, interpolation="nearest", **colour_scale
        )
        if outline:
            _draw_contour(axes, (outline[0], outline[1] != 0), AXIAL, z, 0.5, "black")
        _format_slice_axes(axes, AXIAL, z, "black")
    if colour_bar_label:
        bar_axes = figure.add_axes((0.3, 1 - 0.8 * row_fraction, 0.4, 0.04 * row_fraction))
        colour_bar = figure.colorbar(image, bar_axes, orientation="horizontal")
        colour_bar.set_label(colour_bar_label, labelpad=1)
    if glass_brain:
        _draw_glass_brain(figure, outline or volume, centre or 0, colour_scale)
    return figure


def plot_registration(
    grid: Grid, template: np.ndarray, scan: np.ndarray, lesion: np.ndarray
) -> Figure:
    """Plot a normalised scan, with the template's edges in yellow and the lesion in red."""
    voxels = np.flatnonzero(lesion.ravel(order="F"))
    x, y, z = (
        np.median(grid.get_world_coordinates(voxels), axis=0) if len(voxels) else (-30, -20, 20)
    )
    slices = [(AXIAL, -24), (AXIAL, 8), (AXIAL, z), (CORONAL, y), (SAGITTAL, x), (SAGITTAL, 4)]
    figure = Figure(figsize=(FIGURE_WIDTH, 1.7), facecolor="black")
    for index, (axis, coordinate) in enumerate(slices):
        axes = figure.add_axes((index / len(slices), 0, 1 / len(slices), 1))
        _draw_slice(axes, (grid, scan), axis, coordinate, cmap="gray")
        _draw_contour(axes, (grid, template), axis, coordinate, template.max() / 2, "yellow", 0.3)
        _draw_contour(axes, (grid, lesion), axis, coordinate, 0.5, "red")
        _format_slice_axes(axes, axis, coordinate, "white")
    return figure


def choose_slice_coordinates(volume: Volume) -> np.ndarray:
    """Return `SLICE_COUNT` evenly spaced z coordinates in mm, over the central 94% of the mass."""
    grid, values = volume
    cumulative_mass = np.abs(values).sum(axis=(0, 1), dtype=float).cumsum()
    total_mass = cumulative_mass[-1]
    if not total_mass:
        return np.linspace(-24, 60, SLICE_COUNT)
    indices = np.searchsorted(cumulative_mass, [0.03 * total_mass, 0.97 * total_mass])
    low, high = grid.get_centres(AXIAL)[indices]
    padding = max(0, 2 * SLICE_COUNT - (high - low)) / 2  # keeps slices at least 2 mm apart
    return np.linspace(low - padding, high + padding, SLICE_COUNT).round()


@cache
def _load_template() -> Volume:
    grid, values = load_volume(TEMPLATE)
    return grid, values * np.float32(255 / values.max())


def _create_colour_scale(values: np.ndarray, centre: float | None) -> dict[str, Any]:
    """Return the `cmap` and `norm` arguments of `imshow`."""
    non_zero = values[values != 0]
    if centre is None:
        return {"cmap": "plasma", "norm": Normalize(0, non_zero.max(initial=1e-9))}
    half_width = np.abs(non_zero - centre).max(initial=1e-9)
    return {"cmap": "RdBu_r", "norm": Normalize(centre - half_width, centre + half_width)}


def _extract_slice(volume: Volume, axis: int, coordinate: float) -> tuple[np.ndarray, list[float]]:
    """Return the slice nearest to `coordinate` (zeros outside the grid), and its extent in mm."""
    grid, values = volume
    distances = np.abs(grid.get_centres(axis) - coordinate)
    pixels = np.moveaxis(values, axis, 0)[distances.argmin()].T
    if distances.min() > grid.spacing[axis]:
        pixels = np.zeros_like(pixels)
    extent = []
    for in_plane_axis in _get_in_plane_axes(axis):
        centres, half_voxel = grid.get_centres(in_plane_axis), grid.spacing[in_plane_axis] / 2
        extent += [centres[0] - half_voxel, centres[-1] + half_voxel]
    return pixels, extent


def _get_in_plane_axes(normal_axis: int) -> list[int]:
    return [axis for axis in range(3) if axis != normal_axis]


def _draw_slice(axes: Any, volume: Volume, axis: int, coordinate: float, **style: Any) -> Any:
    pixels, extent = _extract_slice(volume, axis, coordinate)
    return axes.imshow(np.ma.masked_equal(pixels, 0), origin="lower", extent=extent, **style)


def _draw_contour(
    axes: Any,
    volume: Volume,
    axis: int,
    coordinate: float,
    level: float,
    colour: str,
    line_width: float = 0.8,
) -> None:
    pixels, extent = _extract_slice(volume, axis, coordinate)
    if pixels.min() < level < pixels.max():
        axes.contour(
            pixels, [level], colors=colour, linewidths=line_width, origin="lower", extent=extent
        )


def _format_slice_axes(axes: Any, axis: int, coordinate: float, colour: str) -> None:
    """Set the view limits, and label the hemispheres and the slice's coordinate."""
    x_limits, y_limits = (VIEW_LIMITS_MM[index] for index in _get_in_plane_axes(axis))
    axes.set(xlim=x_limits, ylim=y_limits)
    axes.set_axis_off()
    style = {"transform": axes.transAxes, "color": colour, "fontsize": 7, "va": "top"}
    if axis != SAGITTAL:
        axes.text(0.06, 1, "L", **style)
        axes.text(0.94, 1, "R", ha="right", **style)
    axes.text(0.02, 0.06, f"{'xyz'[axis]}={coordinate:z.0f}", **style)


def _draw_glass_brain(
    figure: Figure, volume: Volume, centre: float, colour_scale: dict[str, Any]
) -> None:
    """Draw maximum intensity projections of the values above `centre`."""
    from nilearn.plotting import plot_glass_brain

    grid, values = volume
    step = max(1, round(2 / min(grid.spacing)))  # downsampling to about 2 mm is much faster
    centred = np.where(values != 0, values - centre, 0)
    excess = centred[::step, ::step, ::step].clip(0).astype(np.float32)
    affine = grid.affine @ np.diag([step, step, step, 1])
    plot_glass_brain(
        nib.Nifti1Image(excess, affine) if excess.any() else None,
        display_mode="lyrz",
        figure=figure,
        axes=(0, 0, 1, 0.46),
        colorbar=False,
        plot_abs=False,
        threshold=1e-9,
        cmap=colour_scale["cmap"],
        vmax=colour_scale["norm"].vmax - centre,
        symmetric_cbar=True,
    )
