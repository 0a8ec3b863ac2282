"""Draw a cohort's figures, and write its part of the report."""

from pathlib import Path

from lesionflow.report.sections.cohort import build_cohort_section
from lesionflow.storage.files import write_json
from lesionflow.storage.serialization import read_cohort


def run(name: str, output: Path) -> None:
    write_json(output, build_cohort_section(name, read_cohort(name)))
