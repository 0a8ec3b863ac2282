"""The settings of `method: decoding`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lesionflow.core.settings import Name, OneOrMore, ZeroOrMore
from lesionflow.methods.base import ScoreAnalysis

REGION_FEATURES = ("regions", "pairs", "triples")  # combinations of 1, 2 and 3 regions


class DecodingSettings(ScoreAnalysis):
    """Classify participants as with or without a deficit, by support vector machines."""

    public_tables = ("regions", "combinations", "contributions", "orders", "redundancy")

    method: Literal["decoding"] = "decoding"
    """The value `decoding` selects this method."""
    score: ZeroOrMore[Name] = []
    """These scores, named under `scores`, are each split into deficit and no deficit. Give one name
    or a list, and either this setting or `deficit`."""
    cutoff: float | None = None
    """A score equal to or worse than this value counts as a deficit. A score with only two values
    needs no cutoff."""
    deficit: Name | None = None
    """This column of the participants table has two values, which mark the presence and the absence
    of a deficit."""
    present: Name | None = None
    """This value of the `deficit` column means that the deficit is present. It is not needed for 1
    and 0, yes and no, or true and false."""
    features: OneOrMore[Literal["brain", "voxels", "regions", "pairs", "triples"]] | None = None
    """Classifiers are fitted on these kinds of features, and always on lesion size: the whole
    `brain`, single `voxels`, single `regions`, and `pairs` or `triples` of regions. The default is
    `brain`, and with an atlas also `regions` and `pairs`. `pairs` includes `regions`, and `triples`
    includes both."""
    with_size: bool = True
    """If true, every classifier is fitted a second time, with lesion size as an additional
    feature."""
    kernel: Literal["linear", "rbf"] = "linear"
    """The support vector machine uses this kernel: linear, or radial basis function (`rbf`). Each
    region, and lesion size, is scaled to a variance of 1, and the `rbf` kernel's gamma is 1 divided
    by their number."""
    C: OneOrMore[Annotated[float, Field(gt=0, le=1e4)]] = [1.0]
    """The support vector machine penalises a training error by this cost, so a larger value
    regularises less. From a list, three inner cross-validation folds select one value."""
    min_patients: int = Field(5, ge=2)
    """A region or a single voxel is decoded only if at least this number of participants have
    damage in it."""
    folds: int = Field(5, ge=2, le=100)
    """The stratified cross-validation has this number of folds."""
    repeats: int = Field(10, ge=1, le=1000)
    """The observed accuracy is averaged over this number of cross-validations, each with different
    folds. Each permutation is cross-validated once."""
    permutations: int = Field(200, ge=20, le=100_000)
    """The null distribution of the accuracy is estimated from this number of permutations of the
    deficit labels."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The family-wise error rate, over all sets of features that are decoded, is controlled at this
    level."""
    block_size: int | None = Field(None, ge=1)
    """Each job computes this number of permutations or repeats. By default a job takes about five
    minutes."""
    chunk_size: int = Field(2000, ge=1)
    """Each job decodes at most this number of feature combinations."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if bool(self.score) == bool(self.deficit):
            raise ValueError("give either `score` or `deficit`.")
        if self.deficit:
            self.check_unused_settings(["cutoff"], "to `deficit`")
        else:
            self.check_unused_settings(["present"], "to `score`")
        if "voxels" in (self.features or []) and len(self.C) > 1:
            raise ValueError(
                f"`voxels` requires a single value of `C`; got {self.C}. Remove the others."
            )
        if self.permutations + 1 < 1 / self.alpha:
            raise ValueError(
                f"alpha={self.alpha:g} needs at least {1 / self.alpha:.0f} `permutations`; "
                f"got {self.permutations}."
            )
        return self

    def get_column_names(self) -> list[str]:
        return [self.deficit] if self.deficit else []
