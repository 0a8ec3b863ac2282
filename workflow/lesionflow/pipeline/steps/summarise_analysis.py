"""Turn an analysis's finished tasks into its tables."""

from dataclasses import replace
from pathlib import Path

from lesionflow.config.analysis_set import AnalysisSet
from lesionflow.storage.files import StoredArrays, read_json, write_json
from lesionflow.storage.paths import get_analysis_directory, get_shard_versions_path
from lesionflow.storage.records import merge_versions
from lesionflow.storage.serialization import read_cohort, write_result


def run(request: Path, threads: int) -> None:
    request_data = read_json(request)
    planned_paths = set(request_data["tasks"])
    analysis_set = replace(
        AnalysisSet.from_dict(request_data["analysis_set"]),
        is_done=lambda task: task.path in planned_paths,
    )
    [(name, analysis)] = analysis_set.analyses.items()
    cohorts = {cohort: read_cohort(cohort) for cohort in analysis.get_cohort_names()}
    summaries = {
        other: read_json(get_analysis_directory(other) / "summary.json")
        for other in request_data["builds_on"]
    }
    plan = analysis.create_plan(
        replace(analysis_set.create_context(name, cohorts), summaries=summaries)
    )
    write_result(name, plan.summarise(lambda task: StoredArrays(Path(task.path)), threads))
    # Cached shards may be older than the installed libraries.
    shards = (StoredArrays(path) for path in map(Path, planned_paths) if path.exists())
    software = merge_versions(shard.details.get("software", {}) for shard in shards)
    write_json(get_shard_versions_path(name), {"software": software})
