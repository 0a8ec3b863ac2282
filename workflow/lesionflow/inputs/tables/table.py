"""A user's table: its header, and a row of text per participant."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lesionflow.exceptions import ErrorCollector, InputError, format_suggestion
from lesionflow.inputs.tables.formats import Row
from lesionflow.inputs.tables.number_parsing import (
    find_decimal_marks,
    get_match_key,
    is_ambiguous,
    parse_number,
    parse_plain_column,
)

MAX_ERRORS_PER_COLUMN = 3
Recoding = Mapping[str, Mapping[str, str | None]]


def get_column_key(title: str) -> str:
    """Return a column name without the differences of case and spacing."""
    return re.sub(r"[\s_]+", " ", title).strip().casefold()


@dataclass(frozen=True)
class Table:
    """A table of text cells, with the source location of each row.

    Ids may repeat until `check_unique_ids`, so that `select` can choose among visits.
    """

    source_name: str
    row_term: str
    header: list[str]
    rows: list[Row]
    id_column: int
    ids: list[str]
    # The line number and cell count of the only row that omits trailing cells, if there is one.
    truncated_row: tuple[int, int] | None = None
    # By column index, the values that `recode` assigns.
    recoded_values: Mapping[int, set[str]] = field(default_factory=dict)
    # The rows before selection, which all count as evidence of the decimal mark.
    source_rows: list[Row] | None = None

    def has_column(self, name: str) -> bool:
        """Return whether there is a column `name`, ignoring case and spacing."""
        return get_column_key(name) in self._columns_by_key

    def find_column(self, name: str) -> int:
        """Return the index of the column `name`. Case and spacing matter only to break a tie."""
        indices = self._columns_by_key.get(get_column_key(name), [])
        if len(indices) > 1:
            indices = [i for i in indices if self.header[i] == name] or indices
        if len(indices) > 1:
            raise InputError(
                f"{self.source_name}: {len(indices)} columns are named {name!r}. Rename one."
            )
        if not indices:
            hint = format_suggestion(name, filter(None, self.header))
            raise InputError(f"{self.source_name}: there is no column {name!r}. {hint}")
        return indices[0]

    def select_rows(self, indices: Iterable[int]) -> "Table":
        indices = list(indices)
        return replace(
            self,
            rows=[self.rows[i] for i in indices],
            ids=[self.ids[i] for i in indices],
            source_rows=self.source_rows or self.rows,
        )

    def apply_recoding(self, recode: Recoding) -> "Table":
        """Replace cells. Recoding the id column renames participants, by exact match."""
        if not recode:
            return self
        rows = [(row_number, list(cells)) for row_number, cells in self.rows]
        ids, recoded_values = self.ids, {}
        for name, changes in recode.items():
            column = self.find_column(name)
            if column == self.id_column:
                ids = [changes.get(old_value, old_value) or "" for old_value in ids]
                continue
            new_cells = {
                get_match_key(old_value): new_value or ""
                for old_value, new_value in changes.items()
            }
            recoded_values[column] = set(new_cells.values())
            for _, cells in rows:
                cells[column] = new_cells.get(get_match_key(cells[column]), cells[column])
        return replace(self, rows=rows, ids=ids, recoded_values=recoded_values)

    def check_unique_ids(self) -> None:
        errors, first_rows = ErrorCollector(), dict[str, int]()
        location = f"{self.source_name}, {self.row_term}"
        for (row_number, _), participant_id in zip(self.rows, self.ids, strict=True):
            if not participant_id:
                errors.append(
                    f"{location} {row_number}: the id is empty. Fill it in, or remove the row."
                )
            elif first_rows.setdefault(participant_id, row_number) != row_number:
                errors.append(
                    f"{location}s {first_rows[participant_id]} and {row_number}: the id "
                    f"{participant_id!r} is repeated. Keep one row per participant, or choose "
                    "one visit with `select`."
                )
        errors.raise_if_any()

    def get_cells(self, column: int) -> list[str]:
        if self.truncated_row and column >= self.truncated_row[1]:
            self._check_truncated_row(*self.truncated_row)
        return self.ids if column == self.id_column else [cells[column] for _, cells in self.rows]

    def parse_numbers(self, column: int, remedy: str, percent: bool = False) -> np.ndarray:
        """Parse a column as floats, with NaN if missing. `percent` allows a trailing % sign."""
        cells = self.get_cells(column)
        if (values := parse_plain_column(cells)) is not None and not (
            self._has_comma and self._decimal_marks == {","}
        ):
            return np.array(values)
        values, cell_errors = [], {}
        for row, cell in enumerate(cells):
            cell = cell.removesuffix("%").rstrip() if percent else cell
            try:
                marks = self._decimal_marks if is_ambiguous(cell) else set()
                values.append(parse_number(cell, marks))
            except ValueError as error:
                cell_errors[row] = f"{error} {remedy}"
        self.raise_cell_errors(column, cell_errors)
        return np.array(values, float)

    def parse_numeric_series(self, column: int, remedy: str) -> pd.Series:
        """Parse a column as floats indexed by id. `remedy` is appended to error messages."""
        return pd.Series(self.parse_numbers(column, remedy), index=self.ids)

    def raise_cell_errors(self, column: int, cell_errors: Mapping[int, str]) -> None:
        """Raise `InputError` for any `cell_errors`, which map a row index to a message."""
        errors = [
            f"{self.source_name}, {self.row_term} {self.rows[row][0]}, column "
            f"{self.header[column]!r}: {self.rows[row][1][column][:60]!r} {cell_error}"
            for row, cell_error in list(cell_errors.items())[:MAX_ERRORS_PER_COLUMN]
        ]
        if len(cell_errors) > MAX_ERRORS_PER_COLUMN:
            errors[-1] += f" ({len(cell_errors) - MAX_ERRORS_PER_COLUMN} more in this column.)"
        if errors:
            raise InputError(*errors)

    def _check_truncated_row(self, line_number: int, cell_count: int) -> None:
        """One short row is more likely a typing error than a writer's convention."""
        if any(row_number == line_number for row_number, _ in self.rows):
            raise InputError(self.format_width_error(line_number, cell_count))

    def format_width_error(self, line_number: int, cell_count: int) -> str:
        return (
            f"{self.source_name}, {self.row_term} {line_number}: {cell_count} values under "
            f"{len(self.header)} column names. Look for a missing or stray separator or quote, "
            "and remove any notes below the table."
        )

    @cached_property
    def _columns_by_key(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, title in enumerate(self.header):
            indices[get_column_key(title)].append(index)
        return indices

    @cached_property
    def _has_comma(self) -> bool:
        return any("," in "".join(cells) for _, cells in self.source_rows or self.rows)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        rows, id_column = self.source_rows or self.rows, self.id_column
        return find_decimal_marks(
            cell for _, cells in rows for cell in cells[:id_column] + cells[id_column + 1 :]
        )
