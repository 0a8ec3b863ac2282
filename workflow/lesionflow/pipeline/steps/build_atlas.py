"""Build a cohort's atlas."""

from pathlib import Path
from typing import Any

from lesionflow.inputs.atlases.builder import build_atlas
from lesionflow.inputs.cohort.image_settings import AtlasSettings
from lesionflow.storage.serialization import write_atlas_store


def run(atlases: dict[str, Any], output: Path) -> None:
    """`atlases` ends with the cohort's, after its parts."""
    parsed = {name: AtlasSettings.parse(settings) for name, settings in atlases.items()}
    write_atlas_store(output, build_atlas(list(parsed)[-1], parsed))
