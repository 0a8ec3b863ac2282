"""Heavy work, described as data so that it can run in this process or as a job anywhere.

A task is named by a digest of its code and arguments. So analyses that need the same work share
it, a result is never stale, and an edit computes only the tasks that are new.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from lesionflow.utils.hashing import compute_code_digest, compute_digest
from lesionflow.utils.typing import Arrays


class InputArrays(dict[str, np.ndarray]):
    """Arrays that tasks take as one argument. They are stored once, however many tasks do."""

    @cached_property
    def key(self) -> str:
        layout = [(name, array.dtype.str, array.shape) for name, array in self.items()]
        return compute_digest(layout, *(array.tobytes() for array in self.values()))

    @property
    def path(self) -> str:
        return f"work/data/{self.key}.parquet"


@dataclass(frozen=True, eq=False)
class Task:
    """A call of `function(**args, threads=...)`, which returns `Arrays`.

    An argument is JSON data, `InputArrays`, a task or a list of tasks. All but JSON arrive as arrays.
    """

    function: str  # its dotted path, whose last part also names the Snakemake rule
    args: Mapping[str, Any]
    seconds: float = 0.0  # on one core
    memory: float = 0.0  # bytes at the peak, beyond Python and its libraries
    disk: float = 0.0  # bytes of result
    range_name: str = "range"  # what its `start` and `stop` arguments count, such as `replicates`

    @cached_property
    def call(self) -> dict[str, Any]:
        """The call as JSON data, with the paths of the arguments that are files."""
        files = {name: _get_paths(value) for name, value in self.args.items() if _is_stored(value)}
        json_args = {name: value for name, value in self.args.items() if name not in files}
        return {"function": self.function, "args": json_args, "files": files}

    @property
    def rule(self) -> str:
        return self.function.rpartition(".")[2]

    @cached_property
    def id(self) -> str:
        """Such as `depth-3_replicates-0-500_HASH`. It names no analysis, so analyses share tasks."""
        module = self.function.rpartition(".")[0]
        parts = [f"depth-{self.args['depth']}"] if "depth" in self.args else []
        if "start" in self.args:
            parts.append(f"{self.range_name}-{self.args['start']}-{self.args['stop']}")
        return "_".join([*parts, compute_digest(compute_code_digest(module), self.call)])

    @property
    def path(self) -> str:
        return f"work/{self.rule}/{self.id}.parquet"

    def list_dependencies(self) -> list["Task | InputArrays"]:
        stored = [value for value in self.args.values() if _is_stored(value)]
        return [
            dependency
            for value in stored
            for dependency in (value if isinstance(value, list) else [value])
        ]


ResultLoader = Callable[[Task], Arrays]


def concatenate_results(load_result: ResultLoader, tasks: Iterable[Task], key: str) -> np.ndarray:
    """One array of these tasks' results, end to end."""
    return np.concatenate([load_result(task)[key] for task in tasks])


def collect_dependencies(tasks: Iterable[Task]) -> list[Task]:
    """These tasks and all that they need, each once."""
    tasks_by_path: dict[str, Task] = {}
    pending = list(tasks)
    while pending:
        task = pending.pop()
        if task.path not in tasks_by_path:
            tasks_by_path[task.path] = task
            pending += [source for source in task.list_dependencies() if isinstance(source, Task)]
    return list(tasks_by_path.values())


def execute_task(function: str, args: Mapping[str, Any], threads: int) -> Arrays:
    module, name = function.rsplit(".", 1)
    return getattr(import_module(module), name)(**args, threads=threads)


def create_local_executor(threads: int) -> ResultLoader:
    """Compute each task when it is first asked for."""
    completed: dict[str, Arrays] = {}

    def resolve(value: Any) -> Any:
        if isinstance(value, list) and _is_stored(value):
            return [resolve(item) for item in value]
        return fetch(value) if isinstance(value, Task) else value

    def fetch(task: Task) -> Arrays:
        if task.path not in completed:
            args = {name: resolve(value) for name, value in task.args.items()}
            completed[task.path] = execute_task(task.function, args, threads)
        return completed[task.path]

    return fetch


def _is_stored(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, Task | InputArrays)


def _get_paths(value: Any) -> str | list[str]:
    return [item.path for item in value] if isinstance(value, list) else value.path
