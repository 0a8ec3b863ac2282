"""Ranks and rank correlations, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from lesionflow.stats.collinearity import compute_rank_correlation, compute_ranks


def test_ranks_with_ties_match_scipy():
    values = np.random.default_rng(0).integers(8, size=40)
    np.testing.assert_array_equal(compute_ranks(values), stats.rankdata(values))


def test_rank_correlation_with_ties_matches_scipy():
    first, noise = np.random.default_rng(0).integers(8, size=(2, 40))
    expected = stats.spearmanr(first, noise - first).statistic
    assert compute_rank_correlation(first, noise - first) == pytest.approx(expected)


def test_rank_correlation_with_a_constant_is_zero():
    assert compute_rank_correlation(np.arange(5), np.ones(5)) == 0
