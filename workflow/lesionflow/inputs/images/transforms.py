"""ANTs transform files: validated before use, and applied with their failures detected."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from lesionflow.exceptions import InputError, format_examples

_REMEDY = "Give a 3-D transform that ANTs wrote, or remove `transforms` and give `scans`."


def check_transform(path: Path) -> None:
    """Raise `InputError` if ANTs cannot read the file, such as a transform from FSL or SPM."""
    try:
        if path.name.endswith((".nii", ".nii.gz")):
            _check_displacement_field(path)
        else:
            _check_parametric_transform(path)
    except Exception as error:  # ITK and nibabel raise different exception types
        cause = (
            str(error) if isinstance(error, InputError) else "ANTs cannot read it as a transform"
        )
        raise InputError(f"{path}: {cause}. {_REMEDY}") from None


def apply_transforms(reference: Any, image: Any, paths: Sequence[str]) -> Any:
    """Resample the ANTs image `image` onto `reference`.

    If ANTs fails, ANTsPy ignores the exit code and returns its input. The input is padded if
    necessary, so that its shape differs from the result's and the failure is detectable.
    """
    import ants

    if image.shape == reference.shape:
        image = ants.pad_image(image, pad_width=[(0, 1), (0, 0), (0, 0)])
    with _link_with_plain_names(paths) as links:
        # Without `whichtoinvert`, ANTsPy inverts a leading matrix by itself.
        result = ants.apply_transforms(reference, image, links, whichtoinvert=[False] * len(links))
    if result.shape != reference.shape or not ants.image_physical_space_consistency(
        result, reference
    ):
        names = format_examples(Path(path).name for path in paths)
        raise InputError(f"ANTs could not apply the transforms {names}. {_REMEDY}")
    return result


@contextmanager
def _link_with_plain_names(paths: Sequence[str]) -> Iterator[list[str]]:
    """ANTs parses brackets and commas in a path as options."""
    with tempfile.TemporaryDirectory() as directory:
        links = []
        for index, path in enumerate(map(Path, paths)):
            suffix = ".nii.gz" if path.name.endswith(".nii.gz") else path.suffix
            links.append(Path(directory, f"{index}{suffix}"))
            links[-1].symlink_to(path.absolute())
        yield list(map(str, links))


def _check_displacement_field(path: Path) -> None:
    shape = nib.load(path).shape
    if shape[3:] != (1, 3):
        raise InputError(f"its shape is {shape}, and an ANTs warp has the shape (x, y, z, 1, 3)")


def _check_parametric_transform(path: Path) -> None:
    import ants

    transform = ants.read_transform(str(path))
    if transform.dimension != 3:
        raise InputError(f"it is a {transform.dimension}-D transform")
    origin, *axes = (transform.apply_to_point(tuple(point)) for point in np.eye(4, 3, k=-1))
    if not np.linalg.det(np.subtract(axes, origin)) > 1e-6:
        raise InputError("it is singular, or exchanges left and right")
