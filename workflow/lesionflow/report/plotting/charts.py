"""Charts that several methods use. `plot_*` returns a figure, and `draw_*` draws on given axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lesionflow.report.plotting.style import (
    GUIDE_COLOUR,
    HIGHLIGHT_COLOUR,
    NEUTRAL_COLOUR,
    create_subplots,
    format_label,
)

MAX_PLOTTED_REGIONS = 40


def draw_dot_plot(
    axes: Any, names: Sequence[str], values: Any, lows: Any, highs: Any, highlighted: Any
) -> None:
    """Draw each name's value and interval, top to bottom. `highlighted` markers are filled."""
    positions = np.arange(len(names))
    colours = np.where(highlighted, HIGHLIGHT_COLOUR, NEUTRAL_COLOUR)
    face_colours = np.where(highlighted, HIGHLIGHT_COLOUR, "white")
    axes.hlines(positions, lows, highs, colors=colours)
    axes.scatter(values, positions, facecolors=face_colours, edgecolors=colours, zorder=3)
    axes.set_yticks(positions, [format_label(name) for name in names])
    axes.set_ylim(len(positions) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def compute_figure_height(row_count: int) -> float:
    """Return the height in inches of a chart with `row_count` labelled rows."""
    return 1.0 + 0.19 * row_count


def plot_shapley_values(regions: pd.DataFrame, axis_label: str, reference_value: float) -> Figure:
    """Plot the highest Shapley values with intervals, and a dashed line at `reference_value`."""
    top = regions.sort_values("shapley", ascending=False).head(MAX_PLOTTED_REGIONS)
    figure, axes = create_subplots(height=compute_figure_height(len(top)))
    axes.axvline(reference_value, color=GUIDE_COLOUR, linestyle="--", linewidth=1)
    draw_dot_plot(
        axes, top["region"], top["shapley"], top["ci_low"], top["ci_high"], top["detected"]
    )
    axes.set_xlabel(axis_label)
    return figure


def plot_predictions(predictions: pd.DataFrame, score: str) -> Figure:
    """Plot held-out predictions against observed scores, and those against total damage."""
    figure, (left, right) = create_subplots(1, 2, height=3.2)
    observed = predictions["observed"]
    draw_observed_vs_predicted(left, observed, predictions["predicted"], score)
    if "total_damage" not in predictions:
        right.set_visible(False)
        return figure
    right.scatter(
        100 * predictions["total_damage"], observed, s=12, color=NEUTRAL_COLOUR, alpha=0.7
    )
    right.set(xlabel="Mean damage over regions (%)", ylabel=format_label(score))
    return figure


def draw_observed_vs_predicted(axes: Any, observed: Any, predicted: Any, score: str) -> None:
    """Draw a point per participant, and the identity line."""
    limits = [min(observed), max(observed)]
    axes.plot(limits, limits, color=GUIDE_COLOUR, linestyle="--", linewidth=1)
    axes.scatter(observed, predicted, s=12, color=NEUTRAL_COLOUR, alpha=0.7)
    axes.set(
        xlabel=f"Observed {format_label(score, 24)}", ylabel="Predicted from other participants"
    )


def draw_histogram(axes: Any, values: Any, colour: str = GUIDE_COLOUR) -> None:
    """Draw a filled histogram without a y axis. Constant `values` get a single bin."""
    counts, edges = np.histogram(values, bins=30 if np.ptp(values) > 1e-9 else 1)
    axes.stairs(counts, edges, fill=True, color=colour)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
