"""A sweep-line algorithm for sums over each voxel's lesioned participants.

Adjacent voxels are lesioned in nearly the same participants. A sweep along the flat voxel index
therefore keeps a running sum, which changes only at an event: the start or end of a run of lesioned
voxels. The voxels between two events form a segment. They have the same lesion pattern, so a
segment is tested once. At region level, each region is one segment.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lesionflow.compute.jit import jit_cached
from lesionflow.utils.typing import Arrays

CHUNK_SIZE = 2**15  # array elements per chunk, so that a chunk fits in the CPU cache

# Pairs of a slice of segments and their values, with shape (segments in the slice, column_count).
Chunks = Iterator[tuple[slice, np.ndarray]]


class Sweep(NamedTuple):
    """A difference encoding of a `damage` matrix of shape (participant_count, segment_count)."""

    # Shape (event_count,):
    event_participants: np.ndarray  # the participant's index
    event_deltas: np.ndarray  # the change in that participant's damage
    # Shape (segment_count,), for the tested segments only:
    event_stops: np.ndarray  # the number of events that precede the segment
    segment_starts: np.ndarray  # the index of its first voxel, or of its region
    segment_sizes: np.ndarray  # its number of voxels, or 1 for a region
    lesioned_counts: np.ndarray  # its number of lesioned participants

    @property
    def segment_count(self) -> int:
        return len(self.segment_sizes)

    def scale_damage(self, factors: np.ndarray) -> "Sweep":
        """Return a sweep in which participant `i`'s damage is multiplied by `factors[i]`."""
        return self._replace(event_deltas=self.event_deltas * factors[self.event_participants])

    def iterate_sums(self, columns: np.ndarray) -> Chunks:
        """Yield `damage.T @ columns` in chunks. Each chunk overwrites the previous chunk's array.

        `columns` has shape (participant_count, column_count).
        """
        columns, column_count = np.ascontiguousarray(columns, float), columns.shape[1]
        running_sums = np.zeros(column_count)
        buffer = np.empty((max(1, CHUNK_SIZE // column_count), column_count))
        for segments in self.iterate_slices(len(buffer)):
            sums = buffer[: segments.stop - segments.start]
            _accumulate_sums(
                self.event_participants,
                self.event_deltas,
                self.event_stops,
                segments.start,
                columns,
                running_sums,
                sums,
            )
            yield segments, sums

    def iterate_slices(self, max_length: int) -> Iterator[slice]:
        """Yield consecutive slices that cover all segments."""
        for start in range(0, self.segment_count, max_length):
            yield slice(start, min(start + max_length, self.segment_count))

    def collect_chunks(self, chunks: Chunks) -> np.ndarray:
        """Copy single-column chunks into one array of shape (segment_count,)."""
        collected = np.empty(self.segment_count)
        for segments, values in chunks:
            collected[segments] = values[:, 0]
        return collected

    def compute_gram(self, participant_count: int) -> np.ndarray:
        """Return `damage @ damage.T`, with each segment weighted by its size."""
        gram = np.zeros((participant_count, participant_count))
        _accumulate_gram(
            self.event_participants, self.event_deltas, self.event_stops, self.segment_sizes, gram
        )
        return (gram + gram.T) / 2


def create_voxel_sweep(lesions: Arrays, min_count: int) -> Sweep:
    """Encode the voxels with at least `min_count` lesioned and `min_count` non-lesioned participants.

    `lesions` has the format of `Lesions.arrays`.
    """
    (starts, lengths), run_counts = lesions["runs"].astype(np.int64), lesions["counts"]
    participant_count = len(run_counts)
    # An event is packed into one integer, so that one sort orders the events by voxel. The bits are
    # the voxel index (32 and above), the participant index (1 to 31), and 1 for a run's start (0).
    participant_bits = np.arange(participant_count).repeat(run_counts) << 1
    start_events = (starts << 32) | participant_bits | 1
    stop_events = ((starts + lengths) << 32) | participant_bits
    events = np.sort(np.concatenate([start_events, stop_events]))
    voxels, deltas = events >> 32, (events & 1) * 2 - 1
    lesioned_counts, sizes = deltas.cumsum()[:-1], np.diff(voxels)
    max_count = participant_count - min_count
    tested = np.flatnonzero(
        (sizes > 0) & (lesioned_counts >= min_count) & (lesioned_counts <= max_count)
    )
    return Sweep(
        event_participants=(events & (2**32 - 1)) >> 1,
        event_deltas=deltas.astype(float),
        event_stops=tested + 1,
        segment_starts=voxels[tested],
        segment_sizes=sizes[tested],
        lesioned_counts=lesioned_counts[tested],
    )


def create_region_sweep(damage: np.ndarray, is_tested: np.ndarray) -> Sweep:
    """Encode the columns of `damage`, of shape (participant_count, region_count), where `is_tested`."""
    regions = np.flatnonzero(is_tested)
    deltas = np.diff(damage[:, regions], axis=1, prepend=0).T
    event_segments, event_participants = np.nonzero(deltas)
    return Sweep(
        event_participants=event_participants.copy(),  # contiguous, as in a voxel sweep
        event_deltas=deltas[event_segments, event_participants],
        event_stops=np.searchsorted(event_segments, np.arange(len(regions)), "right"),
        segment_starts=regions,
        segment_sizes=np.ones_like(regions),
        lesioned_counts=np.count_nonzero(damage[:, regions], axis=0),
    )


@jit_cached
def _accumulate_sums(
    event_participants: np.ndarray,
    event_deltas: np.ndarray,
    event_stops: np.ndarray,
    first_segment: int,
    columns: np.ndarray,
    running_sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write a row of `out` per segment. `running_sums` carries the state between calls."""
    for row in range(len(out)):
        segment = first_segment + row
        for event in range(event_stops[segment - 1] if segment else 0, event_stops[segment]):
            participant, delta = event_participants[event], event_deltas[event]
            for column in range(len(running_sums)):
                running_sums[column] += delta * columns[participant, column]
        for column in range(len(running_sums)):
            out[row, column] = running_sums[column]


@jit_cached
def _accumulate_gram(
    event_participants: np.ndarray,
    event_deltas: np.ndarray,
    event_stops: np.ndarray,
    segment_sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the Gram matrix to `out` by summation by parts, which updates one row per event.

    Row `i` is the increase in each participant's cumulative damage over the runs of participant `i`.
    """
    damage, cumulative_damage = np.zeros(len(out)), np.zeros(len(out))
    for segment in range(len(event_stops)):
        for event in range(event_stops[segment - 1] if segment else 0, event_stops[segment]):
            participant, delta = event_participants[event], event_deltas[event]
            damage[participant] += delta
            for other in range(len(out)):
                out[participant, other] -= delta * cumulative_damage[other]
        for other in range(len(out)):
            cumulative_damage[other] += segment_sizes[segment] * damage[other]
    for participant in range(len(out)):
        for other in range(len(out)):
            out[participant, other] += damage[participant] * cumulative_damage[other]
