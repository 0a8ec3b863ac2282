"""Detection accuracy of the region-level methods on real lesions. About 20 minutes on two cores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import lesionflow
from measure import get_data_directory, print_table

CohortInput = tuple[pd.DataFrame, dict[str, Any]]  # participants, and the settings of their lesions

SEED = 2028  # the sparse predictor was developed on seeds 0 and 1000 to 2027
METHODS: dict[str, dict[str, Any]] = {
    "Sparse": {"predictor": "sparse"},
    "Kernel": {},
    "Published": {"cap": 5, "inference": "published"},
}
COMPARISON_METHODS: dict[str, dict[str, Any]] = {
    "Region VLSM": {"method": "vlsm", "test": "regression", "min_patients": 3},
    "Region SVR-LSM": {"method": "svr_lsm", "min_patients": 3, "permutations": 200},
}
GRID = {"rule": ["mean", "weakest", "product", "saturating"], "noise": [0, 0.25, 0.5]}
REDUCED_GRID = {"rule": ["mean", "weakest"], "noise": 0.25}
VOLUME_METHODS = {
    "Sparse": METHODS["Sparse"],
    "Sparse, adjusted": {"predictor": "sparse", "covariates": ["lesion_volume"]},
}


def load_upper_limb_cohorts() -> list[CohortInput]:
    source = {"regions": {"from": "M1", "to": "RoB"}, "unit": "percent"}
    return [
        (pd.read_csv(get_data_directory() / f"fma/{side}.csv"), source) for side in ("lhd", "rhd")
    ]


def load_soop_cohorts() -> list[CohortInput]:
    masks = {
        "masks": get_data_directory() / "soop/lesions/bwsr{id}_lesion.nii.gz",
        "atlas": get_data_directory() / "soop/ArterialAtlas136.nii.gz",
    }
    return [(pd.read_csv(get_data_directory() / "soop/participants.tsv", sep="\t"), masks)]


def run_simulations(cohorts: list[CohortInput], **settings: Any) -> list[Any]:
    settings = {"methods": METHODS, "seed": SEED} | settings
    return [
        lesionflow.simulation(participants, **source, **settings)
        for participants, source in cohorts
    ]


def format_rows(title: str, results: list[Any]) -> Iterator[list[str]]:
    models = pd.concat([result.models for result in results])
    for name, mean in models.groupby("analysis", sort=False).mean(numeric_only=True).iterrows():
        if np.isnan(mean["auc"]):
            yield [title, name, f"{mean['any_finding']:.1%}"]
        else:
            errors = [1 - mean["sensitivity"], 1 - mean["specificity"], mean["fdr"]]
            yield [title, name, f"{mean['auc']:.3f}", *(f"{error:.1%}" for error in errors)]
        title = ""


def measure_detection_accuracy(grid_results: list[Any]) -> Iterator[list[str]]:
    yield from format_rows("The 24-cell grid", grid_results)
    yield from format_rows(
        "The paper's: noiseless mean",
        run_simulations(load_upper_limb_cohorts(), rule="mean", noise=0),
    )
    for size in (1, 2, 6):
        yield from format_rows(
            f"Network of {size}",
            run_simulations(load_upper_limb_cohorts(), network_size=size, **REDUCED_GRID),
        )
    for rule in ("weighted", "best"):
        yield from format_rows(
            f"Rule `{rule}`", run_simulations(load_upper_limb_cohorts(), rule=rule, noise=0.25)
        )
    yield from format_rows(
        "300 SOOP participants",
        run_simulations(load_soop_cohorts(), patients=300, models=60, **REDUCED_GRID),
    )


def detect_in_permutations(
    cohort: CohortInput, score: str, scale: dict[str, float], settings: dict[str, Any]
) -> list[bool]:
    """Return, for each permutation of `score`, whether any region was detected."""
    participants, source = cohort
    participants, rng = participants.dropna(subset=score), np.random.default_rng(SEED)
    permutations = pd.DataFrame(
        {f"s{index}": rng.permutation(participants[score]) for index in range(200)},
        participants.index,
    )
    options = {"method": "msa", "scores": dict.fromkeys(permutations, scale), "seed": SEED}
    options |= source | settings
    if settings.get("predictor") == "sparse":
        options["folds"] = 2  # the minimum, because cross-validated accuracy is not used here
    result = lesionflow.analyse(data=participants.join(permutations), **options)
    return [bool(details["detected"]) for details in result.summary["scores"].values()]


def measure_permuted_scores(
    title: str, cohorts: list[CohortInput], score: str, scale: dict[str, float]
) -> Iterator[list[str]]:
    for name, settings in METHODS.items():
        detections = [detect_in_permutations(cohort, score, scale, settings) for cohort in cohorts]
        yield [title, name, f"{np.mean(detections):.1%}"]
        title = ""


def measure_false_positive_rates() -> Iterator[list[str]]:
    yield from measure_permuted_scores(
        "Permuted Fugl-Meyer", load_upper_limb_cohorts(), "fma_ue", {"best": 66, "worst": 0}
    )
    yield from measure_permuted_scores(
        "Permuted NIHSS", load_soop_cohorts(), "nihss", {"best": 0, "worst": 42}
    )
    volume_settings = {"rule": "volume", "noise": 0.25, "methods": VOLUME_METHODS}
    yield from format_rows(
        "Volume alone, upper limb", run_simulations(load_upper_limb_cohorts(), **volume_settings)
    )
    yield from format_rows(
        "Volume alone, SOOP", run_simulations(load_soop_cohorts(), patients=300, **volume_settings)
    )


def main() -> None:
    grid_results = run_simulations(
        load_upper_limb_cohorts(), methods=METHODS | COMPARISON_METHODS, **GRID
    )
    print_table(
        ["Scores", "Method", "AUC", "Misses", "False alarms", "FDR"],
        measure_detection_accuracy(grid_results),
    )
    print_table(["Scores", "Method", "Runs with a finding"], measure_false_positive_rates())
    bins = pd.concat([result.calibration for result in grid_results])
    means = bins.groupby((bins["stated"] * 10).astype(int).clip(upper=9)).apply(
        lambda rows: np.average(rows[["stated", "true"]], axis=0, weights=rows["regions"])
    )
    print_table(
        ["Inclusion probability", *(f"{stated:.2f}" for stated, _ in means)],
        [["Share true", *(f"{true:.2f}" for _, true in means)]],
    )


if __name__ == "__main__":
    main()
