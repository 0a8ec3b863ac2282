"""Runs one step: `python -m lesionflow.pipeline.step_runner NAME --log FILE --memory MB --argument value ...`.

The other arguments are those of `run` in `steps/NAME.py`, read by their annotations.
With `--record JOB KEY`, the step's files replace the earlier ones together, and are recorded.
"""

import argparse
import errno
import inspect
import json
import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, get_args, get_origin

from lesionflow.exceptions import InputError

FAILED = "Failed: "  # starts the cause in a log
log = logging.getLogger("lesionflow")


def main() -> int:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("step")
    parser.add_argument("--log", required=True)
    parser.add_argument("--memory", required=True)
    parser.add_argument("--record", nargs=2)
    options, step_arguments = parser.parse_known_args()
    # Steps make their own threads, as many as the job was given.
    os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    console = logging.StreamHandler()
    console.setLevel(logging.INFO)
    log.setLevel(logging.DEBUG)
    log.addHandler(console)
    logging.raiseExceptions = False  # a full disk is reported once, below
    try:
        log.addHandler(logging.FileHandler(options.log, "w", encoding="utf-8"))
        from lesionflow.storage.records import (
            record_outputs,  # imports NumPy, so after the variables
        )

        run = import_module(f"lesionflow.pipeline.steps.{options.step}").run
        with record_outputs(Path(), *options.record) if options.record else nullcontext():
            run(**_parse_step_arguments(run, step_arguments))
        seconds = time.process_time()
        log.debug(
            "Done in %.1f core-seconds, with %s of %s MB",
            seconds,
            _get_peak_memory_mb(),
            options.memory,
        )
    except InputError as error:
        log.error("%s%s", FAILED, error)
        return 2
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            log.error("%sthe disk or your quota is full. Make room; finished work is kept.", FAILED)
        else:
            log.error("%s%s%s: %s", traceback.format_exc(), FAILED, type(error).__name__, error)
        return 1
    return 0


def _parse_step_arguments(run: Callable[..., None], tokens: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser()
    for name, parameter in inspect.signature(run).parameters.items():
        kind = parameter.annotation
        if get_origin(kind) is list:
            parser.add_argument(f"--{name}", type=get_args(kind)[0], nargs="*", default=[])
        else:
            parser.add_argument(f"--{name}", type=kind if kind in (Path, int) else json.loads)
    arguments = vars(parser.parse_args(tokens))
    if "threads" in arguments:
        arguments["threads"] = min(
            arguments["threads"], int(os.environ.get("SLURM_CPUS_PER_TASK", 10**6))
        )
    return arguments


def _get_peak_memory_mb() -> int | str:
    """Megabytes. `getrusage` would include the peak of the process that started this one."""
    status = Path("/proc/self/status")
    match = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(match[1]) // 1024 if match else "?"


if __name__ == "__main__":
    sys.exit(main())
