"""Selecting participants by the `select` and `exclude` settings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lesionflow.core.cohort import MASK_COLUMNS, NO_ROW
from lesionflow.exceptions import InputError, format_suggestion
from lesionflow.inputs.cohort.settings import CohortSettings, SelectionCriterion
from lesionflow.inputs.tables.ids import check_join
from lesionflow.inputs.tables.number_parsing import get_match_key
from lesionflow.inputs.tables.participants import read_numeric_column
from lesionflow.inputs.tables.table import Table

LESION_SIDES = ["left", "right", "bilateral", "none"]
EMPTY_SELECTION_MESSAGE = (
    "no participant with data remains after `select` and `exclude`. Relax the criteria."
)


@dataclass(frozen=True)
class ParticipantSelection:
    """The selected rows of a participants table, and the reason for each excluded id."""

    table: Table
    excluded: dict[str, str]
    table_ids: list[str]  # before selection

    def match_data_ids(self, data_ids: Collection[str], source_name: str) -> "ParticipantSelection":
        """Check `data_ids` against the table's ids, and exclude those without a row."""
        check_join(self.table_ids, data_ids, self.table.source_name, source_name)
        known_ids = {*self.table_ids, *data_ids}
        for participant_id in self.excluded.keys() - known_ids:
            raise InputError(
                f"`exclude` names {participant_id!r}, which is not a participant id. "
                f"{format_suggestion(participant_id, sorted(known_ids))}"
            )
        if set(self.table.ids).isdisjoint(data_ids):
            raise InputError(EMPTY_SELECTION_MESSAGE)
        ids_without_row = sorted(set(data_ids) - set(self.table_ids))
        return replace(self, excluded=self.excluded | dict.fromkeys(ids_without_row, NO_ROW))


def select_participants(table: Table, settings: CohortSettings) -> ParticipantSelection:
    """Recode and select rows. This precedes parsing, so excluded rows may be invalid."""
    table = table.apply_recoding(settings.recode)
    reasons = dict.fromkeys(settings.exclude, "excluded by id")
    selected_table = table.select_rows(
        i for i, row_id in enumerate(table.ids) if row_id not in reasons
    )
    for name, criterion in settings.select.items():
        if settings.lesions and name in MASK_COLUMNS:
            continue
        if criterion.values:
            is_id = table.find_column(name) == table.id_column
            cells, candidates = (
                part.get_cells(part.find_column(name)) for part in (selected_table, table)
            )
            matches = _match_values(name, cells, criterion.values, candidates, exact=is_id)
        else:
            matches = _match_range(read_numeric_column(selected_table, name), criterion)
        for index in np.flatnonzero(~matches):
            reasons.setdefault(selected_table.ids[index], f"{name} not selected")
        selected_table = selected_table.select_rows(np.flatnonzero(matches))
    selected_table.check_unique_ids()
    # In a table with a row per visit, one selected row keeps the participant.
    kept_ids = {*selected_table.ids, ""}
    excluded = {row_id: reason for row_id, reason in reasons.items() if row_id not in kept_ids}
    return ParticipantSelection(selected_table, excluded, table.ids)


def select_by_masks(
    quality: pd.DataFrame, select: Mapping[str, SelectionCriterion]
) -> dict[str, str]:
    """Return the reason for each participant excluded by `lesion_volume` or `lesion_side`."""
    reasons: dict[str, str] = {}
    for name in filter(MASK_COLUMNS.__contains__, select):
        criterion, column = select[name], quality[name]
        if bool(criterion.values) != (name == "lesion_side"):
            raise InputError("select: `lesion_side` takes values, and `lesion_volume` a range.")
        if criterion.values:
            matches = _match_values(name, column.tolist(), criterion.values, LESION_SIDES)
        else:
            matches = _match_range(column, criterion)
        reasons = dict.fromkeys(quality.index[~matches], f"{name} not selected") | reasons
    return reasons


def _match_values(
    name: str, cells: list[str], values: list[str], candidates: list[str], exact: bool = False
) -> np.ndarray:
    """Return which `cells` equal one of `values`, each of which must occur in `candidates`."""
    get_key = str if exact else get_match_key
    available_keys = set(map(get_key, candidates))
    for value in values:
        if get_key(value) not in available_keys:
            hint = format_suggestion(value, filter(None, candidates))
            raise InputError(f"select.{name}: no participant has the value {value!r}. {hint}")
    keys = set(map(get_key, values))
    return np.array([get_key(cell) in keys for cell in cells], bool)


def _match_range(column: pd.Series, criterion: SelectionCriterion) -> np.ndarray:
    lower_bound = -np.inf if criterion.min is None else criterion.min
    upper_bound = np.inf if criterion.max is None else criterion.max
    return column.between(lower_bound, upper_bound).to_numpy()
