"""A cohort's selected participants and their files, before any image or series is read.

`check`, `run`, `predict` and the Python functions all start from `discover_sources`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lesionflow.core.cohort import ID
from lesionflow.exceptions import InputError
from lesionflow.inputs.cohort import bids
from lesionflow.inputs.cohort.discovery import (
    FileMatches,
    find_files_by_column,
    find_files_by_pattern,
    find_required_files,
    get_unique_paths,
)
from lesionflow.inputs.cohort.selection import ParticipantSelection, select_participants
from lesionflow.inputs.cohort.settings import CohortSettings, TableFile
from lesionflow.inputs.tables.download import ensure_file
from lesionflow.inputs.tables.ids import IMAGE_SUFFIX
from lesionflow.inputs.tables.reader import read_table
from lesionflow.inputs.tables.table import Table
from lesionflow.utils.filenames import get_natural_sort_key

# By role: `mask`, `scan`, `drawn_on` and a list of `transforms`; or `series` and `confounds`.
ParticipantFiles = dict[str, Any]


@dataclass(frozen=True)
class CohortSources:
    """A cohort's settings, selected participants, and the locations of their data."""

    settings: CohortSettings
    selection: ParticipantSelection
    files: dict[str, ParticipantFiles] = field(default_factory=dict)  # of selected participants
    damage_table: Table | None = None  # restricted to the selected participants
    notes: Sequence[str] = ()

    def get_files(self, role: str) -> dict[str, Any]:
        """Return the file with this `role` for each participant who has one."""
        return {
            participant_id: files[role]
            for participant_id, files in self.files.items()
            if role in files
        }

    def get_scan_ids(self) -> list[str]:
        """Return the participants whose time series must be extracted from a 4-D image."""
        return [
            participant_id
            for participant_id, source in self.get_files("series").items()
            if is_scan(source)
        ]


def discover_sources(
    settings: CohortSettings,
    score_names: Collection[str] = (),
    table: Table | None = None,
    matches: Sequence[tuple[str, Any]] | None = None,
) -> CohortSources:
    """Read the tables, select participants, and find their files.

    A caller in Python passes `table` and `matches` in place of the paths in `settings`.
    """
    join_by_row_order = settings.join == "row_order"
    if table is None:
        assert settings.participants
        id_names = [settings.id] if settings.id else []
        table = _read_table_file(settings.participants, id_names, join_by_row_order, score_names)
    damage_table = _read_separate_damage_table(settings)
    matches = _find_data_files(settings) if matches is None else matches
    data_ids = damage_table.ids if damage_table else list(dict(matches))
    notes: list[str] = []
    if join_by_row_order and data_ids:
        ordered_ids = data_ids if damage_table else _sort_file_ids(data_ids, settings.file_order)
        table, notes = _assign_ids(table, ordered_ids)
    selection = select_participants(table, settings)
    if settings.damage:
        return _join_damage_table(CohortSources(settings, selection, notes=notes), damage_table)
    if settings.lesions and settings.lesions.column and settings.participants:
        directory = settings.participants.file.parent
        matches = find_files_by_column(selection.table, settings.lesions.column, directory)
    source_name = "the list of masks" if settings.lesions else "the list of series"
    selection = selection.match_data_ids(list(dict(matches)), source_name)
    collect_files = _collect_mask_files if settings.lesions else _collect_series_files
    return CohortSources(
        settings, selection, collect_files(settings, matches, selection), notes=notes
    )


def list_participant_paths(files: Mapping[str, Any]) -> list[Path]:
    """Return all of one participant's files."""
    return [
        path for item in files.values() for path in (item if isinstance(item, list) else [item])
    ]


def is_scan(source: object) -> bool:
    """Return whether a time series source is an image file, as opposed to regional series."""
    return isinstance(source, Path) and bool(IMAGE_SUFFIX.search(source.name))


def _read_table_file(
    source: TableFile,
    id_names: Sequence[str],
    join_by_row_order: bool,
    score_names: Collection[str] = (),
) -> Table:
    ensure_file(source)
    if source.score is None and len(score_names) == 1:
        source = source.model_copy(update={"score": next(iter(score_names))})
    return read_table(source, id_names, join_by_row_order)


def _read_separate_damage_table(settings: CohortSettings) -> Table | None:
    damage = settings.damage
    if not damage or not damage.table or damage.table == settings.participants:
        return None
    id_names = [damage.id] if damage.id else [settings.id, ID] if settings.id else []
    return _read_table_file(damage.table, id_names, settings.join == "row_order")


