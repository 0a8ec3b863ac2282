"""The interface between the workflow and the methods."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import model_validator

from lesionflow.compute.cost import Cost
from lesionflow.compute.sharding import split_range, split_reusing_shards
from lesionflow.compute.tasks import ResultLoader, Task
from lesionflow.core.result import Result
from lesionflow.core.settings import Name, OneOrMore, Scale, SettingsModel
from lesionflow.exceptions import InputError, format_suggestion

if TYPE_CHECKING:
    from lesionflow.core.cohort import Cohort


@dataclass(frozen=True)
class AnalysisContext:
    """The inputs of an analysis."""

    cohorts: Mapping[str, "Cohort"]
    scales: Mapping[str, Scale]
    seed: int = 0
    summaries: Mapping[str, Any] = field(default_factory=dict)  # of the analyses it builds on
    is_done: Callable[[Task], bool] | None = None  # whether an earlier run computed a task

    def create_shard_tasks(
        self, create_task: Callable[[int, int], Task], total: int, size: int
    ) -> list[Task]:
        """Return `create_task(start, stop)` for each shard, reusing those of an earlier run."""
        is_done = self.is_done
        if is_done is None:
            return [create_task(*bounds) for bounds in split_range(0, total, size)]
        ranges = split_reusing_shards(total, size, lambda *bounds: is_done(create_task(*bounds)))
        return [create_task(*bounds) for bounds in ranges]


@dataclass(frozen=True)
class Plan:
    """The tasks, and `summarise(load_result, threads)`, which converts their results to tables."""

    tasks: list[Task]
    summarise: Callable[[ResultLoader, int], Result]
    summary_cost: Cost = field(default_factory=Cost.for_job)
    left_out: Mapping[str, Mapping[str, str]] | None = None  # if not simply for missing values


@dataclass(frozen=True)
class DetectorSpec:
    """How a simulation runs a method: `function(y, **args, threads)`, on performance from 0 to 1.

    `y` has a column per score. The function gives `evidence` and `detected`, both (regions, scores),
    and may give `probability` and `localization`.
    """

    function: str
    args: dict[str, Any]  # as a task's
    seconds: float  # for each score
    memory: float


class Analysis(SettingsModel):
    """The settings of one entry under `analyses`.

    A subclass is in its method's `settings.py`. The `plan.py` beside it defines `check_analysis` and
    `create_plan`, and is imported lazily, so that reading a config imports no numerical code.
    """

    public_tables: ClassVar[tuple[str, ...]] = ()  # those without participant-level rows
    private_tables: ClassVar[tuple[str, ...]] = ("left_out", "predictions")
    uses_series: ClassVar[bool] = False  # in place of lesions
    method: str

    def get_cohort_names(self) -> list[str]:
        raise NotImplementedError

    def get_score_names(self) -> list[str]:
        return []

    def get_column_names(self) -> list[str]:
        """Other columns of the participants table that the analysis uses."""
        return []

    def get_dependencies(self, others: Mapping[str, "Analysis"]) -> list[str]:
        """The analyses whose summaries this one reads."""
        return []

    @property
    def module(self) -> str:
        return type(self).__module__.replace(".settings", ".plan")

    def build_summary(self, context: AnalysisContext, **scalars: Any) -> dict[str, Any]:
        """Return the common summary fields. Summaries are published, so they hold no ids."""
        return {"method": self.method, "settings": self.to_dict(), "seed": context.seed, **scalars}

    def check_analysis(self, context: AnalysisContext) -> None:
        """Raise `InputError` if it cannot run. In preflight, damage may have labels but no values."""
        for name, cohort in context.cohorts.items():
            if bool(cohort.series) != self.uses_series:
                needed = "`timeseries`" if self.uses_series else "`lesions` or `damage`"
                raise InputError(
                    f"{self.method} needs {needed}, and cohort {name!r} has none. Name another."
                )
        import_module(self.module).check_analysis(self, context)

    def create_plan(self, context: AnalysisContext) -> Plan:
        self.check_analysis(context)
        plan = import_module(self.module).create_plan(self, context)
        grids = [
            part.grid
            for cohort in context.cohorts.values()
            if (part := cohort.lesions or cohort.atlas)
        ]
        # The last step also reads the cohorts' images, and writes maps.
        memory = plan.summary_cost.memory + 20 * sum(grid.size for grid in grids)
        return replace(plan, summary_cost=replace(plan.summary_cost, memory=memory))

    def create_detector(self, context: AnalysisContext) -> DetectorSpec:
        return import_module(self.module).create_detector(self, context)


class ScoreAnalysis(Analysis):
    """An analysis that explains scores in one cohort."""

    cohort: Name
    """A name under `cohorts`."""
    score: OneOrMore[Name]
    """A name under `scores`, or a list."""
    figures: OneOrMore[Name] | None = None
    """The scores that get figures of their own. By default the first three."""

    @model_validator(mode="after")
    def _figures_are_scores(self) -> Self:
        for score in set(self.figures or []) - set(self.score):
            raise ValueError(
                f"`figures` names {score!r}, no score. {format_suggestion(score, self.score)}"
            )
        return self

    def get_cohort_names(self) -> list[str]:
        return [self.cohort]

    def get_score_names(self) -> list[str]:
        return self.score

    def get_plotted_scores(self) -> list[str]:
        return self.figures or self.score[:3]
