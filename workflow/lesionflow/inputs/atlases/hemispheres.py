"""Hemisphere markers in region names, such as `L`, `rh` and `Left`."""

import re

_HEMISPHERE_MARKER = re.compile(r"(?<![^\W_])(?:(?i:left|right|lh|rh)|[LR]|[lr]$)(?![^\W_])")
_OPPOSITE_MARKERS = {"l": "r", "lh": "rh", "left": "right"}
_OPPOSITE_MARKERS |= {right: left for left, right in _OPPOSITE_MARKERS.items()}


def parse_hemisphere(text: str) -> str | None:
    """Return `left` or `right` for the first hemisphere marker in `text`, or None."""
    match = _HEMISPHERE_MARKER.search(text)
    return match and ("left" if match[0][0] in "lL" else "right")


def swap_hemisphere(name: str) -> str:
    """Return `name` with the opposite hemisphere marker, in the same letter case."""

    def swap_marker(match: re.Match[str]) -> str:
        opposite = _OPPOSITE_MARKERS[match[0].lower()]
        if match[0].isupper():
            return opposite.upper()
        return opposite.title() if match[0].istitle() else opposite

    return _HEMISPHERE_MARKER.sub(swap_marker, name, count=1)


def strip_hemisphere(name: str) -> str:
    return _HEMISPHERE_MARKER.sub("", name, count=1).strip(" _-.")
