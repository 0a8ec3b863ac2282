"""Compute one task, whose call the plan wrote beside its result."""

from pathlib import Path
from typing import Any

from lesionflow.compute.tasks import execute_task
from lesionflow.storage.files import StoredArrays, read_json, write_arrays
from lesionflow.utils.versions import get_software_versions


def run(output: Path, threads: int) -> None:
    call = read_json(output.with_suffix(".json"))
    stored = {name: _open(paths) for name, paths in call["files"].items()}
    arrays = execute_task(call["function"], call["args"] | stored, threads)
    write_arrays(output, arrays, software=get_software_versions())


def _open(paths: str | list[str]) -> Any:
    return StoredArrays(Path(paths)) if isinstance(paths, str) else list(map(_open, paths))
