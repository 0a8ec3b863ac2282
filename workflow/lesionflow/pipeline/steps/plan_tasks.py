"""Check every analysis against the finished cohorts, and list the tasks that they need."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lesionflow.compute.cost import Cost
from lesionflow.compute.tasks import InputArrays, Task, collect_dependencies
from lesionflow.config.analysis_set import AnalysisSet
from lesionflow.core.cohort import Cohort
from lesionflow.exceptions import ErrorCollector
from lesionflow.methods.base import Plan
from lesionflow.pipeline.console_summary import describe_analyses
from lesionflow.pipeline.recovery import check_disk_space
from lesionflow.storage.files import write_arrays, write_json
from lesionflow.storage.paths import get_cohort_directory, get_request_path
from lesionflow.storage.serialization import read_cohort
from lesionflow.utils.hashing import compute_code_digest, compute_digest, compute_file_digest

log = logging.getLogger(__name__)
Entries = dict[str, dict[str, Any]]


def run(analyses: dict[str, Any], cohort_names: Any, plan_key: Any, output: Path) -> None:
    """Write `plan.json`, which has an entry for each task id and for each analysis."""
    analysis_set = replace(AnalysisSet.from_dict(analyses), is_done=_is_done)
    errors = ErrorCollector()
    cohorts = {name: read_cohort(name) for name in analysis_set.get_cohort_names()}
    plans = analysis_set.create_plans(cohorts, errors)
    errors.raise_if_any()
    log.info("\n".join(describe_analyses(analysis_set, cohorts, plans)))
    tasks = collect_dependencies(task for plan in plans.values() for task in plan.tasks)
    check_disk_space(Path(), sum(task.disk for task in tasks if not _is_done(task)))
    _equalise_timestamps([Path(task.path) for task in tasks if _is_done(task)])
    task_entries, analysis_entries = _create_entries(tasks, plans)
    for name, request_digest in _write_requests(analysis_set, cohorts, plans).items():
        analysis_entries[name]["digest"] = request_digest
    content = {
        "key": plan_key,
        "tasks": task_entries,
        "data": sorted({path for task in tasks for path in _write_task_inputs(task)}),
        "analyses": analysis_entries,
        "cohorts": {
            name: compute_file_digest(get_cohort_directory(name) / "cohort.json")
            for name in cohort_names
        },
    }
    write_json(output, content)


def _is_done(task: Task) -> bool:
    return Path(task.path).exists()


def _create_entries(tasks: Sequence[Task], plans: Mapping[str, Plan]) -> tuple[Entries, Entries]:
    task_entries = {
        task.id: _create_entry(
            task.rule, task.list_dependencies(), Cost.for_job(task.seconds, task.memory, task.disk)
        )
        for task in tasks
    }
    analysis_entries = {}
    for name, plan in plans.items():
        analysis_entries[name] = _create_entry("summarise", plan.tasks, plan.summary_cost)
        for task in collect_dependencies(plan.tasks):
            task_entries[task.id].setdefault("analyses", []).append(name)
    pending = [task_entries[task.id] for task in tasks if not _is_done(task)]
    _assign_work_shares([*pending, *analysis_entries.values()])
    return task_entries, analysis_entries


def _create_entry(rule: str, sources: Iterable[Task | InputArrays], cost: Cost) -> dict[str, Any]:
    dependencies = sorted({source.path for source in sources if isinstance(source, Task)})
    return {"rule": rule, "dependencies": dependencies, "share": 1.0, **vars(cost)}


def _assign_work_shares(entries: list[dict[str, Any]]) -> None:
    """Set each job's share of its rule's pending work. One of many jobs needs no second thread."""
    totals: dict[str, float] = defaultdict(float)
    for entry in entries:
        totals[entry["rule"]] += entry["seconds"]
    for entry in entries:
        entry["share"] = entry["seconds"] / totals[entry["rule"]]


def _write_task_inputs(task: Task) -> list[str]:
    """Write the call and the arrays that the task's job reads, and return the arrays' paths."""
    arrays = [source for source in task.list_dependencies() if isinstance(source, InputArrays)]
    for data in arrays:
        if not Path(data.path).exists():
            write_arrays(Path(data.path), data)
    if not (call_path := Path(task.path).with_suffix(".json")).exists():
        write_json(call_path, task.call)
    return [data.path for data in arrays]


def _write_requests(
    analysis_set: AnalysisSet, cohorts: Mapping[str, Cohort], plans: Mapping[str, Plan]
) -> dict[str, str]:
    """Write each summary step's arguments. Return a hash of all that decides each result."""
    digests, dependencies = {}, {}
    for name, plan in plans.items():
        analysis = analysis_set.analyses[name]
        columns = [*analysis.get_score_names(), *analysis.get_column_names()]
        dependencies[name] = analysis.get_dependencies(analysis_set.analyses)
        request = {
            "analysis_set": analysis_set.select_analysis(name).to_dict(),
            "builds_on": dependencies[name],
            "tasks": sorted(task.path for task in collect_dependencies(plan.tasks)),
        }
        write_json(get_request_path(name), request)
        data = [
            cohorts[cohort].compute_fingerprint(columns) for cohort in analysis.get_cohort_names()
        ]
        # As text, because the order of a simulation's `methods` decides the order of its rows.
        digests[name] = compute_digest(
            json.dumps(request), data, compute_code_digest(analysis.module)
        )
    return {
        name: compute_digest([digests[key] for key in (name, *dependencies[name])])
        for name in plans
    }


def _equalise_timestamps(shards: Sequence[Path]) -> None:
    """A shard is never stale, but Snakemake would recompute one that a copy made older than its input."""
    oldest = min((path.stat().st_mtime_ns for path in shards), default=0)
    for path in shards:
        with suppress(PermissionError):  # only a file's owner may set its time
            os.utime(path, ns=(oldest, oldest))
