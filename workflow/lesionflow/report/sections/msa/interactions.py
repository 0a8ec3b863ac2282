"""Interactions, and Shapley values beside the classic measures."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import format_intervals, format_numbers, format_probabilities
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import MAX_PLOTTED_REGIONS, compute_figure_height
from lesionflow.report.plotting.style import (
    GUIDE_COLOUR,
    NEUTRAL_COLOUR,
    create_subplots,
    format_label,
)
from lesionflow.report.sections.common import MAX_SEPARATE_FINDINGS, select_score

MEASURE_TITLES = {
    "shapley": "Shapley",
    "median_overlap": "Median overlap",
    "vlsm_sample": "VLSM, sample",
    "vlsm_predicted": "VLSM, predicted",
    "vlsc": "VLSC",
    "vlsc_partial": "VLSC, partial",
    "mapp": "MAPP",
}


def add_optional_results(section: Section, result: Result) -> None:
    """Append what the settings `interactions` and `comparisons` request, with its methods text."""
    settings, sentences = result.summary["settings"], []
    for score in settings["figures"] or settings["score"][:MAX_SEPARATE_FINDINGS]:
        if settings["interactions"]:
            _add_interactions(section, select_score(result.interactions, score), score)
        if settings["comparisons"]:
            _add_comparisons(section, select_score(result.comparisons, score), score)
    if settings["interactions"]:
        sentences.append(
            "Exact pairwise interactions (Zavaglia et al., 2015) were reported if "
            "they passed a two-sided max-statistic "
            "permutation test and their resampling interval excluded 0."
        )
    if settings["comparisons"]:
        sentences.append(
            "Median overlap, regional VLSM, VLSC and MAPP were computed as in Zavaglia et al. (2015), for description."
        )
    section.data["methods"] = " ".join([section.data["methods"], *sentences])
    if sentences:
        section.data["references"].append("zavaglia")


def _add_interactions(section: Section, pairs: pd.DataFrame, score: str) -> None:
    section.add_heading(f"Interactions in {score}")
    section.add_figure(
        _plot_interactions(pairs),
        f"{score}-interactions",
        "Red is synergy: two regions are worth more together, so losing either costs much. Blue is redundancy: one "
        "stands in for the other. A dot marks a detected pair. A score near its floor also looks like synergy.",
    )
    rows = pairs.sort_values("interaction", key=abs, ascending=False)
    columns = {
        "Region": rows["region"],
        "Other": rows["other"],
        "Points": format_numbers(rows["interaction"]),
        "Interval": format_intervals(rows["ci_low"], rows["ci_high"]),
        "Corrected p": format_probabilities(rows["p_corrected"]),
    }
    section.add_table("Every pair", columns, rows["detected"], collapsed=True)


def _plot_interactions(pairs: pd.DataFrame) -> Figure:
    names = [*pairs["region"].unique(), pairs["other"].iloc[-1]]
    upper_triangle, matrix = np.triu_indices(len(names), 1), np.full((len(names),) * 2, np.nan)
    matrix[upper_triangle] = matrix[upper_triangle[::-1]] = pairs["interaction"]
    figure, axes = create_subplots(height=2.5 + 0.2 * len(names))
    colour_limit = max(pairs["interaction"].abs().max(), 1e-6)
    figure.colorbar(
        axes.imshow(matrix, cmap="RdBu_r", vmin=-colour_limit, vmax=colour_limit),
        label="Interaction (points)",
    )
    rows, columns = (index[pairs["detected"].to_numpy()] for index in upper_triangle)
    axes.plot([*rows, *columns], [*columns, *rows], "k.")
    axes.set_xticks(range(len(names)), map(format_label, names), rotation=90)
    axes.set_yticks(range(len(names)), map(format_label, names))
    return figure


def _plot_comparisons(top: pd.DataFrame) -> Figure:
    figure, axes_row = create_subplots(
        1, len(MEASURE_TITLES), height=compute_figure_height(len(top)) + 0.2, sharey=True
    )
    for axes, (key, title) in zip(axes_row, MEASURE_TITLES.items(), strict=True):
        axes.barh(np.arange(len(top)), top[key].fillna(0), color=NEUTRAL_COLOUR)
        axes.axvline(0, color=GUIDE_COLOUR, linewidth=0.8)
        axes.set_title(title.replace(" ", "\n"), fontsize=8)
        axes.tick_params(labelsize=7)
    axes_row[0].set_yticks(np.arange(len(top)), [format_label(name, 20) for name in top["region"]])
    axes_row[0].invert_yaxis()
    return figure


def _add_comparisons(section: Section, table: pd.DataFrame, score: str) -> None:
    rows = table.sort_values("shapley", ascending=False)
    section.add_heading(f"The classic measures of {score}")
    section.add_figure(
        _plot_comparisons(rows.head(MAX_PLOTTED_REGIONS)),
        f"{score}-comparisons",
        "All methods side by side; more means more important. VLSM is a t-score, VLSC "
        "a rank correlation among participants with "
        "damage there (partial: given lesion volume), and MAPP the rise in error "
        "without the region. None is tested here.",
    )
    section.add_table(
        "Their values",
        {"Region": rows["region"]}
        | {title: format_numbers(rows[key]) for key, title in MEASURE_TITLES.items()},
        collapsed=True,
    )
    correlations = table[list(MEASURE_TITLES)].corr()
    section.add_table(
        "Their correlations over regions",
        {"": list(MEASURE_TITLES.values())}
        | {title: format_numbers(correlations[key]) for key, title in MEASURE_TITLES.items()},
    )
