"""Invent a cohort's input files."""

from pathlib import Path
from typing import Any

from lesionflow.core.settings import Scale
from lesionflow.inputs.cohort.settings import SyntheticSettings
from lesionflow.inputs.synthetic.generate import generate_synthetic_cohort


def run(recipe: dict[str, Any], output: Path) -> None:
    scales = {name: Scale.parse(scale) for name, scale in recipe["scales"].items()}
    generate_synthetic_cohort(
        output.parent, SyntheticSettings.parse(recipe["synthetic"]), scales, recipe["seed"]
    )
