"""Parsing numbers with locale-dependent decimal marks and thousands separators."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

DASHES = {"-", "–", "—"}
MISSING_CATEGORY = {"", "n/a", "na", "n.a.", "#n/a", "nan", "null", "."}
MISSING_NUMBER = MISSING_CATEGORY | DASHES | {"none"}  # in a numeric column
_CANONICAL_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]*)([.,][0-9]+)?")
_UNGROUPED_NUMBER = re.compile(r"[+-]?(?:[0-9]+([.,])?[0-9]*|([.,])[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_GROUPED_NUMBER = re.compile(
    r"[+-]?[1-9][0-9]{0,2}([.,'’ \xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*([.,][0-9]+)?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")  # a decimal, or thousands
_NON_PLAIN_CHARACTER = re.compile(r"[^0-9.\t]")


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING_NUMBER


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that `cells` use unambiguously."""
    matches = (
        _UNGROUPED_NUMBER.fullmatch(cell)
        for cell in set(cells)
        if not _AMBIGUOUS_NUMBER.fullmatch(cell)
    )
    return {mark for match in matches if match for mark in match.groups() if mark}


def parse_number(cell: str, decimal_marks: set[str]) -> float:
    """Parse a cell, or return NaN if it is missing. `decimal_marks` disambiguates `1,234`."""
    if is_missing(cell):
        return math.nan
    cell = cell.replace("−", "-")
    ambiguous = _AMBIGUOUS_NUMBER.fullmatch(cell)
    if ambiguous and not _is_decimal_mark(ambiguous[1], decimal_marks):
        raise ValueError("could be a decimal or thousands. Save it without thousands separators.")
    grouped = None if ambiguous else _GROUPED_NUMBER.fullmatch(cell)
    if grouped and not (grouped[2] or "").startswith(grouped[1]):
        cell = cell.replace(grouped[1], "")
    if not _UNGROUPED_NUMBER.fullmatch(cell) or math.isinf(number := float(cell.replace(",", "."))):
        raise ValueError("is not a number.")
    return number


def _is_decimal_mark(separator: str, decimal_marks: set[str]) -> bool:
    """A point is the default decimal mark. A comma must be the only one in the table."""
    if separator == ".":
        return not decimal_marks or "." in decimal_marks
    return decimal_marks == {separator}


def parse_plain_column(cells: Sequence[str]) -> list[float] | None:
    """Parse cells that consist of digits and decimal points only, or else return None."""
    if _NON_PLAIN_CHARACTER.search("\t".join(cells)):
        return None
    try:
        return list(map(float, cells))
    except ValueError:
        return None


def is_ambiguous(cell: str) -> bool:
    """Whether the cell's separator could be a decimal mark or a thousands separator."""
    return bool(_AMBIGUOUS_NUMBER.fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(_UNGROUPED_NUMBER.fullmatch(cell))


def get_match_key(cell: str) -> str | Decimal:
    """Return the key under which a cell equals a config value.

    `999` equals `999.0`. A leading zero marks a code, so `007` does not equal `7`.
    """
    cell = cell.strip()
    return Decimal(cell.replace(",", ".")) if _CANONICAL_NUMBER.fullmatch(cell) else cell.casefold()
