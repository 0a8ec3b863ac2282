"""A validated config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from lesionflow.config.analysis_set import AnalysisSet
from lesionflow.core.settings import LocalPath, Name, Scale, SettingsModel
from lesionflow.inputs.cohort.image_settings import AtlasSettings, LabelFile
from lesionflow.inputs.cohort.loader import CohortRequest
from lesionflow.inputs.cohort.settings import CohortSettings
from lesionflow.inputs.synthetic.generate import get_ground_truth_regions
from lesionflow.inputs.synthetic.lesions import get_input_settings
from lesionflow.methods.base import Analysis
from lesionflow.storage.paths import get_fetched_atlas_paths, get_synthetic_directory


class TopLevel(SettingsModel):
    """The config file. Paths are relative to it."""

    results: LocalPath = Field(Path("results"), validate_default=True)
    """The directory for all files that the workflow writes."""
    title: str = "Lesion-symptom analysis"
    """The report's heading."""
    seed: int = Field(0, ge=0)
    """The seed from which every random draw is derived."""
    scores: dict[Name, Any] = {}
    """The score columns of the participants tables, each with its scale."""
    atlases: dict[Name, Any] = {}
    """The atlases by name. An atlas divides the brain into regions."""
    cohorts: dict[Name, Any] = Field(min_length=1)
    """The cohorts by name. A cohort is a group of participants with their data."""
    analyses: dict[Name, Any] = {}
    """The analyses by name. Each names its `method`."""


@dataclass(frozen=True)
class Config:
    top: TopLevel
    scores: dict[str, Scale]
    atlases: dict[str, AtlasSettings]
    cohorts: dict[str, CohortSettings]
    analyses: dict[str, Analysis]

    @property
    def analysis_set(self) -> AnalysisSet:
        return AnalysisSet(self.analyses, self.scores, self.top.seed)

    def to_dict(self) -> dict[str, Any]:
        """A config with every default filled in."""
        parts = {key: getattr(self, key) for key in ("scores", "atlases", "cohorts", "analyses")}
        return self.top.to_dict() | {
            key: {name: entry.to_dict() for name, entry in part.items()}
            for key, part in parts.items()
        }

    def get_report_header(self) -> dict[str, Any]:
        """Return the fields of the report's header."""
        synthetic = [name for name, cohort in self.cohorts.items() if cohort.synthetic]
        return {"title": self.top.title, "seed": self.top.seed, "synthetic": synthetic}

    def get_scales(self, names: Sequence[str]) -> dict[str, Scale]:
        return {name: self.scores[name] for name in names}

    def create_cohort_request(self, cohort: str, root: Path = Path()) -> CohortRequest:
        """Return what to load. `root` holds the fetched atlases and the synthetic inputs."""
        analyses = [entry for entry in self.analyses.values() if cohort in entry.get_cohort_names()]
        settings, atlases = self.cohorts[cohort], self.atlases
        if synthetic := settings.synthetic:
            settings, atlases = get_input_settings(
                settings, (root / get_synthetic_directory(cohort)).absolute()
            )
        return CohortRequest(
            settings=settings,
            scales=self.get_scales(
                sorted({name for entry in analyses for name in entry.get_score_names()})
            ),
            columns=sorted({name for entry in analyses for name in entry.get_column_names()}),
            all_scores=sorted(self.scores),
            atlases={
                name: _resolve_fetched_atlas(name, atlases[name], root)
                for name in list_atlas_parts(settings.atlas, atlases)
            },
            ground_truth_regions=get_ground_truth_regions(synthetic) if synthetic else [],
        )

    def drop_unused_atlases(self) -> "Config":
        cohorts = self.cohorts.values()
        used = {name for cohort in cohorts for name in list_atlas_parts(cohort.atlas, self.atlases)}
        return replace(
            self, atlases={name: atlas for name, atlas in self.atlases.items() if name in used}
        )

    def list_fetched_atlases(self, cohort: str) -> list[str]:
        """The atlases that a cohort needs from nilearn."""
        parts = list_atlas_parts(self.cohorts[cohort].atlas, self.atlases)
        return [name for name in parts if self.atlases[name].fetch]


def list_atlas_parts(name: str | None, atlases: Mapping[str, AtlasSettings]) -> list[str]:
    components = atlases[name].combine or [] if name else []
    return (
        [*(part for entry in components for part in list_atlas_parts(entry, atlases)), name]
        if name
        else []
    )


def _resolve_fetched_atlas(name: str, atlas: AtlasSettings, root: Path) -> AtlasSettings:
    if not atlas.fetch:
        return atlas
    image, labels = ((root / file).absolute() for file in get_fetched_atlas_paths(name))
    return atlas.model_copy(
        update={"fetch": None, "options": {}, "image": image, "labels": LabelFile(file=labels)}
    )
