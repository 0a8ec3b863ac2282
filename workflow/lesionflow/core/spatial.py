"""Data in standard space: a voxel grid, and the lesions, atlases and maps on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lesionflow.utils.typing import Arrays


@dataclass(frozen=True)
class Grid:
    """Axes run to the right, the front and the top. Voxels are numbered with x fastest."""

    shape: tuple[int, int, int]
    origin: tuple[float, float, float]  # the first voxel's centre, in mm
    spacing: tuple[float, float, float]
    source_axis_codes: str = "RAS"  # the axes of the user's file, which our maps are written in

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Grid":
        return cls(
            tuple(data["shape"]), tuple(data["origin"]), tuple(data["spacing"]), data["saved_as"]
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys are part of the result format."""
        geometry = {"shape": self.shape, "origin": self.origin, "spacing": self.spacing}
        return geometry | {"saved_as": self.source_axis_codes}

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def voxel_ml(self) -> float:
        return float(np.prod(self.spacing)) / 1000

    @property
    def affine(self) -> np.ndarray:
        affine = np.diag([*self.spacing, 1.0])
        affine[:3, 3] = self.origin
        return affine

    def get_centres(self, axis: int) -> np.ndarray:
        return self.origin[axis] + self.spacing[axis] * np.arange(self.shape[axis])

    def reshape_to_volume(self, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(self.shape, order="F")

    def get_world_coordinates(self, voxels: np.ndarray) -> np.ndarray:
        """The centres of these voxels: (voxels, 3)."""
        index = np.column_stack(np.unravel_index(voxels, self.shape, order="F"))
        return index * self.spacing + self.origin

    def get_left_weights(self, voxels: np.ndarray) -> np.ndarray:
        """1 for a voxel in the left hemisphere, 0 in the right, and a half on the midline."""
        return ((1 - np.sign(self.get_centres(0).round(2))) / 2)[voxels % self.shape[0]]


@dataclass(frozen=True)
class Lesions:
    """Every participant's mask, as runs of consecutive voxels: some ten kilobytes each."""

    grid: Grid
    ids: list[str]
    runs: list[np.ndarray]  # for each participant, (2, runs): starts and lengths
    roi: np.ndarray | None = None  # the runs of a region of interest

    @staticmethod
    def encode(voxels: np.ndarray) -> np.ndarray:
        """Runs from sorted voxel numbers."""
        first = np.flatnonzero(np.diff(voxels, prepend=-2) != 1)
        return np.array([voxels[first], np.diff(first, append=len(voxels))], np.int32)

    @staticmethod
    def decode(runs: np.ndarray) -> np.ndarray:
        starts, lengths = runs
        return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())

    def iterate_voxels(self) -> Iterator[np.ndarray]:
        return map(self.decode, self.runs)

    def select_participants(self, ids: Sequence[str]) -> "Lesions":
        runs = dict(zip(self.ids, self.runs, strict=True))
        return Lesions(
            self.grid, list(ids), [runs[participant_id] for participant_id in ids], self.roi
        )

    def count_overlap(self) -> np.ndarray:
        """How many participants have each voxel lesioned."""
        return count_overlap(self.to_arrays(), self.grid.size)

    def to_arrays(self) -> dict[str, np.ndarray]:
        counts = np.array([runs.shape[1] for runs in self.runs])
        return {"runs": np.hstack(self.runs), "counts": counts}

    @staticmethod
    def split(arrays: Any) -> list[np.ndarray]:
        """Each participant's runs, from the output of `to_arrays`."""
        return np.split(arrays["runs"], arrays["counts"].cumsum()[:-1], axis=1)


@dataclass(frozen=True)
class IndexedVolume:
    """An image as `values[codes]`, so that many maps share one array of voxels."""

    grid: Grid
    codes: np.ndarray
    values: np.ndarray

    @property
    def volume(self) -> np.ndarray:
        return self.grid.reshape_to_volume(self.values[self.codes])


@dataclass(frozen=True)
class Atlas:
    grid: Grid
    codes: np.ndarray  # each voxel's position in `names` plus one, or 0
    names: list[str]
    corrections: Sequence[Sequence[str]] = ()  # labels whose stated side was wrong: old, new, side

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.count_voxels(np.flatnonzero(self.codes))

    def count_voxels(self, voxels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """How many of these voxels lie in each region."""
        return np.bincount(self.codes[voxels], weights, len(self.names) + 1)[1:]

    def compute_left_shares(self) -> np.ndarray:
        voxels = np.flatnonzero(self.codes)
        return self.count_voxels(voxels, self.grid.get_left_weights(voxels)) / self.sizes

    def create_region_map(self, regions: Sequence[str], values: Any) -> IndexedVolume:
        """A map of a value per region, with 0 elsewhere and for NaN."""
        known = dict(zip(regions, np.nan_to_num(np.asarray(values, float)), strict=True))
        lookup = np.array([0, *(known.get(name, 0) for name in self.names)], np.float32)
        return IndexedVolume(self.grid, self.codes, lookup)


def compute_weighted_overlap(lesions: Arrays, weights: np.ndarray, voxel_count: int) -> np.ndarray:
    """Sum the `weights` of the participants lesioned in each voxel, with shape (voxel_count,)."""
    (starts, lengths), run_weights = lesions["runs"], weights.repeat(lesions["counts"])
    deltas = np.zeros(voxel_count + 1, weights.dtype)
    np.add.at(deltas, starts, run_weights)
    np.subtract.at(deltas, starts + lengths, run_weights)
    return deltas.cumsum(out=deltas)[:-1]


def count_overlap(lesions: Arrays, voxel_count: int) -> np.ndarray:
    """Count the participants lesioned in each voxel, with shape (voxel_count,)."""
    return compute_weighted_overlap(lesions, np.ones(len(lesions["counts"]), np.int32), voxel_count)


def classify_hemisphere(left_share: float, min_share: float = 0.9) -> str:
    return (
        "left"
        if left_share >= min_share
        else "right"
        if 1 - left_share >= min_share
        else "bilateral"
    )


def fill_envelope(mask: np.ndarray) -> np.ndarray:
    """Add the voxels that lie between two voxels of a 3-D mask along any axis."""
    envelope = mask.copy()
    for axis in range(3):
        forward = np.logical_or.accumulate(mask, axis)
        envelope |= forward & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
    return envelope
