"""Registering a scan to a template with ANTs, and applying the transforms to its lesion mask."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from lesionflow.core.spatial import Grid
from lesionflow.exceptions import InputError
from lesionflow.inputs.images.binarisation import binarise_mask
from lesionflow.inputs.images.formats import read_header, read_image
from lesionflow.inputs.images.resampling import get_ras_grid, resample_to_dense
from lesionflow.inputs.images.transforms import apply_transforms, check_transform
from lesionflow.inputs.images.volume import Header

REGISTRATION_SPACING_MM = 2.0  # 1 mm costs 8 times as much, and exceeds the masks' accuracy
SCALP_THICKNESS_MM = 14
MAX_CORNER_DISTANCE_MM = 2  # between the fields of view of a mask and the scan that it was drawn on
CSF_INTENSITY = 0.35  # as a fraction of the template's maximum
_RESOLUTION_LEVELS = {"aff_shrink_factors": (4, 2, 1), "aff_smoothing_sigmas": (1, 0.5, 0)}
_STAGES: dict[str, dict[str, Any]] = {
    "Similarity": {"aff_iterations": (300, 100, 20), **_RESOLUTION_LEVELS},
    "Affine": {"aff_iterations": (200, 200, 50), **_RESOLUTION_LEVELS},
    "SyNOnly": {"reg_iterations": (40, 30, 8)},
}
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])  # ITK's axes run to the left and the back


@dataclass(frozen=True)
class NormalisationResult:
    """A lesion mask and its scan, resampled to the template's grid."""

    grid: Grid
    template: np.ndarray
    lesion: np.ndarray
    scan: np.ndarray | None
    fit: float
    native_volume_ml: float  # lesion volume in scanner space
    applied_threshold: float  # the applied threshold, or NaN for a binary mask


def check_registration_inputs(files: Mapping[str, Any], threshold: float | None) -> None:
    """Raise `InputError` for inputs that would make the registration fail or be incorrect."""
    if not find_spec("ants"):
        raise InputError('normalising needs ANTsPy. In a clone, run: pip install ".[ants]"')
    mask = read_image(files["mask"])
    voxels, _ = binarise_mask(mask, threshold)
    scans = [read_header(files[role]) for role in ("drawn_on", "scan") if files.get(role)]
    if scans and len(voxels):
        _check_mask_matches_scan(mask.header, voxels, scans[0])
    for path in files.get("transforms") or []:
        check_transform(Path(path))


def _check_mask_matches_scan(mask: Header, voxels: np.ndarray, scan: Header) -> None:
    mask_to_scan = np.linalg.inv(scan.affine) @ mask.affine
    indices = np.column_stack(np.unravel_index(voxels[::10], mask.shape, order="F"))
    positions = apply_affine(mask_to_scan, indices)
    remedy = "If it was drawn on another scan, name that under `drawn_on`."
    if ((positions > -1) & (positions < scan.shape)).all(axis=1).mean() < 0.9:
        raise InputError(f"{mask.path}: the lesion lies outside {scan.path}. {remedy}")
    # Equal dimensions and voxel sizes mean that the mask was drawn on the scan's own voxels.
    if sorted(mask.shape) == sorted(scan.shape) and np.isclose(mask.voxel_ml, scan.voxel_ml, 0.01):
        offsets = _compute_corners(mask)[:, None] - _compute_corners(scan)
        distance = np.linalg.norm(offsets, axis=2).min(axis=1).max()
        if distance > MAX_CORNER_DISTANCE_MM:
            raise InputError(
                f"{mask.path}: it has the voxels of {scan.path}, but their affines differ by up to "
                f"{distance:.0f} mm. If one was reoriented after drawing, copy its header to the "
                f"other. {remedy}"
            )


def _compute_corners(header: Header) -> np.ndarray:
    return apply_affine(header.affine, list(product(*((0, size - 1) for size in header.shape))))


def normalise_lesion(
    files: Mapping[str, Any], template: Path, threshold: float | None, seed: int
) -> NormalisationResult:
    """Transform a lesion mask to the space of `template`.

    `files` has the key `mask`, and any of `scan`, `drawn_on` and `transforms`.
    """
    # ANTs is deterministic only on one thread. It reads these variables when it is imported.
    os.environ.update(
        ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", ANTS_RANDOM_SEED=str(seed % 2**30 + 1)
    )
    check_registration_inputs(files, threshold)
    mask, template_image = read_image(files["mask"]), read_image(template)
    voxels, applied_threshold = binarise_mask(mask, threshold)
    flat = np.zeros(np.prod(mask.header.shape), np.float32)
    flat[voxels] = 1
    lesion = _convert_to_ants(flat.reshape(mask.header.shape, order="F"), mask.header.affine)
    grid = get_ras_grid(template_image.header)
    template_volume = grid.reshape_to_volume(
        resample_to_dense(template_image, template_image.values.astype(np.float32), grid)
    )
    fixed = _convert_to_ants(template_volume, grid.affine)
    scan = _read_scan(files["scan"]) if files.get("scan") else None
    with tempfile.TemporaryDirectory() as directory:
        rigid_transforms = []
        if files.get("drawn_on"):
            rigid_transforms = _register_rigidly(scan, _read_scan(files["drawn_on"]), directory)
        transforms = list(map(str, files.get("transforms") or []))
        if not transforms:
            aligned_lesion = (
                apply_transforms(scan, lesion, rigid_transforms) if rigid_transforms else lesion
            )
            transforms = _register_to_template(fixed, scan, aligned_lesion, directory)
        warped_lesion = (
            apply_transforms(fixed, lesion, transforms + rigid_transforms).numpy() >= 0.5
        )
        warped_scan = None if scan is None else apply_transforms(fixed, scan, transforms).numpy()
    fit = np.nan
    if warped_scan is not None:
        fit = compute_fit_score(template_volume, warped_scan, warped_lesion)
    native_volume_ml = len(voxels) * mask.header.voxel_ml
    return NormalisationResult(
        grid, template_volume, warped_lesion, warped_scan, fit, native_volume_ml, applied_threshold
    )


