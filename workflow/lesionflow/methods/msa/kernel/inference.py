"""Standard errors and significance tests for the kernel predictor, for both `inference` settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lesionflow.compute.threads import map_in_threads
from lesionflow.methods.common.regions import NOT_ASSESSABLE, OK
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.stats.corrections import compute_fdr_p_values
from lesionflow.stats.resampling import Permutations, compute_standard_error, get_variance_weight
from lesionflow.stats.studentised import compute_studentised_p_values

ReplicateLoader = Callable[[int], np.ndarray]
"""Maps a region index to its operator rows, of shape (replicate_count, participant_count + 1).

Regions are loaded separately because together they may not fit in memory.
"""


@dataclass
class InferenceResult:
    """The test of each region. Arrays other than `replicates` are (region_count, score_count)."""

    scheme: str
    replicates: np.ndarray  # (region_count, replicate_count, score_count), minus the equal share
    standard_errors: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray
    detected: np.ndarray

    def compute_standard_error(self, replicates: np.ndarray) -> np.ndarray:
        """Return the standard error of a statistic whose `replicates` are on the second axis."""
        return compute_standard_error(np.moveaxis(replicates, 1, 0), self.scheme)


def compute_significance(
    settings: MsaSettings,
    operator: np.ndarray,
    load_replicates: ReplicateLoader,
    y: np.ndarray,
    modes: Sequence[float | None],
    status: np.ndarray,
    permutations: Permutations,
    threads: int = 1,
) -> InferenceResult:
    """Test each region's Shapley value against the equal share, for each score.

    `operator` has shape (region_count, participant_count + 1). `y` has shape
    (participant_count + 1, score_count), and its last row is the score range. `modes` holds each
    score's calibration mode, and `status` each region's screening status.
    """
    excess, scheme = operator @ y, settings.resampling
    if settings.get_replicate_count(len(y) - 1) == 0:
        return _create_untested_result(scheme, *excess.shape)

    replicates = np.array(
        map_in_threads(lambda region: load_replicates(region) @ y, range(len(operator)), threads)
    )
    if settings.inference == "published":
        standard_errors, p_values = _run_published_test(
            excess, replicates, y, modes, scheme, threads
        )
        is_eligible = excess > 0  # the published test is two-sided
    else:
        standard_errors = compute_standard_error(np.moveaxis(replicates, 1, 0), scheme)
        p_values = compute_studentised_p_values(
            operator,
            lambda region: _compute_scaled_deviations(load_replicates(region), scheme),
            y,
            permutations,
            threads,
        )
        is_eligible = np.ones(excess.shape, bool)
    p_values[status == NOT_ASSESSABLE] = np.nan
    q_values = np.column_stack([compute_fdr_p_values(column) for column in p_values.T])
    detected = (q_values <= settings.alpha) & is_eligible & (status == OK)[:, None]
    return InferenceResult(scheme, replicates, standard_errors, p_values, q_values, detected)


def _create_untested_result(scheme: str, region_count: int, score_count: int) -> InferenceResult:
    replicates = np.empty((region_count, 0, score_count))
    missing = np.full((region_count, score_count), np.nan)
    detected = np.zeros((region_count, score_count), bool)
    return InferenceResult(scheme, replicates, missing, missing, missing, detected)


def _compute_scaled_deviations(replicates: np.ndarray, scheme: str) -> np.ndarray:
    """Return the matrix `D` for which `norm(D @ y)` is the standard error of `replicates @ y`."""
    centred = replicates - replicates.mean(axis=0, keepdims=True)
    return centred * np.sqrt(get_variance_weight(scheme, len(replicates)))


def _run_published_test(
    excess: np.ndarray,
    replicates: np.ndarray,
    y: np.ndarray,
    modes: Sequence[float | None],
    scheme: str,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard errors and the p-values, both of shape (region_count, score_count)."""
    # Imported on use: it loads Numba, which the permutation test does not need.
    from lesionflow.methods.msa.kernel import published

    participant_count, equal_shares = len(y) - 1, y[-1] / len(excess)

    def compute_score_errors(score_index: int) -> np.ndarray:
        values = excess[:, score_index] + equal_shares[score_index]
        replicate_values = replicates[..., score_index] + equal_shares[score_index]
        if scheme == "jackknife":
            deviations = published.compute_winsorised_errors(replicate_values, participant_count)
            return deviations * np.sqrt(participant_count - 1)
        return published.compute_mixture_errors(
            replicate_values, values, modes[score_index], participant_count
        )

    standard_errors = np.column_stack(
        map_in_threads(compute_score_errors, range(len(modes)), threads, "Standard errors")
    )
    p_values = published.compute_two_sided_p_values(excess, standard_errors, participant_count)
    return standard_errors, p_values
