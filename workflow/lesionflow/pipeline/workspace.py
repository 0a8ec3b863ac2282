"""A config's jobs, each with a key that hashes its code, its settings and its inputs' content.

A job is current if its record has that key and its files are intact. No path, timestamp or
Snakemake metadata enters a key. Tasks need no record, because their paths are such hashes.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from lesionflow.config.models import Config
from lesionflow.core.settings import SettingsModel
from lesionflow.exceptions import InputError
from lesionflow.inputs.cohort.loader import CohortRequest
from lesionflow.inputs.cohort.sources import CohortSources, discover_sources
from lesionflow.pipeline.file_digests import FileDigests
from lesionflow.report.sections.registry import SECTION_MODULES
from lesionflow.storage.files import read_json
from lesionflow.storage.paths import (
    FILE_DIGESTS_PATH,
    PLAN_PATH,
    get_analysis_directory,
    get_cohort_directory,
    get_extracted_path,
    get_fetched_atlas_paths,
    get_job_id,
    get_normalised_path,
    get_section_path,
    get_store_directory,
    get_synthetic_directory,
    list_cohort_files,
    list_table_files,
)
from lesionflow.storage.records import list_recorded_jobs, read_record
from lesionflow.utils.hashing import compute_code_digest, compute_digest, list_modules
from lesionflow.utils.package_paths import ROOT

F = TypeVar("F", bound=Callable[..., Any])
Plan = Mapping[str, Any]


class Job(NamedTuple):
    id: str
    key: str
    outputs: list[Path]  # those that are known in advance; its rule declares the first


def _memoise(method: F) -> F:
    """Cache per instance, so that a new `Workspace` sees changed files."""

    @wraps(method)
    def call(self: "Workspace", *arguments: str) -> Any:
        key = method.__name__, arguments
        if key not in self.cache:
            self.cache[key] = method(self, *arguments)
        return self.cache[key]

    return cast(F, call)


class Workspace:
    """A config together with its results directory."""

    def __init__(self, config: Config) -> None:
        self.config, self.results = config, config.top.results
        self.digests = FileDigests(self.results / FILE_DIGESTS_PATH)
        self.cache: dict[tuple[str, tuple[str, ...]], Any] = {}

    @_memoise
    def get_request(self, cohort: str) -> CohortRequest:
        return self.config.create_cohort_request(cohort, self.results)

    @_memoise
    def get_sources(self, cohort: str) -> CohortSources | None:
        """Return None for a synthetic cohort, whose files a job writes."""
        request = self.get_request(cohort)
        if self.config.cohorts[cohort].synthetic:
            return None
        return discover_sources(request.settings, request.scales)

    def get_files(self, cohort: str) -> dict[str, dict[str, Any]]:
        sources = self.get_sources(cohort)
        return sources.files if sources else {}

    def get_normalised_ids(self, cohort: str) -> list[str]:
        lesions = self.config.cohorts[cohort].lesions
        return list(self.get_files(cohort)) if lesions and lesions.normalise else []

    def get_scan_ids(self, cohort: str) -> list[str]:
        sources = self.get_sources(cohort)
        return sources.get_scan_ids() if sources else []

    def is_current(self, job: Job) -> bool:
        record = read_record(self.results, job.id)
        return record.key == job.key and all(
            (self.results / name).is_file() and self.digests.get_digest(self.results / name) == sha
            for name, sha in record.files.items()
        )

    @cached_property
    def is_up_to_date(self) -> bool:
        """Whether every job was current when this was first evaluated. Invalid inputs are not."""
        if not (self.results / PLAN_PATH).is_file():
            return False
        try:
            plan = read_json(self.results / PLAN_PATH)
            if plan.get("key") != self.get_plan_key():
                return False
            jobs = [*self.list_input_jobs(), *self.list_result_jobs(plan)]
            is_complete = set(list_recorded_jobs(self.results)) == {job.id for job in jobs}
            return is_complete and all(map(self.is_current, jobs))
        except InputError:
            return False

    def list_input_jobs(self) -> Iterator[Job]:
        """Yield the jobs that precede the plan."""
        for cohort in self.config.cohorts:
            yield from self.list_generator_jobs(cohort)
            settings = self.get_request(cohort).settings
            if settings.atlas:
                yield self.get_atlas_job(cohort)
            for participant_id in self.get_normalised_ids(cohort):
                yield self.get_normalisation_job(cohort, participant_id)
                yield self.get_registration_figure_job(cohort, participant_id)
            for participant_id in self.get_scan_ids(cohort):
                yield self.get_extraction_job(cohort, participant_id)
            if settings.lesions:
                yield self.get_lesions_job(cohort)
            yield self.get_cohort_job(cohort)

    def list_result_jobs(self, plan: Plan | None) -> Iterator[Job]:
        """Yield the jobs that follow the plan. Without `plan`, only ids and outputs are valid."""
        for name in self.config.analyses:
            yield self.get_analysis_job(plan, name)
        yield from self._list_section_jobs(plan)
        yield self.get_report_job(plan)

    def list_generator_jobs(self, cohort: str) -> list[Job]:
        """Return the jobs that write a cohort's input files: a synthetic cohort, fetched atlases."""
        if self.config.cohorts[cohort].synthetic:
            return [self.get_synthetic_job(cohort)]
        return list(map(self.get_fetch_job, self.config.list_fetched_atlases(cohort)))

    def get_recipe(self, cohort: str) -> dict[str, Any]:
        synthetic = self.config.cohorts[cohort].to_dict()["synthetic"]
        scales = self.get_request(cohort).to_dict()["scales"]
        return {"synthetic": synthetic, "scales": scales, "seed": self.config.top.seed}

    @_memoise
    def get_synthetic_job(self, cohort: str) -> Job:
        key = self._compute_key("generate_synthetic_cohort", self.get_recipe(cohort))
        output = get_synthetic_directory(cohort) / "participants.tsv"
        return Job(get_job_id("synthetic", cohort), key, [output])

    @_memoise
    def get_fetch_job(self, name: str) -> Job:
        atlas = self.config.atlases[name]
        key = self._compute_key("fetch_atlas", atlas.fetch, atlas.options)
        return Job(get_job_id("fetched", name), key, list(get_fetched_atlas_paths(name)))

    @_memoise
    def get_atlas_job(self, cohort: str) -> Job:
        parts = [self.config.atlases.get(name) for name in self.get_request(cohort).atlases]
        is_synthetic = bool(self.config.cohorts[cohort].synthetic)
        groupings = sorted((ROOT / "resources").glob("*.yaml"))
        key = self._compute_key(
            "build_atlas",
            self.list_generator_jobs(cohort),
            [] if is_synthetic else parts,
            groupings,
        )
        output = get_store_directory(cohort) / "atlas.parquet"
        return Job(get_job_id("atlas", cohort), key, [output])

    def get_normalisation_settings(self, cohort: str, participant_id: str) -> dict[str, Any]:
        lesions = self.config.cohorts[cohort].lesions
        assert lesions and lesions.normalise
        return {
            "files": self.get_files(cohort)[participant_id],
            "template": lesions.normalise.template,
            "threshold": lesions.threshold,
            "seed": self.config.top.seed,
        }

    @_memoise
    def get_normalisation_job(self, cohort: str, participant_id: str) -> Job:
        settings = self.get_normalisation_settings(cohort, participant_id)
        key = self._compute_key("normalise_lesion", settings)
        outputs = [get_normalised_path(cohort, participant_id, end) for end in (".nii.gz", ".json")]
        return Job(get_job_id("normalised", cohort, participant_id), key, outputs)

    @_memoise
    def get_registration_figure_job(self, cohort: str, participant_id: str) -> Job:
        normalisation = self.get_normalisation_job(cohort, participant_id)
        key = self._compute_key("plot_registration", normalisation)
        output = get_normalised_path(cohort, participant_id, ".png")
        return Job(get_job_id("registration_figure", cohort, participant_id), key, [output])

    def get_extraction_settings(self, cohort: str, participant_id: str) -> dict[str, Any]:
        settings = self.config.cohorts[cohort].to_dict()["timeseries"]
        return {"files": self.get_files(cohort)[participant_id], "settings": settings}

    @_memoise
    def get_extraction_job(self, cohort: str, participant_id: str) -> Job:
        settings = self.config.cohorts[cohort].timeseries
        assert settings
        key = self._compute_key(
            "extract_timeseries",
            self.get_files(cohort)[participant_id],
            settings.model_dump(exclude={"files", "confounds"}),
            self.get_atlas_job(cohort),
        )
        output = get_extracted_path(cohort, participant_id)
        return Job(get_job_id("series", cohort, participant_id), key, [output])

    @_memoise
    def get_lesions_job(self, cohort: str) -> Job:
        settings = self.get_request(cohort).settings
        assert settings.lesions
        normalised = {
            participant_id: self.get_normalisation_job(cohort, participant_id)
            for participant_id in self.get_normalised_ids(cohort)
        }
        is_synthetic = self.config.cohorts[cohort].synthetic
        key = self._compute_key(
            "read_lesion_masks",
            normalised or self.get_files(cohort),
            settings.model_dump(include={"select", "exclude", "recode"}) if is_synthetic else None,
            settings.lesions.threshold,
            settings.lesions.roi,
            self.get_atlas_job(cohort) if settings.atlas else None,
        )
        output = get_store_directory(cohort) / "lesions.parquet"
        return Job(get_job_id("lesions", cohort), key, [output])

    @_memoise
    def get_cohort_job(self, cohort: str) -> Job:
        request, sources = self.get_request(cohort), self.get_sources(cohort)
        settings = request.settings
        # Patterns and directories count through the files that they match, in other keys.
        patterns = {
            "lesions": {
                "masks": True,
                "bids": True,
                "normalise": {"scans", "drawn_on", "transforms"},
            },
            "timeseries": {"files", "confounds"},
        }
        series = sources.get_files("series") if sources else {}
        scans = {key: self.get_extraction_job(cohort, key) for key in self.get_scan_ids(cohort)}
        key = self._compute_key(
            "build_damage_table",
            self.config.cohorts[cohort].model_dump(exclude=cast(Any, patterns)),
            request.model_dump(exclude={"settings", "atlases"}),
            sources.selection.excluded if sources else None,
            series | scans,
            self.get_atlas_job(cohort) if settings.atlas else None,
            self.get_lesions_job(cohort) if settings.lesions else None,
        )
        names = list_cohort_files(bool(settings.lesions), bool(settings.atlas))
        outputs = [get_cohort_directory(cohort) / name for name in names]
        return Job(get_job_id("cohort", cohort), key, outputs)

    @_memoise
    def get_plan_key(self) -> str:
        return self._compute_key(
            "plan_tasks",
            self.config.analysis_set.to_dict(),
            {cohort: self.get_cohort_job(cohort) for cohort in self.config.cohorts},
            # Tasks name their functions in strings, which no import reveals.
            compute_code_digest(*list_modules("lesionflow.methods")),
        )

    def get_analysis_job(self, plan: Plan | None, name: str) -> Job:
        analysis = self.config.analyses[name]
        key = self._compute_key("summarise_analysis", plan and plan["analyses"][name]["digest"])
        tables = list_table_files([*analysis.public_tables, *analysis.private_tables])
        outputs = [get_analysis_directory(name) / file for file in ("summary.json", *tables)]
        return Job(get_job_id("analysis", name), key, outputs)

    def get_analysis_section_job(self, plan: Plan | None, name: str) -> Job:
        code = compute_code_digest(SECTION_MODULES[self.config.analyses[name].method])
        key = self._compute_key("render_analysis_section", code, self.get_analysis_job(plan, name))
        output = get_section_path("analyses", name)
        return Job(get_job_id("analysis_section", name), key, [output])

    def get_cohort_section_job(self, plan: Plan | None, cohort: str) -> Job:
        key = self._compute_key("render_cohort_section", plan and plan["cohorts"][cohort])
        output = get_section_path("cohorts", cohort)
        return Job(get_job_id("cohort_section", cohort), key, [output])

    def get_report_job(self, plan: Plan | None) -> Job:
        figures = [
            self.get_registration_figure_job(cohort, participant_id)
            for cohort in self.config.cohorts
            for participant_id in self.get_normalised_ids(cohort)
        ]
        sections = {job.id: job for job in self._list_section_jobs(plan)}
        heading = self.config.get_report_header()
        key = self._compute_key("render_report", heading, sections, figures)
        return Job("report", key, [Path("report.html")])

    def _list_section_jobs(self, plan: Plan | None) -> Iterator[Job]:
        yield from (self.get_analysis_section_job(plan, name) for name in self.config.analyses)
        yield from (self.get_cohort_section_job(plan, cohort) for cohort in self.config.cohorts)

    def _compute_key(self, step: str, *parts: Any) -> str:
        return compute_digest(
            compute_code_digest(f"lesionflow.pipeline.steps.{step}"),
            *map(self._replace_paths, parts),
        )

    def _replace_paths(self, value: Any) -> Any:
        """Return JSON data with a file's content in place of its path, and a job's key."""
        match value:
            case Job():
                return value.key
            case Path():
                return self.digests.describe_input(value)
            case SettingsModel():
                return self._replace_paths(value.model_dump())
            case Mapping():  # as pairs, because the order of groups and selections matters
                return [[key, self._replace_paths(item)] for key, item in value.items()]
            case list() | tuple():
                return list(map(self._replace_paths, value))
        return value
