"""The settings of `method: anomaly`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from lesionflow.core.settings import Name, ZeroOrMore
from lesionflow.methods.base import Analysis


class AnomalySettings(Analysis):
    """Map the regions in which resting-state time series differ from those of controls."""

    public_tables = ("regions", "normal_range", "top_regions", "importance")
    private_tables = ("left_out", "individual", "projection")
    uses_series = True

    method: Literal["anomaly"] = "anomaly"
    """The value `anomaly` selects this method."""
    cohort: Name
    """The analysis uses this cohort, which is named under `cohorts` and has `timeseries`."""
    group: Name
    """This column of the participants table assigns the groups. Each of its values, except that of
    the controls, is a group of patients."""
    controls: Name
    """This value of the `group` column marks the controls."""
    scaling: Literal["person", "region"] = "person"
    """The time series are scaled from 0 to 1 over all regions of each participant (`person`), or
    within each region (`region`). Scaling within regions removes differences in amplitude."""
    C: float = Field(1.0, gt=0, le=1e4)
    """The support vector regression penalises a training error by this cost, so a larger value
    regularises less."""
    epsilon: float = Field(0.1, ge=0, lt=0.5)
    """The support vector regression ignores training errors up to this size. Its target is 0 for
    controls and 1 for patients."""
    permutations: int = Field(5000, ge=100, le=1_000_000)
    """Each group map is tested against this number of permutations of the patient and control
    labels."""
    v: int = Field(1, ge=1)
    """The threshold is set by the v-th most extreme region of each permutation (continuous
    family-wise error rate), which tolerates v - 1 false positive regions."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The family-wise error rate over regions and groups is controlled at this level."""
    top: float = Field(0.2, gt=0, lt=1)
    """The heat maps count this fraction of each participant's regions, those with the highest
    anomaly."""
    subgroups: ZeroOrMore[Name] = []
    """These columns of the participants table divide the groups further in the heat maps."""
    classify: ZeroOrMore[Name] | None = None
    """These columns of the participants table, such as the side of onset, are predicted from the
    patients' maps. The default is `group`, if the patients differ in it."""
    splits: int = Field(1000, ge=10, le=100_000)
    """Each classification is evaluated on this number of stratified splits into a training half and
    a test half."""
    split_permutations: int = Field(1000, ge=100, le=100_000)
    """Each classification is tested against this number of permutations of the classes, with ten
    splits each."""
    block_size: int | None = Field(None, ge=1)
    """Each job computes this number of permutations of a group map. By default a job takes about
    five minutes."""

    @model_validator(mode="after")
    def _check_distinct_columns(self) -> Self:
        if self.group in self.subgroups:
            raise ValueError(
                f"`subgroups` contains the `group` column {self.group!r}. Remove it from `subgroups`."
            )
        return self

    def get_cohort_names(self) -> list[str]:
        return [self.cohort]

    def get_column_names(self) -> list[str]:
        return list(dict.fromkeys([self.group, *self.subgroups, *(self.classify or [])]))
