"""Ground-truth simulation on a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from lesionflow.api.arguments import check_keywords
from lesionflow.api.docstrings import document_parameters
from lesionflow.api.execution import run_analysis
from lesionflow.api.results import (
    SimulationResult,
)
from lesionflow.api.types import (
    Admissible,
    ImageLike,
    Labels,
    MaskCollection,
    RegionRange,
    Unit,
)
from lesionflow.methods.simulation.settings import Rule, SimulationSettings


@check_keywords
@document_parameters(SimulationSettings)
def simulation(
    data: pd.DataFrame,
    *,
    regions: Sequence[str] | RegionRange | None = None,
    unit: Unit | None = None,
    masks: MaskCollection | None = None,
    mask_threshold: float | None = None,
    admit: Admissible | Sequence[Admissible] | None = None,
    atlas: ImageLike | None = None,
    labels: Labels | None = None,
    methods: Mapping[str, Mapping[str, Any]] | None = None,
    models: int = 120,
    network_size: int | Sequence[int] = (3,),
    rule: Rule | Sequence[Rule] = ("mean", "none"),
    noise: float | Sequence[float] = (0.25,),
    patients: int | Literal["all"] | Sequence[int | Literal["all"]] = ("all",),
    alpha: float = 0.05,
    id: str | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    select: Mapping[str, Any] | None = None,
    exclude: Sequence[str] | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> SimulationResult:
    """Simulate scores from known regions on these lesions, and measure what each method finds.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    SimulationResult
        Each method's error rates in `overall`, and by grid cell in `cells`.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    References
    ----------
    Ofir-Geva, Meilijson, Frenkel-Toledo and Soroker (2022), doi:10.1002/hbm.26105.

    Examples
    --------
    >>> result = lesionflow.simulation(table, masks=masks, atlas=atlas, models=20)
    >>> result.overall
    """
    return run_analysis(SimulationSettings, SimulationResult, locals())
