"""Reading each table format as cells of text. `reader.py` locates the header and the ids."""

import csv
import io
import math
import unicodedata
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.core.cohort import ID
from lesionflow.exceptions import InputError, format_examples, format_suggestion
from lesionflow.inputs.cohort.settings import TableFile

MAX_FILE_BYTES = 100_000_000
MAX_ROWS, MAX_COLUMNS = 50_000, 5_500
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
MAX_HEADER_SEARCH_ROWS = 100
DELIMITERS = "\t;,|"
SPREADSHEET_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
Row = tuple[int, list[str]]  # its number, as the user's editor shows it, and its cells


@dataclass
class CellTable:
    """One candidate parse of a file: a sheet, or text split at one delimiter."""

    source_name: str
    leading_rows: list[Row]  # searched for the header
    remaining_rows: Iterator[Row]
    row_term: str = "row"  # "row" or "line", for error messages
    sheet: str | None = None


def read_cell_tables(source: TableFile) -> list[CellTable]:
    """Return the candidate parses of a file: one per sheet or delimiter, or a single one."""
    path, suffix = source.file, source.file.suffix.lower()
    if not path.is_file():
        siblings = [sibling.name for sibling in path.parent.glob("*")]
        hint = (
            format_suggestion(path.name, siblings)
            if siblings
            else "Paths are relative to the config."
        )
        raise InputError(f"{path}: no such file. {hint}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path.name}: a table may be at most 100 MB. Keep the columns you need.")
    try:
        if suffix in SPREADSHEET_SUFFIXES or zipfile.is_zipfile(path):
            return _read_sheets(source)
        if suffix == ".mat":
            return [_read_toolbox_matrix(source)]
        if suffix in {".parquet", ".pq"}:
            return [_read_parquet(path)]
        if suffix in {".sav", ".zsav"}:
            return [_read_spss(source)]
        return _read_delimited(source)
    except InputError:
        raise
    except Exception as error:  # each library has different exception types for a corrupt file
        raise InputError(f"{path.name}: cannot be read ({error}). Save it again.") from None


def check_table_size(source_name: str, row_count: int, column_count: int) -> None:
    """Enforce the size limits. Call this before cell conversion, which dominates reading time."""
    if row_count > MAX_ROWS:
        raise InputError(
            f"{source_name}: the table has {row_count:,} rows, and the limit is {MAX_ROWS:,}. "
            "Keep only the rows of the study's participants."
        )
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"{source_name}: the table has {column_count:,} columns, and the limit is "
            f"{MAX_COLUMNS:,}. Remove unused columns, or use a coarser atlas."
        )


def convert_frame_to_cells(source_name: str, frame: pd.DataFrame) -> CellTable:
    check_table_size(source_name, *frame.shape)
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    body = frame.astype(object).itertuples(index=False)
    return _create_cell_table(source_name, enumerate([frame.columns, *body]))


