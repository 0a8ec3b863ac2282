"""Splitting a label table into cells, for the layouts of common viewers and atlases."""

import csv
import re
import shlex
from typing import NamedTuple

from lesionflow.inputs.tables.formats import format_cell
from lesionflow.inputs.tables.number_parsing import is_number

_ITK_SNAP_ROW = re.compile(r'([0-9]+)(?:\s+[0-9.]+){6}\s+"(.*)"')
_WORKBENCH_COLOUR_ROW = re.compile(r"([0-9]+)(?:\s+[0-9]+){4}")
_LEADING_COLOUR = re.compile(r"#[0-9a-fA-F]{6}[|\t;,]")
_HEADER_COMMENT = re.compile(r"\A# ?(?=(index|id|label)[|\t;,]\S)", re.IGNORECASE)
MIN_REGION_CODE = 1000  # a smaller number after a name with spaces is part of the name


class LabelRow(NamedTuple):
    line_number: int
    text: str
    cells: list[str]


def split_label_rows(text: str, verbatim: bool) -> list[LabelRow]:
    """Detect the layout of a label table, and split its lines into cells.

    With `verbatim`, each space-separated word is a cell, so that explicit column positions apply.
    """
    text = _HEADER_COMMENT.sub("", text.replace("\xa0", " "))
    numbered_lines = [
        (number, line)
        for number, line in enumerate(map(format_cell, text.splitlines()), start=1)
        if line.strip("|\t;, ") and (not line.startswith("#") or _LEADING_COLOUR.match(line))
    ]
    lines = [line for _, line in numbered_lines]
    if pairs := _split_workbench(lines):
        return [LabelRow(*line, row) for line, row in zip(numbered_lines[::2], pairs, strict=True)]
    rows = _split_itk_snap(lines) or _split_delimited(lines)
    if not rows:
        rows = list(map(_split_words, lines))
        rows = rows if verbatim or _has_header_for_words(rows) else _join_name_words(rows)
    return [LabelRow(*line, row) for line, row in zip(numbered_lines, rows, strict=True)]


def _split_workbench(lines: list[str]) -> list[list[str]]:
    """Connectome Workbench writes a name, and on the next line its index and colour."""
    matches = list(filter(None, map(_WORKBENCH_COLOUR_ROW.fullmatch, lines[1::2])))
    if 2 * len(matches) != len(lines):
        return []
    return [[match[1], name] for name, match in zip(lines[::2], matches, strict=True)]


def _split_itk_snap(lines: list[str]) -> list[list[str]]:
    matches = list(filter(None, map(_ITK_SNAP_ROW.fullmatch, lines)))
    return [list(match.groups()) for match in matches] if len(matches) == len(lines) else []


def _split_delimited(lines: list[str]) -> list[list[str]]:
    for delimiter in "|\t;,":
        # A name in a space-separated table may contain commas.
        if 2 * sum(delimiter in line for line in lines) > len(lines) and (
            delimiter == "|" or not re.match(r"[0-9]+ +\w", lines[-1])
        ):
            rows = (next(csv.reader([line], delimiter=delimiter)) for line in lines)
            return [list(map(format_cell, row)) for row in rows]
    return []


def _split_words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.commenters, lexer.escape = True, '"', "", ""
    return list(lexer) if line.count('"') % 2 == 0 else line.split()


def _has_header_for_words(rows: list[list[str]]) -> bool:
    """Whether the first row names every word of the others. R omits the title of its row names."""
    widths = {len(row) for row in rows[1:]}
    titles = {word.casefold() for word in rows[0]} if rows else set()
    has_titles = "name" in titles and not any(map(is_number, titles))
    return has_titles and widths in ({len(rows[0])}, {len(rows[0]) + 1})


def _join_name_words(rows: list[list[str]]) -> list[list[str]]:
    """Join the words of each name into one cell, without the adjacent colours or codes."""
    body = [row[1:] for row in rows if row[0].isdecimal() and row[1:]]
    if not body:  # the name comes first
        return [[" ".join(row[:-1]), row[-1]] if row[-1].isdecimal() else row for row in rows]
    leading_count = min(_count_leading_numbers(words[:-1]) for words in body)
    body = [words[leading_count:] for words in body]
    code_count = _count_code_columns(body)
    return [
        [row[0], " ".join(row[1 + leading_count : len(row) - code_count])]
        if row[0].isdecimal()
        else row[:2]
        for row in rows
    ]


def _count_leading_numbers(words: list[str]) -> int:
    return next((i for i, word in enumerate(words) if not is_number(word)), len(words))


def _count_code_columns(rows: list[list[str]]) -> int:
    """Count the trailing numbers that are not part of the names.

    Three or four are a colour. Fewer are codes (`Precentral_L 2001`), unless the names need them
    (`Area 39`, `Area 40`).
    """
    count = min(_count_leading_numbers(words[:0:-1]) for words in rows)
    # In `Area 39 128 174 128`, the names need the first number, and the last is not an opacity.
    is_rgb = count == 4 and len({words[-1] for words in rows}) > 2
    if is_rgb and len({tuple(words[:-4]) for words in rows}) < len(rows):
        return 3
    if count >= 3 or count == 0:
        return min(count, 4)
    stems = [tuple(words[:-count]) for words in rows]
    if all(words[-1].isdecimal() and int(words[-1]) >= MIN_REGION_CODE for words in rows):
        return 1 if count > 1 and len(set(stems)) < len(stems) else count
    return count if len(set(stems)) == len(stems) and max(map(len, stems)) == 1 else 0
