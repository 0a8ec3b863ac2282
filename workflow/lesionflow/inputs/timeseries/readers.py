"""Reading one participant's time series, in the orientation in which it was saved."""

import csv
import io
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lesionflow.exceptions import InputError, format_examples
from lesionflow.inputs.tables.formats import MAX_FILE_BYTES, read_text
from lesionflow.inputs.tables.number_parsing import MISSING_NUMBER, is_missing, is_number

MISSING_MARKERS = [
    form for word in MISSING_NUMBER for form in (word, word.upper(), word.title())
] + ["NaN"]


INDEX_COLUMN_NAMES = {
    "time",
    "t",
    "tr",
    "volume",
    "frame",
    "index",
    "timepoint",
    "sub-brick",
    "file",
}


class SeriesMatrix(NamedTuple):
    """One participant's time series or confounds, with its source for error messages."""

    source_name: str
    values: np.ndarray
    names: list[str] | None = None  # of the columns, which are then the regions


def read_matrix(path: Path) -> SeriesMatrix:
    """Read a matrix from a `.npy`, `.mat` or delimited text file."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a series may be at most 100 MB. Give regions, not voxels.")
    if path.suffix.lower() in (".npz", ".xlsx", ".xls", ".h5", ".pkl"):
        raise InputError(
            f"{path}: this file format is not supported. Save the series as .tsv or .npy."
        )
    try:
        if path.suffix.lower() == ".npy":
            return convert_to_matrix(str(path), np.load(path, allow_pickle=False))
        if path.suffix.lower() == ".mat":
            return convert_to_matrix(str(path), _read_matlab_matrix(path))
        return _read_text_matrix(path)
    except InputError:
        raise
    except Exception as error:  # each library has different exception types for a corrupt file
        raise InputError(f"{path}: cannot be read ({str(error).strip()}). Save it again.") from None


def convert_to_matrix(source_name: str, values: object) -> SeriesMatrix:
    """Convert a data frame or 2-D array, without any index or time column."""
    if isinstance(values, pd.DataFrame):
        return _create_named_matrix(
            source_name,
            values.set_axis(range(values.shape[1]), axis=1),
            list(map(str, values.columns)),
        )
    array = np.squeeze(np.asarray(values))
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        raise InputError(
            f"{source_name}: this is not a matrix of numbers. Save volumes by regions."
        )
    if _is_index_column(array[:, 0]):
        array = array[:, 1:]
    return SeriesMatrix(source_name, array.astype(float))


def _read_matlab_matrix(path: Path) -> np.ndarray:
    from scipy.io import loadmat

    matrices = {
        key: item for key, item in loadmat(path, squeeze_me=True).items() if np.ndim(item) == 2
    }
    if len(matrices) != 1:
        raise InputError(
            f"{path}: expected one matrix; got {format_examples(matrices)}. Save only the series."
        )
    return next(iter(matrices.values()))


def _read_text_matrix(path: Path) -> SeriesMatrix:
    nonempty_lines = (line for line in read_text(path).splitlines() if line.strip(" \t,;"))
    # Further down, a line such as #N/A is data.
    body = dropwhile(lambda line: line.lstrip().startswith("#"), nonempty_lines)
    lines = [line for line in body if not line.lstrip().startswith("# ")]
    if len(lines) < 2:
        raise InputError(f"{path}: the file contains no series. Save volumes by regions.")
    delimiter = next((delimiter for delimiter in "\t;," if delimiter in lines[-1].strip()), " ")
    lines = lines if delimiter != " " else [line.strip() for line in lines]
    has_title = delimiter not in lines[0].strip(" \t,;")
    return _parse_lines(path, lines[1:] if has_title else lines, delimiter)


def _parse_lines(path: Path, lines: list[str], delimiter: str) -> SeriesMatrix:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    first_row = [cell.strip() for cell in next(reader)]
    has_row_names = all(_is_name(line.split(delimiter, 1)[0].strip('" ')) for line in lines[1:])
    has_header = _is_header(first_row[1:] if has_row_names or not first_row[0] else first_row)
    frame = _parse_body(path, lines[1:] if has_header else lines, delimiter, has_row_names)
    # Row names are regions, except in the output of AFNI's 3dROIstats.
    if has_row_names and first_row[0].casefold() != "file":
        names = frame[0].astype(str).str.strip().tolist()
        return SeriesMatrix(str(path), _convert_to_floats(path, frame.iloc[:, 1:]).T, names)
    if not has_header:
        column_count = len(first_row) if first_row[-1] else len(first_row) - 1
        return convert_to_matrix(str(path), _convert_to_floats(path, frame.iloc[:, :column_count]))
    return _apply_header(path, frame, first_row)


def _parse_body(path: Path, lines: list[str], delimiter: str, has_row_names: bool) -> pd.DataFrame:
    last_values = lines[-1].split(delimiter, 1)[-1] if has_row_names else lines[-1]
    frame = pd.read_csv(
        io.StringIO("\n".join(lines)),
        sep=delimiter,
        header=None,
        low_memory=False,
        decimal="," if delimiter != "," and "," in last_values else ".",
        skipinitialspace=True,
        na_values=MISSING_MARKERS,
    )
    if lines[-1].count(delimiter) < frame.shape[1] - 1:
        raise InputError(f"{path}: the last line is truncated. Save the file again.")
    return frame


def _apply_header(path: Path, frame: pd.DataFrame, header: list[str]) -> SeriesMatrix:
    if len(header) + 1 == frame.shape[1] and _is_index_column(frame[0]):
        header = ["", *header]  # R omits the title of its row numbers
    if len(header) != frame.shape[1]:
        raise InputError(
            f"{path}: the header has {len(header)} names for {frame.shape[1]} columns. Give each "
            "column one name."
        )
    named_columns = [i for i, name in enumerate(header) if name]  # an unnamed column is an index
    return _create_named_matrix(str(path), frame[named_columns], [header[i] for i in named_columns])


def _create_named_matrix(source_name: str, frame: pd.DataFrame, names: list[str]) -> SeriesMatrix:
    region_columns = [
        i for i, name in enumerate(names) if name.casefold() not in INDEX_COLUMN_NAMES
    ]
    names = [names[i] for i in region_columns]
    has_default_names = names == list(map(str, range(len(names))))  # pandas's default column names
    return SeriesMatrix(
        source_name,
        _convert_to_floats(source_name, frame.iloc[:, region_columns]),
        None if has_default_names else names,
    )


def _is_index_column(column: Any) -> bool:
    """Return whether `column` increases in equal steps, as an index or a time column does."""
    steps = np.diff(pd.to_numeric(column, errors="coerce"))
    return bool(len(steps) > 2 and steps[0] > 0 and np.allclose(steps, steps[0]))


def _is_name(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell) and cell.lower().strip("+-") != "inf"


def _is_header(cells: list[str]) -> bool:
    """Return whether `cells` are mostly names, or are increasing integer labels."""
    cells = [cell for cell in cells if cell]
    if all(cell.isdecimal() for cell in cells):
        return len(cells) > 1 and bool((np.diff(list(map(int, cells))) > 0).all())
    return 2 * sum(map(_is_name, cells)) > len(cells)


def _convert_to_floats(source_name: Path | str, frame: pd.DataFrame) -> np.ndarray:
    for position, column in frame.select_dtypes(exclude="number").items():
        text = column.dropna().astype(str)
        invalid_cells = text[text.str.strip().map(_is_name)].tolist() or text.tolist()
        raise InputError(
            f"{source_name}, column {position + 1}: {format_examples(invalid_cells, 1)} is not a "
            "number. Correct it."
        )
    return frame.to_numpy(float)
