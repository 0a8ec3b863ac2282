"""The settings of `method: simulation`."""

from itertools import product
from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import Field, model_validator

from lesionflow.core.cohort import MASK_COLUMNS
from lesionflow.core.settings import Name, OneOrMore
from lesionflow.exceptions import InputError, format_suggestion
from lesionflow.methods.base import Analysis
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.methods.vlsm.settings import SvrLsmSettings, VlsmSettings

Rule = Literal["mean", "weakest", "best", "product", "saturating", "weighted", "volume", "none"]
# The `cohort` and `score` settings of the simulated analyses.
SIMULATED_COHORT, SIMULATED_SCORE = "simulated", "simulated score"

SIMULATED_METHODS: dict[str, type[Analysis]] = {
    "msa": MsaSettings,
    "vlsm": VlsmSettings,
    "svr_lsm": SvrLsmSettings,
}


class SimulationSettings(Analysis):
    """Simulated scores on a cohort's real lesions. Each combination of listed values is a grid cell."""

    public_tables = ("cells", "overall", "comparisons", "calibration", "models")

    method: Literal["simulation"] = "simulation"
    """The value `simulation` selects this method."""
    cohort: OneOrMore[Name]
    """The simulation uses the lesions of these cohorts, named under `cohorts`, and ignores their
    scores."""
    methods: dict[Name, dict[str, Any]] = Field(
        {
            "kernel": {"method": "msa", "depth": [1, 2, 3, 4, 5]},
            "sparse": {"method": "msa", "predictor": "sparse"},
        },
        min_length=1,
    )
    """This mapping gives a name to the settings of each region-level analysis to compare, without
    `cohort` and `score`. A setting with a list of values, such as `depth: [3, 5]`, gives one
    analysis per value."""
    models: int = Field(120, ge=2, le=100_000)
    """This number of ground-truth models is simulated in each grid cell. A model is a random
    network of regions, with the scores that it generates."""
    network_size: OneOrMore[Annotated[int, Field(ge=1)]] = [3]
    """Each ground-truth network has this number of regions, whose damage determines the score."""
    rule: OneOrMore[Rule] = ["mean", "none"]
    """The rule computes the score from the activity (1 minus relative damage) of the network's
    regions: their `mean`, minimum (`weakest`), maximum (`best`), `product`, `weighted` mean, or a
    mean in which a region fails fully at 40% of its maximum damage (`saturating`). Under `volume`
    the score depends only on lesion volume, and under `none` it is only noise."""
    noise: OneOrMore[Annotated[float, Field(ge=0, lt=1)]] = [0.25]
    """This fraction of the simulated scores' variance is Gaussian noise."""
    patients: OneOrMore[Annotated[int, Field(ge=6)] | Literal["all"]] = ["all"]
    """These sample sizes are simulated, where `all` is the whole cohort. Each sample is one random
    subset of the cohort, and contains the smaller samples."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The paired comparisons of analyses and cohorts are controlled at this false discovery rate.
    Confidence intervals have coverage 1 - alpha."""

    @model_validator(mode="after")
    def _check_methods(self) -> Self:
        try:
            self.expand_methods()
        except InputError as error:
            raise ValueError(" ".join(error.problems)) from None
        return self

    def expand_methods(self) -> dict[str, tuple[str, Analysis]]:
        """Return `(family, settings)` for each analysis to compare, by label.

        A family is a set of analyses that differ only in `depth`.
        """
        analyses = {}
        for name, options in self.methods.items():
            analyses.update(_expand_method(name, options))
        return analyses

    def get_cohort_names(self) -> list[str]:
        return self.cohort

    def get_column_names(self) -> list[str]:
        analyses = [analysis for _, analysis in self.expand_methods().values()]
        names = {name for analysis in analyses for name in analysis.get_column_names()}
        # The simulation supplies `lesion_volume`, which for a damage table is the mean damage.
        return sorted(names - {MASK_COLUMNS[0]})


def _expand_method(name: str, options: dict[str, Any]) -> dict[str, tuple[str, Analysis]]:
    """Expand one entry of `methods` to an analysis per combination of its listed values."""
    settings_class = _get_settings_class(name, options.get("method", "msa"))
    if {"cohort", "score"} & set(options):
        raise InputError(f"methods.{name}: the simulation sets `cohort` and `score`. Remove them.")
    fields = settings_class.model_fields
    list_keys = {key for key, field in fields.items() if get_origin(field.annotation) is list}
    grid = {
        key: values
        for key, values in sorted(options.items())
        if isinstance(values, list) and values and key not in list_keys
    }
    analyses = {}
    for values in product(*grid.values()):
        combination = dict(zip(grid, values, strict=True))
        settings = settings_class.parse(
            {**options, **combination, "cohort": SIMULATED_COHORT, "score": SIMULATED_SCORE},
            f"methods.{name}",
        )
        suffixes = [f"{key} {value}" for key, value in combination.items() if key != "depth"]
        family = ", ".join([name, *suffixes])
        label = f"{family}, depth {combination['depth']}" if "depth" in combination else family
        analyses[label] = (family, settings)
    return analyses


def _get_settings_class(name: str, method: object) -> type[Analysis]:
    if not isinstance(method, str) or method not in SIMULATED_METHODS:
        raise InputError(
            f"methods.{name}: method {method!r} cannot be simulated. "
            f"{format_suggestion(method, SIMULATED_METHODS)}"
        )
    return SIMULATED_METHODS[method]
