"""A record per finished job: the key that it ran with, and the files that it wrote.

Records decide what is current and what the workflow may replace. They are stored outside `work/`
and `.snakemake/`, so deleting either directory loses neither.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lesionflow.exceptions import ErrorCollector
from lesionflow.storage.files import read_json, write_json
from lesionflow.storage.paths import (
    RECORD_DIRECTORY,
    get_record_path,
    is_intermediate,
    is_output_path,
)
from lesionflow.storage.staging import stage_writes
from lesionflow.utils.hashing import compute_file_digest
from lesionflow.utils.versions import get_software_versions


@dataclass(frozen=True)
class Record:
    key: str | None = None  # None if the files are the workflow's, but not known to be current
    files: dict[str, str | None] = field(default_factory=dict)  # SHA-256 by relative path
    software: dict[str, str] = field(default_factory=dict)


def read_record(results: Path, job_id: str) -> Record:
    path = results / get_record_path(job_id)
    if not path.exists():
        return Record()
    data = read_json(path)
    # A record of a copied study must not direct a deletion outside its outputs.
    files = {name: sha for name, sha in data["files"].items() if is_output_path(name)}
    return Record(data["key"], files, data["software"])


def list_recorded_jobs(results: Path) -> list[str]:
    directory = results / RECORD_DIRECTORY
    paths = filter(Path.is_file, directory.rglob("[!.]*.json"))
    return [path.relative_to(directory).with_suffix("").as_posix() for path in paths]


def read_records(results: Path) -> dict[str, Record]:
    return {job_id: read_record(results, job_id) for job_id in list_recorded_jobs(results)}


def write_record(results: Path, job_id: str, record: Record) -> None:
    write_json(results / get_record_path(job_id), asdict(record))


@contextmanager
def record_outputs(results: Path, job_id: str, key: str) -> Iterator[None]:
    """Replace a job's earlier files by those that the block writes, unless the block fails."""
    previous_files = read_record(results, job_id).files
    with stage_writes() as staged:
        yield
        with stage_writes() as staged_records:
            files = {
                path.as_posix(): compute_file_digest(source) for path, source in staged.items()
            }
            check_unowned_files(results, files.keys() - previous_files.keys())
            record_path = results / get_record_path(job_id)
            # Written first, so that a killed job still owns both its old and its new files.
            write_record(results, job_id, Record(None, dict.fromkeys([*previous_files, *files])))
            staged_records[record_path].replace(record_path)
            write_record(results, job_id, Record(key, dict(files), get_software_versions()))
            for path, source in staged.items():
                source.replace(path)
            remove_files(results, previous_files.keys() - files.keys())
            staged_records[record_path].replace(record_path)


def check_unowned_files(results: Path, names: Iterable[str]) -> None:
    """Refuse to write to any of `names`, which no record lists, if a file exists there."""
    ErrorCollector(
        f"{(results / name).absolute()}: lesionflow did not write this file, and would overwrite "
        "it. Move it, or set `results` to another directory."
        for name in sorted(names)
        if not is_intermediate(name) and (results / name).exists()
    ).raise_if_any()


def remove_files(results: Path, names: Iterable[str]) -> None:
    """Delete files, and the directories that this leaves empty."""
    for name in names:
        (results / name).unlink(missing_ok=True)
        with suppress(OSError):
            for directory in Path(name).parents[:-2]:
                (results / directory).rmdir()


def merge_versions(environments: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Return each library's version, or all of them if results stem from several."""
    merged: dict[str, set[str]] = {}
    for environment in environments:
        for name, version in environment.items():
            merged.setdefault(name, set()).update(version.split(", "))
    return {name: ", ".join(sorted(values)) for name, values in merged.items()}
