"""A z-test of the difference between two cohorts' localization indices.

The published analysis applied a t-test to bootstrap replicates, but replicates are not observations:
the analyst chooses their number. The index is also positive for pure noise, by an amount that
depends on the lesions. This test therefore compares each index's excess over its permutation median.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lesionflow.stats.corrections import compute_fdr_p_values
from lesionflow.utils.typing import Summary

# Two indices are comparable only if their analyses have equal values for these settings.
MATCHED_SETTINGS = ("predictor", "depth", "scaling", "b", "cap")
COLUMNS = [
    "score", "depth", "index_first", "index_second", "excess_first", "excess_second",
    "difference", "se", "ci_low", "ci_high", "p_value",
]  # fmt: skip


def compare_localization(
    first: Sequence[Summary], second: Sequence[Summary], alpha: float = 0.05
) -> pd.DataFrame:
    """Return a row per score and predictor settings that occur in both cohorts' MSA summaries."""
    first_by_key, second_by_key = _collect_localizations(first), _collect_localizations(second)
    rows = [
        [*key[:2], *_test_difference(first_by_key[key], second_by_key[key], alpha)]
        for key in first_by_key
        if key in second_by_key
    ]
    table = pd.DataFrame(rows, columns=COLUMNS)
    table["q_value"] = compute_fdr_p_values(table["p_value"].to_numpy(float))
    return table.assign(differs=table["q_value"] <= alpha)


def _collect_localizations(summaries: Sequence[Summary]) -> dict[tuple[Any, ...], Summary]:
    """Return the first `localization` entry for each (score, depth, region count, *settings)."""
    localizations: dict[tuple[Any, ...], Summary] = {}
    for summary in summaries:
        settings = summary["settings"]
        for score, score_summary in summary["scores"].items():
            if "localization" in score_summary and score_summary["replicates"]:
                matched_values = map(settings.get, MATCHED_SETTINGS)
                key = (score, settings["depth"], summary["regions"], *matched_values)
                localizations.setdefault(key, score_summary["localization"])
    return localizations


def _test_difference(first: Summary, second: Summary, alpha: float) -> list[float]:
    """Return the values of `COLUMNS`, from `index_first` onwards."""
    # The permutation deviation is a lower bound, so that an underestimated standard error cannot
    # cause a false positive.
    standard_error = np.hypot(
        *(max(entry["se"], entry["shuffled_sd"]) for entry in (first, second))
    )
    difference = first["excess"] - second["excess"]
    half_width = special.ndtri(1 - alpha / 2) * standard_error
    p_value = 2 * special.ndtr(-abs(difference) / standard_error)
    estimates = [first["index"], second["index"], first["excess"], second["excess"]]
    interval = [difference - half_width, difference + half_width]
    return [*estimates, difference, standard_error, *interval, p_value]
