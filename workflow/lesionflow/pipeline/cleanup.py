"""Deleting the shards that the current config no longer needs."""

import re
from collections.abc import Iterator
from pathlib import Path

from lesionflow.exceptions import InputError
from lesionflow.pipeline.workspace import Workspace
from lesionflow.storage.files import read_json
from lesionflow.storage.paths import PLAN_PATH

_TASK_FILE = re.compile(r"([a-z]+(-[0-9]+)+_)*[0-9a-f]{16}\.(parquet|json|log)")
# These directories hold files named after an analysis or a cohort, which may look like a hash.
_NAMED_DIRECTORIES = re.compile(
    r"requests|summarise.*|compare_.*|render_.*|build_.*|read_.*|fetch_.*|generate_.*"
)


def list_superseded_files(workspace: Workspace) -> Iterator[Path]:
    """Yield the results, arguments and logs of tasks that are not in the current plan."""
    if not workspace.is_up_to_date:
        raise InputError(
            "the results are missing or out of date, so the shards that they need are not known. "
            "Run the workflow first."
        )
    results = workspace.results
    plan = read_json(results / PLAN_PATH)
    current_ids = {*plan["tasks"], *(Path(path).stem for path in plan["data"])}
    for path in sorted([*results.glob("work/*/*"), *results.glob("logs/*/*")]):
        is_task_file = _TASK_FILE.fullmatch(path.name) and not _NAMED_DIRECTORIES.fullmatch(
            path.parent.name
        )
        if is_task_file and path.stem not in current_ids:
            yield path
