"""Result files. Each is written whole or not at all, and carries the format version."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lesionflow.exceptions import InputError
from lesionflow.storage.staging import write_atomically

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
_KEY = b"lesionflow"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    write_text(path, _format_json(data))


def read_json(path: Path) -> dict[str, Any]:
    return _check_format_version(path, json.loads(path.read_text(encoding="utf-8")))


def write_table(path: Path, frame: "pd.DataFrame", include_tsv: bool = True) -> None:
    """Write Parquet and, if `include_tsv`, a TSV copy for spreadsheets."""
    _write_parquet(path, pa.Table.from_pandas(frame, preserve_index=False, nthreads=1), {})
    if include_tsv:
        write_tsv(path.with_suffix(".tsv"), frame)


def write_tsv(path: Path, frame: "pd.DataFrame") -> None:
    escaped = frame.rename(columns=_escape_formula)
    for column in escaped.select_dtypes(exclude=["number", "bool"]):
        escaped[column] = escaped[column].map(_escape_formula)
    with write_atomically(path) as temporary_path:
        escaped.to_csv(temporary_path, sep="\t", index=False, na_rep="n/a", lineterminator="\n")


def read_parquet_table(path: Path) -> "pd.DataFrame":
    with pq.ParquetFile(path) as file:
        _read_details(path, file)
        return file.read(use_threads=False).to_pandas(use_threads=False)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], **details: Any) -> None:
    """Write one Parquet row with a list column per array, so that each can be read alone."""
    columns = [_to_list_array(np.ascontiguousarray(array).ravel()) for array in arrays.values()]
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    table = pa.Table.from_arrays(columns, names=list(arrays))
    _write_parquet(
        path, table, {"layout": layout, **details}, use_dictionary=False, write_statistics=False
    )


class StoredArrays(Mapping[str, np.ndarray]):
    """What `write_arrays` wrote. Each look-up reads the file, so memory holds no more."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with pq.ParquetFile(path) as file:
            self.details, self.metadata = _read_details(path, file), file.metadata
        self.layout = self.details["layout"]

    def __getitem__(self, name: str) -> np.ndarray:
        dtype, shape = self.layout[name]
        with pq.ParquetFile(self.path, metadata=self.metadata) as file:
            values = file.read([name], use_threads=False).column(0).chunk(0).values
        return np.frombuffer(values.buffers()[1] or b"", dtype, len(values)).reshape(shape).copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self.layout)

    def __len__(self) -> int:
        return len(self.layout)


def _to_list_array(flat: np.ndarray) -> pa.Array:
    # From buffers, because `pa.array` would import pandas, which doubles a short job's start-up.
    flat = flat.view(np.uint8) if flat.dtype == bool else flat
    kind, ends = pa.from_numpy_dtype(flat.dtype), np.array([0, len(flat)], np.int64)
    values = pa.Array.from_buffers(kind, len(flat), [None, pa.py_buffer(flat)])
    return pa.Array.from_buffers(
        pa.large_list(kind), 1, [None, pa.py_buffer(ends)], children=[values]
    )


def _write_parquet(path: Path, table: pa.Table, details: dict[str, Any], **options: Any) -> None:
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **details})}
    with write_atomically(path) as temporary_path:
        pq.write_table(table.replace_schema_metadata(metadata), temporary_path, **options)


def _read_details(path: Path, file: pq.ParquetFile) -> dict[str, Any]:
    return _check_format_version(path, json.loads(file.schema_arrow.metadata[_KEY]))


def _check_format_version(path: Path, details: dict[str, Any]) -> dict[str, Any]:
    if details["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer lesionflow. Upgrade to open it.")
    return details


def _format_json(data: Mapping[str, Any]) -> str:
    whole = _to_json_value({"format_version": FORMAT_VERSION, **data})
    return json.dumps(whole, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def _escape_formula(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _to_json_value(value: Any) -> Any:
    """Strict JSON data: no NumPy types, and null for what is not a finite number."""
    if isinstance(value, Mapping):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_to_json_value(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value
