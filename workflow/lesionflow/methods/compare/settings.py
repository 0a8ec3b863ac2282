"""The settings of `method: compare`."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from lesionflow.core.settings import Name, OneOrMore
from lesionflow.methods.base import Analysis


class CompareSettings(Analysis):
    """A comparison of two cohorts.

    Their localization indices are compared for each score that has a Shapley analysis with the same
    predictor settings in both cohorts.
    """

    public_tables = ("groups", "localization")

    method: Literal["compare"] = "compare"
    """The value `compare` selects this method."""
    cohorts: OneOrMore[Name] = Field(min_length=2, max_length=2)
    """These two cohorts, named under `cohorts`, are compared. No participant may be in both."""
    columns: list[Name] = []
    """These columns of both participants tables are compared, such as `[age, sex,
    lesion_volume]`."""
    permutations: int = Field(10_000, ge=100, le=1_000_000)
    """This number of random permutations of cohort membership corrects for multiple tests, both of
    `columns` and of the damage in regions that have the same name in both cohorts."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """This significance level applies to the corrected p-values of each family of tests. Confidence
    intervals have coverage 1 - alpha."""

    def get_cohort_names(self) -> list[str]:
        return self.cohorts

    def get_column_names(self) -> list[str]:
        return self.columns

    def get_dependencies(self, others: Mapping[str, Analysis]) -> list[str]:
        return [
            name
            for name, analysis in others.items()
            if analysis.method == "msa" and analysis.get_cohort_names()[0] in self.cohorts
        ]
