"""Simulated scores. A model's random draws depend only on the seed, its index and its settings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lesionflow.stats.collinearity import find_informative_columns
from lesionflow.stats.resampling import create_rng

MIN_DAMAGED_PARTICIPANTS = 3  # for a region to be eligible for a ground-truth network
CONSTANT_SIGNAL_NOISE_SD = 0.15
# Each rule maps activity of shape (participant_count, network_size) to performance.
RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda activity: activity.mean(axis=1),
    "weakest": lambda activity: activity.min(axis=1),
    "best": lambda activity: activity.max(axis=1),
    "product": lambda activity: activity.prod(axis=1),
    "saturating": lambda activity: 1 - np.minimum((1 - activity) / 0.4, 1).mean(axis=1),
    "weighted": lambda activity: np.average(
        activity, axis=1, weights=np.geomspace(1, 3, activity.shape[1])
    ),
}


class GridCell(NamedTuple):
    """One combination of the simulation's parameters."""

    rule: str
    network_size: int  # 0 for the rules `volume` and `none`
    noise: float  # as a fraction of the scores' variance


def simulate_scores(
    damage: np.ndarray, volume: np.ndarray, cell: GridCell, seed: int, model_index: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a boolean mask of the ground-truth regions, and each participant's performance.

    `damage` has shape (participant_count, region_count), and `volume` (participant_count,).
    Performance is in [0, 1] before noise is added. A model has the same regions and noise under
    every rule, so that comparisons are paired.
    """
    participant_count, region_count = damage.shape
    order = create_rng(seed, f"network of {cell.network_size}", model_index).permutation(
        region_count
    )
    is_eligible = find_informative_columns(damage, MIN_DAMAGED_PARTICIPANTS)
    network = order[is_eligible[order]][: cell.network_size]
    if cell.rule == "none":
        signal = np.full(participant_count, 0.5)
    elif cell.rule == "volume":
        signal = 1 - volume / volume.max()
    else:
        signal = RULES[cell.rule](1 - damage[:, network] / damage[:, network].max(axis=0))
    noise_ratio = np.sqrt(cell.noise / (1 - cell.noise))
    # The signal is constant under `none`, and under `best` if no lesion affects all network regions.
    noise_sd = signal.std() * noise_ratio if np.ptp(signal) else CONSTANT_SIGNAL_NOISE_SD
    noise = create_rng(seed, "noise", model_index).standard_normal(participant_count)
    return np.isin(np.arange(region_count), network), signal + noise_sd * noise
