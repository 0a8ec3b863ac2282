"""Figures of the kernel predictor's Shapley analysis."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from lesionflow.report.plotting.charts import draw_histogram
from lesionflow.report.plotting.style import (
    GUIDE_COLOUR,
    HIGHLIGHT_COLOUR,
    NEUTRAL_COLOUR,
    create_subplots,
    format_label,
)

TOP_REGION_COUNT = 6


def plot_depths(depths: pd.DataFrame, regions: pd.DataFrame) -> Figure:
    """Plot each region's Shapley value by depth, with the top regions in the legend."""
    values = depths.pivot(index="depth", columns="region", values="shapley")
    top_names = list(regions.nlargest(TOP_REGION_COUNT, "shapley")["region"])
    figure, axes = create_subplots()
    if len(values.columns) > len(top_names):
        other_values = values.drop(columns=top_names).to_numpy()
        axes.plot(values.index, other_values, color="#d5dbe3", linewidth=0.8)
    lines = axes.plot(values.index, values[top_names].to_numpy(), marker="o", markersize=3)
    axes.legend(lines, map(format_label, top_names), loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(xlabel="Depth (most regions lesioned at once)", ylabel="Shapley value (points)")
    axes.set_xticks(values.index)
    return figure


def plot_replicates(replicates: pd.DataFrame, regions: pd.DataFrame, equal_share: float) -> Figure:
    """Plot a histogram of replicates for each top region.

    `replicates` has a column per row of `regions`, named by the row's index as a string.
    """
    top = regions.reset_index(drop=True).nlargest(TOP_REGION_COUNT, "shapley")
    figure, axes_grid = create_subplots(2, 3, height=3.2, sharex=True)
    for axes, row in zip(axes_grid.flat, top.itertuples(), strict=False):
        colour = HIGHLIGHT_COLOUR if row.detected else GUIDE_COLOUR
        draw_histogram(axes, replicates[str(row.Index)], colour)
        axes.axvline(row.shapley, color="black", linewidth=1)
        axes.axvline(equal_share, color=NEUTRAL_COLOUR, linestyle="--", linewidth=1)
        axes.set_title(format_label(row.region, 28))
    for axes in axes_grid.flat[len(top) :]:
        axes.set_visible(False)
    figure.supxlabel("Shapley value (points)", fontsize=9)
    return figure


def plot_localization(null_distribution: pd.Series, localization: Mapping[str, float]) -> Figure:
    """Plot the localization index and its interval over its distribution under permutation."""
    figure, axes = create_subplots(height=1.9)
    draw_histogram(axes, null_distribution)
    axes.axvline(localization["index"], color=HIGHLIGHT_COLOUR)
    low, high = localization["ci_low"], localization["ci_high"]
    if low is not None:
        axes.axvspan(low, high, color=HIGHLIGHT_COLOUR, alpha=0.12, linewidth=0)
    axes.set_xlabel("Localization index (0: shared equally, 1: one region alone)")
    return figure
