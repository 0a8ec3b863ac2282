# The validated config, and what the rules ask of it. Paths are relative to `results`.

import inspect
import json
import os
import re
import sys
import time
from functools import cache
from pathlib import Path

from snakemake.exceptions import IncompleteCheckpointException
from snakemake.settings.enums import RerunTrigger

from lesionflow.compute import cost
from lesionflow.inputs.cohort.sources import list_participant_paths
from lesionflow.inputs.timeseries.loader import estimate_series_bytes
from lesionflow.pipeline import scheduling
from lesionflow.pipeline.launch import open_snakemake_workspace
from lesionflow.pipeline.ownership import release_outdated_files
from lesionflow.pipeline.recovery import explain_failure
from lesionflow.pipeline.workspace import Workspace
from lesionflow.storage import paths
from lesionflow.utils.filenames import escape_file_name

WORKSPACE = open_snakemake_workspace(workflow)
CONFIG = WORKSPACE.config
STARTED = time.time()
COHORTS = {escape_file_name(name): name for name in CONFIG.cohorts}
ANALYSES = {escape_file_name(name): name for name in CONFIG.analyses}
ATLASES = {escape_file_name(name): name for name in CONFIG.atlases}
STEP = [sys.executable, "-P", "-m", "lesionflow.pipeline.step_runner"]
TASK_COMMAND = (
    "{STEP:q} run_task --log {log:q} --memory {resources.mem_mb} "
    "--output {output:q} --threads {threads}"
)
SUMMARY_COMMAND = (
    "{STEP:q} summarise_analysis --log {log:q} --memory {resources.mem_mb} "
    "--record {params.record:q} --request work/requests/{wildcards.analysis:q}.json "
    "--threads {threads}"
)


wildcard_constraints:
    cohort="[^/]+",
    analysis="[^/]+",
    participant="[^/]+",
    atlas="[^/]+",
    task="[a-z0-9_-]+",


# Freshness and arguments


def get_names(wildcards):
    """Return the config's names and the participant id for which the wildcards stand."""
    names = {"cohort": COHORTS, "analysis": ANALYSES, "atlas": ATLASES}
    values = [names[key][value] for key, value in wildcards.items() if key in names]
    if "participant" in wildcards.keys():
        values.append(get_participant_ids(values[0])[wildcards.participant])
    return values


@cache
def get_participant_ids(cohort):
    return {escape_file_name(key): key for key in WORKSPACE.get_files(cohort)}


def get_job(method, wildcards):
    """Call a `Workspace.get_*_job` method. Those of jobs after the checkpoint take the plan."""
    plan = [load_plan()] if "plan" in inspect.signature(method).parameters else []
    return method(WORKSPACE, *plan, *get_names(wildcards))


def disable_metadata_triggers():
    """Snakemake's metadata hold absolute paths, so they would rerun a study that was moved.

    Input functions call this, because `dag_settings` is not yet set while the Snakefile is parsed.
    """
    workflow.dag_settings.rerun_triggers = frozenset([RerunTrigger.MTIME])


def rerun_if_stale(method):
    """Return an input function that adds no file, and forces a job whose record is outdated."""

    def force_job(wildcards):
        disable_metadata_triggers()
        job = get_job(method, wildcards)
        if workflow.is_main_process and not WORKSPACE.is_current(job):
            workflow.dag.forcefiles.add(str(job.outputs[0]))
        return []

    return force_job


def replan_if_stale(wildcards):
    """Force `plan_tasks` if any job is stale, because that job may need its files. Adds no input."""
    if workflow.is_main_process and not WORKSPACE.is_up_to_date:
        workflow.dag.forcefiles.add(str(paths.PLAN_PATH))
    return []


def get_record(method):
    """Return a params function for the job id and the key under which a step records its files."""
    return lambda wildcards: list(get_job(method, wildcards)[:2])


def to_json(function):
    """Return a params function that passes the wildcards' names to `function`."""
    return lambda wildcards: json.dumps(function(*get_names(wildcards)), default=str)


def get_name(wildcards):
    return json.dumps(get_names(wildcards)[0])


# Input files


def declare_files(user_files):
    """Return `ancient` inputs, without paths that contain `{`. Job keys hash all files by content."""
    return [ancient(str(path)) for path in user_files if "{" not in str(path)]


def get_generated_files(wildcards):
    jobs = WORKSPACE.list_generator_jobs(*get_names(wildcards))
    return [str(path) for job in jobs for path in job.outputs]


def get_table_files(wildcards):
    return declare_files(
        table.file for table in CONFIG.cohorts[COHORTS[wildcards.cohort]].get_table_files()
    )


def get_participant_files(wildcards):
    cohort, participant_id = get_names(wildcards)
    return declare_files(list_participant_paths(WORKSPACE.get_files(cohort)[participant_id]))


def get_atlas_store(wildcards):
    has_atlas = WORKSPACE.get_request(COHORTS[wildcards.cohort]).settings.atlas
    return [f"work/cohorts/{wildcards.cohort}/atlas.parquet"] if has_atlas else []


