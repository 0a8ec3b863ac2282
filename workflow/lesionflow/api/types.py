"""The argument types of the Python functions."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from nibabel.spatialimages import SpatialImage


class ScoreScale(TypedDict, total=False):
    """A score's range, or for a score without bounds its direction."""

    best: float
    worst: float
    better: Literal["higher", "lower"]


RegionRange = TypedDict("RegionRange", {"from": str, "to": str})
PathLike = str | os.PathLike[str]
ImageLike: TypeAlias = PathLike | SpatialImage
MaskCollection = PathLike | Mapping[str, ImageLike] | Sequence[ImageLike]
Labels = PathLike | Mapping[int, str] | Mapping[str, Any]
Names = str | Sequence[str]
Unit = Literal["percent", "fraction"]
Admissible = Literal["empty", "outside_brain", "outside_atlas"]
