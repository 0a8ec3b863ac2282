"""Matplotlib settings, colours and helpers that all figures use."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from lesionflow.storage.staging import write_atomically

HIGHLIGHT_COLOUR = "#c2410c"  # detected regions and observed statistics
NEUTRAL_COLOUR = "#64748b"
GUIDE_COLOUR = "#94a3b8"  # reference lines and null distributions
SERIES_COLOURS = [
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#8c6d31",
]
FIGURE_WIDTH = 8.5  # inches

matplotlib.rcParams.update(
    {
        "font.size": 9,
        "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "axes.prop_cycle": cycler(color=SERIES_COLOURS),
        "legend.frameon": False,
        "svg.fonttype": "none",  # text stays editable
        "svg.hashsalt": "lesionflow",  # makes element ids, and so the file, reproducible
        "text.parse_math": False,  # a `$` in a name must not start mathtext
    }
)
# The viewer's fonts render SVG text, so a glyph missing from Matplotlib's font is harmless.
warnings.filterwarnings("ignore", "Glyph .* missing from font")


def create_subplots(
    row_count: int = 1, column_count: int = 1, height: float = 3.0, **options: Any
) -> Any:
    """Return (figure, axes) at the report's width. `options` are passed to `Figure.subplots`."""
    figure = Figure(figsize=(FIGURE_WIDTH, height), layout="tight")
    return figure, figure.subplots(row_count, column_count, **options)


def format_label(name: str, max_length: int = 36) -> str:
    """Shorten `name` to `max_length`, and replace unprintable characters, which break SVG."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= max_length else f"{name[: max_length - 9]}…{name[-8:]}"


def save_figure(figure: Figure, path: Path) -> None:
    """Save `figure` atomically. An SVG omits its date and creator, to be reproducible."""
    metadata = {"Date": None, "Creator": None} if path.suffix == ".svg" else None
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=150, metadata=metadata)
