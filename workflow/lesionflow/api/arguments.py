"""Validation of Python arguments, and the cohort that they describe."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from lesionflow.compute.threads import get_cpu_count
from lesionflow.core.cohort import Cohort
from lesionflow.core.settings import Scale
from lesionflow.core.spatial import Atlas
from lesionflow.exceptions import InputError, format_suggestion
from lesionflow.inputs.atlases.builder import read_atlas
from lesionflow.inputs.cohort.from_python import (
    IN_MEMORY_PATTERN,
    convert_image_argument,
    load_cohort_from_arguments,
)
from lesionflow.inputs.cohort.image_settings import LabelFile
from lesionflow.inputs.cohort.loader import CohortRequest
from lesionflow.inputs.cohort.settings import CohortSettings
from lesionflow.inputs.tables.reader import convert_frame_to_table
from lesionflow.inputs.tables.table import Table

P = ParamSpec("P")
R = TypeVar("R")
# The keywords of scikit-learn and nilearn that have another name here.
FOREIGN_KEYWORDS = {"n_jobs": "cores", "random_state": "seed", "n_perm": "permutations"}
# By argument, the other argument without which it has no effect.
PREREQUISITES = {
    "mask_threshold": "masks",
    "admit": "masks",
    "roi": "masks",
    "extraction": "timeseries",
    "labels": "atlas",
}


def check_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` so that an unknown or missing argument raises `InputError`."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in sorted(kwargs.keys() - signature.parameters.keys()):
            hint = format_suggestion(FOREIGN_KEYWORDS.get(name, name), signature.parameters)
            raise InputError(f"`{name}` is not an argument of {function.__name__}(). {hint}")
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise InputError(f"{function.__name__}(): {error}.") from None
        return function(*args, **kwargs)

    return call


def check_integer(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
    return int(value)


def resolve_core_count(cores: Any) -> int:
    is_all = cores is None or (isinstance(cores, Integral) and cores == -1)
    return get_cpu_count() if is_all else check_integer("cores, other than -1 for all,", cores, 1)


def convert_to_builtin(value: Any) -> Any:
    """Convert tuples, ranges and NumPy or pandas containers to what a config would hold."""
    if isinstance(value, np.generic | np.ndarray | pd.Index | pd.Series):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range) else value


def parse_scales(scores: Any) -> dict[str, Scale]:
    if not isinstance(scores, Mapping | None):
        raise InputError(
            'scores must map each column to its scale, as in {"motor": {"best": 66, "worst": 0}}; '
            f"got {scores!r}."
        )
    return {name: Scale.parse(scale, f"scores.{name}") for name, scale in (scores or {}).items()}


def convert_data(data: Any, id_name: Any) -> Table:
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"data must be a DataFrame with a row per participant; got {type(data).__name__}."
        )
    if not isinstance(id_name, str | None):
        raise InputError(f"id must be the name of a column; got {id_name!r}.")
    return convert_frame_to_table(data, id_name)


def load_atlas(image: Any, labels: Any) -> Atlas:
    source = convert_image_argument(image, "atlas")
    has_names = isinstance(labels, Mapping) and all(isinstance(key, Integral) for key in labels)
    return read_atlas(
        source, labels if labels is None or has_names else LabelFile.parse(labels, "labels")
    )


def build_cohort(
    arguments: Mapping[str, Any], scales: dict[str, Scale], columns: list[str], threads: int
) -> Cohort:
    """Load the cohort of a call. `arguments` has only those that are not None."""
    for name, prerequisite in PREREQUISITES.items():
        if name in arguments and prerequisite not in arguments:
            raise InputError(f"`{name}` does not apply without `{prerequisite}`. Remove it.")
    table = convert_data(arguments.get("data"), arguments.get("id"))
    request = CohortRequest(
        settings=_parse_cohort_settings(arguments), scales=scales, columns=columns
    )
    atlas = (
        load_atlas(arguments["atlas"], arguments.get("labels")) if "atlas" in arguments else None
    )
    files = arguments.get("masks", arguments.get("timeseries"))
    return load_cohort_from_arguments(
        request, table, files, atlas, threads, roi=arguments.get("roi")
    )


def _parse_cohort_settings(arguments: Mapping[str, Any]) -> CohortSettings:
    sources: dict[str, Any] = {}
    if "masks" in arguments:
        threshold, admit = arguments.get("mask_threshold"), arguments.get("admit", [])
        sources["lesions"] = {"masks": IN_MEMORY_PATTERN, "threshold": threshold, "admit": admit}
    if "timeseries" in arguments:
        if not isinstance(extraction := arguments.get("extraction", {}), Mapping):
            raise InputError(f"extraction must be a mapping of settings; got {extraction!r}.")
        sources["timeseries"] = {"files": IN_MEMORY_PATTERN, **extraction}
    if "regions" in arguments or "unit" in arguments:
        sources["damage"] = {"unit": arguments.get("unit"), "regions": arguments.get("regions")}
    if len(sources) != 1:
        raise InputError(
            "give exactly one source of brain data: `regions` with `unit`, or `masks`, or `timeseries`."
        )
    criteria = {key: arguments[key] for key in ("recode", "select", "exclude") if key in arguments}
    return CohortSettings.parse({"participants": IN_MEMORY_PATTERN, **sources, **criteria})
