"""Multi-perturbation Shapley analysis on a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from lesionflow.api.arguments import check_keywords
from lesionflow.api.docstrings import document_parameters
from lesionflow.api.execution import run_analysis
from lesionflow.api.results import (
    MsaResult,
)
from lesionflow.api.types import (
    Admissible,
    ImageLike,
    Labels,
    MaskCollection,
    Names,
    RegionRange,
    ScoreScale,
    Unit,
)
from lesionflow.exceptions import InputError
from lesionflow.methods.compare import localization
from lesionflow.methods.msa.settings import MsaSettings


@check_keywords
@document_parameters(MsaSettings)
def msa(
    data: pd.DataFrame,
    *,
    scores: Mapping[str, ScoreScale],
    score: Names | None = None,
    regions: Sequence[str] | RegionRange | None = None,
    unit: Unit | None = None,
    masks: MaskCollection | None = None,
    mask_threshold: float | None = None,
    admit: Admissible | Sequence[Admissible] | None = None,
    atlas: ImageLike | None = None,
    labels: Labels | None = None,
    predictor: Literal["kernel", "sparse", "svm", "svr", "sklearn"] = "kernel",
    depth: int | Literal["full"] | None = None,
    orderings: int | None = None,
    interactions: bool = False,
    comparisons: bool = False,
    tolerance: float = 3.0,
    estimator: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    scaling: Literal["max", "none", "rounded"] = "max",
    b: float = 15.0,
    cap: float | None = None,
    resampling: Literal["bootstrap", "jackknife"] = "bootstrap",
    bootstrap: int = 1000,
    inference: Literal["permutation", "published"] = "permutation",
    permutations: int | None = None,
    alpha: float = 0.05,
    min_patients: int = 3,
    covariates: Names = (),
    inclusion: float = 0.4,
    steps: int | None = None,
    folds: int = 10,
    chunk_size: int | None = None,
    block_size: int | None = None,
    figures: Names | None = None,
    id: str | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    select: Mapping[str, Any] | None = None,
    exclude: Sequence[str] | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> MsaResult:
    """Estimate each region's contribution to a score by multi-perturbation Shapley analysis.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    MsaResult
        The Shapley value of each region in `regions`, and with an atlas the map ``shapley``.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    References
    ----------
    Ofir-Geva, Meilijson, Frenkel-Toledo and Soroker (2022), doi:10.1002/hbm.26105.
    Zavaglia et al. (2015), for the SVM predictor and the interactions.

    Examples
    --------
    >>> scores = {"motor": {"best": 66, "worst": 0}}
    >>> result = lesionflow.msa(table, scores=scores, regions=["M1", "S1", "BG"], unit="percent")
    >>> result.regions.query("detected")
    """
    return run_analysis(MsaSettings, MsaResult, locals())


@check_keywords
def compare_localization(first: MsaResult, second: MsaResult, alpha: float = 0.05) -> pd.DataFrame:
    """Test whether a score is more localized in one cohort than in another.

    Parameters
    ----------
    first, second
        Results of `msa` with the kernel predictor and equal settings, from separate participants.
    alpha
        The false discovery rate. Intervals cover 1 - alpha.

    Returns
    -------
    DataFrame
        A row per common score, with both localization indices and the test of their difference.

    Raises
    ------
    InputError
        If the results cannot be compared.
    """
    if not isinstance(first, MsaResult) or not isinstance(second, MsaResult):
        raise InputError("first and second must be results of msa().")
    if not isinstance(alpha, float) or not 0 < alpha < 0.5:
        raise InputError(f"alpha must be between 0 and 0.5; got {alpha!r}.")
    table = localization.compare_localization([first.summary], [second.summary], alpha)
    if table.empty:
        raise InputError("the results need a score in common, the same settings, and replicates.")
    return table
