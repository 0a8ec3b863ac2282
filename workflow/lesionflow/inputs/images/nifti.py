"""Reading NIfTI images, with validation of their orientation.

nibabel parses the header. The voxels are decompressed by ISA-L in chunks, and only non-zero values
are kept. For a mask this is several times faster, and never allocates the whole volume.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError
from nibabel.spatialimages import HeaderDataError

from lesionflow.exceptions import InputError
from lesionflow.inputs.images.volume import (
    Header,
    Image,
    check_affine,
    check_shape,
    create_corrupt_file_error,
)
from lesionflow.utils.filenames import list_file_parts

CHUNK_VOXEL_COUNT = 2**18  # small enough for the CPU cache


def read_header(path: Path, series: bool = False) -> Header:
    """Read and validate a NIfTI header. With `series`, the image must be 4-D."""
    with _open_image_file(list_file_parts(path)[0]) as file:
        header_bytes = file.read(nib.Nifti2Header.sizeof_hdr)
    header_types = [
        header_type
        for header_type in (nib.Nifti1Header, nib.Nifti2Header)
        if header_type.may_contain_header(header_bytes)
    ]
    if not header_types and not nib.AnalyzeHeader.may_contain_header(header_bytes):
        raise InputError(
            f"{path}: this is not a NIfTI image, nor named .nrrd or .mgz. Convert it to .nii.gz."
        )
    fields = None
    if header_types:
        header_type = header_types[0]
        fields = header_type(header_bytes[: header_type.sizeof_hdr], check=False)
    return parse_header(path, fields, series)


def parse_header(path: Path, fields: Any, series: bool = False) -> Header:
    """Validate nibabel's NIfTI header `fields`, which is None for the Analyze format."""
    if fields is None or not (fields["sform_code"] > 0 or fields["qform_code"] > 0):
        raise InputError(
            f"{path}: the header does not specify which side is left (Analyze format, or qform and "
            "sform codes of 0). Save it as NIfTI with the header of its scan or template."
        )
    try:
        return Header(path, _parse_shape(path, fields, series), _parse_affine(path, fields), fields)
    except (HeaderDataError, KeyError, ValueError) as error:
        raise (
            error if isinstance(error, InputError) else create_corrupt_file_error(path, error)
        ) from None


def read_image(path: Path) -> Image:
    """Read the non-zero voxels of a 3-D NIfTI image, with its intensity scaling applied."""
    header = read_header(path)
    dtype = header.fields.get_data_dtype()
    slope, offset = header.fields.get_slope_inter()
    voxel_count, voxels, values = int(np.prod(header.shape)), [], []
    parts = list_file_parts(path)
    with _open_image_file(parts[-1]) as file:
        min_offset = header.fields.single_vox_offset if len(parts) == 1 else 0
        file.read(max(int(header.fields["vox_offset"]), min_offset))
        for start in range(0, voxel_count, CHUNK_VOXEL_COUNT):
            chunk_size = min(CHUNK_VOXEL_COUNT, voxel_count - start)
            chunk = np.frombuffer(file.read(chunk_size * dtype.itemsize), dtype, chunk_size)
            if offset:
                chunk = chunk * slope + offset
            nonzero_indices = np.flatnonzero(
                np.abs(chunk) > 0 if chunk.dtype.kind == "f" else chunk != 0
            )
            voxels.append(nonzero_indices + start)
            values.append(chunk[nonzero_indices])
        file.read(CHUNK_VOXEL_COUNT)  # reading to the end verifies the gzip checksum
    scale = 1.0 if offset or slope is None else slope
    return Image(header, np.concatenate(voxels), np.concatenate(values, dtype=float) * scale)


@contextmanager
def _open_image_file(path: Path) -> Iterator[Any]:
    is_compressed = path.suffix.lower() in (".gz", ".voi")
    try:
        with (igzip.open if is_compressed else open)(path, "rb") as file:
            yield file
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except (OSError, EOFError, ValueError, IsalError) as error:  # type: ignore[misc]
        raise create_corrupt_file_error(path, error) from None


def _parse_shape(path: Path, fields: Any, series: bool) -> tuple[int, int, int]:
    shape = fields.get_data_shape()
    fields.get_slope_inter()  # raises if it is invalid
    if series and (len(shape) != 4 or shape[3] < 40):
        raise InputError(
            f"{path}: its shape is {shape}, and a 4-D image of at least 40 volumes is required."
        )
    return check_shape(path, shape[:3] if series else shape, fields.get_data_dtype())


def _parse_affine(path: Path, fields: Any) -> np.ndarray:
    """Return the sform if it is set, and otherwise the qform, as nibabel, FSL and SPM do."""
    fields["pixdim"][0] = -1 if fields["pixdim"][0] < 0 else 1  # the standard reads 0 as 1
    if fields["sform_code"] <= 0:
        return check_affine(fields.get_qform())
    sform, qform = check_affine(fields.get_sform()), _get_informative_qform(fields)
    if qform is not None and _get_rightward_axis(sform) @ _get_rightward_axis(qform) < 0.5:
        raise InputError(
            f"{path}: its qform and sform disagree on left and right. Determine which is correct, "
            "and copy it over the other (`fslorient -copysform2qform`, or the reverse)."
        )
    return sform


def _get_informative_qform(fields: Any) -> np.ndarray | None:
    """Return the qform, unless it is unset, invalid, or a placeholder without an origin."""
    if fields["qform_code"] <= 0 or not any(fields[f"qoffset_{axis}"] for axis in "xyz"):
        return None
    try:
        return check_affine(fields.get_qform())
    except (HeaderDataError, ValueError):
        return None


def _get_rightward_axis(affine: np.ndarray) -> np.ndarray:
    return affine[0, :3] / np.linalg.norm(affine[:3, :3], axis=0)
