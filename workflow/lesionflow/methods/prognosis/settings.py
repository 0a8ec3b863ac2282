"""The settings of `method: prognosis`."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lesionflow.core.settings import Name, OneOrMore, SettingsModel
from lesionflow.methods.base import ScoreAnalysis

ACUTE_SCORE, REGIONAL_DAMAGE, ROI_OVERLAP = "acute_score", "regional_damage", "roi_overlap"
LESION_COMPONENTS, ROI_COMPONENTS = "lesion_components", "roi_components"
COMPONENT_PREDICTORS = (LESION_COMPONENTS, ROI_COMPONENTS)
LOCATION_PREDICTORS = (REGIONAL_DAMAGE, *COMPONENT_PREDICTORS)
COMPONENT_FILTERS = ("f_test", "rank", "mutual_information")


def _parse_component_rule(value: object) -> object:
    try:
        if value in COMPONENT_FILTERS:
            return value
        if 0 < float(str(value)) < 1:
            return float(str(value))
    except ValueError:
        pass
    raise ValueError(
        f"give a fraction of the variance, such as 0.7, or one of {', '.join(COMPONENT_FILTERS)}."
    )


class ExponentRange(SettingsModel):
    """A search grid of powers of two, given by a range of exponents."""

    first: int = Field(alias="from", ge=-20, le=20)
    """The grid starts at 2 to the power of this exponent."""
    last: int = Field(alias="to", ge=-20, le=20)
    """The grid's exponents do not exceed this value."""
    step: int = Field(1, ge=1)
    """Successive exponents differ by this increment."""

    @model_validator(mode="after")
    def _check_ascending(self) -> Self:
        if self.first > self.last:
            raise ValueError(
                f"`from` ({self.first}) is greater than `to` ({self.last}). Swap them."
            )
        return self

    def list_values(self) -> list[float]:
        """Return the powers of two, in ascending order."""
        return [2.0**exponent for exponent in range(self.first, self.last + 1, self.step)]


