"""A section of the report, as JSON data. It holds plain text only, which the page escapes."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionflow.utils.filenames import escape_file_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TABLE_ROWS = 1200  # a longer table is truncated; its result file has every row


class Section:
    """Builder of one section's `data`. Figures are saved under `output_directory`.

    `min_group_size` is positive in a published report, which omits blocks marked `private`.
    """

    def __init__(self, name: str, output_directory: Path, min_group_size: int = 0) -> None:
        self.output_directory = output_directory
        self.min_group_size = min_group_size
        self.data: dict[str, Any] = {
            "name": name,
            "kind": "",
            "findings": [],
            "planted": {},
            "estimates": [],
            "blocks": [],
            "methods": "",
            "references": [],
        }

    def set_metadata(self, kind: str, methods: str = "", references: Sequence[str] = ()) -> None:
        """Set the subtitle (`kind`), the methods paragraph, and the cited keys of `REFERENCES`."""
        self.data |= {"kind": kind, "methods": methods, "references": list(references)}

    def add_finding(
        self, text: str, notes: Sequence[str] = (), warnings: Sequence[str] = (), **ranking: Any
    ) -> None:
        """Add a statement to the top of the page, with `notes` on its reliability.

        `ranking` sets its position: findings with equal `topic` are sorted by descending `r2`, and
        `first=True` puts a finding ahead of the others.
        """
        finding = {"text": text, "trust": notes, "warnings": warnings, **ranking}
        self.data["findings"].append(finding)

    def add_estimate(self, cohort: str, score: str, label: str, regions: Mapping[str, Any]) -> None:
        """Add the columns `region`, `value` and `detected` to the comparison of analyses."""
        columns = {key: list(column) for key, column in regions.items()}
        self.data["estimates"].append({"topic": [cohort, score], "label": label, **columns})

    def add_heading(self, text: str) -> None:
        self._add_block("heading", text=text)

    def add_text(self, text: str, private: bool = False) -> None:
        self._add_block("text", text=text, private=private)

    def add_table(
        self,
        caption: str,
        columns: Mapping[str, Sequence[str]],
        highlighted: Sequence[bool] = (),
        collapsed: bool = False,
        private: bool = False,
    ) -> None:
        """Add a table. `columns` maps titles to cells, and `highlighted` has a flag per row."""
        rows = [list(map(str, row)) for row in zip(*columns.values(), strict=True)]
        if len(rows) > MAX_TABLE_ROWS:
            caption += f" (the first {MAX_TABLE_ROWS:,} of {len(rows):,} rows)"
        self._add_block(
            "table",
            private=private,
            text=caption,
            folded=collapsed,
            header=list(columns),
            rows=rows[:MAX_TABLE_ROWS],
            strong=list(highlighted),
        )

    def add_figure(self, figure: "Figure", name: str, caption: str, private: bool = False) -> None:
        """Save `figure` as `figures/{name}.svg` under `output_directory`, and add it."""
        from lesionflow.report.plotting.style import save_figure

        if not self._is_omitted(private):
            path = self.output_directory / f"figures/{escape_file_name(name)}.svg"
            save_figure(figure, path)
            self.add_image(path, caption, private)

    def add_image(self, path: Path, caption: str, private: bool = False) -> None:
        """Add an existing PNG or SVG file."""
        self._add_block("figure", text=caption, path=str(path), private=private)

    def format_group_size(self, size: float) -> str:
        """Format a participant count, suppressing one below `min_group_size`.

        NaN denotes a count that is already suppressed.
        """
        is_suppressed = math.isnan(size) or 0 < size < self.min_group_size
        return f"fewer than {self.min_group_size}" if is_suppressed else f"{size:.0f}"

    def _add_block(self, block_type: str, private: bool = False, **fields: Any) -> None:
        if not self._is_omitted(private):
            self.data["blocks"].append({"type": block_type, "private": private, **fields})

    def _is_omitted(self, private: bool) -> bool:
        return private and self.min_group_size > 0
