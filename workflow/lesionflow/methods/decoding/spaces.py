"""Feature spaces, and the Gram matrices of their parts.

A part is a region or a whole-brain mask. A space combines up to three parts and lesion size.
"""

from itertools import combinations

import numpy as np

from lesionflow.compute.threads import map_in_threads
from lesionflow.core.spatial import Lesions, count_overlap
from lesionflow.methods.common import voxels
from lesionflow.utils.typing import Arrays

MIN_LESIONED_FRACTION = 0.05  # of the participants, for a voxel of the second whole-brain mask
NO_PART = -1
# These parts are numbered after the regions.
WHOLE_BRAIN_PARTS = ("whole brain", f"whole brain, lesioned in {MIN_LESIONED_FRACTION:.0%}")


def list_spaces(region_count: int, max_order: int, with_brain: bool, with_size: bool) -> np.ndarray:
    """Return the feature spaces, with shape (spaces, 4). Row 0 is lesion size alone.

    A row has three part indices, padded with `NO_PART`, and then 1 if lesion size is a feature.
    """
    part_sets: list[tuple[int, ...]] = []
    if with_brain:
        part_sets += [(region_count + i,) for i in range(len(WHOLE_BRAIN_PARTS))]
    for order in range(1, max_order + 1):
        part_sets += combinations(range(region_count), order)
    rows = [
        (*parts, *[NO_PART] * (3 - len(parts)), size_flag)
        for size_flag in ((0, 1) if with_size else (0,))
        for parts in part_sets
    ]
    return np.array([(NO_PART, NO_PART, NO_PART, 1), *rows], np.int32)


def compute_region_grams(lesions: Arrays, threads: int) -> Arrays:
    """Compute the Gram matrix of each part. That of a combination is the sum over its parts.

    `lesions` has either `damage`, with shape (participants, regions), or run-length encoded masks
    and each voxel's region in `codes`. Returns a (participants, participants) matrix under each
    part's index, the parts' `sizes`, and for masks the arrays of `_compute_voxel_similarity`.
    """
    if "damage" in lesions:
        return _compute_damage_grams(lesions["damage"])
    lesions = dict(lesions)
    codes, participant_count = lesions["codes"], len(lesions["counts"])
    overlap, region_count = count_overlap(lesions, len(codes)), int(codes.max())
    min_overlaps = (1, MIN_LESIONED_FRACTION * participant_count)  # for `WHOLE_BRAIN_PARTS`

    def compute_part_gram(part: int) -> tuple[np.ndarray, int]:
        is_region = part < region_count
        mask = codes == part + 1 if is_region else overlap >= min_overlaps[part - region_count]
        return voxels.compute_overlap_gram(lesions, mask).astype(np.float32), int(mask.sum())

    parts = range(region_count + len(WHOLE_BRAIN_PARTS))
    grams, sizes = zip(*map_in_threads(compute_part_gram, parts, threads, "Regions"), strict=True)
    return (
        {str(part): gram for part, gram in enumerate(grams)}
        | {"sizes": np.array(sizes)}
        | _compute_voxel_similarity(lesions, overlap)
    )


def _compute_damage_grams(damage: np.ndarray) -> Arrays:
    frequent_damage = damage[:, (damage > 0).mean(axis=0) >= MIN_LESIONED_FRACTION]
    grams = [np.outer(column, column) for column in damage.T]
    grams += [damage @ damage.T, frequent_damage @ frequent_damage.T]
    return {str(part): gram for part, gram in enumerate(grams)} | {"sizes": np.ones(len(grams))}


def _compute_voxel_similarity(lesions: Arrays, overlap: np.ndarray) -> dict[str, np.ndarray]:
    """Compare the lesion patterns of all pairs of voxels, by region.

    Returns the mean `correlation` and the fraction of identical pairs (`redundancy`), both with
    shape (regions, regions), and each region's number of `distinct` patterns per voxel.
    """
    from scipy.sparse import coo_array

    codes, participant_count = lesions["codes"].astype(int), len(lesions["counts"])
    varying = np.flatnonzero((overlap > 0) & (overlap < participant_count) & (codes > 0))
    region_count, voxel_regions = codes.max(), codes[varying] - 1
    # Centred and scaled by these weights, each voxel's pattern has a norm of 1.
    weights = np.zeros(len(codes))
    squared_norms = overlap[varying] * (participant_count - overlap[varying]) / participant_count
    weights[varying] = squared_norms**-0.5
    region_sums = np.array(
        [
            np.bincount(codes[lesioned], weights[lesioned], region_count + 1)[1:]
            for lesioned in map(Lesions.decode, Lesions.split(lesions))
        ]
    )
    region_sums = region_sums - region_sums.mean(axis=0)
    first_voxels, pattern_indices = voxels.find_lesion_patterns(lesions, varying, len(codes))
    pattern_counts = coo_array(
        (np.ones(len(varying)), (pattern_indices, voxel_regions)), (len(first_voxels), region_count)
    ).tocsr()
    sizes = np.maximum(np.bincount(voxel_regions, minlength=region_count), 1)
    self_pair_counts = np.diag(sizes)  # pairs of a voxel with itself are excluded
    pair_counts = np.maximum(np.outer(sizes, sizes) - self_pair_counts, 1)
    identical_counts = (pattern_counts.T @ pattern_counts).toarray()
    return {
        "correlation": (region_sums.T @ region_sums - self_pair_counts) / pair_counts,
        "redundancy": (identical_counts - self_pair_counts) / pair_counts,
        "distinct": (pattern_counts > 0).sum(axis=0) / sizes,
    }
