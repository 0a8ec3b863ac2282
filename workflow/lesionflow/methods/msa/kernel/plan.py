"""The kernel predictor's plan, and the checks that it stays within the resource limits."""

from math import comb

from lesionflow.compute.cost import MAX_CORE_HOURS, Cost, check_resource_limits
from lesionflow.compute.tasks import ResultLoader
from lesionflow.compute.threads import format_duration
from lesionflow.core.result import Result
from lesionflow.exceptions import ErrorCollector, InputError
from lesionflow.methods.base import AnalysisContext, DetectorSpec, Plan
from lesionflow.methods.common.regions import check_region_count
from lesionflow.methods.common.samples import check_samples
from lesionflow.methods.msa.kernel.task_graph import KernelTaskGraph, build_task_graphs
from lesionflow.methods.msa.settings import MsaSettings

MAX_REGIONS = 1000
MAX_B_TIMES_DEPTH = 450  # above it, the weights exceed the range of float64
DETECTOR_MODULE = "lesionflow.methods.msa.kernel.detector"


def check_analysis(settings: MsaSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if the region count, depth, samples or job count are out of range."""
    cohort = context.cohorts[settings.cohort]
    check_region_count(cohort, MAX_REGIONS)
    errors, graphs = ErrorCollector(), build_task_graphs(settings, context)
    with errors.collect():
        _check_depth(settings, cohort.damage.shape[1], graphs)
    with errors.collect():
        check_samples(cohort, settings.score)
    errors.raise_if_any()
    job_count = sum(graph.job_count for graph in graphs)
    check_resource_limits(0, job_count, "Increase `chunk_size` or `block_size`.")


def create_plan(settings: MsaSettings, context: AnalysisContext) -> Plan:
    graphs = build_task_graphs(settings, context)

    def summarise(load_result: ResultLoader, threads: int) -> Result:
        from lesionflow.methods.msa.kernel.tables import build_result

        return build_result(graphs, load_result, context, threads)

    summary_cost = Cost.for_job(
        sum(graph.summary_seconds for graph in graphs), max(graph.summary_bytes for graph in graphs)
    )
    tasks = [
        task
        for graph in graphs
        for task in (graph.predictor_task, graph.shapley_task, *graph.replicate_tasks)
    ]
    return Plan(tasks, summarise, summary_cost)


def create_detector(settings: MsaSettings, context: AnalysisContext) -> DetectorSpec:
    if settings.orderings:
        raise InputError("the kernel predictor cannot be simulated with `orderings`. Use `depth`.")
    [graph] = build_task_graphs(settings, context)
    # Shard sizes do not affect the result, so they must not affect the task id.
    detector_settings = settings.to_dict() | {"chunk_size": None, "block_size": None}
    args = {"data": graph.kernel_args["data"], "settings": detector_settings, "seed": context.seed}
    depths = range(1, min(graph.depth, graph.damage.shape[1] - 1) + 1)
    layers = {f"layer{depth}": graph.create_layer_tasks(depth) for depth in depths}
    if settings.inference == "published":
        seconds_per_score = 2e-5 * graph.replicate_count
    else:
        seconds_per_score = graph.permutation_test_seconds
    return DetectorSpec(
        f"{DETECTOR_MODULE}.detect_regions",
        args | layers,
        seconds_per_score + 0.005,
        graph.summary_bytes + 200e6,
    )


def _check_depth(settings: MsaSettings, region_count: int, graphs: list[KernelTaskGraph]) -> None:
    settings.check_depth(region_count)
    if settings.orderings:
        seconds = sum(graph.estimate_seconds() for graph in graphs)
        check_resource_limits(seconds, 0, "Decrease `orderings`.")
        return
    depth = settings.get_depth(region_count)
    _check_core_hours(depth, region_count, graphs)
    if settings.b * depth > MAX_B_TIMES_DEPTH:
        raise InputError(
            f"`b` times `depth` must be at most {MAX_B_TIMES_DEPTH}; got b={settings.b:g}, "
            f"depth={depth}. Decrease `b` or `depth`."
        )


def _check_core_hours(depth: int, region_count: int, graphs: list[KernelTaskGraph]) -> None:
    def estimate_hours(max_depth: int) -> float:
        return sum(graph.estimate_seconds(max_depth) for graph in graphs) / 3600

    if estimate_hours(depth) <= MAX_CORE_HOURS:
        return
    candidates = range(2, min(depth, 60) + 1)
    feasible_depth = max(
        (candidate for candidate in candidates if estimate_hours(candidate) <= MAX_CORE_HOURS),
        default=1,
    )
    coalition_count = sum(comb(region_count, size) for size in range(1, depth + 1))
    raise InputError(
        f"depth {depth} of {region_count} regions requires "
        f"{float(min(coalition_count, 10**300)):.1e} coalitions per replicate: about "
        f"{format_duration(estimate_hours(depth) * 3600)} on one core, and the limit is "
        f"{MAX_CORE_HOURS:,} hours. `depth: {feasible_depth}` would fit "
        f"({format_duration(estimate_hours(feasible_depth) * 3600)}), or use `orderings`."
    )
