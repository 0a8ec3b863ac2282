"""Measures of each region's contribution to the accuracy of its combinations.

Accuracies have shape (rounds, spaces). Row 0 is observed, and each other row is a permutation.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lesionflow.compute.sharding import split_range
from lesionflow.methods.decoding.spaces import NO_PART
from lesionflow.stats.corrections import compute_fwer_p_values
from lesionflow.stats.resampling import create_rng
from lesionflow.stats.residuals import normalise_columns

SIGN_FLIP_COUNT = 2000
PAIRS_PER_BATCH = 2000


def compute_gain_p_values(
    correct_counts: np.ndarray, nested_pairs: np.ndarray, y: np.ndarray, seed: int
) -> np.ndarray:
    """Test whether the larger space of each nested pair is more accurate, with FWER correction.

    `correct_counts` has shape (spaces, participants), and `nested_pairs` (pairs, 2). A sign flip
    exchanges the results of the two spaces in a random subset of the participants.
    """
    signs = create_rng(seed, "swaps").choice([-1.0, 1.0], (len(y), SIGN_FLIP_COUNT))
    observed, null_maxima = np.zeros(len(nested_pairs)), np.full(SIGN_FLIP_COUNT, -np.inf)
    class_sizes = np.bincount(y)[y]
    for start, stop in split_range(0, len(nested_pairs), PAIRS_PER_BATCH):
        larger, smaller = nested_pairs[start:stop].T
        differences = (correct_counts[larger] - correct_counts[smaller]) / class_sizes
        gains = normalise_columns(differences.T).T
        observed[start:stop] = gains.sum(axis=1)
        null_maxima = np.maximum(null_maxima, (gains @ signs).max(axis=0))
    return compute_fwer_p_values(observed, null_maxima)


class SpaceGroup(NamedTuple):
    """The feature spaces with the same number of regions and the same lesion size flag."""

    order: int
    with_size: int
    indices: np.ndarray


class Combinations:
    """The feature spaces of `list_spaces`, indexed by their regions.

    `orders` has each space's number of regions, which is 0 for the whole brain and for size alone.
    """

    def __init__(self, spaces: np.ndarray, region_count: int) -> None:
        self.spaces, self.region_count = spaces, region_count
        part_counts = (spaces[:, :3] != NO_PART).sum(axis=1)
        self.orders = np.where(spaces[:, 0] < region_count, part_counts, 0)
        self._indices = {space: index for index, space in enumerate(map(tuple, spaces.tolist()))}

    def iterate_groups(self, min_order: int = 1) -> Iterator[SpaceGroup]:
        """Yield the non-empty groups in ascending order, first without and then with lesion size."""
        for with_size in (0, 1):
            for order in range(min_order, self.orders.max() + 1):
                indices = np.flatnonzero((self.orders == order) & (self.spaces[:, 3] == with_size))
                if len(indices):
                    yield SpaceGroup(order, with_size, indices)

    def find_space(self, parts: list[int], with_size: int) -> int:
        """Return the index of the space, or -1 if it was not decoded."""
        padding = [NO_PART] * (3 - len(parts))
        return self._indices.get((*parts, *padding, with_size), -1)

    def list_nested_pairs(self) -> np.ndarray:
        """Return the indices of each space and each subspace with one feature fewer: (pairs, 2)."""
        pairs = []
        for index, (*padded_parts, with_size) in enumerate(self.spaces.tolist()):
            parts = [part for part in padded_parts if part != NO_PART]
            subspaces = [
                self.find_space(parts[:i] + parts[i + 1 :], with_size) for i in range(len(parts))
            ]
            if with_size:
                subspaces.append(self.find_space(parts, 0))
            pairs += [(index, subspace) for subspace in subspaces if subspace >= 0]
        return np.array(pairs, int).reshape(-1, 2)

    def compute_contributions(
        self, accuracy: np.ndarray, group: SpaceGroup
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the UCP and the ACI within `group`, each with shape (rounds, regions).

        They are the unique combinatorial performance and the average combinatorial improvement
        (equations S1 and S2 of Smith et al. 2013).
        """
        ucp, aci = np.zeros((2, len(accuracy), self.region_count))
        for region in range(self.region_count):
            with_region = group.indices[(self.spaces[group.indices, :3] == region).any(axis=1)]
            without_region = [
                self.find_space([part for part in parts if part != region], group.with_size)
                for parts in self.spaces[with_region, : group.order].tolist()
            ]
            combined = accuracy[:, with_region].mean(axis=1)
            ucp[:, region] = combined - accuracy[:, without_region].mean(axis=1)
            aci[:, region] = combined - accuracy[:, self.find_space([region], group.with_size)]
        return ucp, aci

    def compute_adjusted_accuracy(
        self, accuracy: np.ndarray, part_sizes: np.ndarray, damage_differences: np.ndarray
    ) -> np.ndarray:
        """Return each round's residuals of `accuracy` on combination size and damage difference.

        `damage_differences`, with shape (rounds, regions), is the difference between the mean
        damaged fractions of the two classes. A space without regions gets NaN.
        """
        residuals = np.full_like(accuracy, np.nan)
        for with_size in (0, 1):
            indices = np.flatnonzero((self.orders > 0) & (self.spaces[:, 3] == with_size))
            if not len(indices):
                continue
            parts = self.spaces[indices, :3]
            weights = np.where(parts == NO_PART, 0, part_sizes[parts])
            total_sizes = weights.sum(axis=1)
            for round_index in range(len(accuracy)):
                weighted_sums = (damage_differences[round_index, parts] * weights).sum(axis=1)
                difference = np.abs(weighted_sums) / total_sizes
                design = np.column_stack(
                    [np.ones(len(indices)), total_sizes / total_sizes.max(), difference]
                )
                values = accuracy[round_index, indices]
                coefficients = np.linalg.lstsq(design, values)[0]
                residuals[round_index, indices] = values - design @ coefficients
        return residuals
