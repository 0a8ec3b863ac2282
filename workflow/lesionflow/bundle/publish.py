"""A directory or archive that a reviewer can read and rerun. By default it shows no single patient."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from lesionflow.bundle.configs import build_complete_config, build_public_config
from lesionflow.bundle.disclosure import MIN_GROUP_SIZE
from lesionflow.bundle.input_files import compute_checksum, discover_cohorts, get_bundle_directory
from lesionflow.bundle.public_results import write_public_result
from lesionflow.config.models import Config
from lesionflow.core.cohort import MASK_COLUMNS
from lesionflow.exceptions import InputError
from lesionflow.inputs.cohort.inventory import InputFiles, list_input_files
from lesionflow.report.html.page import list_references, render_page
from lesionflow.report.sections.analysis import build_analysis_section
from lesionflow.report.sections.cohort import build_cohort_section
from lesionflow.storage.files import read_json, write_json, write_text
from lesionflow.storage.paths import (
    get_cohort_directory,
    get_job_id,
    get_section_path,
    get_shard_versions_path,
    is_intermediate,
)
from lesionflow.storage.records import merge_versions, read_record, read_records
from lesionflow.storage.serialization import read_cohort
from lesionflow.storage.staging import copy_file
from lesionflow.utils.filenames import list_file_parts
from lesionflow.utils.hashing import compute_file_digest

Sections = list[dict[str, Any]]
MANIFEST = "manifest.json"
AGGREGATE_NOTE = (
    f"It holds aggregate results only. Statistics of fewer than {MIN_GROUP_SIZE} participants are "
    "suppressed, and manifest.json lists the settings that are withheld."
)
README = """\
{title}

report.html    the report
methods.txt    a methods paragraph for each analysis, and the works to cite
config.yaml    the settings, and the seed
manifest.json  software versions, and checksums of the inputs and of these files

{contents}

To rerun it and compare the numbers, install lesionflow {version} and run:

    lesionflow verify THIS_BUNDLE{inputs}
"""


def publish_bundle(config: Config, target: Path, patient_data: bool) -> None:
    """`config`'s results must be up to date."""
    if target.exists():
        raise InputError(f"{target} exists already. Remove it, or name another with --output.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as temporary_directory:
        directory = Path(temporary_directory, "bundle").absolute()
        _write_bundle(directory, config.drop_unused_atlases(), patient_data)
        Path(
            shutil.make_archive(str(directory), "zip", directory)
            if target.suffix == ".zip"
            else directory
        ).rename(target)


def _write_bundle(directory: Path, config: Config, patient_data: bool) -> None:
    directory.mkdir()
    if patient_data:
        config = _exclude_unselected_masks(config)
    cohorts = discover_cohorts(config)
    inputs = list(list_input_files(config.atlases, cohorts))
    if patient_data:
        settings, withheld = build_complete_config(config, inputs, cohorts), list[str]()
        sections = _copy_complete_results(config, directory)
        _copy_inputs(inputs, directory)
    else:
        settings, withheld = build_public_config(config, inputs)
        sections = _write_public_results(config, directory)
    needs_inputs = not patient_data and bool(inputs or withheld)
    paragraphs = [f"{part['name']}. {part['methods']}" for part in sections if part["methods"]]
    texts = {
        "report.html": render_page(config.get_report_header(), sections, directory),
        "methods.txt": "\n\n".join([*paragraphs, *list_references(sections)]) + "\n",
        "config.yaml": yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
        "README.txt": README.format(
            title=config.top.title,
            contents="It HOLDS PATIENT DATA." if patient_data else AGGREGATE_NOTE,
            version=metadata.version("lesionflow"),
            inputs=" --inputs ORIGINAL_CONFIG" if needs_inputs else "",
        ),
    }
    for name, text in texts.items():
        write_text(directory / name, text)
    paths = sorted(filter(Path.is_file, directory.rglob("*")))
    manifest = {
        "patient_data": patient_data,
        "min_group_size": 0 if patient_data else MIN_GROUP_SIZE,
        "withheld_settings": withheld,
        "seed": config.top.seed,
        "software": _collect_versions(config),
        "inputs": {files.setting_name: compute_checksum(files) for files in inputs},
        "files": {
            path.relative_to(directory).as_posix(): compute_file_digest(path) for path in paths
        },
    }
    write_json(directory / MANIFEST, manifest)


def _exclude_unselected_masks(config: Config) -> Config:
    """Exclude by id those whom `lesion_side` or `lesion_volume` left out, so no image is copied."""
    cohorts = dict(config.cohorts)
    reasons = {f"{column} not selected" for column in MASK_COLUMNS}
    for name, cohort in cohorts.items():
        excluded = read_json(config.top.results / get_cohort_directory(name) / "cohort.json")[
            "excluded"
        ]
        ids = [key for key, reason in excluded.items() if cohort.lesions and reason in reasons]
        cohorts[name] = cohort.model_copy(update={"exclude": [*cohort.exclude, *ids]})
    return replace(config, cohorts=cohorts)


def _write_public_results(config: Config, directory: Path) -> Sections:
    """Draw the report again from the suppressed tables, so that no figure shows more than they do."""
    cohorts = {name: read_cohort(name, config.top.results) for name in config.cohorts}
    results = {
        name: write_public_result(config, name, cohorts, directory) for name in config.analyses
    }
    with chdir(directory):
        return [
            *(build_analysis_section(name, r, MIN_GROUP_SIZE) for name, r in results.items()),
            *(build_cohort_section(name, c, MIN_GROUP_SIZE) for name, c in cohorts.items()),
        ]


def _copy_complete_results(config: Config, directory: Path) -> Sections:
    results, sections, names = config.top.results, [], set[str]()
    for part, kind in (("analyses", "analysis"), ("cohorts", "cohort")):
        for name in getattr(config, part):
            sections.append(read_json(results / get_section_path(part, name)))
            names.update(block["path"] for block in sections[-1]["blocks"] if "path" in block)
            names.update(read_record(results, get_job_id(kind, name)).files)
    for name in names:
        if not is_intermediate(name) and Path(name).name != "cohort.json":
            copy_file(results / name, directory / name)
    return sections


def _copy_inputs(inputs: Sequence[InputFiles], directory: Path) -> None:
    for files in inputs:
        for participant_id, path in files.paths.items():
            for part in list_file_parts(path):
                copy_file(part, directory / get_bundle_directory(files, participant_id) / part.name)


def _collect_versions(config: Config) -> dict[str, str]:
    """Return the versions that computed the stored results, which may not be installed now."""
    results = config.top.results
    shard_files = (results / get_shard_versions_path(name) for name in config.analyses)
    return merge_versions(
        [
            *(record.software for record in read_records(results).values()),
            *(read_json(path)["software"] for path in shard_files),
        ]
    )
