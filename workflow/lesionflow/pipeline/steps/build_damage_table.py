"""Join a cohort's brain data and scores, and write its tables."""

import logging
from pathlib import Path
from typing import Any

from lesionflow.inputs.cohort.loader import CohortRequest, load_cohort
from lesionflow.inputs.cohort.sources import discover_sources
from lesionflow.inputs.timeseries.readers import SeriesMatrix, convert_to_matrix
from lesionflow.pipeline.console_summary import describe_cohort
from lesionflow.storage.files import read_parquet_table
from lesionflow.storage.paths import get_extracted_path, get_store_directory
from lesionflow.storage.serialization import read_atlas_store, read_mask_store, write_cohort

log = logging.getLogger(__name__)


def run(name: str, request: dict[str, Any], atlas: list[Path]) -> None:
    """`atlas` holds the path of the cohort's atlas store, if it has one."""
    parsed_request = CohortRequest.parse(request)
    sources = discover_sources(parsed_request.settings, parsed_request.scales)

    def read_extracted_series(participant_id: str) -> SeriesMatrix:
        table = read_parquet_table(get_extracted_path(name, participant_id))
        return convert_to_matrix(str(sources.files[participant_id]["series"]), table)

    cohort = load_cohort(
        parsed_request,
        sources,
        read_atlas_store(atlas[0]) if atlas else None,
        lambda: read_mask_store(get_store_directory(name)),
        read_extracted_series,
    )
    log.info("\n".join(describe_cohort(name, cohort)))
    write_cohort(name, cohort)
