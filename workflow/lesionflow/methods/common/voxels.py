"""Operations on run-length encoded lesions that avoid a dense (participants, voxels) matrix.

An argument `lesions: Arrays` has the format of `Lesions.arrays`: `runs` of shape (2, run_count)
holds start indices and lengths, and `counts` holds the number of runs of each participant.
"""

import numpy as np

from lesionflow.core.spatial import Lesions, compute_weighted_overlap
from lesionflow.methods.common.sweep import create_voxel_sweep
from lesionflow.stats.resampling import create_rng
from lesionflow.utils.typing import Arrays


def restrict_runs(lesions: Arrays, mask: np.ndarray) -> Arrays:
    """Intersect the lesions with a flat boolean mask, and renumber the mask's voxels from 0."""
    new_indices = np.concatenate([[0], mask.cumsum(dtype=np.int32)], dtype=np.int32)
    (starts, lengths), run_counts = lesions["runs"], lesions["counts"]
    new_starts, new_stops = new_indices[starts], new_indices[starts + lengths]
    is_nonempty = new_stops > new_starts
    run_participants = np.arange(len(run_counts)).repeat(run_counts)[is_nonempty]
    runs = np.array([new_starts[is_nonempty], (new_stops - new_starts)[is_nonempty]])
    return {"runs": runs, "counts": np.bincount(run_participants, minlength=len(run_counts))}


def compute_overlap_gram(lesions: Arrays, mask: np.ndarray) -> np.ndarray:
    """Count the voxels in `mask` that each pair of lesions shares, as a square matrix."""
    restricted = restrict_runs(lesions, mask)
    return create_voxel_sweep(restricted, 0).compute_gram(len(restricted["counts"]))


def estimate_gram_cost(lesions: Arrays) -> tuple[float, float, float]:
    """Return the CPU seconds, memory bytes and disk bytes of `compute_overlap_gram`."""
    event_count, participant_count = lesions["runs"].size, len(lesions["counts"])
    seconds = 1 + 4e-10 * event_count * (participant_count + 300)
    memory = 200e6 + 120 * event_count + 60 * participant_count**2
    return seconds, memory, 8 * participant_count**2


def convert_runs_to_mask(runs: np.ndarray, voxel_count: int) -> np.ndarray:
    """Decode `runs` of shape (2, run_count) to a boolean mask of shape (voxel_count,)."""
    mask = np.zeros(voxel_count, bool)
    mask[Lesions.decode(runs)] = True
    return mask


def compute_roi_coverage(lesions: Lesions, roi_runs: np.ndarray) -> np.ndarray:
    """Return the fraction of the region of interest that each participant's lesion covers."""
    roi_mask = convert_runs_to_mask(roi_runs, lesions.grid.size)
    restricted = restrict_runs(lesions.to_arrays(), roi_mask)
    covered_counts = np.array([lengths.sum() for _, lengths in Lesions.split(restricted)])
    return covered_counts / roi_runs[1].sum()


def find_lesion_patterns(
    lesions: Arrays, voxels: np.ndarray, voxel_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Group `voxels` by lesion pattern, which is the set of participants lesioned in a voxel.

    Returns a representative voxel per pattern, and the pattern index of each element of `voxels`.
    `voxel_count` is the size of the grid.
    """
    # A sum of random 64-bit keys hashes a set of participants without listing it.
    keys = create_rng(0, "patterns").integers(2**64, size=len(lesions["counts"]), dtype=np.uint64)
    hashes = compute_weighted_overlap(lesions, keys, voxel_count)[voxels]
    _, first_indices, pattern_indices = np.unique(hashes, return_index=True, return_inverse=True)
    return voxels[first_indices], pattern_indices


def pack_lesion_bits(lesions: Arrays, voxels: np.ndarray) -> np.ndarray:
    """Return the lesion patterns of `voxels` in the format of `np.packbits`.

    The shape is (len(voxels), ceil(participant_count / 8)).
    """
    byte_count = -(-len(lesions["counts"]) // 8)
    bits = np.zeros((byte_count, len(voxels)), np.uint8)
    order = np.argsort(voxels)
    sorted_voxels = voxels[order]
    for participant, (starts, lengths) in enumerate(Lesions.split(lesions)):
        sorted_starts, sorted_stops = np.searchsorted(sorted_voxels, [starts, starts + lengths])
        lesioned = order[Lesions.decode(np.array([sorted_starts, sorted_stops - sorted_starts]))]
        bits[participant // 8, lesioned] |= 128 >> (participant % 8)
    return np.ascontiguousarray(bits.T)
