"""Download an atlas through nilearn."""

from pathlib import Path
from typing import Any

from lesionflow.inputs.atlases.fetch import fetch_atlas


def run(source: dict[str, Any], output: list[Path]) -> None:
    fetch_atlas(source["fetch"], source["options"], *output)
