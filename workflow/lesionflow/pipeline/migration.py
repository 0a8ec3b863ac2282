"""Records for a results directory that has none, as version 0.1.0 left it."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lesionflow.storage.paths import (
    MARKER_FILE,
    is_output_path,
    list_analysis_files,
    list_cohort_files,
)
from lesionflow.storage.records import Record


def reconstruct_records(results: Path) -> dict[str, Record]:
    """Return a record without a key for each job whose own files show that the workflow ran it."""
    if not (results / MARKER_FILE).exists():
        return {}
    records = {}
    for job_id, paths in _list_job_files(results):
        names = [path.relative_to(results).as_posix() for path in paths if path.is_file()]
        if names := list(filter(is_output_path, names)):
            records[job_id] = Record(None, dict.fromkeys(names))
    return records


def _list_job_files(results: Path) -> Iterator[tuple[str, Iterable[Path]]]:
    report_path = results / "report.html"
    report = report_path.read_bytes() if report_path.is_file() else b""
    if b"lesionflow" in report:
        yield "report", [report_path]
    for directory in results.glob("analyses/*/"):
        summary = _read_own_json(directory / "summary.json")
        names = list_analysis_files(summary["files"]) if summary else []
        names += _read_file_list(results / "work/draws" / directory.name / "files.json")
        yield f"analysis/{directory.name}", map(directory.joinpath, names)
        yield f"analysis_section/{directory.name}", _list_figures(results, directory, report)
    for directory in results.glob("cohorts/*/"):
        summary = _read_own_json(directory / "cohort.json")
        names = list_cohort_files(summary["masks"], summary["atlas"]) if summary else []
        names += _read_file_list(results / "work/cohorts" / directory.name / "files.json")
        yield f"cohort/{directory.name}", map(directory.joinpath, names)
        yield f"cohort_section/{directory.name}", _list_figures(results, directory, report)
        for path in filter(_read_own_json, directory.glob("normalised/*.json")):
            suffix = f"{directory.name}/{path.stem}"
            yield f"normalised/{suffix}", [path, path.with_suffix(".nii.gz")]
            yield f"registration_figure/{suffix}", [path.with_suffix(".png")]
        for path in directory.glob("series/*.parquet"):
            yield f"series/{directory.name}/{path.stem}", [path]
    for directory in results.glob("synthetic/*/"):
        if participant_files := list(directory.glob("*/synthetic-*")):
            names = ["participants.tsv", "atlas.nii.gz", "atlas.tsv", ".masks.json", ".series.json"]
            yield (
                f"synthetic/{directory.name}",
                [*participant_files, *map(directory.joinpath, names)],
            )


def _list_figures(results: Path, directory: Path, report: bytes) -> Iterable[Path]:
    """A figure is the workflow's if a file list names it, or if the report embeds it."""
    file_list = results / "work/sections" / directory.parent.name / f"{directory.name}.files"
    figures = directory.glob("figures/*.svg")
    embedded = [path for path in figures if b"," + b64encode(path.read_bytes()) + b'"' in report]
    return [*map(directory.joinpath, _read_file_list(file_list)), *embedded]


def _read_file_list(path: Path) -> list[str]:
    return _read_own_json(path).get("files", [])


def _read_own_json(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return data if isinstance(data, dict) and "format_version" in data else {}
