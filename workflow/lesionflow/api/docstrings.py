"""The Parameters section of each method's function, written from the settings that validate it."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from lesionflow.methods.base import Analysis

F = TypeVar("F", bound=Callable[..., Any])
LINE_WIDTH = 92
DATA_PARAMETERS = {
    "data": (
        "A table with a row per participant. It holds the ids, the scores and any other "
        "columns that the analysis uses."
    ),
    "scores": (
        'The scale of each column that is a score, such as ``{"fma_ue": {"best": 66, "worst": '
        '0}}`` or ``{"latency": {"better": "lower"}}``.'
    ),
    "score": "The keys of `scores` to analyse. By default all of them.",
    "regions": (
        'The columns of `data` that hold regional damage, as a list or as ``{"from": "M1", '
        '"to": "RoB"}``. Give these with `unit`, or give `masks`.'
    ),
    "unit": "The unit of the damage in `regions`.",
    "masks": (
        "Lesion masks in standard space: a path pattern with ``{id}``, a mapping from id to "
        "image, or a list in the row order of `data`. An image is a path or a nibabel image."
    ),
    "mask_threshold": (
        "The lowest value of a graded mask that counts as lesion. By default half of each "
        "mask's scale."
    ),
    "admit": "The kinds of mask to analyse although they would be left out by default.",
    "roi": (
        "A region of interest, as a mask in standard space, for the predictors "
        "``roi_overlap`` and ``roi_components``."
    ),
    "timeseries": (
        "A path pattern with ``{id}``, or a mapping from id to a path, an array or a "
        "DataFrame of shape (volumes, regions)."
    ),
    "extraction": (
        "For 4-D images, the other settings of a config's ``timeseries``, such as ``confounds``."
    ),
    "atlas": (
        "A label image in standard space. It divides images into regions, and gives the "
        "geometry of regional maps."
    ),
    "labels": (
        "The names of the atlas's regions: a label table's path, a mapping from voxel value "
        "to name, or a config's ``labels`` settings. By default regions are named by number."
    ),
    "id": "The id column of `data`. By default ``participant_id``, or else the index.",
    "recode": 'Replacements by column, such as ``{"age": {"89+": 90}}``.',
    "select": 'The participants to keep, such as ``{"lesion_side": "left", "age": {"min": 18}}``.',
    "exclude": "The ids of participants to leave out.",
    "seed": (
        "The seed of every random draw. The same seed gives the numbers that the workflow gives."
    ),
    "cores": "The number of threads. None or -1 uses all cores. It does not affect the results.",
}


def document_parameters(model: type[Analysis]) -> Callable[[F], F]:
    """Return a decorator that replaces `{parameters}` in a docstring by an entry per parameter."""

    def decorate(function: F) -> F:
        entries = []
        for name, parameter in inspect.signature(function).parameters.items():
            description = DATA_PARAMETERS.get(name) or model.model_fields[name].description or ""
            has_default = parameter.default not in (parameter.empty, None)
            entries.append(f"{name} : default {parameter.default!r}" if has_default else name)
            lines = textwrap.wrap(" ".join(description.split()), LINE_WIDTH)
            entries += [f"    {line}" for line in lines]
        docstring = inspect.getdoc(function) or ""
        function.__doc__ = docstring.replace("{parameters}", "\n".join(entries))
        return function

    return decorate
