"""Parsing the analysed columns of a participants table. Other columns are not validated."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from lesionflow.core.settings import Scale
from lesionflow.exceptions import ErrorCollector
from lesionflow.inputs.tables.number_parsing import (
    DASHES,
    MISSING_CATEGORY,
    get_match_key,
    is_missing,
    is_number,
)
from lesionflow.inputs.tables.table import Table

MISSING_CODES = [
    sign * code
    for code in (99, 777, 888, 997, 998, 999, 999.9, 7777, 8888, 9998, 9999, 99999, 999999)
    for sign in (1, -1)
] + [-1, -7, -8, -9, -77, -88]
MIN_CODE_DISTANCE = 3  # from the other values, in multiples of their range
MAX_PLAUSIBLE_AGE = 110  # below it, 99 is a code only if it is twice as distant


def read_participants(
    table: Table,
    scales: Mapping[str, Scale],
    columns: Sequence[str],
    known_levels: Mapping[str, Sequence[str]] | None = None,
) -> pd.DataFrame:
    """Read scores and other columns by id.

    A saved model gives `known_levels`, the levels of its categories. It also checks each number
    against its training range, so missing-value codes are not detected here.
    """
    errors, values = ErrorCollector(), {}
    for name in dict.fromkeys([*scales, *columns]):
        with errors.collect():
            if name in scales:
                values[name] = _read_score(table, name, scales[name])
            elif known_levels and name in known_levels:
                values[name] = _read_categories(table, name, known_levels[name])
            elif known_levels is not None:
                values[name] = table.parse_numeric_series(
                    table.find_column(name), "Correct it, or empty the cell."
                )
            elif _is_numeric(table, name):
                values[name] = read_numeric_column(table, name)
            else:
                values[name] = _read_categories(table, name)
    errors.raise_if_any()
    return pd.DataFrame(values, index=table.ids)


def read_numeric_column(table: Table, name: str) -> pd.Series:
    """Read a numeric column without a stated range, and reject missing-value codes in it."""
    column = table.find_column(name)
    values = table.parse_numeric_series(column, f"Correct it, or add {_format_recode_hint(name)}")
    is_code = values.isin(MISSING_CODES).to_numpy()
    regular_values = values[~is_code].dropna()
    if regular_values.nunique() < 2 or len(regular_values) < 5:
        return values
    min_value, max_value = regular_values.min(), regular_values.max()
    distance = np.maximum(min_value - values, values - max_value).to_numpy() / (
        max_value - min_value
    )
    min_distance = MIN_CODE_DISTANCE * np.where(values.between(0, MAX_PLAUSIBLE_AGE), 2, 1)
    is_suspect = is_code & (
        (distance > min_distance) | ((values < -1).to_numpy() & (min_value > 0))
    )
    confirmed_keys = set(map(get_match_key, table.recoded_values.get(column, ())))
    cells = table.get_cells(column)
    cell_errors = {}
    for row in np.flatnonzero(is_suspect).tolist():
        if get_match_key(cells[row]) not in confirmed_keys:
            cell_errors[row] = (
                f"looks like a missing-value code: the other values are {min_value:g} to "
                f"{max_value:g}. Add `recode: {{{name}: {{{cells[row]}: n/a}}}}`, or recode it "
                "to itself if it is a measurement."
            )
    table.raise_cell_errors(column, cell_errors)
    return values


def _is_numeric(table: Table, name: str) -> bool:
    cells = [cell for cell in table.get_cells(table.find_column(name)) if not is_missing(cell)]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _read_categories(table: Table, name: str, known_levels: Sequence[str] = ()) -> pd.Series:
    """Read levels, ignoring case. `none` is a level, and so is a dash if `+` is one."""
    cells = table.get_cells(table.find_column(name))
    has_plus = any(
        level and not level.strip("+/-() ") and "+" in level for level in {*cells, *known_levels}
    )
    missing_markers = MISSING_CATEGORY | (set() if has_plus else DASHES)
    spellings = {cell.casefold(): cell for cell in sorted(cells, reverse=True)}
    levels = [
        None if cell.casefold() in missing_markers else spellings[cell.casefold()] for cell in cells
    ]
    return pd.Series(levels, table.ids, "str")


def _format_recode_hint(name: str) -> str:
    return f"`recode: {{{name}: {{OLD: NEW}}}}` to the cohort in its config; NEW may be n/a."


def _read_score(table: Table, name: str, scale: Scale) -> pd.Series:
    column, hint = table.find_column(name), _format_recode_hint(name)
    remedy = f"Correct it, or add {hint}"
    values = (
        table.parse_numeric_series(column, remedy)
        if scale.has_range
        else read_numeric_column(table, name)
    )
    min_value, max_value = scale.limits
    cell_error = (
        f"is outside the scale, {min_value:g} to {max_value:g}. Correct it or the scale, or add "
        f"{hint}"
    )
    invalid_rows = np.flatnonzero((values < min_value) | (values > max_value))
    table.raise_cell_errors(column, dict.fromkeys(invalid_rows.tolist(), cell_error))
    return values
