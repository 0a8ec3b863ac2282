"""Choosing a method by its name."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from lesionflow.api.anomaly import anomaly
from lesionflow.api.decoding import decoding
from lesionflow.api.mapping import svr_lsm, vlsm
from lesionflow.api.msa import msa
from lesionflow.api.prognosis import prognosis
from lesionflow.api.results import AnalysisResult
from lesionflow.api.simulation import simulation
from lesionflow.exceptions import InputError, format_suggestion

FUNCTIONS: dict[str, Callable[..., AnalysisResult]] = {
    "msa": msa,
    "vlsm": vlsm,
    "svr_lsm": svr_lsm,
    "decoding": decoding,
    "prognosis": prognosis,
    "anomaly": anomaly,
    "simulation": simulation,
}


def analyse(method: str, data: pd.DataFrame, **arguments: Any) -> AnalysisResult:
    """Call the function of a method that is given by name.

    Parameters
    ----------
    method
        The name of a function, such as ``"msa"`` or ``"vlsm"``.
    data
        A table with a row per participant.
    **arguments
        The other arguments of that function. ``help(lesionflow.msa)`` lists those of `msa`.

    Returns
    -------
    AnalysisResult
        The result of that function.

    Raises
    ------
    InputError
        If `method`, an argument or the data are invalid.
    """
    if not isinstance(method, str) or method not in FUNCTIONS:
        raise InputError(f"{method!r} is not a method. {format_suggestion(method, FUNCTIONS)}")
    return FUNCTIONS[method](data, **arguments)
