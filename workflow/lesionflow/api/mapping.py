"""VLSM and SVR-LSM on a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from lesionflow.api.arguments import check_keywords
from lesionflow.api.docstrings import document_parameters
from lesionflow.api.execution import run_analysis
from lesionflow.api.results import (
    SvrLsmResult,
    VlsmResult,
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
from lesionflow.methods.vlsm.settings import SvrLsmSettings, VlsmSettings


@check_keywords
@document_parameters(VlsmSettings)
def vlsm(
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
    test: Literal["t", "welch", "brunner_munzel", "regression", "liebermeister"] = "t",
    cutoff: float | None = None,
    level: Literal["voxel", "region"] | None = None,
    min_patients: int = 10,
    covariates: Names = (),
    volume_correction: Literal["none", "regress", "dtlvc"] = "none",
    correction: Literal["fwer", "continuous_fwer", "cluster", "fdr", "bonferroni"] = "fwer",
    v: int = 1,
    cluster_p: float = 0.001,
    permutations: int = 1000,
    alpha: float = 0.05,
    block_size: int | None = None,
    figures: Names | None = None,
    id: str | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    select: Mapping[str, Any] | None = None,
    exclude: Sequence[str] | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> VlsmResult:
    """Test each voxel or region for an association between damage and a worse score.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    VlsmResult
        The tables `regions` and `clusters`, and the maps ``stat`` and ``stat_detected``.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    References
    ----------
    Bates et al. (2003), for voxel-based lesion-symptom mapping.

    Examples
    --------
    >>> scores = {"motor": {"best": 66, "worst": 0}}
    >>> result = lesionflow.vlsm(table, scores=scores, masks="masks/{id}.nii.gz")
    >>> nilearn.plotting.plot_stat_map(result.get_image("stat", score="motor"))
    """
    return run_analysis(VlsmSettings, VlsmResult, locals())


@check_keywords
@document_parameters(SvrLsmSettings)
def svr_lsm(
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
    C: float = 1.0,
    gamma: float = 2.0,
    epsilon: float = 0.1,
    folds: int = 10,
    level: Literal["voxel", "region"] | None = None,
    min_patients: int = 10,
    covariates: Names = (),
    volume_correction: Literal["none", "regress", "dtlvc"] = "dtlvc",
    correction: Literal["fwer", "continuous_fwer", "cluster", "fdr", "bonferroni"] = "fwer",
    v: int = 1,
    cluster_p: float = 0.001,
    permutations: int = 1000,
    alpha: float = 0.05,
    block_size: int | None = None,
    figures: Names | None = None,
    id: str | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    select: Mapping[str, Any] | None = None,
    exclude: Sequence[str] | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> SvrLsmResult:
    """Map a score on all voxels or regions at once, by support vector regression.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    SvrLsmResult
        As for `vlsm`, with the cross-validated `predictions`.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    References
    ----------
    Zhang et al. (2014), for SVR-LSM.

    Examples
    --------
    >>> scores = {"motor": {"best": 66, "worst": 0}}
    >>> result = lesionflow.svr_lsm(table, scores=scores, masks="masks/{id}.nii.gz")
    >>> result.clusters
    """
    return run_analysis(SvrLsmSettings, SvrLsmResult, locals())
