"""The kernel predictor's detector, which a simulation runs on many scores at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.methods.common.regions import screen_regions
from lesionflow.methods.msa.diagnostics import compute_localization_index
from lesionflow.methods.msa.kernel.calibration import fit_calibration
from lesionflow.methods.msa.kernel.inference import compute_significance
from lesionflow.methods.msa.kernel.predictor import Kernel
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.methods.msa.shapley import compute_depth_weights
from lesionflow.stats.resampling import Permutations
from lesionflow.utils.typing import Arrays


def detect_regions(
    y: np.ndarray,
    data: Arrays,
    settings: dict[str, Any],
    seed: int,
    threads: int,
    **layers: Sequence[Arrays],
) -> Arrays:
    """Test each region for each column of `y` (participant_count, score_count); see `DetectorSpec`.

    `layers` holds the shards of `bootstrap_depth_layer` for each depth, as `layer1`, `layer2`, ...
    """
    msa_settings = MsaSettings.parse(settings)
    participant_count, region_count = data["damage"].shape
    depth_weights = compute_depth_weights(region_count, [msa_settings.get_depth(region_count)])[0]

    def load_operator_rows(region: int) -> np.ndarray:
        """Return the region's operator row for the full sample, followed by each replicate's."""
        layer_rows = (
            np.vstack([shard[str(region)] for shard in layers[f"layer{depth}"]])
            for depth in range(1, len(layers) + 1)
        )
        terms = (weight * rows for weight, rows in zip(depth_weights, layer_rows, strict=False))
        return np.asarray(sum(terms))

    operator = np.array([load_operator_rows(region)[0] for region in range(region_count)])
    y = np.vstack([y, np.ones(y.shape[1])])
    excess = operator @ y
    needs_modes = msa_settings.inference == "published"
    inference = compute_significance(
        msa_settings,
        operator,
        lambda region: load_operator_rows(region)[1:],
        y,
        [
            fit_calibration(score_excess + 1 / region_count).mode if needs_modes else None
            for score_excess in excess.T
        ],
        _get_region_status(data["damage"], msa_settings),
        Permutations(seed, participant_count, msa_settings.get_permutation_count(region_count)),
        threads,
    )
    # The paper ranks regions by their value divided by its bootstrap standard deviation.
    standard_errors = np.nan_to_num(inference.compute_standard_error(inference.replicates), nan=1)
    return {
        "evidence": excess / np.where(standard_errors > 0, standard_errors, np.inf),
        "detected": inference.detected,
        "localization": compute_localization_index(excess, 1.0),
    }


def _get_region_status(damage: np.ndarray, settings: MsaSettings) -> np.ndarray:
    scaled_damage = Kernel(damage, scaling=settings.scaling).get_scaled_damage()
    table = pd.DataFrame(scaled_damage).rename(columns=str)
    return screen_regions(table, settings.min_patients)["status"].to_numpy()