class PrognosisSettings(ScoreAnalysis):
    """Predict an outcome by support vector regression, in nested cross-validation."""

    public_tables = ("models", "predictors", "components")

    method: Literal["prognosis"] = "prognosis"
    """The value `prognosis` selects this method."""
    predictors: OneOrMore[Name]
    """The models are built from these predictors: columns of the participants table,
    `lesion_volume`, `roi_overlap`, and the location predictors `regional_damage`,
    `lesion_components` and `roi_components`. A model contains at most one location predictor."""
    acute: OneOrMore[Name] | None = None
    """These scores are the tests of `score` measured in the acute phase, in the same order. They
    define the predictor `acute_score`."""
    target: OneOrMore[Literal["score", "chronic_z", "z_difference", "recovery"]] = ["score"]
    """These outcomes are predicted: each `score` unchanged, the mean z-score over all tests
    (`chronic_z`), the acute minus the chronic z-score (`z_difference`), or the recovered percentage
    of the acute deficit (`recovery`). The last three need `acute`, and the z-scores also need
    `controls`."""
    group: Name | None = None
    """This column of the participants table distinguishes the controls from the patients."""
    controls: Name | None = None
    """This value of the `group` column marks the controls, who are participants without the
    deficit. They are in every training set, and never count towards the accuracy."""
    selection: Literal["forward", "full"] = "forward"
    """The main model adds predictors one at a time while the cross-validation error decreases
    (`forward`), or uses all of them (`full`)."""
    components: OneOrMore[Annotated[float | str, BeforeValidator(_parse_component_rule)]] = [
        0.7,
        "f_test",
    ]
    """The inner folds choose one of these rules for selecting principal components of the lesions.
    A fraction keeps the leading components that explain that fraction of the variance. `f_test`,
    `rank` and `mutual_information` keep the five most associated with the target, by Pearson
    correlation, rank correlation and mutual information respectively."""
    min_patients: int = Field(1, ge=1)
    """The principal components use only the voxels that are lesioned in at least this number of
    participants in the whole sample."""
    transform: Literal["cube_root", "square_root", "none"] = "cube_root"
    """This transform is applied to lesion volume, overlap with the region of interest and regional
    damage, because their effects saturate."""
    repeats: int = Field(3, ge=1, le=1000)
    """The outer cross-validation is repeated this number of times, and the predictions are
    averaged."""
    folds: int = Field(5, ge=2, le=100)
    """The outer cross-validation, which measures the accuracy, has this number of folds."""
    inner_folds: int = Field(4, ge=2, le=20)
    """The inner cross-validation, which selects the components, the predictors, C and gamma, has
    this number of folds."""
    log2_c: ExponentRange = Field({"from": -5, "to": 3, "step": 2}, validate_default=True)
    """These base-2 exponents define the search grid of C, the cost of a training error in the
    support vector regression."""
    log2_gamma: ExponentRange = Field({"from": -7, "to": 3, "step": 2}, validate_default=True)
    """These base-2 exponents define the search grid of gamma, the inverse squared width of the
    radial basis function kernel."""
    epsilon: float = Field(0.1, ge=0, lt=0.5)
    """The support vector regression ignores training errors up to this fraction of the target's
    range."""
    permutations: int = Field(200, ge=0, le=100_000)
    """Each predictor is tested against this number of permutations of the target. With 0, no
    predictor is tested."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The family-wise error rate over predictors is controlled at this level, and confidence
    intervals have the level 1 - alpha."""
    coverage: float = Field(0.9, ge=0.5, lt=1)
    """The prediction intervals of `lesionflow predict` contain a new participant's outcome with
    this nominal probability."""
    block_size: int | None = Field(None, ge=1)
    """Each job computes this number of outer folds or permutations. By default a job takes about
    five minutes."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        composites = [target for target in self.target if target != "score"]
        self._check_target_requirements(composites)
        self._check_predictor_names()
        if 0 < self.permutations < 1 / self.alpha:
            raise ValueError(
                f"`permutations` must be 0, or at least {1 / self.alpha:.0f} for "
                f"alpha={self.alpha:g}; got {self.permutations}."
            )
        if not set(self.predictors) & set(COMPONENT_PREDICTORS):
            self.check_unused_settings(["components", "min_patients"], "without components")
        if composites:
            self.check_unused_settings(["figures"], f"to the target {composites[0]}")
        return self

    def _check_target_requirements(self, composites: Sequence[str]) -> None:
        if (self.group is None) != (self.controls is None):
            raise ValueError("`group` and `controls` require each other. Give both.")
        if self.acute and len(self.acute) != len(self.score):
            raise ValueError(
                "`acute` needs one test for each under `score`, in the same order; "
                f"got {len(self.acute)} for {len(self.score)}."
            )
        if not self.acute and (composites or ACUTE_SCORE in self.predictors):
            name = composites[0] if composites else ACUTE_SCORE
            raise ValueError(f"{name} needs the acute tests. Add `acute`.")
        if not self.controls and set(composites) - {"recovery"}:
            raise ValueError("z-scores are standardised on controls. Add `group` and `controls`.")

    def _check_predictor_names(self) -> None:
        for name in set(self.score) & {*self.predictors, *(self.acute or []), self.group}:
            raise ValueError(f"{name!r} would predict itself. List it only under `score`.")
        for name in self.get_predictor_columns():
            if matches := get_close_matches(name, [*LOCATION_PREDICTORS, ROI_OVERLAP], 1, 0.9):
                raise ValueError(f"{name!r} is not a predictor. Did you mean {matches[0]!r}?")

    def get_score_names(self) -> list[str]:
        return [*self.score, *(self.acute or [])]

    def get_column_names(self) -> list[str]:
        group_columns = [self.group] if self.group else []
        return list(dict.fromkeys([*self.get_predictor_columns(), *group_columns]))

    def get_predictor_columns(self) -> list[str]:
        """Return the predictors that are columns of the participants table."""
        return [
            name
            for name in self.predictors
            if name not in (ACUTE_SCORE, ROI_OVERLAP, *LOCATION_PREDICTORS)
        ]

    def get_predictor_names(self) -> list[str]:
        """Return the distinct predictors, with `acute_score` first if `acute` is set."""
        names = [ACUTE_SCORE, *self.predictors] if self.acute else self.predictors
        return list(dict.fromkeys(names))
