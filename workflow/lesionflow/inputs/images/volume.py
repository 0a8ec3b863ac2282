"""An image in memory, whatever its file format, and the checks that all formats share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lesionflow.exceptions import InputError

MAX_VOXELS = 150_000_000  # a whole head at 0.4 mm


@dataclass(frozen=True)
class Header:
    """An image's path and geometry."""

    path: Path
    shape: tuple[int, int, int]
    affine: np.ndarray
    fields: Any = None  # nibabel's header, for NIfTI

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine))) / 1000


@dataclass(frozen=True)
class Image:
    """A sparse image: the voxels that are neither 0 nor NaN, as Fortran-order flat indices."""

    header: Header
    voxels: np.ndarray
    values: np.ndarray

    @classmethod
    def from_array(cls, header: Header, array: np.ndarray) -> "Image":
        flat = array.ravel(order="F")
        voxels = np.flatnonzero((flat != 0) & ~np.isnan(flat))
        return cls(header, voxels, flat[voxels].astype(float))

    def to_array(self, dtype: Any = np.float32) -> np.ndarray:
        flat = np.zeros(np.prod(self.header.shape), dtype)
        flat[self.voxels] = self.values
        return flat.reshape(self.header.shape, order="F")


def check_shape(path: Path, shape: Sequence[int], dtype: Any = float) -> tuple[int, int, int]:
    """Return the shape of a single 3-D volume of real numbers, or raise `InputError`."""
    shape = tuple(map(int, shape))
    if len(shape) < 3 or min(shape) < 1 or np.prod(shape[3:]) != 1:
        raise InputError(
            f"{path}: its shape is {shape}, and one 3-D volume is required. Save a single volume."
        )
    if np.dtype(dtype).kind not in "iuf":
        raise InputError(
            f"{path}: the voxels are RGB or complex values. Save the image with real values."
        )
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"{path}: the shape {shape} is above {MAX_VOXELS:,} voxels. Resample it to 0.5 mm."
        )
    return shape[0], shape[1], shape[2]


def check_affine(affine: np.ndarray) -> np.ndarray:
    """Return `affine`, or raise `ValueError` if it is singular or not finite."""
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) <= 1e-6:
        raise ValueError("its affine is singular")
    return affine


def create_corrupt_file_error(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: the file is truncated or corrupt ({error}). Copy or save it again.")


@dataclass(frozen=True)
class InMemoryImage:
    """A nibabel image that a Python caller gives in place of a file."""

    name: str  # for error messages, such as `masks['sub-01']`
    image: Any

    def __str__(self) -> str:
        return self.name


ImageSource = Path | InMemoryImage
