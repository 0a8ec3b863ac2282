"""What a set of jobs will take. The estimates are rough: within a factor of three."""

from collections.abc import Iterable
from dataclasses import dataclass

from lesionflow.compute.tasks import Task, collect_dependencies
from lesionflow.compute.threads import format_duration
from lesionflow.exceptions import InputError

START_SECONDS = 0.7  # Python and its libraries, in every job
START_BYTES = 300e6
SLURM_OVERHEAD_BYTES = 400e6  # a SLURM job also runs two Snakemake processes, of 171 MB each
MAX_CORE_HOURS, MAX_JOBS = 2000, 10_000


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0  # on one core
    memory: float = 0.0  # bytes, in the largest job
    disk: float = 0.0
    jobs: int = 0

    @classmethod
    def for_job(cls, seconds: float = 0, memory: float = 0, disk: float = 0) -> "Cost":
        return cls(START_SECONDS + seconds, START_BYTES + memory, disk, 1)

    @classmethod
    def for_tasks(cls, tasks: Iterable[Task]) -> "Cost":
        return sum(
            (
                cls.for_job(task.seconds, task.memory, task.disk)
                for task in collect_dependencies(tasks)
            ),
            cls(),
        )

    def __add__(self, other: "Cost") -> "Cost":
        memory = max(self.memory, other.memory)
        return Cost(
            self.seconds + other.seconds, memory, self.disk + other.disk, self.jobs + other.jobs
        )

    def __str__(self) -> str:
        return (
            f"{self.jobs:,} jobs, about {format_duration(self.seconds)} on one core "
            f"({self.seconds / 3600:,.3f} core-hours), {_format_size(self.memory)} of memory at most, "
            f"{_format_size(self.disk)} on disk"
        )


def check_resource_limits(seconds: float, jobs: float, suggestion: str) -> None:
    """Call this before making the tasks, since there may be too many to list."""
    if seconds > MAX_CORE_HOURS * 3600:
        raise InputError(
            f"it would take about {format_duration(seconds)} on one core, and the limit is "
            f"{MAX_CORE_HOURS:,} hours. {suggestion}"
        )
    if jobs > MAX_JOBS:
        raise InputError(
            f"it would take {jobs:,.0f} jobs, and the limit is {MAX_JOBS:,}. {suggestion}"
        )


def _format_size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


NORMALISATION_COST = Cost.for_job(seconds=50, memory=1200e6, disk=300e3)


def estimate_mask_reading_cost(count: int) -> Cost:
    return Cost.for_job(0.006 * count, 100e6 + 60e3 * count, 20e3 * count)


def estimate_extraction_cost(size: float) -> Cost:
    """From a 4-D image of so many bytes."""
    return Cost.for_job(3 + 3e-8 * size, 900e6, 4e6)


def estimate_series_reading_cost(size: float) -> Cost:
    return Cost.for_job(2e-8 * size, 500e6 + 6 * size, size)


SECTION_COST = Cost.for_job(seconds=2, memory=500e6, disk=1e6)
SMALL_STEP_COST = Cost.for_job(memory=500e6)  # one that holds an atlas or a cohort, at most
