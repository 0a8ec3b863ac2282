import pandas as pd
import pytest

from lesionflow.bundle.disclosure import _describe_public_column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["F"] * 29 + ["M"], "suppressed"),
        (["a"] * 20 + ["b"] * 6 + ["c"], "a: 20, other: 7"),
        (["a"] * 5 + ["b"] * 6, "a: 5, b: 6"),
        ([True] * 29 + [False], "suppressed"),
        ([True] * 15 + [False] * 5, "75%"),
        ([1.5] * 4, "suppressed"),
    ],
)
def test_no_small_count_follows_by_subtraction(cells, expected):
    assert _describe_public_column(pd.Series(cells)) == expected
