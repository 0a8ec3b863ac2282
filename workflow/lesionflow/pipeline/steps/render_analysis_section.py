"""Draw one analysis's figures, and write its part of the report."""

from pathlib import Path

from lesionflow.report.sections.analysis import build_analysis_section
from lesionflow.storage.files import write_json
from lesionflow.storage.serialization import read_result


def run(name: str, output: Path) -> None:
    write_json(output, build_analysis_section(name, read_result(name)))
