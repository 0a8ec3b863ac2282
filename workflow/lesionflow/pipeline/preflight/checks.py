"""Everything that can be checked before a job starts, so that a refusal costs no results."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lesionflow.compute.cost import SECTION_COST, SMALL_STEP_COST, Cost
from lesionflow.config.loader import parse_config, read_yaml
from lesionflow.config.models import Config
from lesionflow.core.cohort import Cohort
from lesionflow.exceptions import ErrorCollector
from lesionflow.inputs.cohort.loader import load_cohort
from lesionflow.methods.base import Plan
from lesionflow.pipeline import ownership
from lesionflow.pipeline.console_summary import (
    describe_analyses,
    describe_cohort,
    estimate_plan_cost,
)
from lesionflow.pipeline.workspace import Workspace


@dataclass
class Preflight:
    config: Config
    cohorts: dict[str, Cohort] = field(default_factory=dict)
    plans: dict[str, Plan] = field(default_factory=dict)
    inputs: Cost = field(default_factory=Cost)  # of reading and normalising masks

    def format_summary(self) -> Iterator[str]:
        for name, cohort in self.cohorts.items():
            yield from describe_cohort(name, cohort)
        yield from describe_analyses(self.config.analysis_set, self.cohorts, self.plans)
        yield f"In all: {self.estimate_cost()}"

    def estimate_cost(self) -> Cost:
        cohort_costs = [SMALL_STEP_COST, SECTION_COST] * len(self.cohorts)
        fixed_costs = [*cohort_costs, SMALL_STEP_COST, SMALL_STEP_COST]  # the plan and the report
        return sum(fixed_costs, self.inputs + estimate_plan_cost(list(self.plans.values())))


def run_preflight(path: Path) -> Preflight:
    """Validate a config and its inputs, and raise every problem at once."""
    path, errors = path.absolute(), ErrorCollector()
    return check_workspace(Workspace(parse_config(read_yaml(path), path, errors)), path, errors)


def check_workspace(workspace: Workspace, config_path: Path, errors: ErrorCollector) -> Preflight:
    """Read all inputs and plan all analyses in memory. `problems` are those of the settings."""
    config, prefix = workspace.config, f"{config_path.name}: "
    result = Preflight(config)
    if not errors:
        with errors.collect(f"{prefix}results: "):
            ownership.check_results_directory(workspace.results)
    for name in config.cohorts:
        with errors.collect():
            result.cohorts[name], cost = _load_cohort(workspace, name)
            result.inputs += cost
    result.plans = config.analysis_set.create_plans(result.cohorts, errors, prefix)
    errors.raise_if_any()
    ownership.check_input_locations(workspace, config_path)
    ownership.check_output_ownership(workspace)
    return result


def _load_cohort(workspace: Workspace, name: str) -> tuple[Cohort, Cost]:
    request, sources = workspace.get_request(name), workspace.get_sources(name)
    if sources and request.settings.damage and not request.settings.atlas:
        return load_cohort(request, sources), Cost()
    from lesionflow.pipeline.preflight.images import check_cohort  # loads the image libraries

    return check_cohort(workspace, name)