def _join_damage_table(sources: CohortSources, table: Table | None) -> CohortSources:
    selection = sources.selection
    if table is None:
        selection = selection.match_data_ids(selection.table_ids, selection.table.source_name)
        return replace(sources, selection=selection, damage_table=selection.table)
    table.check_unique_ids()
    selected_ids = set(selection.table.ids)
    rows = (index for index, row_id in enumerate(table.ids) if row_id in selected_ids)
    selection = selection.match_data_ids(table.ids, table.source_name)
    return replace(sources, selection=selection, damage_table=table.select_rows(rows))


def _find_data_files(settings: CohortSettings) -> FileMatches:
    if settings.timeseries:
        return find_files_by_pattern(settings.timeseries.files)
    if settings.lesions and settings.lesions.bids:
        return bids.find_lesion_masks(settings.lesions.bids, settings.lesions.entities)
    if settings.lesions and settings.lesions.masks:
        return find_files_by_pattern(settings.lesions.masks)
    return []


def _sort_file_ids(ids: list[str], file_order: str | None) -> list[str]:
    orders = {"natural": sorted(ids, key=get_natural_sort_key), "alphabetical": sorted(ids)}
    for natural_id, alphabetical_id in zip(*orders.values(), strict=True):
        if natural_id != alphabetical_id and not file_order:
            raise InputError(
                f"`join: row_order` is ambiguous: {natural_id!r} precedes {alphabetical_id!r} in "
                "natural order, and follows it in alphabetical order. Set `file_order`."
            )
    return orders[file_order or "natural"]


def _assign_ids(table: Table, ids: list[str]) -> tuple[Table, list[str]]:
    """Return the table with `ids` assigned in row order, and a note describing each pair."""
    if table.ids != [str(number) for number in range(1, len(table.ids) + 1)]:
        raise InputError(f"{table.source_name}: the table has ids. Remove `join: row_order`.")
    if len(ids) != len(table.rows):
        raise InputError(
            f"{table.source_name}: `join: row_order` needs equal counts, but there are "
            f"{len(table.rows)} rows and lesion data for {len(ids)} participants. Write n/a for a "
            "missing score."
        )
    pairs = [
        f"{table.source_name}, {table.row_term} {number} ({', '.join(cells[1:4])}) is paired with {row_id}"
        for (number, cells), row_id in zip(table.rows, ids, strict=True)
    ]
    return replace(table, ids=ids), pairs


def _collect_mask_files(
    settings: CohortSettings, matches: Sequence[tuple[str, Any]], selection: ParticipantSelection
) -> dict[str, ParticipantFiles]:
    assert settings.lesions
    remedy = bids.AMBIGUITY_REMEDY if settings.lesions.bids else "Narrow the pattern."
    masks = get_unique_paths(matches, selection.table.ids, remedy)
    files: dict[str, ParticipantFiles] = {
        participant_id: {"mask": path} for participant_id, path in masks.items()
    }
    normalise = settings.lesions.normalise
    if not normalise:
        bids.check_single_space(masks.values())
        return files
    for role, pattern in (("scan", normalise.scans), ("drawn_on", normalise.drawn_on)):
        for participant_id, path in find_required_files(pattern, files).items():
            files[participant_id][role] = path
    for pattern in normalise.transforms or []:
        for participant_id, path in find_required_files(pattern, files).items():
            files[participant_id].setdefault("transforms", []).append(path)
    return files


def _collect_series_files(
    settings: CohortSettings, matches: Sequence[tuple[str, Any]], selection: ParticipantSelection
) -> dict[str, ParticipantFiles]:
    assert settings.timeseries
    selected_ids = set(selection.table.ids)
    paths = [match for match in matches if isinstance(match[1], Path)]
    series = {
        participant_id: source
        for participant_id, source in matches
        if participant_id in selected_ids
    }
    series |= get_unique_paths(paths, selected_ids)
    files = {
        participant_id: {"series": series[participant_id]}
        for participant_id in sorted(series, key=get_natural_sort_key)
    }
    scan_ids = [participant_id for participant_id in files if is_scan(series[participant_id])]
    for participant_id, path in find_required_files(
        settings.timeseries.confounds, scan_ids
    ).items():
        files[participant_id]["confounds"] = path
    return files
