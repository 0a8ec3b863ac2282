"""Reading a 3-D image from NIfTI, NRRD (3D Slicer) or MGH (FreeSurfer)."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.freesurfer import mghformat
from nibabel.openers import ImageOpener

from lesionflow.exceptions import InputError
from lesionflow.inputs.images import nifti
from lesionflow.inputs.images.volume import (
    Header,
    Image,
    ImageSource,
    InMemoryImage,
    check_affine,
    check_shape,
    create_corrupt_file_error,
)

_MGH_SUFFIXES = (".mgz", ".mgh")
# The anatomical spaces of the NRRD specification, with the signs that take each to RAS.
_NRRD_AXIS_SIGNS = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (1, 1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1, 1, 1)),
    **dict.fromkeys(("left-posterior-superior", "lps"), (-1, -1, 1)),
}


def read_header(path: ImageSource) -> Header:
    """Read and validate an image's shape and affine, without reading its voxels."""
    if isinstance(path, InMemoryImage):
        return _convert_header(path)
    suffix = path.suffix.lower()
    if suffix not in (".nrrd", *_MGH_SUFFIXES):
        return nifti.read_header(path)
    with _translate_errors(path):
        return _read_nrrd_header(path) if suffix == ".nrrd" else _read_mgh_header(path)


def read_image(path: ImageSource) -> Image:
    """Read an image's header and its non-zero voxels."""
    if isinstance(path, InMemoryImage):
        return Image.from_array(_convert_header(path), np.asanyarray(path.image.dataobj))
    suffix = path.suffix.lower()
    if suffix not in (".nrrd", *_MGH_SUFFIXES):
        return nifti.read_image(path)
    header = read_header(path)
    with _translate_errors(path):
        if suffix == ".nrrd":
            import nrrd

            return Image.from_array(header, nrrd.read(str(path), index_order="F")[0])
        return Image.from_array(header, np.asarray(nib.load(path).dataobj))


def _convert_header(source: InMemoryImage) -> Header:
    """Apply the checks of the file that nibabel would save."""
    path, image = Path(source.name), source.image
    if isinstance(image, nib.MGHImage):
        return Header(path, check_shape(path, image.shape), image.affine)
    if not isinstance(image, nib.Nifti1Pair):
        raise _create_orientation_error(path)
    # The constructor works on a copy of the header, and updates it from the affine.
    return nifti.parse_header(path, type(image)(image.dataobj, image.affine, image.header).header)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has different exception types for a corrupt file
        raise create_corrupt_file_error(path, error) from None


def _read_nrrd_header(path: Path) -> Header:
    import nrrd

    fields = nrrd.read_header(str(path))
    if "data file" in fields or "datafile" in fields:
        raise InputError(f"{path}: its voxels are in another file. Save it as a single .nrrd.")
    if fields["dimension"] != 3:
        raise InputError(
            f"{path}: its shape is {tuple(fields['sizes'].tolist())}, and one 3-D volume is required. "
            "Export the segmentation as a binary label map."
        )
    signs = _NRRD_AXIS_SIGNS.get(fields.get("space", "").lower())
    if not signs or not {"space directions", "space origin"} <= fields.keys():
        raise _create_orientation_error(path)
    # Each row of `space directions` is the step along one voxel axis.
    affine = nib.affines.from_matvec(
        np.transpose(fields["space directions"]), fields["space origin"]
    )
    return Header(
        path, check_shape(path, fields["sizes"]), check_affine(np.diag([*signs, 1]) @ affine)
    )


def _read_mgh_header(path: Path) -> Header:
    header_type = mghformat.header_dtype
    with ImageOpener(path) as file:
        fields = np.frombuffer(file.read(header_type.itemsize), header_type)[0]
    if fields["goodRASFlag"] <= 0:  # nibabel would substitute a default orientation
        raise _create_orientation_error(path)
    image = nib.load(path)
    return Header(path, check_shape(path, image.shape), check_affine(image.affine))


def _create_orientation_error(path: Path) -> InputError:
    return InputError(
        f"{path}: the header does not specify which side is left. Save the image again with the "
        "geometry of its scan or template."
    )