def get_lesion_store(wildcards):
    has_masks = WORKSPACE.get_request(COHORTS[wildcards.cohort]).settings.lesions
    return [f"work/cohorts/{wildcards.cohort}/lesions.parquet"] if has_masks else []


def get_normalised_files(suffix):
    return lambda wildcards: [
        str(paths.get_normalised_path(COHORTS[wildcards.cohort], participant_id, suffix))
        for participant_id in WORKSPACE.get_normalised_ids(COHORTS[wildcards.cohort])
    ]


def get_extracted_series(wildcards):
    cohort = COHORTS[wildcards.cohort]
    return [str(paths.get_extracted_path(cohort, key)) for key in WORKSPACE.get_scan_ids(cohort)]


def get_dependency_summaries(wildcards):
    names = CONFIG.analyses[ANALYSES[wildcards.analysis]].get_dependencies(CONFIG.analyses)
    return [str(paths.get_analysis_directory(name) / "summary.json") for name in names]


def match_analyses(method):
    """Return a wildcard constraint for the analyses that use `method`."""
    keys = [key for key, name in ANALYSES.items() if CONFIG.analyses[name].method == method]
    return "|".join(map(re.escape, keys)) or "(?!)"


def list_tables(*names):
    """Return an analysis's summary and these tables. Snakemake's own report shows the first."""
    main_table = f"{names[0]}.tsv"
    other_files = [name for name in paths.list_table_files(names) if name != main_table]
    directory, labels = "analyses/{analysis}/", {"analysis": "{analysis}"}
    options = {"caption": "../report/table.rst", "category": "Analyses", "labels": labels}
    outputs = [directory + name for name in ("summary.json", *other_files)]
    return outputs + [report(directory + main_table, **options)]


# The plan


@cache
def read_plan(path, modification_time):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def load_plan():
    """Return the plan, or raise `IncompleteCheckpointException` until `plan_tasks` has run."""
    # A cluster job is submitted after the checkpoint, which its own graph does not contain.
    if workflow.is_main_process:
        checkpoints.plan_tasks.get()
    path = str(paths.PLAN_PATH)
    return read_plan(path, os.stat(path).st_mtime_ns)


def get_plan_entry(wildcards):
    """Return the dependencies and the cost of a task, or of an analysis's summary."""
    if "task" in wildcards.keys():
        return load_plan()["tasks"][wildcards.task]
    try:
        return load_plan()["analyses"][ANALYSES[wildcards.analysis]]
    except IncompleteCheckpointException:  # a dry run fails if a resource function raises it
        return {"dependencies": [], "share": 1.0, **vars(cost.SMALL_STEP_COST)}


def get_task_inputs(*rule_names):
    """Return an input function for a job's dependencies that these rules compute."""
    return lambda wildcards: [
        path
        for path in get_plan_entry(wildcards)["dependencies"]
        if Path(path).parent.name in rule_names
    ]


def describe_task(wildcards):
    return scheduling.describe_task(wildcards.task, get_plan_entry(wildcards))


# Resources. The parameter `get_cost` returns a job's plan entry, or the fields of a `Cost`.


def is_remote():
    return workflow.remote_exec or workflow.non_local_exec


def get_threads(wildcards):
    core_count = 1 if is_remote() else workflow.cores
    return scheduling.compute_thread_count(get_plan_entry(wildcards), core_count, is_remote())


def get_mem_mb(get_cost=get_plan_entry):
    return lambda wildcards, attempt: scheduling.compute_mem_mb(
        get_cost(wildcards), attempt, is_remote()
    )


def get_runtime(get_cost=get_plan_entry):
    return lambda wildcards, attempt, threads: scheduling.compute_runtime(
        get_cost(wildcards), attempt, threads
    )


def get_job_group(name, get_cost=get_plan_entry):
    """Return a function that puts the short jobs of rule `name` in one cluster submission."""
    settings = workflow.group_settings
    settings.group_components = {name: scheduling.JOBS_PER_GROUP, **settings.group_components}
    return lambda wildcards: (
        name if get_cost(wildcards)["seconds"] < scheduling.MAX_GROUPED_SECONDS else None
    )


def get_small_step_cost(wildcards):
    return vars(cost.SMALL_STEP_COST)


def get_figure_cost(wildcards):
    return vars(cost.SECTION_COST)


def get_normalisation_cost(wildcards):
    return vars(cost.NORMALISATION_COST)


def get_mask_reading_cost(wildcards):
    mask_count = len(WORKSPACE.get_files(COHORTS[wildcards.cohort]))
    return vars(cost.estimate_mask_reading_cost(mask_count))


def get_extraction_cost(wildcards):
    cohort, participant_id = get_names(wildcards)
    scan = WORKSPACE.get_files(cohort)[participant_id]["series"]
    return vars(cost.estimate_extraction_cost(scan.stat().st_size))


def get_cohort_cost(wildcards):
    """Return the cost of a small step, which may also hold the cohorts' time series."""
    sources = filter(None, map(WORKSPACE.get_sources, CONFIG.cohorts))
    return vars(cost.estimate_series_reading_cost(sum(map(estimate_series_bytes, sources))))
