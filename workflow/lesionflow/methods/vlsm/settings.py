"""The settings of `method: vlsm` and `method: svr_lsm`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from lesionflow.core.settings import Name, ZeroOrMore
from lesionflow.methods.base import ScoreAnalysis


class MapSettings(ScoreAnalysis):
    """The settings that VLSM and SVR-LSM share."""

    public_tables = ("regions", "clusters")

    level: Literal["voxel", "region"] | None = None
    """The unit that is tested is each voxel or each region. The default is `voxel` for a cohort
    with masks, and `region` for a cohort with a damage table."""
    min_patients: int = Field(10, ge=2)
    """A voxel or region is tested only if at least this number of participants have a lesion there,
    and at least this number have none."""
    covariates: ZeroOrMore[Name] = []
    """The tests are adjusted for these columns of the participants table, such as age. The
    residuals of the score are then permuted (the Freedman-Lane method)."""
    volume_correction: Literal["none", "regress", "dtlvc"] = "none"
    """The correction for lesion volume is `none`, `regress`, which adds lesion volume as a
    covariate, or `dtlvc` (direct total lesion volume control), which divides each participant's
    damage by the square root of their lesion volume."""
    correction: Literal["fwer", "continuous_fwer", "cluster", "fdr", "bonferroni"] = "fwer"
    """The correction for multiple tests controls the probability of any false positive (`fwer`,
    `bonferroni`), of `v` or more false positives (`continuous_fwer`) or of any false cluster
    (`cluster`), or the expected fraction of false positives among the detections (`fdr`). All
    except `bonferroni` use permutations."""
    v: int = Field(1, ge=1, le=10_000)
    """With `correction: continuous_fwer`, the threshold comes from the v-th highest statistic of
    each permutation, which tolerates v - 1 false-positive voxels or regions."""
    cluster_p: float = Field(0.001, gt=0, lt=0.5)
    """With `correction: cluster`, adjacent voxels with an uncorrected p-value below this threshold
    form a cluster, whose size is then tested."""
    permutations: int = Field(1000, ge=100, le=1_000_000)
    """This number of random permutations of the scores estimates the null distribution."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """This significance level applies to each score's corrected p-values. Tests are one-sided: they
    detect damage that is associated with worse scores."""
    block_size: int | None = Field(None, ge=1)
    """Each job computes this number of permutations, which does not affect the results. The default
    is the number that takes about five minutes, up to 2,000."""

    @model_validator(mode="after")
    def _check_correction_settings(self) -> Self:
        for key, correction in (("v", "continuous_fwer"), ("cluster_p", "cluster")):
            if self.correction != correction:
                self.check_unused_settings([key], f"without `correction: {correction}`")
        return self

    def get_column_names(self) -> list[str]:
        return self.covariates


class VlsmSettings(MapSettings):
    """Lesion-symptom mapping with a test in each voxel or region."""

    method: Literal["vlsm"] = "vlsm"
    """The value `vlsm` selects this method."""
    test: Literal["t", "welch", "brunner_munzel", "regression", "liebermeister"] = "t"
    """The statistical test compares participants with and without a lesion: `t` assumes equal
    variances, `welch` does not, `brunner_munzel` uses ranks, and `liebermeister` is for scores with
    two values. `regression` uses a region's damaged fraction instead, and equals `t` for voxels."""
    cutoff: float | None = Field(None, gt=0, le=1)
    """A region counts as lesioned if its damaged fraction is at least this value. The default is
    the region's median among the participants with damage there."""

    @model_validator(mode="after")
    def _check_test_settings(self) -> Self:
        if self.test == "liebermeister":
            self.check_unused_settings(
                ["covariates", "volume_correction"], "to the Liebermeister test"
            )
        if self.volume_correction == "dtlvc" and self.test not in ("t", "regression"):
            raise ValueError(
                "`volume_correction: dtlvc` makes damage continuous, so it requires "
                f"`test: regression`; got `test: {self.test}`."
            )
        if self.level == "voxel" or self.test == "regression":
            self.check_unused_settings(["cutoff"], "to voxels or to regression")
        return self


class SvrLsmSettings(MapSettings):
    """Multivariate mapping by support vector regression, on lesions scaled to unit length."""

    method: Literal["svr_lsm"] = "svr_lsm"
    """The value `svr_lsm` selects this method."""
    volume_correction: Literal["none", "regress", "dtlvc"] = "dtlvc"
    """The correction for lesion volume is `dtlvc` (direct total lesion volume control), which
    scales each lesion vector to unit length, `regress`, which also adds lesion volume as a
    covariate, or `none`, which scales all lesions by one factor, to a mean squared length of 1."""
    C: float = Field(1.0, gt=0, le=1e4)
    """The cost parameter is the penalty for a prediction error of one standard deviation of the
    score; lower values regularise more. The customary `C: 30` with `gamma: 5` is much less
    sensitive than the defaults."""
    gamma: float = Field(2.0, ge=0)
    """The coefficient of the radial basis function kernel sets how fast the similarity of two
    lesions decreases with their squared distance. The value 0 selects a linear kernel."""
    epsilon: float = Field(0.1, ge=0)
    """Prediction errors up to this size, in standard deviations of the score, are not penalised."""
    folds: int = Field(10, ge=2, le=100)
    """This number of cross-validation folds is used to estimate the prediction accuracy."""
