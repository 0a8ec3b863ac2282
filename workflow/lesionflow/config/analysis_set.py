"""The analyses of a config, with the scales and the seed: all that is not about input files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lesionflow.compute.tasks import Task
from lesionflow.core.cohort import Cohort
from lesionflow.core.settings import Scale
from lesionflow.exceptions import ErrorCollector
from lesionflow.methods.base import Analysis, AnalysisContext, Plan
from lesionflow.methods.registry import METHODS


@dataclass(frozen=True)
class AnalysisSet:
    analyses: dict[str, Analysis]
    scales: dict[str, Scale]
    seed: int
    is_done: Callable[[Task], bool] | None = None

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "AnalysisSet":
        return cls(
            {
                name: METHODS[analysis["method"]].parse(analysis)
                for name, analysis in data["analyses"].items()
            },
            {name: Scale.parse(scale) for name, scale in data["scales"].items()},
            data["seed"],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "analyses": {name: analysis.to_dict() for name, analysis in self.analyses.items()},
            "scales": {name: scale.to_dict() for name, scale in self.scales.items()},
            "seed": self.seed,
        }

    def get_cohort_names(self) -> set[str]:
        return {name for analysis in self.analyses.values() for name in analysis.get_cohort_names()}

    def select_analysis(self, name: str) -> "AnalysisSet":
        analysis = self.analyses[name]
        return AnalysisSet(
            {name: analysis},
            {score: self.scales[score] for score in analysis.get_score_names()},
            self.seed,
        )

    def create_context(self, name: str, cohorts: Mapping[str, Cohort]) -> AnalysisContext:
        used = {cohort: cohorts[cohort] for cohort in self.analyses[name].get_cohort_names()}
        return AnalysisContext(used, self.scales, self.seed, is_done=self.is_done)

    def create_plans(
        self, cohorts: Mapping[str, Cohort], errors: ErrorCollector, prefix: str = ""
    ) -> dict[str, Plan]:
        """The plan of each analysis that has its cohorts and no problem."""
        plans = {}
        for name, analysis in self.analyses.items():
            if set(analysis.get_cohort_names()) <= set(cohorts):
                with errors.collect(f"{prefix}analyses.{name}: "):
                    plans[name] = analysis.create_plan(self.create_context(name, cohorts))
        return plans
