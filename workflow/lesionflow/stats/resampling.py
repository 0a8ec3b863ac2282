"""Seeded resampling. Each draw has a separate random stream, so results do not depend on sharding."""

import zlib
from dataclasses import dataclass

import numpy as np

PERMUTATIONS_PER_BLOCK = 500


def create_rng(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """Return an independent random stream. Changing a `purpose` string changes the results."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), index])


def draw_replicate_counts(
    scheme: str, seed: int, participant_count: int, replicate_index: int
) -> np.ndarray:
    """Return how often each participant occurs in one bootstrap or jackknife replicate."""
    if scheme == "jackknife":
        return (np.arange(participant_count) != replicate_index).astype(int)
    rng = create_rng(seed, "bootstrap", replicate_index)
    indices = rng.integers(participant_count, size=participant_count)
    return np.bincount(indices, minlength=participant_count)


def get_variance_weight(scheme: str, replicate_count: int) -> float:
    """Return the factor from the replicates' sum of squared deviations to the sampling variance."""
    if scheme == "jackknife":
        return (replicate_count - 1) / replicate_count
    return 1 / (replicate_count - 1)


@dataclass(frozen=True)
class Permutations:
    """`count` random permutations of the participants, generated in blocks to bound memory use."""

    seed: int
    participant_count: int
    count: int

    @property
    def block_indices(self) -> range:
        """The valid block indices."""
        return range(-(-self.count // PERMUTATIONS_PER_BLOCK))

    def generate_block(self, index: int) -> np.ndarray:
        """Return participant indices of shape (permutations in the block, participant_count)."""
        row_count = min(PERMUTATIONS_PER_BLOCK, self.count - index * PERMUTATIONS_PER_BLOCK)
        indices = np.tile(np.arange(self.participant_count), (row_count, 1))
        return create_rng(self.seed, "shuffle", index).permuted(indices, axis=1, out=indices)


def assign_folds(
    seed: int,
    participant_count: int,
    fold_count: int,
    repeat: int = 0,
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """Return each participant's fold index. Each stratum is divided evenly among the folds."""
    order = create_rng(seed, "folds", repeat).permutation(participant_count)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    return np.argsort(order) % fold_count


def generate_permutations(seed: int, participant_count: int, start: int, stop: int) -> np.ndarray:
    """Return permutations `start` to `stop - 1`, with shape (stop - start, participant_count).

    They equal those of `Permutations` with the same seed, whatever its `count`.
    """
    permutations = Permutations(seed, participant_count, stop)
    first_block, offset = divmod(start, PERMUTATIONS_PER_BLOCK)
    blocks = [
        permutations.generate_block(index) for index in permutations.block_indices[first_block:]
    ]
    return np.vstack(blocks)[offset:]


def compute_standard_error(replicates: np.ndarray, scheme: str) -> np.ndarray:
    """Return the standard error over the first axis of `replicates`, or NaN if that is empty."""
    if not len(replicates):
        return np.full(replicates.shape[1:], np.nan)
    deviation_norms = np.linalg.norm(replicates - replicates.mean(axis=0), axis=0)
    return deviation_norms * np.sqrt(get_variance_weight(scheme, len(replicates)))
