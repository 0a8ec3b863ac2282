"""Prognosis on a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from lesionflow.api.arguments import check_keywords
from lesionflow.api.docstrings import document_parameters
from lesionflow.api.execution import run_analysis
from lesionflow.api.results import (
    PrognosisResult,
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
from lesionflow.methods.prognosis.settings import PrognosisSettings

Target = Literal["score", "chronic_z", "z_difference", "recovery"]


@check_keywords
@document_parameters(PrognosisSettings)
def prognosis(
    data: pd.DataFrame,
    *,
    scores: Mapping[str, ScoreScale],
    score: Names | None = None,
    predictors: Names,
    regions: Sequence[str] | RegionRange | None = None,
    unit: Unit | None = None,
    masks: MaskCollection | None = None,
    mask_threshold: float | None = None,
    admit: Admissible | Sequence[Admissible] | None = None,
    roi: ImageLike | None = None,
    atlas: ImageLike | None = None,
    labels: Labels | None = None,
    acute: Names | None = None,
    target: Target | Sequence[Target] = ("score",),
    group: str | None = None,
    controls: str | None = None,
    selection: Literal["forward", "full"] = "forward",
    components: float | str | Sequence[float | str] = (0.7, "f_test"),
    min_patients: int = 1,
    transform: Literal["cube_root", "square_root", "none"] = "cube_root",
    repeats: int = 3,
    folds: int = 5,
    inner_folds: int = 4,
    log2_c: Mapping[str, int] | None = None,
    log2_gamma: Mapping[str, int] | None = None,
    epsilon: float = 0.1,
    permutations: int = 200,
    alpha: float = 0.05,
    coverage: float = 0.9,
    block_size: int | None = None,
    figures: Names | None = None,
    id: str | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    select: Mapping[str, Any] | None = None,
    exclude: Sequence[str] | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> PrognosisResult:
    """Predict an outcome by support vector regression, in nested cross-validation.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    PrognosisResult
        The held-out accuracy in `models`, and a model for `lesionflow.predict`.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    References
    ----------
    Röhrig, Wiesen, Li and Karnath.

    Examples
    --------
    >>> scores = {"motor": {"best": 66, "worst": 0}}
    >>> result = lesionflow.prognosis(table, scores=scores, predictors=["lesion_volume"], masks=masks)
    >>> result.summary["r2"]
    """
    return run_analysis(PrognosisSettings, PrognosisResult, locals())
