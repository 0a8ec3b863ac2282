"""Test statistics for every segment of a sweep, for many score columns at once.

`loss` is the score oriented so that higher is worse. All tests are one-sided.
"""

from functools import cached_property

import numpy as np
from scipy import special

from lesionflow.compute.jit import jit_cached
from lesionflow.methods.common.sweep import CHUNK_SIZE, Chunks, Sweep
from lesionflow.stats.residuals import compute_residuals, normalise_columns

MAX_STATISTIC = 1e3  # replaces an infinite statistic, as when two groups do not overlap


class SegmentTest:
    """A test of the association between damage and loss in each segment.

    Permutations compare test values, which may be any increasing function of the test statistic.
    """

    def __init__(self, sweep: Sweep, basis: np.ndarray, damage_squares: np.ndarray) -> None:
        """`basis` spans the covariates. `damage_squares` is each segment's sum of squared damage."""
        self.sweep, self.basis, self.damage_squares = sweep, basis, damage_squares
        self.degrees_of_freedom = len(basis) - basis.shape[1] - 1

    def iterate_values(self, loss: np.ndarray) -> Chunks:
        """Yield the test values for `loss`, which has shape (participant_count, column_count)."""
        raise NotImplementedError

    def convert_to_statistics(self, values: np.ndarray) -> np.ndarray:
        return values

    def compute_critical_value(self, p_value: float) -> float:
        """Return the test value that has `p_value` under the parametric null distribution."""
        return float(-special.stdtrit(self.degrees_of_freedom, p_value))

    def compute_p_values(self, values: np.ndarray) -> np.ndarray:
        """Return uncorrected parametric p-values for `values` of shape (segment_count,)."""
        return special.stdtr(self.degrees_of_freedom, -self.convert_to_statistics(values))


class RegressionTest(SegmentTest):
    """Linear regression, which for binary damage is the pooled-variance t-test.

    The test values are partial correlations, because they take only one matrix product.
    """

    @cached_property
    def _inverse_norms(self) -> np.ndarray:
        """1 / norm of each segment's residual damage, or 0 if the covariates explain the damage."""
        residual_squares = self.damage_squares.astype(float)
        for segments, sums in self.sweep.iterate_sums(self.basis):
            residual_squares[segments] -= np.einsum("sc,sc->s", sums, sums)
        has_residual = residual_squares > 1e-8 * self.damage_squares
        return np.where(has_residual, residual_squares, np.inf)[:, None] ** -0.5

    def iterate_values(self, loss: np.ndarray) -> Chunks:
        residuals = normalise_columns(compute_residuals(loss, self.basis))
        for segments, sums in self.sweep.iterate_sums(residuals):
            yield segments, np.multiply(sums, self._inverse_norms[segments], out=sums)

    def convert_to_statistics(self, values: np.ndarray) -> np.ndarray:
        unexplained = np.maximum(1 - values**2, self.degrees_of_freedom / MAX_STATISTIC**2)
        return values * np.sqrt(self.degrees_of_freedom / unexplained)

    def compute_critical_value(self, p_value: float) -> float:
        critical_t = super().compute_critical_value(p_value)
        return float(critical_t / np.hypot(critical_t, np.sqrt(self.degrees_of_freedom)))


class WelchTest(SegmentTest):
    """The t-test for unequal variances."""

    def iterate_values(self, loss: np.ndarray) -> Chunks:
        residuals = normalise_columns(compute_residuals(loss, self.basis))
        participant_count, column_count = residuals.shape
        for segments, sums in self.sweep.iterate_sums(
            np.hstack([residuals, residuals * residuals])
        ):
            values = np.empty((len(sums), column_count))
            _compute_welch(sums, self.sweep.lesioned_counts[segments], participant_count, values)
            yield segments, values

    def compute_p_values(self, values: np.ndarray) -> np.ndarray:
        """Use the lower bound of the Welch-Satterthwaite degrees of freedom, which is conservative."""
        lesioned_counts = self.sweep.lesioned_counts
        smaller_group_sizes = np.minimum(lesioned_counts, len(self.basis) - lesioned_counts)
        return special.stdtr(smaller_group_sizes - 1, -values)