def compute_fit_score(template: np.ndarray, scan: np.ndarray, lesion: np.ndarray) -> float:
    """Return the correlation ratio of `scan` given `template`, in the non-lesioned brain.

    The ratio applies to any contrast. Low-frequency intensity variation is removed first.
    """
    brain_mask = (template > 0.1 * template.max()) & ~lesion
    template_values, scan_values = (
        (ndimage.gaussian_filter(array, 1) - _compute_local_mean(array, brain_mask))[brain_mask]
        for array in (template, scan)
    )
    bin_edges = np.quantile(template_values, np.linspace(0, 1, 33)[1:-1])
    bin_indices = np.digitize(template_values, bin_edges)
    bin_means = np.bincount(bin_indices, scan_values) / np.maximum(np.bincount(bin_indices), 1)
    return float(bin_means[bin_indices].std() / max(scan_values.std(), 1e-30))


def _compute_local_mean(volume: np.ndarray, brain_mask: np.ndarray) -> np.ndarray:
    total, weight = (
        ndimage.uniform_filter(array.astype(np.float32), 25)
        for array in (volume * brain_mask, brain_mask)
    )
    return total / np.maximum(weight, 1e-3)


def _read_scan(path: Path) -> Any:
    image = read_image(path)
    if len(np.unique(image.values[:: max(1, len(image.values) // 10_000)])) < 10:
        raise InputError(
            f"{path}: the image has fewer than 10 grey levels, so it is not a scan. Check the "
            "pattern."
        )
    # Clip fat and vessels, which would otherwise dominate the histogram.
    volume = np.clip(image.to_array(), 0, np.quantile(image.values, 0.995))
    return _convert_to_ants(volume, image.header.affine)


def _convert_to_ants(volume: np.ndarray, affine: np.ndarray) -> Any:
    """Build an ANTs image from the validated affine, so that ANTs cannot swap left and right."""
    import ants

    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    origin, direction = _RAS_TO_LPS @ affine[:3, 3], _RAS_TO_LPS @ affine[:3, :3] / spacing
    return ants.from_numpy(volume.astype(np.float32), tuple(origin), tuple(spacing), direction)


def _register_rigidly(scan: Any, drawn_on_scan: Any, directory: str) -> list[str]:
    import ants

    result = ants.registration(scan, drawn_on_scan, "Rigid", outprefix=f"{directory}/drawn_on")
    return result["fwdtransforms"]


def _register_to_template(template: Any, scan: Any, lesion: Any, directory: str) -> list[str]:
    """Run similarity, affine and SyN registration, and return the forward transforms.

    The metric is mutual information inside the brain and outside the lesion.
    """
    import ants

    fixed, moving = (
        ants.resample_image(
            ants.smooth_image(image, 0.4 * REGISTRATION_SPACING_MM),
            [REGISTRATION_SPACING_MM] * 3,
            False,
            0,
        )
        for image in (template, scan)
    )
    # A brain-only template's zero background would match the air around a head, and pull the scalp
    # into the brain. It is therefore set to CSF intensity, and the brain's edge is masked out.
    brain = ndimage.binary_closing(fixed.numpy() > 0.1 * fixed.max(), iterations=2)
    eroded_brain = ndimage.binary_erosion(ndimage.binary_fill_holes(brain), iterations=2)
    fixed = fixed.new_image_like(np.maximum(fixed.numpy(), CSF_INTENSITY * fixed.max()))
    dilated_lesion = ndimage.binary_dilation(
        ants.resample_image_to_target(lesion, moving).numpy() > 0.1
    )
    masks = {
        "mask": fixed.new_image_like(eroded_brain.astype(np.float32)),
        "moving_mask": moving.new_image_like((~dilated_lesion).astype(np.float32)),
        "mask_all_stages": True,
    }
    # Half the scalp thickness, because the scan may or may not be skull-stripped.
    scalp_offset = [0, 0, SCALP_THICKNESS_MM / 2]
    shift = _locate_head_vertex(scan) - _locate_head_vertex(template) - scalp_offset
    initial_transform = ants.create_ants_transform(
        translation=shift, center=ants.get_center_of_mass(template)
    )
    transforms = [f"{directory}/start.mat"]
    ants.write_transform(initial_transform, transforms[0])
    for stage, options in _STAGES.items():
        prefix = f"{directory}/{stage}"
        result = ants.registration(fixed, moving, stage, transforms[0], prefix, **masks, **options)
        transforms = result["fwdtransforms"]
    return transforms


def _locate_head_vertex(image: Any) -> np.ndarray:
    """Return the top of the head. Unlike the centre of mass, it is independent of neck coverage."""
    volume = image.numpy()
    head_indices = np.argwhere(volume > 0.5 * volume[volume > volume.mean()].mean())
    points = head_indices * image.spacing @ image.direction.T + image.origin
    top_z = np.quantile(points[:, 2], 0.999)
    upper_points = points[points[:, 2] > top_z - 80]
    return np.append(np.quantile(upper_points[:, :2], [0.02, 0.98], axis=0).mean(axis=0), top_z)
