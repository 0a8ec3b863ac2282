"""Running a method in this process, through the task graph that the workflow's rules use."""

from collections.abc import Mapping
from typing import Any, TypeVar

from lesionflow.api.arguments import (
    build_cohort,
    check_integer,
    convert_to_builtin,
    parse_scales,
    resolve_core_count,
)
from lesionflow.api.results import AnalysisResult
from lesionflow.compute.tasks import create_local_executor
from lesionflow.core.settings import Scale
from lesionflow.exceptions import InputError
from lesionflow.methods.base import Analysis, AnalysisContext

COHORT_NAME = "data"
R = TypeVar("R", bound=AnalysisResult)


def run_analysis(model: type[Analysis], result_type: type[R], keywords: Mapping[str, Any]) -> R:
    """`keywords` are all arguments of a public function. None stands for the default."""
    seed, threads = (
        check_integer("seed", keywords["seed"], 0),
        resolve_core_count(keywords["cores"]),
    )
    arguments = {name: convert_to_builtin(v) for name, v in keywords.items() if v is not None}
    scales = parse_scales(arguments.get("scores"))
    settings = _parse_settings(model, arguments, scales)
    cohort = build_cohort(
        arguments,
        {name: scales[name] for name in settings.get_score_names()},
        settings.get_column_names(),
        threads,
    )
    plan = settings.create_plan(AnalysisContext({COHORT_NAME: cohort}, scales, seed))
    return result_type.from_result(plan.summarise(create_local_executor(threads), threads))


def _parse_settings(
    model: type[Analysis], arguments: Mapping[str, Any], scales: Mapping[str, Scale]
) -> Analysis:
    values = {name: arguments[name] for name in model.model_fields if name in arguments}
    if "score" in model.model_fields and "score" not in values:
        acute = values.get("acute", [])
        acute_names = acute if isinstance(acute, list) else [acute]
        values["score"] = [name for name in scales if name not in acute_names]
    settings = model.parse({"cohort": COHORT_NAME, **values})
    for name in sorted(set(settings.get_score_names()) - set(scales)):
        raise InputError(f"{name!r} needs its scale under `scores`.")
    return settings
