"""Finding the header and the id column in a file's cells."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lesionflow.core.cohort import ID
from lesionflow.exceptions import InputError, format_examples
from lesionflow.inputs.cohort.settings import TableFile
from lesionflow.inputs.tables.formats import CellTable, convert_frame_to_cells, read_cell_tables
from lesionflow.inputs.tables.ids import FILE_ID_SUFFIX, normalise_ids
from lesionflow.inputs.tables.number_parsing import is_missing, is_number
from lesionflow.inputs.tables.table import MAX_ERRORS_PER_COLUMN, Table, get_column_key

_SUMMARY_LABEL = re.compile(r"(grand )?(total|sum|mean|average|median)s?:?", re.IGNORECASE)
# These labels may also be initials or names, so the row's values decide.
_SUMMARY_STATISTICS: dict[str, list[Callable[..., Any]]] = {
    "min": [np.min],
    "max": [np.max],
    **dict.fromkeys(("sd", "std"), [np.std, partial(np.std, ddof=1)]),
}


class _HeaderLocation(NamedTuple):
    cell_table: CellTable
    header_row: int
    id_column: int

    @property
    def column_count(self) -> int:
        return len(self.cell_table.leading_rows[self.header_row][1])


def read_table(
    source: TableFile, id_names: Sequence[str] = (), allow_row_numbers: bool = False
) -> Table:
    """Read the table whose id column has one of `id_names`, or by default a usual name.

    With `allow_row_numbers`, a table without an id column gets its row numbers as ids.
    """
    cell_tables = read_cell_tables(source)
    if source.file.suffix.lower() == ".mat":
        id_names = ()
    headers = [
        location
        for cell_table in cell_tables
        if (location := _find_named_header(cell_table, id_names or [ID]))
    ]
    if not headers and not id_names:
        is_val = source.file.suffix.lower() == ".val"
        headers = [
            location
            for cell_table in cell_tables
            if (location := _find_mask_table_header(cell_table, is_val))
        ]
    if not headers and allow_row_numbers:
        return _build_table_with_row_ids(source, cell_tables)
    if not headers:
        raise _create_missing_id_error(source.file.name, cell_tables, id_names or [ID])
    sheets = [cell_table.sheet for cell_table, _, _ in headers if cell_table.sheet]
    if len(sheets) > 1:
        raise InputError(
            f"{source.file.name}: the sheets {format_examples(sheets)} could each be the table. "
            f"Name one, as in {{file: {source.file.name}, sheet: {sheets[0]}}}."
        )
    return _build_table(*max(headers, key=lambda location: location.column_count))


def convert_frame_to_table(frame: pd.DataFrame, id_name: str | None) -> Table:
    """Convert a data frame. Ids come from `id_name`, else `participant_id`, else the index."""
    names = [str(name) for name in [*frame.columns, frame.index.name]]
    if id_name is None and get_column_key(ID) not in map(get_column_key, names):
        frame = frame.rename_axis(ID)
    cell_table = convert_frame_to_cells("the data frame", frame)
    location = _find_named_header(cell_table, [id_name or ID])
    if not location:
        raise _create_missing_id_error(cell_table.source_name, [cell_table], [id_name or ID])
    return _build_table(*location)


def _find_named_header(cell_table: CellTable, id_names: Sequence[str]) -> _HeaderLocation | None:
    """Locate the first row that contains one of `id_names`, in their order of preference."""
    for name in id_names:
        for row, (_, cells) in enumerate(cell_table.leading_rows):
            keys = [get_column_key(cell) for cell in cells]
            if get_column_key(name) in keys:
                return _HeaderLocation(cell_table, row, keys.index(get_column_key(name)))
    return None


def _detect_header_row(cell_table: CellTable) -> int | None:
    """Return the first row of nearly maximal width, which skips titles and comments."""
    widths = [
        0 if cells[0][:1] == "#" else _get_row_width(cells) for _, cells in cell_table.leading_rows
    ]
    return next((row for row, width in enumerate(widths) if width >= max(2, max(widths) - 1)), None)


def _find_mask_table_header(cell_table: CellTable, is_val: bool) -> _HeaderLocation | None:
    """Locate the header of an MRIcron or NiiStat table, whose first column names the masks."""
    row = _detect_header_row(cell_table)
    if row is None:
        return None
    first_cells = [cells[0] for _, cells in cell_table.leading_rows[row + 1 :]]
    has_file_names = bool(first_cells) and all(map(FILE_ID_SUFFIX.search, first_cells))
    is_niistat = get_column_key(cell_table.sheet or "") == "niistat"
    return _HeaderLocation(cell_table, row, 0) if is_val or has_file_names or is_niistat else None


def _build_table_with_row_ids(source: TableFile, cell_tables: list[CellTable]) -> Table:
    """Build a table from cells without ids. A file of numbers alone has no header either."""
    cell_tables = [cell_table for cell_table in cell_tables if cell_table.leading_rows]
    if not cell_tables or (len(cell_tables) > 1 and cell_tables[0].sheet):
        raise InputError(f"{source.file.name}: expected one table. Save one, or set `sheet`.")
    # `3,5` on every line is one column with decimal commas.
    is_one_column = all(is_number(cells[0]) for _, cells in cell_tables[0].leading_rows[:1])
    cell_table = (
        cell_tables[0]
        if is_one_column
        else max(cell_tables, key=lambda cell_table: len(cell_table.leading_rows[0][1]))
    )
    rows = [*cell_table.leading_rows, *cell_table.remaining_rows]
    header = rows[0][1]
    if not all(is_number(cell) or is_missing(cell) for cell in header):
        rows = rows[1:]
    elif len(header) == 1:
        header = [source.score or "score"]
    else:
        raise InputError(f"{cell_table.source_name}: the columns have no names. Add a header row.")
    numbered_rows = [(line, [str(i), *cells]) for i, (line, cells) in enumerate(rows, start=1)]
    rows = [(0, [ID, *header]), *numbered_rows]
    return _build_table(replace(cell_table, leading_rows=rows, remaining_rows=iter(())), 0, 0)


def _create_missing_id_error(
    source_name: str, cell_tables: list[CellTable], id_names: Sequence[str]
) -> InputError:
    headers = [
        cell_table.leading_rows[row][1]
        for cell_table in cell_tables
        if (row := _detect_header_row(cell_table)) is not None
    ]
    row_order_hint = "If its rows are in the order of the lesion data, set `join: row_order`."
    if not any(len(cell_table.leading_rows) > 1 for cell_table in cell_tables):
        return InputError(
            f"{source_name}: the file contains no table. Separate columns by commas or tabs."
        )
    if not headers:
        return InputError(
            f"{source_name}: the table has one column, and no participant ids. Add a column "
            f"{id_names[0]!r}, separated by a comma or tab. {row_order_hint}"
        )
    widest_header = max(headers, key=len)
    return InputError(
        f"{source_name}: there is no id column {id_names[0]!r}. Set its name with `id:`. "
        f"The columns are {format_examples(widest_header, 8)}. {row_order_hint}"
    )


def _get_row_width(cells: list[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def _build_table(cell_table: CellTable, header_row: int, id_column: int) -> Table:
    header = cell_table.leading_rows[header_row][1]
    if header.count(header[id_column]) > 1 and header[id_column]:
        raise InputError(
            f"{cell_table.source_name}: two columns are named {header[id_column]!r}. Rename one."
        )
    raw_rows = [
        (number, cells)
        for number, cells in [
            *cell_table.leading_rows[header_row + 1 :],
            *cell_table.remaining_rows,
        ]
        if cells != header and not (cells[0].startswith("#") and _get_row_width(cells) == 1)
    ]
    if not raw_rows:
        raise InputError(f"{cell_table.source_name}: the table has no rows.")
    rows = [
        (number, (cells + [""] * (len(header) - len(cells)))[: len(header)])
        for number, cells in raw_rows
    ]
    ids = normalise_ids([cells[id_column] for _, cells in rows])
    table = Table(cell_table.source_name, cell_table.row_term, header, rows, id_column, ids)
    # Some writers omit the separators of trailing empty cells, so a short row may be valid.
    header_width = _get_row_width(header)
    invalid_rows = [
        table.format_width_error(number, len(cells))
        for number, cells in raw_rows
        if _get_row_width(cells) > len(header) or len(cells) < min(2, header_width)
    ]
    if invalid_rows:
        raise InputError(*invalid_rows[:MAX_ERRORS_PER_COLUMN])
    _check_summary_rows(table)
    short_rows = [(number, len(cells)) for number, cells in raw_rows if len(cells) < header_width]
    return replace(table, truncated_row=short_rows[0]) if len(short_rows) == 1 else table


def _check_summary_rows(table: Table) -> None:
    labels = [participant_id.casefold().rstrip(":") for participant_id in table.ids]
    footer = takewhile(
        lambda label: label in _SUMMARY_STATISTICS or _SUMMARY_LABEL.fullmatch(label), labels[::-1]
    )
    body_size = len(labels) - len(list(footer))
    errors = [
        f"{table.source_name}, {table.row_term} {table.rows[index][0]}: {table.ids[index]!r} is a "
        "summary row, not a participant. Remove it."
        for index, label in enumerate(labels)
        if _SUMMARY_LABEL.fullmatch(label)
        or (index >= body_size and _matches_statistic(table, index, body_size, label))
    ]
    if errors:
        raise InputError(*errors)


def _matches_statistic(table: Table, index: int, body_size: int, label: str) -> bool:
    """Whether all numbers of row `index` are the statistic `label` of their column, as rounded."""
    matches = []
    for column, cell in enumerate(table.rows[index][1]):
        cells = [row[column] for _, row in table.rows[:body_size]]
        values = [float(text.replace(",", ".")) for text in filter(is_number, cells)]
        if is_number(cell) and len(values) > 1:
            cell = cell.replace(",", ".")
            tolerance = max(0.51 * 0.1 ** len(cell.partition(".")[2]), 1e-6)
            differences = [
                abs(compute(values) - float(cell)) for compute in _SUMMARY_STATISTICS[label]
            ]
            matches.append(min(differences) <= tolerance)
    return bool(matches) and all(matches)
