"""The settings of `method: msa`."""

import json
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lesionflow.core.settings import Name, ZeroOrMore
from lesionflow.exceptions import InputError, format_suggestion
from lesionflow.methods.base import ScoreAnalysis

DEFAULT_DEPTH = 5  # the most accurate depth in the simulation of Ofir-Geva et al. (2022)
_GAME_KEYS = [
    "depth",
    "orderings",
    "resampling",
    "bootstrap",
    "block_size",
    "interactions",
    "comparisons",
    "tolerance",
]
PREDICTOR_KEYS = {
    "kernel": [*_GAME_KEYS, "scaling", "b", "cap", "inference", "chunk_size"],
    "sparse": ["inclusion", "steps", "folds"],
    "svm": [*_GAME_KEYS, "parameters"],
    "svr": [*_GAME_KEYS, "scaling", "parameters"],
    "sklearn": [*_GAME_KEYS, "scaling", "parameters", "estimator"],
}
SVM_PARAMETERS = {"svm": ["C"], "svr": ["C", "epsilon", "gamma"]}
MAX_SVM_PARAMETER = 10_000
_JSON_LITERALS = {"True": "true", "False": "false", "None": "null"}


class MsaSettings(ScoreAnalysis):
    """Multi-perturbation Shapley analysis."""

    public_tables = ("regions", "depths", "pairs", "interactions", "comparisons")

    method: Literal["msa"] = "msa"
    """The value `msa` selects multi-perturbation Shapley analysis."""
    predictor: Literal["kernel", "sparse", "svm", "svr", "sklearn"] = "kernel"
    """The predictor is the model that estimates the score for lesion patterns that no participant has.
    `kernel` weights participants by the similarity of their damage, `sparse` averages over small
    networks of regions, `svm` and `svr` are support vector classification and regression, and
    `sklearn` uses the regressor named in `estimator`."""
    depth: int | Literal["full"] | None = None
    """The perturbation depth is the maximum number of regions lesioned at once; `full` gives the exact
    Shapley value. The default is 5, or the number of regions if that is smaller. For `svm`, `svr` and
    `sklearn` the default is `full` for up to 12 regions, and 200 `orderings` for more."""
    orderings: int | None = Field(None, ge=10, le=1_000_000)
    """This number of random orderings of the regions is sampled to estimate the full Shapley value. It
    cannot be combined with `depth` or `interactions`."""
    interactions: bool = False
    """If true, the exact interaction of each pair of regions is also computed, for up to 22 regions. It
    is positive for synergy and negative for redundancy."""
    comparisons: bool = False
    """If true, four other measures of a region's importance are also computed: median lesion overlap,
    regional lesion-symptom mapping (VLSM), the correlation of damage with the deficit (VLSC), and the
    increase in prediction error when the region is omitted (MAPP)."""
    tolerance: float = Field(3.0, ge=0)
    """A leave-one-out prediction counts as accurate if its absolute error is at most this number of
    score points."""
    estimator: Name | None = None
    """For `predictor: sklearn`, this is the class name of a scikit-learn regressor, such as
    `RandomForestRegressor`."""
    parameters: dict[Name, Any] = {}
    """These hyperparameters are passed to the predictor. `sklearn` accepts the arguments of `estimator`.
    `svm` accepts `C` (default 1). `svr`, which rescales scores to the range 0 to 1, accepts `C` (default
    1), `epsilon` (default 0.05) and `gamma` (default 0, which selects a linear kernel)."""
    scaling: Literal["max", "none", "rounded"] = "max"
    """Each region's damage is rescaled before prediction: `max` divides it by its maximum in the sample,
    `none` leaves it unchanged, and `rounded` rounds it to the nearest 10% before dividing."""
    b: float = Field(15.0, gt=0, le=100)
    """This is the decay rate of the kernel predictor: a participant's weight is `exp(-b * d)`, where `d`
    is the squared distance between their damage and the lesion pattern being predicted."""
    cap: float | None = Field(None, gt=0)
    """This is an upper limit on the squared distance in the kernel predictor. By default there is no
    limit; the toolbox of Ofir-Geva et al. (2022) uses 5."""
    resampling: Literal["bootstrap", "jackknife"] = "bootstrap"
    """Standard errors are estimated by this resampling scheme: `bootstrap` draws participants with
    replacement, and `jackknife` omits one participant at a time."""
    bootstrap: int = Field(1000, ge=0, le=20_000)
    """This is the number of bootstrap replicates. With 0, Shapley values are computed without confidence
    intervals, and the kernel predictor tests no region."""
    inference: Literal["permutation", "published"] = "permutation"
    """This selects the kernel predictor's significance test. `permutation` compares each region with
    permuted scores. `published` is the test of Ofir-Geva et al. (2022), which detects regions in most
    datasets with permuted scores; use it only to reproduce published work."""
    permutations: int | None = Field(None, ge=100, le=1_000_000)
    """This is the number of permutations of the scores in the significance tests. The default is 10,000,
    or 200 per region if that is more, for `kernel`; 2,000 for `sparse`; and 1,000 for the other
    predictors."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """This is the significance level for each score. Intervals have a coverage of 1 - alpha."""
    min_patients: int = Field(3, ge=1)
    """A region that is damaged in fewer than this number of participants is reported as not
    assessable."""
    covariates: ZeroOrMore[Name] = []
    """The analysis adjusts for these columns of the participants table, such as `[age, lesion_volume]`.
    Only the sparse predictor accepts covariates."""
    inclusion: float = Field(0.4, gt=0, lt=1)
    """The sparse predictor detects a region only if its posterior probability of belonging to the
    network exceeds this threshold."""
    steps: int | None = Field(None, ge=2000, le=10**8)
    """This is the number of steps in each Markov chain of the sparse predictor. It is doubled up to three
    times until the chains converge. The default is 1,000 per region, and at least 25,000."""
    folds: int = Field(10, ge=2, le=100)
    """This is the number of cross-validation folds used to measure the sparse predictor's accuracy."""
    chunk_size: int | None = Field(None, ge=1)
    """This is the number of coalitions (sets of lesioned regions) per job. By default a job takes about
    five minutes."""
    block_size: int | None = Field(None, ge=1)
    """This is the number of replicates per job. By default a job takes about five minutes and has at
    most 1,000 replicates."""

    @field_validator("depth", mode="before")
    @classmethod
    def _validate_depth(cls, depth: Any) -> Any:
        if depth in (None, "full") or (str(depth).isdecimal() and int(depth) > 0):
            return depth
        raise ValueError(f"{depth!r} is not a depth. Set `depth` to a positive integer or 'full'.")

    @field_validator("cap", mode="before")
    @classmethod
    def _parse_cap(cls, cap: Any) -> Any:
        return None if cap in ("none", "None") else cap

    @field_validator("parameters")
    @classmethod
    def _parse_parameters(cls, value: Any) -> Any:
        """Convert numbers, booleans and None recursively, since config values arrive as strings."""
        if isinstance(value, dict):
            return {key: cls._parse_parameters(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cls._parse_parameters(item) for item in value]
        try:
            return json.loads(_JSON_LITERALS.get(value, value))
        except (TypeError, ValueError):
            return value

    @model_validator(mode="after")
    def _validate_predictor(self) -> Self:
        if self.predictor == "sklearn" and not self.estimator:
            raise ValueError(
                "`predictor: sklearn` requires an `estimator`, such as RandomForestRegressor."
            )
        if self.predictor in SVM_PARAMETERS:
            _check_svm_parameters(self.predictor, self.parameters)
        if self.orderings and (self.depth or self.interactions):
            raise ValueError(
                "`orderings` cannot be combined with `depth` or `interactions`. Remove one."
            )
        if self.interactions and self.predictor == "svr" and not self.parameters.get("gamma"):
            raise ValueError("a linear SVR has no interactions. Add `parameters: {gamma: 1}`.")
        if self.interactions and self.depth not in (None, "full") and self.predictor != "kernel":
            raise ValueError(f"`interactions` requires `depth: full`; got depth {self.depth}.")
        return self

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        min_replicates = 20 if self.inference == "published" else 2
        if self.resampling == "bootstrap" and 0 < self.bootstrap < min_replicates:
            raise ValueError(
                f"`bootstrap` must be 0 or at least {min_replicates} with "
                f"`inference: {self.inference}`; got {self.bootstrap}."
            )
        if self.covariates and self.predictor != "sparse":
            raise ValueError(
                f"the {self.predictor} predictor takes no covariates. Use `predictor: sparse`, or "
                "remove `covariates`; the report shows the score's correlation with total damage."
            )
        all_keys = {key for keys in PREDICTOR_KEYS.values() for key in keys}
        unused_keys = all_keys - set(PREDICTOR_KEYS[self.predictor])
        self.check_unused_settings(sorted(unused_keys), f"to the {self.predictor} predictor")
        return self

    def get_depth(self, region_count: int) -> int:
        """Return `depth` as an integer, resolving `full` and the kernel predictor's default."""
        if self.depth == "full" or self.orderings:
            return region_count
        return self.depth or min(DEFAULT_DEPTH, region_count)

    def check_depth(self, region_count: int) -> None:
        """Raise `InputError` if `depth` exceeds `region_count`."""
        if self.get_depth(region_count) > region_count:
            raise InputError(
                f"depth {self.depth} is above the cohort's {region_count} regions. Decrease `depth`."
            )

    def get_replicate_count(self, participant_count: int) -> int:
        return participant_count if self.resampling == "jackknife" else self.bootstrap

    def get_permutation_count(self, region_count: int) -> int:
        """Return `permutations`, or the kernel predictor's default."""
        return self.permutations or max(10_000, 200 * region_count)

    def get_column_names(self) -> list[str]:
        return self.covariates


def _check_svm_parameters(predictor: str, parameters: dict[str, Any]) -> None:
    valid_names = SVM_PARAMETERS[predictor]
    for name, value in parameters.items():
        if name not in valid_names:
            raise ValueError(
                f"{name!r} is not a parameter of the {predictor} predictor. "
                f"{format_suggestion(name, valid_names)}"
            )
        is_in_range = isinstance(value, int | float) and 0 <= value <= MAX_SVM_PARAMETER
        if not is_in_range or (name == "C" and value == 0):
            raise ValueError(
                f"the parameter {name!r} must be a positive number up to {MAX_SVM_PARAMETER:,}; "
                f"got {value!r}."
            )
