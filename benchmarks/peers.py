"""Time each method against the usual library for the same task, on one core.

Arguments select rows by name; the default is all.
"""

import sys
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

import lesionflow
from lesionflow.compute.tasks import create_local_executor
from lesionflow.core.cohort import Cohort
from lesionflow.core.settings import Scale
from lesionflow.inputs.atlases.builder import read_atlas
from lesionflow.inputs.cohort.from_python import IN_MEMORY_PATTERN, load_cohort_from_arguments
from lesionflow.inputs.cohort.loader import CohortRequest
from lesionflow.inputs.cohort.settings import CohortSettings
from lesionflow.inputs.tables.reader import convert_frame_to_table
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.registry import METHODS
from lesionflow.stats.cross_validation import RegressionFold, create_splits, search_grid
from lesionflow.stats.svm import Gram, compute_squared_distances
from measure import get_data_directory, measure_seconds, print_table, read_soop_participants

NIHSS = {"nihss": Scale(best=0, worst=42)}
Row = tuple[str, str, float, float]  # task, peer name, lesionflow seconds, peer seconds


def load_soop_cohort(participant_count: int) -> Cohort:
    participants = read_soop_participants()[:participant_count]
    masks = {
        participant_id: get_data_directory() / f"soop/lesions/bwsr{participant_id}_lesion.nii.gz"
        for participant_id in participants["participant_id"]
    }
    atlas = get_data_directory() / "soop/ArterialAtlas136.nii.gz"
    settings = CohortSettings.parse(
        {"participants": IN_MEMORY_PATTERN, "lesions": IN_MEMORY_PATTERN}
    )
    request, table = (
        CohortRequest(settings=settings, scales=NIHSS),
        convert_frame_to_table(participants, None),
    )
    return load_cohort_from_arguments(request, table, masks, read_atlas(atlas, None), 1)


def measure_analysis(method: str, cohort: Cohort, repeat_count: int = 2, **settings: Any) -> float:
    """Return the seconds from a cohort in memory to finished tables and maps."""
    analysis = METHODS[method].parse({"cohort": "c", "score": "nihss", **settings})
    context = AnalysisContext({"c": cohort}, NIHSS)
    return measure_seconds(
        lambda: analysis.create_plan(context).summarise(create_local_executor(1), 1), repeat_count
    )


def build_voxel_matrix(
    cohort: Cohort, min_overlap: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the peers' input: a (participant, voxel) matrix, its voxel indices, and the scores."""
    assert cohort.lesions
    voxel_indices = np.flatnonzero(cohort.lesions.count_overlap() >= min_overlap)
    matrix = np.array(
        [
            np.isin(voxel_indices, voxels, kind="table")
            for voxels in cohort.lesions.iterate_voxels()
        ],
        float,
    )
    return matrix, voxel_indices, cohort.participants["nihss"].to_numpy()


def benchmark_vlsm() -> Row:
    from nilearn.mass_univariate import permuted_ols

    cohort = load_soop_cohort(300)
    x, _, y = build_voxel_matrix(cohort, 10)
    _, short_run_seconds, long_run_seconds = (  # the first call warms up
        measure_seconds(
            lambda count=count: permuted_ols(y[:, None], x, n_perm=count, two_sided_test=False), 1
        )
        for count in (5, 5, 105)
    )
    # Linear extrapolation to 1,000 permutations.
    peer_seconds = short_run_seconds + (long_run_seconds - short_run_seconds) * (1000 - 5) / 100
    return (
        "Voxel VLSM, 300 masks, 1,000 permutations",
        "nilearn's `permuted_ols`",
        measure_analysis("vlsm", cohort),
        peer_seconds,
    )


def benchmark_svr_lsm() -> Row:
    cohort = load_soop_cohort(300)
    x, _, y = build_voxel_matrix(cohort, 10)
    x = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1)
    y = (y - y.mean()) / y.std()
    peer_seconds = 1000 * measure_seconds(
        lambda: (fit := SVR(C=1, gamma=2).fit(x, y)).dual_coef_ @ fit.support_vectors_, 1
    )
    return (
        "SVR-LSM, the same",
        "Refitting scikit-learn's `SVR`",
        measure_analysis("svr_lsm", cohort),
        peer_seconds,
    )


def benchmark_orderings() -> Row:
    from fastprogress import fastprogress
    from msapy import msa

    fastprogress.NO_BAR = True

    participants, ordering_count = pd.read_csv(get_data_directory() / "fma/lhd.csv"), 10_000
    damage, y = participants.loc[:, "M1":"RoB"].to_numpy(), np.append(participants["fma_ue"], 66)
    x = np.vstack([1 - damage / np.maximum(damage.max(axis=0), 1e-9), np.ones(26)])

    def predict_score(lesioned: tuple[int, ...]) -> float:
        state = np.ones(26)
        state[list(lesioned)] = 0
        weight = np.exp(-15 * np.square(x - state).sum(axis=1))
        weighted_activity = weight @ x
        scale = min(state.sum() / weighted_activity.sum(), 1 / weighted_activity.max())
        return scale * (weight @ y)

    game = {
        "elements": list(range(26)),
        "objective_function": predict_score,
        "n_parallel_games": 1,
        "dual_progress_bars": False,
    }
    source = {
        "regions": {"from": "M1", "to": "RoB"},
        "unit": "percent",
        "scores": {"fma_ue": {"best": 66, "worst": 0}},
    }
    lesionflow_seconds = measure_seconds(
        lambda: lesionflow.msa(
            participants, orderings=ordering_count, bootstrap=0, cores=1, **source
        )
    )
    return (
        "Estimated MSA, 26 regions, 10,000 orderings",
        "`msapy`",
        lesionflow_seconds,
        measure_seconds(lambda: msa.interface(n_permutations=ordering_count, **game), 1),
    )