class BrunnerMunzelTest(WelchTest):
    """The rank test for unequal variances. All columns must be permutations of the same scores."""

    def iterate_values(self, loss: np.ndarray) -> Chunks:
        # Rounding restores the ties that floating-point error has broken.
        rounded = (loss / max(np.abs(loss).max(), 1e-300)).round(10)
        _, levels = np.unique(rounded, return_inverse=True)
        levels = np.ascontiguousarray(levels.reshape(loss.shape))
        level_sizes, column_count = np.bincount(levels[:, 0]).astype(float), loss.shape[1]
        histograms = np.zeros((len(level_sizes), column_count))
        for segments in self.sweep.iterate_slices(max(1, CHUNK_SIZE // column_count)):
            values = np.empty((segments.stop - segments.start, column_count))
            _compute_brunner_munzel(
                self.sweep, segments.start, levels, level_sizes, histograms, values
            )
            yield segments, values


class LiebermeisterTest(SegmentTest):
    """The test for a binary deficit (Rorden, Karnath and Bonilha 2007). Its values are z-scores."""

    def iterate_values(self, loss: np.ndarray) -> Chunks:
        is_impaired = loss > loss.mean()
        z_table = self._compute_z_table(len(loss), int(is_impaired[:, 0].sum()))
        for segments, sums in self.sweep.iterate_sums(is_impaired):
            lesioned_counts = self.sweep.lesioned_counts[segments, None]
            yield segments, z_table[lesioned_counts, sums.round().astype(int)]

    def compute_critical_value(self, p_value: float) -> float:
        return float(-special.ndtri(p_value))

    def compute_p_values(self, values: np.ndarray) -> np.ndarray:
        return special.ndtr(-values)

    def _compute_z_table(self, participant_count: int, impaired_count: int) -> np.ndarray:
        """Return z-scores indexed by [lesioned count, impaired count among the lesioned].

        The test is Fisher's exact test with 1 added to each concordant cell.
        """
        draws = np.arange(self.sweep.lesioned_counts.max() + 1)[:, None] + 1
        successes = np.arange(impaired_count + 2)
        log_impaired = _compute_log_binomial(impaired_count + 1, successes)
        unimpaired_count = participant_count - impaired_count
        log_unimpaired = _compute_log_binomial(unimpaired_count + 1, draws - successes)
        log_pmf = (
            log_impaired + log_unimpaired - _compute_log_binomial(participant_count + 2, draws)
        )
        log_upper_tail = np.logaddexp.accumulate(log_pmf[:, ::-1], axis=1)[:, ::-1][:, 1:]
        log_lower_tail = np.logaddexp.accumulate(log_pmf, axis=1)[:, :-1]
        # The smaller tail is inverted, because a probability near 1 loses precision.
        z_scores = special.ndtri_exp(np.minimum(log_upper_tail, log_lower_tail)).clip(
            -MAX_STATISTIC
        )
        return np.where(log_upper_tail < log_lower_tail, -z_scores, z_scores)


TEST_CLASSES = {
    "t": RegressionTest,
    "regression": RegressionTest,
    "welch": WelchTest,
    "brunner_munzel": BrunnerMunzelTest,
    "liebermeister": LiebermeisterTest,
}


def _compute_log_binomial(n: int, k: np.ndarray) -> np.ndarray:
    """Return log(n choose k), or -inf where `k` is outside 0 to `n`."""
    clipped = k.clip(0, n)
    log_binomial = -np.log(n + 1) - special.betaln(n - clipped + 1, clipped + 1)
    return np.where((k >= 0) & (k <= n), log_binomial, -np.inf)


@jit_cached
def _compute_welch(
    sums: np.ndarray, lesioned_counts: np.ndarray, participant_count: int, out: np.ndarray
) -> None:
    """Write Welch's t to `out`, which has shape (segment_count, column_count).

    `sums` holds the lesioned group's sums, followed by its sums of squares. Each score column has
    sum 0 and sum of squares 1, which determines the same quantities for the non-lesioned group.
    """
    column_count = out.shape[1]
    for row in range(len(out)):
        lesioned_inverse = 1 / lesioned_counts[row]
        intact_inverse = 1 / (participant_count - lesioned_counts[row])
        # 1 / (n * (n - 1)) converts a group's sum of squared deviations to the variance of its mean.
        lesioned_weight = lesioned_inverse * lesioned_inverse / (1 - lesioned_inverse)
        intact_weight = intact_inverse * intact_inverse / (1 - intact_inverse)
        for column in range(column_count):
            total, squares = sums[row, column], sums[row, column_count + column]
            lesioned_variance = (squares - lesioned_inverse * total**2) * lesioned_weight
            intact_variance = (1 - squares - intact_inverse * total**2) * intact_weight
            standard_error = np.sqrt(max(lesioned_variance + intact_variance, 1e-30))
            mean_difference = total * (lesioned_inverse + intact_inverse)
            out[row, column] = min(mean_difference / standard_error, MAX_STATISTIC)


@jit_cached
def _compute_brunner_munzel(
    sweep: Sweep,
    first_segment: int,
    levels: np.ndarray,
    level_sizes: np.ndarray,
    histograms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the Brunner-Munzel statistic to `out`, which has shape (segment_count, column_count).

    `levels` (participant_count, column_count) holds dense ranks. `histograms` (level_count,
    column_count) counts the lesioned participants at each level, and carries over between calls.
    A placement is the number of lower scores in the other group, with ties counted as one half.
    """
    column_count = out.shape[1]
    lesioned_below = np.empty(column_count)
    placement_sums = np.empty(column_count)  # of the lesioned group: the Mann-Whitney U
    lesioned_squares = np.empty(column_count)  # each group's sum of squared placements
    intact_squares = np.empty(column_count)
    for row in range(len(out)):
        segment = first_segment + row
        first_event = sweep.event_stops[segment - 1] if segment else 0
        for event in range(first_event, sweep.event_stops[segment]):
            participant, delta = sweep.event_participants[event], sweep.event_deltas[event]
            for column in range(column_count):
                histograms[levels[participant, column], column] += delta

        lesioned_below[:], placement_sums[:], total_below = 0.0, 0.0, 0.0
        lesioned_squares[:], intact_squares[:] = 0.0, 0.0
        for level in range(len(level_sizes)):
            for column in range(column_count):
                frequency = histograms[level, column]
                intact_placement = lesioned_below[column] + frequency / 2
                lesioned_placement = total_below + level_sizes[level] / 2 - intact_placement
                placement_sums[column] += frequency * lesioned_placement
                lesioned_squares[column] += frequency * lesioned_placement**2
                intact_squares[column] += (level_sizes[level] - frequency) * intact_placement**2
                lesioned_below[column] += frequency
            total_below += level_sizes[level]

        lesioned_count = sweep.lesioned_counts[segment]
        intact_count = len(levels) - lesioned_count
        pair_count = lesioned_count * intact_count
        for column in range(column_count):
            u = placement_sums[column]
            lesioned_deviations = lesioned_squares[column] - u * u / lesioned_count
            intact_deviations = intact_squares[column] - (pair_count - u) ** 2 / intact_count
            variance = lesioned_deviations * lesioned_count / (lesioned_count - 1)
            variance += intact_deviations * intact_count / (intact_count - 1)
            statistic = (u - pair_count / 2) / np.sqrt(max(variance, 1e-30))
            out[row, column] = max(min(statistic, MAX_STATISTIC), -MAX_STATISTIC)
