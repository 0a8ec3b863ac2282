"""Reading an atlas's label table."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from lesionflow.exceptions import InputError, format_examples, format_suggestion
from lesionflow.inputs.atlases.hemispheres import parse_hemisphere, strip_hemisphere
from lesionflow.inputs.atlases.label_layouts import split_label_rows
from lesionflow.inputs.cohort.image_settings import LabelFile
from lesionflow.inputs.tables.formats import read_text
from lesionflow.inputs.tables.number_parsing import is_number

MAX_FILE_BYTES = 5_000_000
_INDEX_PATTERN = re.compile(r"[0-9]{1,9}([.,]0+)?")
_COLOUR_PATTERN = re.compile(r"#[0-9a-fA-F]{6,8}")
# In order of preference, without case, spaces or punctuation.
_INDEX_TITLES = ("index", "id", "value", "label", "roilabel", "roiid", "labelid", "intensity")
_NAME_TITLES = ("name", "region", "roiname", "regionname", "labelname", "label", "structure")
_COLUMNS_REMEDY = "Set `labels: {file: FILE, index_column: COLUMN, name_column: COLUMN}`."


class Label(NamedTuple):
    name: str
    stated_side: str | None  # parsed from the name, or else from another cell of its row


def read_labels(source: LabelFile, image_indices: Collection[int]) -> dict[int, Label]:
    """Read labels by index. `image_indices` identify the index column if it is ambiguous."""
    path = source.file
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check `labels`.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path.name}: a label table may be at most 5 MB. Check `labels`.")
    is_xml = path.suffix.lower() == ".xml"
    labels: dict[int, Label] = {}
    for index, name, row_text in (
        _read_xml_labels(path) if is_xml else _read_text_labels(source, image_indices)
    ):
        label = Label(name, parse_hemisphere(name) or parse_hemisphere(row_text))
        if labels.setdefault(index, label) != label:
            raise InputError(f"{path.name}: label {index} has two rows. Remove one.")
    if not labels:
        raise InputError(
            f"{path.name}: the file contains no labels. Write one line per label, with its index "
            "and name."
        )
    _check_coverage(source, set(labels), set(image_indices))
    return labels


def convert_labels(names: Mapping[int, str], image_indices: Collection[int]) -> dict[int, Label]:
    """Convert a Python caller's mapping from label index to name."""
    if unnamed_indices := sorted(set(image_indices) - set(names)):
        raise InputError(
            f"labels has no name for the atlas's labels {format_examples(unnamed_indices)}."
        )
    return {index: Label(str(name), parse_hemisphere(str(name))) for index, name in names.items()}


def _check_coverage(source: LabelFile, table_indices: set[int], image_indices: set[int]) -> None:
    file_name, label_count = source.file.name, len(image_indices)
    if 0 in table_indices and {index + 1 for index in table_indices} == image_indices:
        raise InputError(
            f"{file_name}: the table counts from 0 and the image from 1. Add 1 to each index."
        )
    if table_indices.isdisjoint(image_indices):
        raise InputError(
            f"{file_name}: none of the table's indices occurs in the image. Check `labels`."
        )
    if source.partial:
        return
    remedy = (
        "Check that it belongs to this image; if so, set `labels: {file: FILE, partial: true}`."
    )
    if unnamed_indices := sorted(image_indices - table_indices):
        raise InputError(
            f"{file_name}: the table has no row for {len(unnamed_indices)} of the image's "
            f"{label_count} labels ({format_examples(unnamed_indices)}). {remedy}"
        )
    # A general look-up table, such as FreeSurfer's, has gaps; another atlas's table has none.
    row_count = len(table_indices - {0})
    if (
        max(image_indices) == label_count
        and max(table_indices) == row_count > 1.5 * label_count + 1
    ):
        raise InputError(
            f"{file_name}: the table names {row_count} labels, and the image has {label_count}. "
            f"{remedy}"
        )


def _read_xml_labels(path: Path) -> list[tuple[int, str, str]]:
    try:
        root = ElementTree.parse(path).getroot()
        # A probabilistic atlas counts its volumes from 0; its label image stores index + 1.
        offset = int((root.findtext("header/type") or "").lower().startswith("prob"))
        return [
            (
                int(element.get("index") or element.findtext("index") or "") + offset,
                (element.findtext("name") or element.text or "").strip(),
                "",
            )
            for element in root.iter("label")
        ]
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(
            f"{path.name}: this is not FSL's atlas XML ({error}). Check `labels`."
        ) from None


def _read_text_labels(
    source: LabelFile, image_indices: Collection[int]
) -> list[tuple[int, str, str]]:
    """Return the index, the name and the other cells of each row."""
    is_explicit = bool(source.index_column or source.name_column)
    rows = split_label_rows(read_text(source.file), is_explicit)
    # A title may contain a number, but does not start with one.
    is_numbered = [any(map(_INDEX_PATTERN.fullmatch, row.cells)) for row in rows]
    if not any(is_numbered):
        return []
    body_start = is_numbered.index(True)
    if body_start == 0 and len(rows) > 1 and not _has_same_types(rows[0].cells, rows[1].cells):
        body_start = 1
    header = rows[body_start - 1].cells if body_start else []
    if len(header) > 1 and all(len(row.cells) == len(header) + 1 for row in rows[body_start:]):
        header = ["", *header]  # R omits the title of its row names
    index_column, name_column = _choose_columns(
        source, header, [row.cells for row in rows[body_start:]], image_indices
    )
    for row in rows[body_start:]:
        if len(row.cells) <= max(index_column, name_column) or not _INDEX_PATTERN.fullmatch(
            row.cells[index_column]
        ):
            raise InputError(
                f"{source.file.name}, line {row.line_number}: {row.text[:60]!r} is not a label's "
                "index and name. Correct it, or start the line with #."
            )
    return [
        (_parse_index(row.cells[index_column]), row.cells[name_column], " ".join(row.cells))
        for row in rows[body_start:]
    ]


