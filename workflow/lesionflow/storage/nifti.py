"""Writing NIfTI files, and the template that nilearn ships."""

from importlib.util import find_spec
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from lesionflow.core.spatial import Grid
from lesionflow.storage.staging import write_atomically

_NILEARN = Path(find_spec("nilearn").origin).parent  # type: ignore[arg-type, union-attr]
# ICBM152 2009a, brain only. By path, because importing nilearn takes a second.
TEMPLATE = _NILEARN / "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def create_nifti_image(grid: Grid, volume: np.ndarray) -> nib.Nifti1Image:
    """An image with the axes of the user's own files."""
    image = nib.Nifti1Image(volume, grid.affine, dtype=volume.dtype)
    to_orientation = nib.orientations.axcodes2ornt
    image = image.as_reoriented(
        nib.orientations.ornt_transform(
            to_orientation("RAS"), to_orientation(grid.source_axis_codes)
        )
    )
    image.set_qform(image.affine, "aligned")
    image.header.set_xyzt_units("mm")
    return image


def write_nifti(path: Path, grid: Grid, volume: np.ndarray) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(
            igzip.compress(create_nifti_image(grid, volume).to_bytes(), mtime=0)
        )
