"""Formatting of numbers, intervals and lists for the report."""

import math
from collections.abc import Iterable

MISSING_VALUE = "–"
NO_BREAK_SPACE = "\xa0"


def format_number(value: float | None, decimals: int = 2) -> str:
    """Format with thousands separators and a true minus sign. None, NaN and inf give a dash."""
    if value is None or not math.isfinite(value):
        return MISSING_VALUE
    return f"{value:z,.{decimals}f}".replace("-", "−")


def format_numbers(values: Iterable[float | None], decimals: int = 2) -> list[str]:
    return [format_number(value, decimals) for value in values]


def choose_decimals(magnitude: float) -> int:
    """Return the number of decimals that shows three significant digits of `magnitude`."""
    return max(0, 2 - math.floor(math.log10(magnitude))) if magnitude > 0 else 2


def format_interval(low: float | None, high: float | None, decimals: int = 2) -> str:
    """Return "low to high", or a dash if either bound is missing."""
    bounds = format_numbers([low, high], decimals)
    if MISSING_VALUE in bounds:
        return MISSING_VALUE
    return f"{NO_BREAK_SPACE}to{NO_BREAK_SPACE}".join(bounds)


def format_intervals(lows: Iterable[float], highs: Iterable[float], decimals: int = 2) -> list[str]:
    return [format_interval(low, high, decimals) for low, high in zip(lows, highs, strict=True)]


def format_probabilities(values: Iterable[float | None]) -> list[str]:
    """Format p-values or q-values as table cells: "0.042" or "< 0.001"."""
    return [_format_probability(value) for value in values]


def format_p_value(p_value: float | None) -> str:
    """Format a p-value for a sentence: "p = 0.042" or "p < 0.001"."""
    value = _format_probability(p_value)
    text = f"p {value}" if value.startswith("<") else f"p = {value}"
    return text.replace(" ", NO_BREAK_SPACE)


def _format_probability(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else format_number(value, 3)


def format_percent(fraction: float) -> str:
    return f"{100 * fraction:g}%"


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Return "a, b and c". A list longer than `max_count` ends with "and N more"."""
    texts = [str(item) for item in items]
    if len(texts) > max_count:
        texts = [*texts[: max_count - 1], f"{len(texts) - max_count + 1} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_count(count: int, noun: str) -> str:
    """Return "1 mask" or "2 masks"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
