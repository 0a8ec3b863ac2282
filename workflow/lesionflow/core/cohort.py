"""A validated cohort: what the inputs produce and the methods consume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from lesionflow.core.spatial import Atlas, Lesions
from lesionflow.core.timeseries import CohortSeries
from lesionflow.utils.filenames import get_natural_sort_key
from lesionflow.utils.hashing import compute_digest

ID = "participant_id"
NO_ROW = "no row in the participants table"
MASK_COLUMNS = ("lesion_volume", "lesion_side")  # columns that a cohort with masks gains


@dataclass(frozen=True)
class Cohort:
    """Both tables are indexed by id and sorted, so the order of a user's rows changes nothing."""

    damage: pd.DataFrame  # the damaged fraction of each region, for everyone with lesion data
    participants: pd.DataFrame  # the columns that analyses use, for everyone with a row
    excluded: dict[str, str] = field(default_factory=dict)  # who was not selected, and why
    atlas: Atlas | None = None
    lesions: Lesions | None = None  # in the order of `damage`
    quality: pd.DataFrame | None = None  # a row on each mask that was read, also if left out
    ground_truth_regions: Sequence[str] = ()  # the true regions of a synthetic cohort
    recode: Mapping[str, Any] = field(default_factory=dict)  # as applied, for a model to repeat
    series: CohortSeries | None = None  # in the order of `damage`, which then has no columns
    mask_settings: Mapping[str, Any] = field(default_factory=dict)  # for a model to repeat
    notes: Sequence[str] = ()  # for the console; they may name participants

    def get_complete_case_ids(self, columns: Sequence[str]) -> pd.Index:
        """The participants with lesion data and a value in each of these columns."""
        known = self.participants[list(columns)].notna().all(axis=1)
        return self.damage.index[self.damage.index.isin(known.index[known])]

    def get_exclusion_reasons(self, columns: Sequence[str]) -> dict[str, str]:
        """Everyone else, with the reason."""
        reasons: dict[str, str] = {}
        for column in reversed(columns):
            missing = self.participants.index[self.participants[column].isna()]
            reasons |= dict.fromkeys(missing, f"no value for {column}")
        rows, lesions = set(self.participants.index), set(self.damage.index)
        reasons |= dict.fromkeys(
            rows - lesions, "no time series" if self.series else "no lesion data"
        )
        reasons |= dict.fromkeys(lesions - rows, NO_ROW)
        reasons |= self.excluded
        return {
            participant_id: reasons[participant_id]
            for participant_id in sorted(reasons, key=get_natural_sort_key)
        }

    def compute_fingerprint(self, columns: Sequence[str]) -> str:
        """Changes when anything does that an analysis of these columns can see."""
        tables = self.damage, self.participants[list(dict.fromkeys(columns))]
        arrays = [self.atlas.codes] if self.atlas else []
        arrays += [] if not self.lesions or self.lesions.roi is None else [self.lesions.roi]
        arrays += [self.series.values] if self.series else []
        return compute_digest(
            self.excluded,
            self.mask_settings,
            self.recode,  # a saved model stores all of it
            self.atlas and self.atlas.names,
            self.series and [self.series.regions, self.series.lengths],
            [part.grid.to_dict() for part in (self.atlas, self.lesions) if part],
            *(array.tobytes() for array in arrays + (self.lesions.runs if self.lesions else [])),
            *([*table.index.tolist(), *table.columns] for table in tables),
            *(pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in tables),
        )


def sort_by_id(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[sorted(frame.index, key=get_natural_sort_key)].rename_axis(ID)
