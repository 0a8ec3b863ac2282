"""Assemble the sections into one HTML page."""

from pathlib import Path
from typing import Any

from lesionflow.report.html.page import render_page
from lesionflow.storage.files import read_json, write_text


def run(heading: dict[str, Any], sections: list[Path], output: Path) -> None:
    write_text(output, render_page(heading, [read_json(path) for path in sections]))
