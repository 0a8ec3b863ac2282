"""The regional time series of a cohort, truncated to a common length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CohortSeries:
    ids: list[str]
    regions: list[str]
    # (participants, regions, volumes), centred on each region's mean. An unusable region is 0.
    values: np.ndarray
    lengths: Sequence[int]  # before the cut to the shortest

    @property
    def usable(self) -> np.ndarray:
        """(participants, regions)."""
        return np.asarray(self.values.any(axis=2))

    @property
    def standardised(self) -> np.ndarray:
        """Per participant, whether all regions have the same standard deviation."""
        deviations = [
            deviation[deviation > 0]
            for deviation in (participant.std(axis=1) for participant in self.values)
        ]
        return np.array(
            [
                len(deviation) > 1 and deviation.std() < 0.002 * deviation.mean()
                for deviation in deviations
            ]
        )

    def list_unusable_regions(self) -> dict[str, str]:
        """Return the constant or missing regions of each participant who has any."""
        names = np.array(self.regions)
        return {
            participant: ", ".join(names[~row])
            for participant, row in zip(self.ids, self.usable, strict=True)
            if not row.all()
        }
