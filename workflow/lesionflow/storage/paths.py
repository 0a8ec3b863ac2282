"""Paths under the results directory, which is every job's working directory."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lesionflow.utils.filenames import escape_file_name

MARKER_FILE = ".lesionflow"  # marks a results directory as written by lesionflow
RECORD_DIRECTORY = ".provenance"
EDITED_DIRECTORY = "edited"  # copies of results that a user changed, made before a rebuild
OUTPUT_NAMES = ("report.html", "cohorts", "analyses", "synthetic", "work", "logs")
PLAN_PATH = Path("work/plan.json")
FILE_DIGESTS_PATH = Path("work/file_digests.json")


def list_cohort_files(has_masks: bool, has_atlas: bool) -> list[str]:
    """Return the names of the files in a cohort's directory, other than figures."""
    tables, images = ["damage", "participants"], []
    if has_masks:
        tables.append("quality")
        images.append("overlap.nii.gz")
    if has_atlas:
        tables.append("atlas")
        images.append("atlas.nii.gz")
    return ["cohort.json", *list_table_files(tables), *images]


def list_table_files(tables: Iterable[str]) -> list[str]:
    return [f"{table}{suffix}" for table in tables for suffix in (".parquet", ".tsv")]


def list_analysis_files(files: Mapping[str, Any]) -> list[str]:
    """Return the files in an analysis's directory, from the `files` entry of its summary."""
    maps = [get_map_path(score, name) for score, names in files["maps"].items() for name in names]
    return ["summary.json", *list_table_files(files["tables"]), *maps, *files["models"]]


def is_output_path(name: str) -> bool:
    parts = Path(name).parts
    return bool(parts) and parts[0] in OUTPUT_NAMES and ".." not in parts


def is_intermediate(name: str) -> bool:
    return name.startswith("work/")


def get_record_path(job_id: str) -> Path:
    return Path(RECORD_DIRECTORY, f"{job_id}.json")


def get_job_id(kind: str, *names: str) -> str:
    """Identify a job by what it produces, such as `normalised/COHORT/PARTICIPANT`."""
    return "/".join([kind, *map(escape_file_name, names)])


def get_section_path(part: str, name: str) -> Path:
    """`part` is `analyses` or `cohorts`."""
    return Path("work/sections", part, f"{escape_file_name(name)}.json")


def get_shard_versions_path(name: str) -> Path:
    """The library versions that computed an analysis's shards."""
    return get_draws_directory(name) / "software.json"


def get_cohort_directory(name: str) -> Path:
    return Path("cohorts", escape_file_name(name))


def get_analysis_directory(name: str) -> Path:
    return Path("analyses", escape_file_name(name))


def get_draws_directory(name: str) -> Path:
    """Replicates and shuffles that only figures need."""
    return Path("work/draws", escape_file_name(name))


def get_request_path(name: str) -> Path:
    """An analysis's settings and tasks, for its summary step."""
    return Path("work/requests", f"{escape_file_name(name)}.json")


def get_map_path(score: str, name: str) -> str:
    """A brain map's path in its analysis's directory."""
    return f"{_get_score_directory(score)}/{name}.nii.gz"


def get_model_path(score: str) -> str:
    return f"{_get_score_directory(score)}/model.parquet"


def _get_score_directory(score: str) -> str:
    """No score may take the name of a file beside it."""
    directory = escape_file_name(score)
    return f"{directory}+" if directory.endswith((".json", ".parquet", ".tsv")) else directory


def get_store_directory(cohort: str) -> Path:
    return Path("work/cohorts", escape_file_name(cohort))


def get_normalised_path(cohort: str, participant_id: str, suffix: str) -> Path:
    return (
        get_cohort_directory(cohort) / "normalised" / f"{escape_file_name(participant_id)}{suffix}"
    )


def get_extracted_path(cohort: str, participant_id: str) -> Path:
    return get_cohort_directory(cohort) / "series" / f"{escape_file_name(participant_id)}.parquet"


def get_synthetic_directory(cohort: str) -> Path:
    return Path("synthetic", escape_file_name(cohort))


def get_fetched_atlas_paths(name: str) -> tuple[Path, Path]:
    directory = Path("work/fetched", escape_file_name(name))
    return directory / "dseg.nii.gz", directory / "dseg.tsv"
