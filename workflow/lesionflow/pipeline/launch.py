"""The start of a run, shared by the command line and the Snakefile."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from lesionflow.config.loader import parse_config, read_yaml
from lesionflow.exceptions import ErrorCollector, InputError
from lesionflow.pipeline import ownership
from lesionflow.pipeline.preflight.checks import check_workspace
from lesionflow.pipeline.recovery import check_disk_space, clear_stale_lock
from lesionflow.pipeline.workspace import Workspace
from lesionflow.utils.package_paths import ROOT


def open_snakemake_workspace(workflow: Any) -> Workspace:
    """Open the config that Snakemake was given; the demo's only if it was given none."""
    files = workflow.overwrite_configfiles or [ROOT / "config/config.yaml"]
    try:
        workspace = open_workspace(
            files, workflow.config_settings.config, not workflow.is_main_process
        )
        if workflow.overwrite_workdir and not Path.cwd().samefile(workspace.results):
            raise InputError("the config's `results` names the directory. Leave out --directory.")
    except InputError as error:
        print(f"lesionflow: {error}", file=sys.stderr)
        os._exit(2)  # Snakemake would print a traceback for any exception
    os.environ["LESIONFLOW_SPARE_CACHE"] = str(workspace.results / "work/compiled")
    # Otherwise squeue omits hidden partitions, and the SLURM plugin waits for their jobs for ever.
    os.environ.setdefault("SQUEUE_ALL", "1")
    return workspace


def open_workspace(
    files: Sequence[Path], overrides: Mapping[str, Any] | None = None, checked: bool = False
) -> Workspace:
    """Merge config files as Snakemake does; paths are relative to the first.

    A job on a cluster passes `checked`, since the process that submitted it read the inputs.
    """
    data: dict[str, Any] = {}
    for layer in [*(read_yaml(Path(file)) for file in files), overrides or {}]:
        data = _merge_configs(data, layer)
    path = Path(files[0]).absolute()
    if checked:
        return Workspace(parse_config(data, path, ErrorCollector()))
    return _check_once(path, json.dumps(data, default=str))


@cache
def _check_once(path: Path, data: str) -> Workspace:
    """Make every check of `lesionflow check` before the first write, unless nothing will run."""
    errors = ErrorCollector()
    workspace = Workspace(parse_config(json.loads(data), path, errors))
    if errors or not workspace.is_up_to_date:
        check_workspace(workspace, path, errors)
    else:
        ownership.check_input_locations(workspace, path)
    ownership.claim_results_directory(workspace.results)
    check_disk_space(workspace.results)
    clear_stale_lock(workspace.results)
    workspace.digests.save()
    return workspace


def _merge_configs(base: Any, layer: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(layer, Mapping)):
        return layer
    return {**base, **{key: _merge_configs(base.get(key), value) for key, value in layer.items()}}
