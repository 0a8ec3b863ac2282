"""Two-sample tests, against SciPy and under the null hypothesis."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lesionflow.methods.compare.groups import compare_groups
from lesionflow.stats.resampling import Permutations
from support.assertions import is_within_alpha
from support.datasets import create_random_damage

IS_FIRST = np.arange(70) < 30


def test_statistics_match_scipy():
    rng = np.random.default_rng(0)
    values = pd.DataFrame(
        {
            "age": rng.integers(40, 60, 70) + np.where(IS_FIRST, 9.0, 0.0),
            "category": rng.choice(list("abc"), 70),
        }
    )
    values.loc[[3, 50], "age"] = np.nan
    actual = compare_groups(values, IS_FIRST, Permutations(0, 70, 1000), 0.05, 1)
    mann_whitney = stats.mannwhitneyu(
        values["age"][IS_FIRST], values["age"][~IS_FIRST], use_continuity=False, nan_policy="omit"
    )
    chi_square = stats.chi2_contingency(pd.crosstab(values["category"], IS_FIRST))
    assert actual["p_value"].tolist() == pytest.approx([mann_whitney.pvalue, chi_square.pvalue])
    assert actual["differs"].tolist() == [True, False]


def test_false_positive_rate_with_permuted_groups():
    rng = np.random.default_rng(1)
    damage = pd.DataFrame(create_random_damage(rng, 70, 6, 0.3))
    for family in (damage > 0, damage.where(damage > 0)):
        tables = (
            compare_groups(family, rng.permutation(IS_FIRST), Permutations(0, 70, 200), 0.05, 1)
            for _ in range(100)
        )
        assert is_within_alpha(sum(table["differs"].any() for table in tables), 100)
