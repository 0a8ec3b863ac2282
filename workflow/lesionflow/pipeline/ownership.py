"""The workflow replaces or deletes only files that a record lists, and never an input."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from lesionflow.exceptions import ErrorCollector, InputError, format_examples
from lesionflow.inputs.cohort.inventory import list_input_files
from lesionflow.pipeline.migration import reconstruct_records
from lesionflow.pipeline.workspace import Job, Workspace
from lesionflow.storage.paths import (
    EDITED_DIRECTORY,
    MARKER_FILE,
    OUTPUT_NAMES,
    RECORD_DIRECTORY,
    get_analysis_directory,
    get_job_id,
    get_record_path,
    is_intermediate,
)
from lesionflow.storage.records import (
    Record,
    check_unowned_files,
    read_records,
    remove_files,
    write_record,
)
from lesionflow.storage.staging import TEMPORARY_PREFIX


def check_results_directory(results: Path) -> None:
    if results.is_file():
        raise InputError(f"{results} is a file. Name a directory.")
    existing = [name for name in OUTPUT_NAMES if (results / name).exists()]
    if existing and not (results / MARKER_FILE).exists():
        raise InputError(
            f"{results} holds {format_examples(existing)}, which lesionflow did not write and would "
            "overwrite. Name another directory."
        )


def check_input_locations(workspace: Workspace, config_path: Path) -> None:
    """Refuse an input among the outputs, also if a symbolic link leads there."""
    names = [*OUTPUT_NAMES, RECORD_DIRECTORY, ".snakemake"]
    roots = {(workspace.results / name).resolve() for name in names}
    sources = {name: workspace.get_sources(name) for name in workspace.config.cohorts}
    inputs = list_input_files(workspace.config.atlases, sources)
    errors = ErrorCollector()
    for paths in [[config_path], *(files.paths.values() for files in inputs)]:
        if path := _find_path_under(paths, roots):
            errors.append(
                f"{path}: this input lies among the outputs in {workspace.results}, where a run "
                "replaces files. Move it elsewhere, or set `results` to another directory."
            )
    errors.raise_if_any()


def check_output_ownership(workspace: Workspace) -> None:
    """Refuse a run that would write where a file without a record exists."""
    results = workspace.results
    records = read_records(results) or reconstruct_records(results)
    owned_files = {name for record in records.values() for name in record.files}
    outputs = {path.as_posix() for job in _list_jobs(workspace) for path in job.outputs}
    for name in workspace.config.analyses:
        if get_job_id("analysis", name) not in records:  # its maps and figures are not yet known
            directory = results / get_analysis_directory(name)
            paths = [
                *directory.glob("*/*.nii.gz"),
                *directory.glob("*/model.parquet"),
                *directory.glob("figures/*.svg"),
            ]
            outputs.update(path.relative_to(results).as_posix() for path in paths)
    check_unowned_files(results, outputs - owned_files)


def claim_results_directory(results: Path) -> None:
    try:
        results.mkdir(parents=True, exist_ok=True)
        (results / MARKER_FILE).touch()
    except OSError as error:
        raise InputError(
            f"{results}: {error.strerror}. Set `results` to another directory."
        ) from None
    if not any((results / RECORD_DIRECTORY).rglob("*.json")):
        for job_id, record in reconstruct_records(results).items():
            write_record(results, job_id, record)


def release_outdated_files(workspace: Workspace) -> None:
    """Delete the results of jobs that the config no longer has, and save any that a user edited."""
    results, job_ids = workspace.results, {job.id for job in _list_jobs(workspace)}
    for name in OUTPUT_NAMES:  # a killed job leaves its temporary files
        for path in [
            *results.glob(f"{TEMPORARY_PREFIX}*.{name}"),
            *results.glob(f"{name}/**/{TEMPORARY_PREFIX}*"),
        ]:
            path.unlink(missing_ok=True)
    for job_id, record in read_records(results).items():
        _save_edited_files(workspace, record)
        if job_id not in job_ids:
            if job_id.startswith(("analysis/", "cohort/")):
                _notify(f"Removing the results of {job_id}, which is no longer in the config.")
            remove_files(results, [*record.files, get_record_path(job_id).as_posix()])


def _list_jobs(workspace: Workspace) -> list[Job]:
    return [*workspace.list_input_jobs(), *workspace.list_result_jobs(None)]


def _find_path_under(paths: Iterable[Path], roots: set[Path]) -> Path | None:
    directories: dict[Path, bool] = {}

    def is_under_root(path: Path) -> bool:
        if path.parent not in directories:
            resolved = path.parent.resolve()
            directories[path.parent] = not roots.isdisjoint([resolved, *resolved.parents])
        return directories[path.parent]

    return next(
        (p for p in paths if is_under_root(p) or (p.is_symlink() and is_under_root(p.resolve()))),
        None,
    )


def _save_edited_files(workspace: Workspace, record: Record) -> None:
    for name, recorded_digest in record.files.items():
        path = workspace.results / name
        if recorded_digest is None or is_intermediate(name) or not path.is_file():
            continue
        if (current_digest := workspace.digests.get_digest(path)) != recorded_digest:
            copy = workspace.results / EDITED_DIRECTORY / current_digest[:8] / name
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy)
            _notify(f"{name} changed after lesionflow wrote it. Your version is saved as {copy}.")


def _notify(message: str) -> None:
    print(message, file=sys.stderr)
