"""Regional damage from a table."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from lesionflow.core.cohort import ID
from lesionflow.exceptions import ErrorCollector, InputError, format_examples
from lesionflow.inputs.cohort.settings import RegionColumns
from lesionflow.inputs.tables.table import Table

ROUNDING_TOLERANCE = 1e-6  # by which a fraction may lie outside 0 to 1
REGIONS_REMEDY = "Name the region columns, as in `regions: {from: FIRST, to: LAST}`."


def read_damage(
    table: Table, regions: RegionColumns | None, unit: str, non_region_columns: Collection[str]
) -> pd.DataFrame:
    """Read a cohort's damage fractions, of which at least one must be positive."""
    damage = read_damage_fractions(table, regions, unit, non_region_columns)
    if not damage.to_numpy().any():
        raise InputError(f"{table.source_name}: all damage values are 0. Check `regions`.")
    return damage


def read_damage_fractions(
    table: Table, regions: RegionColumns | None, unit: str, non_region_columns: Collection[str] = ()
) -> pd.DataFrame:
    """Read damage fractions by id. An empty row means no lesion data, and is dropped."""
    columns = _find_region_columns(table, regions, non_region_columns)
    full_scale, errors = 100.0 if unit == "percent" else 1.0, ErrorCollector()
    remedy = "Correct it, or leave the column out of `regions`."
    cell_error = (
        f"is outside 0 to {full_scale:g} ({unit}). Correct it, or check `unit` and `regions`."
    )
    values = np.empty((len(columns), len(table.ids)))
    for fractions, column in zip(values, columns.values(), strict=True):
        with errors.collect():
            fractions[:] = (
                table.parse_numbers(column, remedy, percent=unit == "percent") / full_scale
            )
            invalid_rows = np.flatnonzero(np.abs(fractions - 0.5) > 0.5 + ROUNDING_TOLERANCE)
            table.raise_cell_errors(column, dict.fromkeys(invalid_rows.tolist(), cell_error))
    errors.raise_if_any()
    _check_incomplete_rows(table, columns, np.isnan(values.T))
    damage = pd.DataFrame(values.T.clip(0, 1), table.ids, list(columns)).dropna()
    if unit == "percent" and 0 < damage.to_numpy().max(initial=0) <= 0.01:
        raise InputError(
            f"{table.source_name}: no damage is above 1, so these look like fractions rather than "
            "percent. Set `unit: fraction`."
        )
    return damage


def _find_region_columns(
    table: Table, regions: RegionColumns | None, non_region_columns: Collection[str]
) -> dict[str, int]:
    if regions and regions.names:
        errors, columns = ErrorCollector(), {}
        for name in regions.names:
            with errors.collect():
                columns[name] = table.find_column(name)
        errors.raise_if_any()
    else:
        columns = _index_columns_by_name(table, _get_column_range(table, regions))
    if len(set(columns.values())) < len(columns):
        raise InputError(f"{table.source_name}: `regions` names one column twice. Remove one.")
    indices = set(columns.values())
    included_scores = [
        name
        for name in non_region_columns
        if table.has_column(name) and table.find_column(name) in indices
    ]
    if included_scores or table.id_column in columns.values() or ID in columns:
        included = format_examples(included_scores) if included_scores else "the ids"
        raise InputError(
            f"{table.source_name}: the regions would include {included}. {REGIONS_REMEDY}"
        )
    return columns


def _get_column_range(table: Table, regions: RegionColumns | None) -> list[int]:
    if regions and regions.first and regions.last:
        first, last = sorted((table.find_column(regions.first), table.find_column(regions.last)))
        return list(range(first, last + 1))
    # R and pandas write row numbers in an unnamed first column.
    has_row_numbers = re.fullmatch(r"|Unnamed: 0", table.header[0])
    return [
        i for i in range(1 if has_row_numbers else 0, len(table.header)) if i != table.id_column
    ]


def _index_columns_by_name(table: Table, column_indices: list[int]) -> dict[str, int]:
    for column in column_indices:
        if not table.header[column] and any(cells[column] for _, cells in table.rows):
            raise InputError(
                f"{table.source_name}: column {column + 1} has no name. Name or remove it."
            )
    return {
        table.header[i]: table.find_column(table.header[i])
        for i in column_indices
        if table.header[i]
    }


def _check_incomplete_rows(table: Table, columns: dict[str, int], is_missing: np.ndarray) -> None:
    errors = ErrorCollector()
    is_gap = is_missing & ~is_missing.all(axis=1, keepdims=True)
    cell_error = "could mean no damage or unknown. Write 0, or empty the participant's whole row."
    for column, rows in zip(columns.values(), is_gap.T, strict=True):
        with errors.collect():
            table.raise_cell_errors(
                column, dict.fromkeys(np.flatnonzero(rows).tolist(), cell_error)
            )
    errors.raise_if_any()
