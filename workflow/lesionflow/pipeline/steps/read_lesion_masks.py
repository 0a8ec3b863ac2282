"""Read the masks of a cohort's selected participants once, into its lesion store."""

from pathlib import Path
from typing import Any

from lesionflow.inputs.cohort.loader import CohortRequest
from lesionflow.inputs.cohort.sources import discover_sources
from lesionflow.pipeline.cohort_masks import read_cohort_masks
from lesionflow.storage.paths import get_store_directory
from lesionflow.storage.serialization import read_atlas_store, write_mask_store


def run(name: str, request: dict[str, Any], atlas: list[Path], threads: int) -> None:
    parsed_request = CohortRequest.parse(request)
    sources = discover_sources(parsed_request.settings, parsed_request.scales)
    cohort_atlas = read_atlas_store(atlas[0]) if atlas else None
    masks = read_cohort_masks(Path(), name, sources, cohort_atlas, threads)
    write_mask_store(get_store_directory(name), *masks)
