"""Functional anomaly mapping on a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from lesionflow.api.arguments import check_keywords
from lesionflow.api.docstrings import document_parameters
from lesionflow.api.execution import run_analysis
from lesionflow.api.results import (
    AnomalyResult,
)
from lesionflow.api.types import (
    ImageLike,
    Labels,
    Names,
    PathLike,
)
from lesionflow.methods.anomaly.settings import AnomalySettings


@check_keywords
@document_parameters(AnomalySettings)
def anomaly(
    data: pd.DataFrame,
    *,
    timeseries: PathLike | Mapping[str, Any],
    group: str,
    controls: str,
    extraction: Mapping[str, Any] | None = None,
    atlas: ImageLike | None = None,
    labels: Labels | None = None,
    scaling: Literal["person", "region"] = "person",
    C: float = 1.0,
    epsilon: float = 0.1,
    permutations: int = 5000,
    v: int = 1,
    alpha: float = 0.05,
    top: float = 0.2,
    subgroups: Names = (),
    classify: Names | None = None,
    splits: int = 1000,
    split_permutations: int = 1000,
    block_size: int | None = None,
    id: str | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    select: Mapping[str, Any] | None = None,
    exclude: Sequence[str] | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> AnomalyResult:
    """Map where resting-state time series differ from those of controls.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    AnomalyResult
        Each participant's map in `individual`, and each group's test in `regions`.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    References
    ----------
    Gholipour et al., for functional anomaly mapping.

    Examples
    --------
    >>> result = lesionflow.anomaly(
    ...     table, timeseries="series/{id}.tsv", group="diagnosis", controls="healthy"
    ... )
    """
    return run_analysis(AnomalySettings, AnomalyResult, locals())
