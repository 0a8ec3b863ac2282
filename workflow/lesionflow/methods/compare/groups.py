"""Two-sample tests of several variables, corrected by permuting group membership."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from lesionflow.compute.threads import map_in_threads
from lesionflow.stats.corrections import compute_permutation_p_values
from lesionflow.stats.resampling import Permutations


def compare_groups(
    variables: pd.DataFrame,
    is_first: np.ndarray,
    permutations: Permutations,
    alpha: float,
    threads: int,
) -> pd.DataFrame:
    """Return a row per variable: a Mann-Whitney test if it is numeric, and else a chi-square test.

    `is_first` has shape (participant_count,) and marks the first group. Missing values are omitted.
    `q_value` is corrected by each permutation's minimum p-value (Westfall and Young).
    """
    tests = [_TwoSampleTest(column) for _, column in variables.items()]

    def compute_p_values(memberships: np.ndarray) -> np.ndarray:
        return np.column_stack([test.compute_p_values(memberships) for test in tests])

    membership = is_first.astype(float)
    p_values = compute_p_values(membership[None])[0]
    min_p_values = map_in_threads(
        lambda index: compute_p_values(membership[permutations.generate_block(index)]).min(axis=1),
        permutations.block_indices,
        threads,
    )
    # Negated, because the function tests the upper tail.
    corrected = compute_permutation_p_values(-p_values, -np.concatenate(min_p_values)[:, None])
    return pd.DataFrame(
        {
            "variable": variables.columns,
            "test": ["Mann-Whitney" if test.is_numeric else "chi-square" for test in tests],
            "first": [describe_column(column[is_first]) for _, column in variables.items()],
            "second": [describe_column(column[~is_first]) for _, column in variables.items()],
            "p_value": p_values,
            "q_value": corrected,
            "differs": corrected <= alpha,
        }
    )


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column)


class _TwoSampleTest:
    """The Mann-Whitney or chi-square test of one variable.

    Both statistics are functions of sums of `terms` over the first group, so a block of permutations
    takes one matrix product.
    """

    def __init__(self, column: pd.Series) -> None:
        self.is_numeric, self.has_value = _is_numeric(column), column.notna().to_numpy(float)
        value_count = self.has_value.sum()
        if self.is_numeric:
            ranks = (column.rank() - (value_count + 1) / 2).fillna(0).to_numpy()
            inverse_variance = max(value_count - 1, 0) / max(ranks @ ranks, 1e-300)
            self.terms = ranks[:, None] * np.sqrt(inverse_variance)
        else:
            indicators = pd.get_dummies(column).to_numpy(float)
            proportions = indicators.sum(axis=0) / max(value_count, 1)
            self.terms = (indicators - self.has_value[:, None] * proportions) / np.sqrt(proportions)
        self.degrees_of_freedom = 1 if self.is_numeric else max(1, self.terms.shape[1] - 1)

    def compute_p_values(self, memberships: np.ndarray) -> np.ndarray:
        """Return a p-value per row of `memberships`, a 0/1 matrix with a column per participant."""
        value_count, first_counts = max(self.has_value.sum(), 1), memberships @ self.has_value
        variances = first_counts * (value_count - first_counts) / value_count
        squared_sums = np.square(memberships @ self.terms).sum(axis=1)
        statistics = squared_sums / np.where(variances > 0, variances, np.inf)
        return special.chdtrc(self.degrees_of_freedom, statistics)


def describe_column(column: pd.Series) -> str:
    """Format numbers as median and quartiles, booleans as a percentage, and categories as counts."""
    values = column.dropna()
    if values.empty:
        return "none"
    if _is_numeric(column):
        lower_quartile, median, upper_quartile = values.quantile([0.25, 0.5, 0.75])
        return f"{median:.3g} ({lower_quartile:.3g} to {upper_quartile:.3g})"
    if values.dtype == bool:
        return f"{values.mean():.0%}"
    counts: Mapping[str, int] = values.value_counts().sort_index()
    return ", ".join(f"{level}: {count}" for level, count in counts.items())
