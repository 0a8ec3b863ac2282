"""Accuracy of prognosis, decoding and anomaly mapping on the public data.

Arguments select benchmarks by name; the default is all.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.metrics import roc_auc_score

import lesionflow
from measure import get_data_directory, print_table, read_soop_participants

SOOP_SETTINGS = {
    "masks": get_data_directory() / "soop/lesions/bwsr{id}_lesion.nii.gz",
    "atlas": get_data_directory() / "soop/ArterialAtlas136.nii.gz",
    "labels": get_data_directory() / "soop/ArterialAtlas136.txt",
    "scores": {"nihss": {"best": 0, "worst": 42}},
}


def benchmark_prognosis() -> None:
    predictors = ["age", "lesion_volume", "regional_damage", "lesion_components"]
    models = lesionflow.prognosis(
        read_soop_participants(), predictors=predictors, permutations=0, **SOOP_SETTINGS
    ).models
    rows = (
        [model.model, f"{model.r:.3f} ({model.r_low:.2f} to {model.r_high:.2f})", f"{model.r2:.3f}"]
        for model in models.itertuples()
    )
    print_table(["NIHSS of 633 participants", "r (95% interval)", "R²"], rows)


def benchmark_decoding() -> None:
    start_time = time.perf_counter()
    result = lesionflow.decoding(
        read_soop_participants(),
        cutoff=8,
        repeats=3,
        permutations=20,
        with_size=False,
        **SOOP_SETTINGS,
    )
    best = result.summary["scores"]["nihss"]["best"].values()
    rows = sorted(
        [
            feature_set["features"],
            f"{feature_set['balanced_accuracy']:.1%}",
            f"{feature_set['accuracy']:.1%}",
        ]
        for feature_set in best
    )
    print_table(
        [
            f"NIHSS of 8 or more ({time.perf_counter() - start_time:.0f} s)",
            "Balanced accuracy",
            "Accuracy",
        ],
        rows,
    )


def simulate_anomaly_aucs(
    controls: np.ndarray, amplitude_factor: float | None, scaling: str
) -> Iterator[list[float]]:
    """Yield the AUCs of `deviation` and `anomaly`, with each control in turn as the patient.

    8 random regions are multiplied by `amplitude_factor`, or permuted in time if that is None.
    """
    rng = np.random.default_rng(2028)
    participants = pd.DataFrame({"participant_id": range(17), "group": [0] * 16 + [1]})
    for index in list(range(17)) * 5:
        is_changed, patient_series = rng.permutation(116) < 8, controls[index].copy()
        if amplitude_factor is None:
            patient_series[:, is_changed] = rng.permuted(patient_series[:, is_changed], axis=0)
        else:
            patient_series[:, is_changed] *= amplitude_factor
        series = dict(enumerate([*np.delete(controls, index, axis=0), patient_series]))
        maps = lesionflow.anomaly(
            participants, timeseries=series, group="group", controls=0, scaling=scaling
        ).individual[-116:]
        yield [
            roc_auc_score(is_changed, maps["deviation"].abs()),
            roc_auc_score(is_changed, maps["anomaly"]),
        ]


def benchmark_anomaly() -> None:
    controls = np.array(
        [loadmat(path)[path.stem] for path in sorted(get_data_directory().glob("rest/XR_con*"))]
    )
    amplitude_factors = {
        "Amplitude × 3": 3,
        "Amplitude × 2": 2,
        "Amplitude ÷ 2": 1 / 2,
        "Amplitude ÷ 3": 1 / 3,
        "Scrambled timing": None,
    }
    rows = (
        [
            name,
            *(
                f"{auc:.2f}"
                for scaling in ("person", "region")
                for auc in np.mean(
                    list(simulate_anomaly_aucs(controls, amplitude_factor, scaling)), axis=0
                )
            ),
        ]
        for name, amplitude_factor in amplitude_factors.items()
    )
    print_table(
        [
            "AUC",
            "`person`: `deviation`",
            "`person`: `anomaly`",
            "`region`: `deviation`",
            "`region`: `anomaly`",
        ],
        rows,
    )


def main() -> None:
    benchmarks = {
        "prognosis": benchmark_prognosis,
        "decoding": benchmark_decoding,
        "anomaly": benchmark_anomaly,
    }
    for name, benchmark in benchmarks.items():
        if name in (sys.argv[1:] or benchmarks):
            benchmark()


if __name__ == "__main__":
    main()