def benchmark_grid_search() -> Row:
    """Sum over three kinds of predictor, because the solver's time depends on the features."""
    cohort = load_soop_cohort(72)
    costs = 2.0 ** np.arange(-5, 16)
    gammas = 2.0 ** np.arange(-15, 6)
    voxel_matrix, _, y = build_voxel_matrix(cohort, 5)
    centred = voxel_matrix - voxel_matrix.mean(axis=0)
    feature_sets = (
        voxel_matrix.sum(axis=1, keepdims=True),
        np.linalg.eigh(centred @ centred.T)[1][:, -5:],
        cohort.damage.to_numpy(),
    )
    y = (y - y.min()) / np.ptp(y)
    splits = create_splits(0, np.arange(72), 4)
    total_durations = np.zeros(2)
    for features in feature_sets:
        x = (features - features.min(axis=0)) / np.maximum(np.ptp(features, axis=0), 1e-9)

        def search_parameters(x: np.ndarray = x) -> object:
            grams = (
                (gamma, Gram(np.exp(-gamma * compute_squared_distances(x)))) for gamma in gammas
            )
            return search_grid(
                (
                    (gamma, [RegressionFold(gram, y, split, 0.1) for split in splits])
                    for gamma, gram in grams
                ),
                costs,
            )

        peer = GridSearchCV(
            SVR(), {"C": costs, "gamma": gammas}, cv=splits, scoring="neg_mean_squared_error"
        )
        durations = (
            measure_seconds(search_parameters, 2),
            measure_seconds(lambda x=x, peer=peer: peer.fit(x, y), 1),
        )
        print(f"{x.shape[1]} features: {durations[1] / durations[0]:.1f}×", file=sys.stderr)
        total_durations += durations
    return "The 21 × 21 grid, 72 participants, three predictors", "`GridSearchCV`", *total_durations


def benchmark_region_pairs() -> Row:
    cohort = load_soop_cohort(140)
    assert cohort.atlas
    x, voxel_indices, nihss = build_voxel_matrix(cohort, 1)
    y, codes = (nihss >= 8).astype(int), cohort.atlas.codes[voxel_indices]
    pairs = list(combinations(np.flatnonzero((cohort.damage > 0).sum() >= 5) + 1, 2))
    sampled_pairs, splits = pairs[:: len(pairs) // 8], create_splits(0, np.arange(140), 5, 0, y)
    features = [np.ascontiguousarray(x[:, np.isin(codes, pair)]) for pair in sampled_pairs]
    model = SVC(kernel="linear", class_weight="balanced")
    seconds_per_pair = measure_seconds(
        lambda: [
            cross_val_predict(model, pair_features, y, cv=splits) for pair_features in features
        ],
        1,
    ) / len(sampled_pairs)
    lesionflow_seconds = measure_analysis(
        "decoding",
        cohort,
        1,
        cutoff=8,
        features="pairs",
        with_size=False,
        repeats=1,
        permutations=20,
    )
    return (
        f"{len(pairs)} pairs of regions, 140 masks, 20 permutations",
        "scikit-learn's `SVC` on voxels",
        lesionflow_seconds,
        seconds_per_pair * len(pairs) * 21,
    )


def benchmark_anomaly() -> Row:
    series = np.random.default_rng(0).random((140, 600, 432), np.float32)
    participants = pd.DataFrame({"participant_id": range(140), "group": [0] * 94 + [1] * 46})
    lesionflow_seconds = measure_seconds(
        lambda: lesionflow.anomaly(
            participants, timeseries=dict(enumerate(series)), group="group", controls=0, cores=1
        ),
        1,
    )
    x = series.reshape(140, -1).astype(float)
    peer_seconds = 5000 * measure_seconds(
        lambda: SVR(kernel="linear").fit(x, participants["group"]).coef_, 1
    )
    return (
        "Anomaly maps, 140 × 432 × 600, 5,000 permutations",
        "Refitting scikit-learn's `SVR`",
        lesionflow_seconds,
        peer_seconds,
    )


def format_row(task: str, peer: str, lesionflow_seconds: float, peer_seconds: float) -> list[str]:
    ratio = peer_seconds / lesionflow_seconds
    return [task, peer, f"{lesionflow_seconds:.2f} s", f"{peer_seconds:,.0f} s", f"{ratio:,.1f}×"]


def main() -> None:
    benchmarks: dict[str, Callable[[], Row]] = {
        "vlsm": benchmark_vlsm,
        "svr_lsm": benchmark_svr_lsm,
        "orderings": benchmark_orderings,
        "grid": benchmark_grid_search,
        "pairs": benchmark_region_pairs,
        "anomaly": benchmark_anomaly,
    }
    names = [name for name in benchmarks if name in (sys.argv[1:] or benchmarks)]
    with threadpool_limits(1):
        print_table(
            ["Job", "Peer", "lesionflow", "Peer's time", "Ratio"],
            (format_row(*benchmarks[name]()) for name in names),
        )


if __name__ == "__main__":
    main()
