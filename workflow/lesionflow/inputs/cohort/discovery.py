"""Finding each participant's files."""

import glob
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from lesionflow.exceptions import ErrorCollector, InputError, format_examples
from lesionflow.inputs.cohort.image_settings import MaskSettings
from lesionflow.inputs.tables.number_parsing import is_missing
from lesionflow.inputs.tables.table import Table
from lesionflow.utils.filenames import get_natural_sort_key, list_file_parts

FileMatches = list[tuple[str, Path]]  # an id may have several until `get_unique_paths`


def find_files_by_pattern(pattern: Path) -> FileMatches:
    """Return (participant id, path) for each match. Only `{id}` and `*` are wildcards."""
    parts = re.split(r"(\{id\}|\*)", str(pattern))
    wildcard = "".join("*" if i % 2 else glob.escape(part) for i, part in enumerate(parts))
    regex_by_token = {"*": "[^/]*", "{id}": "(?P=id)"}
    expression = "".join(regex_by_token.get(part) or re.escape(part) for part in parts)
    expression = expression.replace("(?P=id)", "(?P<id>[^/]+?)", 1)
    candidates = (re.fullmatch(expression, path) for path in glob.glob(wildcard))  # noqa: PTH207
    matches = [(match["id"], Path(match[0])) for match in candidates if match]
    if not matches:
        directory = Path(parts[0] + "x").parent
        names = format_examples(sorted(path.name for path in directory.glob("*")))
        raise InputError(f"{pattern}: no file matches. The files in {directory} are: {names}.")
    return matches


def find_files_by_argument(files: object) -> FileMatches:
    """Return the files that a Python caller's pattern matches."""
    if not isinstance(files, str | Path) or "{id}" not in str(files):
        raise InputError(
            'give the files as a pattern, such as "masks/{id}.nii.gz", or as a dict with a path per id.'
        )
    return find_files_by_pattern(MaskSettings.parse(files).masks or Path())


def find_files_by_column(table: Table, name: str, directory: Path) -> FileMatches:
    """Return (participant id, path) for each non-empty cell of the column `name`.

    Paths are relative to `directory`. A missing or shared file raises `InputError`.
    """
    column = table.find_column(name)
    ids_by_path: dict[Path, str] = {}
    cell_errors = {}
    for row, (_, cells) in enumerate(table.rows):
        if is_missing(cells[column]):
            continue
        path = directory / cells[column].replace("\\", "/")
        if not path.is_file():
            cell_errors[row] = f"is not a file in {directory}. Correct the path, or empty the cell."
        elif ids_by_path.setdefault(path, table.ids[row]) != table.ids[row]:
            cell_errors[row] = (
                f"is also the mask of {ids_by_path[path]!r}. Correct one of the paths."
            )
    table.raise_cell_errors(column, cell_errors)
    return [(participant_id, path) for path, participant_id in ids_by_path.items()]


def get_unique_paths(
    matches: Iterable[tuple[str, Path]], ids: Collection[str], remedy: str = "Narrow the pattern."
) -> dict[str, Path]:
    """Return the path of each of `ids` that has one, in natural order. Duplicates are an error."""
    paths: dict[str, Path] = {}
    errors, ids = ErrorCollector(), set(ids)
    selected = (match for match in matches if match[0] in ids)
    ordered = sorted(selected, key=lambda match: (get_natural_sort_key(match[0]), match[1]))
    for participant_id, path in ordered:
        first_path = paths.setdefault(participant_id, path)
        if path not in list_file_parts(first_path):
            errors.append(
                f"{participant_id!r} has two files, {first_path} and {path}. Remove one. {remedy}"
            )
    errors.raise_if_any()
    return paths


def find_required_files(pattern: Path | None, ids: Collection[str]) -> dict[str, Path]:
    """Return a file for each of `ids`, or an empty mapping if `pattern` is None."""
    if not pattern or not ids:
        return {}
    paths = get_unique_paths(find_files_by_pattern(pattern), ids)
    if missing_ids := [participant_id for participant_id in ids if participant_id not in paths]:
        raise InputError(
            f"{pattern}: no file for {format_examples(missing_ids)}. Add it, or `exclude` them."
        )
    return paths
