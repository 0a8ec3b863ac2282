"""Comparisons that several tests make."""

import pandas as pd


def assert_tables_equal(first, second):
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=1e-9)


def is_within_alpha(findings, runs, alpha=0.05):
    """The shuffle rule, allowing for sampling error."""
    from scipy.stats import binom

    return findings <= binom.ppf(0.99, runs, alpha)
