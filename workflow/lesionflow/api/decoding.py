"""Decoding on a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from lesionflow.api.arguments import check_keywords
from lesionflow.api.docstrings import document_parameters
from lesionflow.api.execution import run_analysis
from lesionflow.api.results import (
    DecodingResult,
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
from lesionflow.methods.decoding.settings import DecodingSettings

Feature = Literal["brain", "voxels", "regions", "pairs", "triples"]


@check_keywords
@document_parameters(DecodingSettings)
def decoding(
    data: pd.DataFrame,
    *,
    scores: Mapping[str, ScoreScale] | None = None,
    score: Names | None = None,
    regions: Sequence[str] | RegionRange | None = None,
    unit: Unit | None = None,
    masks: MaskCollection | None = None,
    mask_threshold: float | None = None,
    admit: Admissible | Sequence[Admissible] | None = None,
    atlas: ImageLike | None = None,
    labels: Labels | None = None,
    cutoff: float | None = None,
    deficit: str | None = None,
    present: str | None = None,
    features: Feature | Sequence[Feature] | None = None,
    with_size: bool = True,
    kernel: Literal["linear", "rbf"] = "linear",
    C: float | Sequence[float] = (1.0,),
    min_patients: int = 5,
    folds: int = 5,
    repeats: int = 10,
    permutations: int = 200,
    alpha: float = 0.05,
    chunk_size: int = 2000,
    block_size: int | None = None,
    figures: Names | None = None,
    id: str | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    select: Mapping[str, Any] | None = None,
    exclude: Sequence[str] | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> DecodingResult:
    """Classify the presence of a deficit from regions and their combinations.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    DecodingResult
        The accuracy of each set of features in `combinations`, and of each region in `regions`.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    References
    ----------
    Smith, Clithero, Rorden and Karnath (2013).

    Examples
    --------
    >>> result = lesionflow.decoding(table, deficit="neglect", masks=masks, atlas=atlas)
    >>> result.combinations.query("detected")
    """
    return run_analysis(DecodingSettings, DecodingResult, locals())
