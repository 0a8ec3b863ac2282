"""One bootstrap replicate of the kernel predictor on one core, against plain NumPy."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lesionflow.compute.jit import jit_cached
from lesionflow.compute.simd import broadcast_scalar, extract_lane, fma
from lesionflow.methods.msa.kernel.tasks import Kernel, bootstrap_shapley
from lesionflow.methods.msa.kernel.weights import _select_weighted_participants
from lesionflow.stats.resampling import draw_replicate_counts
from measure import get_data_directory, measure_seconds, print_table

REPLICATE_COUNT = 20


def build_coalition_matrices(region_count: int, depth: int) -> list[np.ndarray]:
    """Return a matrix per depth, with a row per coalition: 1 if a region is intact, else 0."""
    matrices = []
    for lesioned_count in range(1, depth + 1):
        lesioned = np.array(list(combinations(range(region_count), lesioned_count)))
        matrices.append(np.ones((len(lesioned), region_count)))
        np.put_along_axis(matrices[-1], lesioned, 0, axis=1)
    return matrices


def run_numpy_replicate(
    damage: np.ndarray, coalition_matrices: list[np.ndarray]
) -> list[np.ndarray]:
    """Return each region's mean prediction per depth, with distances by matrix product."""
    participant_count, region_count = damage.shape
    resampled = damage.repeat(draw_replicate_counts("bootstrap", 0, participant_count, 0), axis=0)
    activity = 1 - resampled / np.maximum(resampled.max(axis=0), 1e-300)
    activity = np.vstack([activity, np.zeros(region_count), np.ones(region_count)])
    scores = np.arange(participant_count + 2.0)
    means = []
    for coalitions in coalition_matrices:
        intact_count = coalitions[0].sum()
        weights = np.exp(
            -15 * (intact_count - 2 * coalitions @ activity.T + (activity * activity).sum(axis=1))
        )
        weighted_activity = weights @ activity
        predictions = np.minimum(
            intact_count / weighted_activity.sum(axis=1), 1 / weighted_activity.max(axis=1)
        ) * (weights @ scores)
        means.append(predictions @ coalitions / coalitions.sum(axis=0))
    return means


@jit_cached
def _run_fma_loop(iteration_count: int, x: float) -> float:
    """Run twelve independent FMA dependency chains, which saturate both of a core's FMA units."""
    k = broadcast_scalar(x)
    a = k + k
    b = k * k
    c = k / broadcast_scalar(3.0)
    d = k / broadcast_scalar(5.0)
    e = k / broadcast_scalar(7.0)
    f = k / broadcast_scalar(9.0)
    g, h, i, j, m, n = a * a, b * b, c * c, d * d, e * e, f * f
    for _ in range(iteration_count):
        a, b, c, d = fma(k, k, a), fma(k, k, b), fma(k, k, c), fma(k, k, d)
        e, f, g, h = fma(k, k, e), fma(k, k, f), fma(k, k, g), fma(k, k, h)
        i, j, m, n = fma(k, k, i), fma(k, k, j), fma(k, k, m), fma(k, k, n)
    return extract_lane(a + b + c + d + e + f + g + h + i + j + m + n, 0)


def load_cases() -> Iterator[tuple[np.ndarray, int]]:
    """Yield (damage, depth) for each problem size."""
    yield pd.read_csv(get_data_directory() / "fma/lhd.csv").loc[:, "M1":].to_numpy() / 100, 5
    artery = pd.read_csv(get_data_directory() / "soop/artery.tsv", sep="\t").iloc[:, 2:].to_numpy()
    yield artery[:600], 5
    yield np.hstack([artery[i * 200 : i * 200 + 300] for i in range(4)])[:, :100], 3


def format_case(damage: np.ndarray, depth: int) -> str:
    participant_count, region_count = damage.shape
    return f"{participant_count} × {region_count}, depth {depth}"


def run_engine(damage: np.ndarray, depth: int) -> dict[str, np.ndarray]:
    """Compute `REPLICATE_COUNT` bootstrap replicates with seed 0, on one thread."""
    return bootstrap_shapley({"damage": damage}, {}, depth, "bootstrap", 0, 0, REPLICATE_COUNT, 1)


def count_weighted_participants(damage: np.ndarray, depth: int, replicate: int) -> int:
    """Count the participants with non-negligible weight, including the intact pseudo-subject."""
    sample = np.flatnonzero(draw_replicate_counts("bootstrap", 0, len(damage), replicate))
    return len(_select_weighted_participants(Kernel(damage), sample, depth)[0]) + 1


def measure_case(damage: np.ndarray, depth: int, peak_flops: float) -> list[str]:
    damage = np.ascontiguousarray(damage)
    coalition_matrices = build_coalition_matrices(damage.shape[1], depth)
    engine_seconds = measure_seconds(lambda: run_engine(damage, depth), 5) / REPLICATE_COUNT
    numpy_seconds = measure_seconds(lambda: run_numpy_replicate(damage, coalition_matrices))
    weighted_count = np.mean(
        [count_weighted_participants(damage, depth, index) for index in range(REPLICATE_COUNT)]
    )
    # 8 operations per coalition and weighted participant; `max(G)` and padding are not counted.
    flops = 8 * weighted_count * sum(map(len, coalition_matrices)) / engine_seconds
    return [
        format_case(damage, depth),
        f"{1000 * engine_seconds:.2f} ms",
        f"{1000 * numpy_seconds:.0f} ms",
        f"{numpy_seconds / engine_seconds:.0f}×",
        f"{flops / peak_flops:.0%}",
    ]


def main() -> None:
    # 12 chains * 4 lanes * 2 operations in each of 1e8 iterations.
    peak_flops = 96e8 / measure_seconds(lambda: _run_fma_loop(10**8, 1e-3))
    with threadpool_limits(1):
        header = [
            "Participants × regions",
            "lesionflow",
            "NumPy",
            "Ratio",
            f"Share of {peak_flops / 1e9:.0f} GFLOP/s",
        ]
        print_table(header, (measure_case(*case, peak_flops) for case in load_cases()))


if __name__ == "__main__":
    main()