def format_cell(value: Any) -> str:
    """Convert a cell to text. Numbers keep every digit, and integers have no `.0`."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip().strip("\ufeff\u200b\x1a")
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        return str(int(value)) if float(value).is_integer() else repr(float(value))
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def _create_cell_table(source_name: str, rows: Any, **details: Any) -> CellTable:
    text_rows = ((number, [format_cell(cell) for cell in cells]) for number, cells in rows)
    nonempty_rows = (row for row in text_rows if any(row[1]))
    return CellTable(
        source_name, list(islice(nonempty_rows, MAX_HEADER_SEARCH_ROWS)), nonempty_rows, **details
    )


def read_text(path: Path, encoding: str | None = None) -> str:
    """Decode a file with `encoding`, or else with the best match among `ENCODINGS`."""
    from charset_normalizer import from_bytes

    # No limit on implausible characters: an unused column may be in any code page.
    encodings = [encoding] if encoding else ENCODINGS
    text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=math.inf).best()
    if text is None:
        raise InputError(f"{path.name}: this is not {encoding} text. Correct `encoding`.")
    return str(text)


def _read_delimited(source: TableFile) -> list[CellTable]:
    name = source.file.name
    lines = io.StringIO(read_text(source.file, source.encoding), newline=None).readlines()
    row_count = sum(bool(line.lstrip("\t;,| \n")) for line in lines) - 1
    column_count = max(
        len(next(_split_lines(lines[-2:], delimiter), (0, ""))[1]) for delimiter in DELIMITERS
    )
    check_table_size(name, row_count, column_count)
    return [
        _create_cell_table(name, _split_lines(lines, delimiter), row_term="line")
        for delimiter in DELIMITERS
    ]


def _split_lines(lines: list[str], delimiter: str) -> Iterator[Row]:
    """Yield rows. A line with unbalanced quotes becomes one cell, which is rejected later."""
    consumed_count = 0
    while consumed_count < len(lines):
        start = consumed_count
        remaining_lines = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(
            remaining_lines, delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                yield consumed_count + 1, cells
                consumed_count = start + reader.line_num
        except csv.Error:
            yield consumed_count + 1, [lines[consumed_count]]
            consumed_count += 1


def _read_parquet(path: Path) -> CellTable:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    check_table_size(path.name, metadata.num_rows, metadata.num_columns)
    return convert_frame_to_cells(path.name, pd.read_parquet(path))


def _read_spss(source: TableFile) -> CellTable:
    """Read the stored codes, not their value labels. User-defined missing values are empty."""
    from pyreadstat import read_sav

    _, metadata = read_sav(source.file, metadataonly=True, encoding=source.encoding)
    check_table_size(source.file.name, metadata.number_rows or 0, metadata.number_columns or 0)
    return convert_frame_to_cells(
        source.file.name, read_sav(source.file, encoding=source.encoding)[0]
    )


def _read_sheets(source: TableFile) -> list[CellTable]:
    from python_calamine import CalamineWorkbook

    with source.file.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    if source.sheet is not None and source.sheet not in names:
        hint = format_suggestion(source.sheet, names)
        raise InputError(f"{source.file.name}: there is no sheet {source.sheet!r}. {hint}")

    def read_cells(name: str) -> list[list[Any]]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        check_table_size(f"{source.file.name}, sheet {name!r}", sheet.height - 1, sheet.width)
        return sheet.to_python(skip_empty_area=False)

    return [
        _create_cell_table(
            f"{source.file.name}, sheet {name!r}",
            enumerate(read_cells(name), start=1),
            sheet=name,
        )
        for name in ([source.sheet] if source.sheet else names)
    ]


def _read_toolbox_matrix(source: TableFile) -> CellTable:
    """Read the MSA toolbox's layout: a row per participant, with regions and then the score."""
    from scipy.io import loadmat

    name = source.file.name
    try:
        content = loadmat(source.file, simplify_cells=True)
    except NotImplementedError:
        raise InputError(
            f"{name}: MATLAB v7.3 files are not supported. Save it with -v7."
        ) from None
    matrix_names = [key for key, item in content.items() if np.ndim(item) == 2]
    variable = source.variable or (matrix_names[0] if len(matrix_names) == 1 else None)
    if variable not in matrix_names:
        raise InputError(
            f"{name}: specify which matrix to use, as in {{file: {name}, variable: NAME}}. "
            f"The file contains {format_examples(matrix_names)}."
        )
    matrix = content[variable]
    check_table_size(name, *matrix.shape)
    region_count = matrix.shape[1] - 1
    regions = list(np.ravel(content.get("RegionNames", np.arange(1, region_count + 1))))
    if len(regions) != region_count:
        raise InputError(
            f"{name}: {variable} has {region_count + 1} columns and RegionNames {len(regions)} "
            "names. The matrix needs a column per region, and then the score."
        )
    header = [ID, *regions, source.score or "score"]
    body = [[number, *row] for number, row in enumerate(matrix, start=1)]
    return _create_cell_table(f"{name}, matrix {variable}", enumerate([header, *body]))