def _has_same_types(first_row: list[str], second_row: list[str]) -> bool:
    return bool(_INDEX_PATTERN.fullmatch(first_row[0])) == bool(
        _INDEX_PATTERN.fullmatch(second_row[0])
    )


def _parse_index(cell: str) -> int:
    return int(re.split("[.,]", cell)[0])


def _choose_columns(
    source: LabelFile, header: list[str], rows: list[list[str]], image_indices: Collection[int]
) -> tuple[int, int]:
    """Return the index column and the name column, from the settings, header or cell contents."""
    titles = list(map(_get_title_key, header))
    columns = [[row[i] for row in rows if i < len(row)] for i in range(max(map(len, rows)))]
    is_integer = [
        2 * sum(bool(_INDEX_PATTERN.fullmatch(cell)) for cell in cells) > len(rows)
        for cells in columns
    ]
    columns_by_title = dict(reversed(list(zip(titles, range(len(columns)), strict=False))))
    if source.index_column:
        index_column = _find_column(source, source.index_column, header)
    else:
        candidates = [i for i, flag in enumerate(is_integer) if flag]
        preferred = [
            columns_by_title[title]
            for title in _INDEX_TITLES
            if columns_by_title.get(title) in candidates
        ]
        index_column = _detect_index_column(
            source, columns, preferred, candidates, image_indices, len(header) > 1
        )
    if source.name_column:
        return index_column, _find_column(source, source.name_column, header)
    name_columns = [columns_by_title[title] for title in _NAME_TITLES if title in columns_by_title]
    name_columns = [i for i in name_columns if i != index_column]
    name_columns.sort(key=is_integer.__getitem__)
    return index_column, name_columns[0] if name_columns else _detect_name_column(
        source, columns, index_column, header
    )


def _get_title_key(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


def _find_column(source: LabelFile, column: str, header: list[str]) -> int:
    titles = list(map(_get_title_key, header))
    if _get_title_key(column) in titles:
        return titles.index(_get_title_key(column))
    if column.isdecimal() and int(column) > 0:
        return int(column) - 1
    raise InputError(
        f"{source.file.name}: there is no column {column!r}. {format_suggestion(column, header)}"
    )


def _detect_index_column(
    source: LabelFile,
    columns: list[list[str]],
    preferred: list[int],
    candidates: list[int],
    image_indices: Collection[int],
    has_header: bool,
) -> int:
    """Choose the integer column that contains most of the image's labels."""
    indices = {
        i: [*map(_parse_index, filter(_INDEX_PATTERN.fullmatch, columns[i]))] for i in candidates
    }
    unique_columns = [i for i in candidates if len(set(indices[i])) == len(indices[i])]
    default_columns = [*preferred, *candidates[:1]]
    match_counts = {
        i: len(set(indices[i]).intersection(image_indices))
        for i in [*default_columns, *unique_columns]
    }
    best_columns = [i for i in match_counts if match_counts[i] == max(match_counts.values())]
    # A conventional column is overridden only if it has few of the labels and another has all.
    if default_columns and (
        2 * match_counts[default_columns[0]] > len(image_indices)
        or match_counts[best_columns[0]] < len(image_indices)
    ):
        best_columns = (
            default_columns[:1]
            if preferred or (default_columns[0] == 0 and not has_header)
            else best_columns
        )
    if not best_columns or any(indices[i] != indices[best_columns[0]] for i in best_columns):
        raise InputError(
            f"{source.file.name}: the column of voxel values is unclear. {_COLUMNS_REMEDY}"
        )
    return best_columns[0]


def _detect_name_column(
    source: LabelFile, columns: list[list[str]], index_column: int, header: Sequence[str]
) -> int:
    candidates = [
        i for i, cells in enumerate(columns) if i != index_column and _could_be_names(cells)
    ]
    if (
        not candidates
        and len(columns) == 2
        and not _COLOUR_PATTERN.fullmatch(columns[1 - index_column][0])
    ):
        return 1 - index_column
    if not candidates or (len(header) > 1 and len(candidates) > 1):
        raise InputError(
            f"{source.file.name}: the column of region names is unclear. {_COLUMNS_REMEDY}"
        )
    if index_column < candidates[0]:  # `index|name|description`, as in MRIcron and NiiStat
        return max(candidates, key=lambda i: 2 * len(set(columns[i])) >= len(columns[i]))
    # `abbreviation name index`, as in AAL for SPM
    return max(candidates, key=lambda i: sum(map(len, columns[i])))


def _could_be_names(cells: list[str]) -> bool:
    """Whether most cells are text other than a side or a colour."""
    is_name = (
        strip_hemisphere(cell) and not is_number(cell) and not _COLOUR_PATTERN.fullmatch(cell)
        for cell in cells
    )
    return 2 * sum(map(bool, is_name)) > len(cells)
