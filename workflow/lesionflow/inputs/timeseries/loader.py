"""A cohort's time series, read and joined to its table."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lesionflow.compute.threads import map_in_threads
from lesionflow.core.cohort import Cohort
from lesionflow.exceptions import ErrorCollector, InputError
from lesionflow.inputs.cohort.sources import CohortSources, is_scan
from lesionflow.inputs.timeseries.alignment import align_series
from lesionflow.inputs.timeseries.readers import SeriesMatrix, convert_to_matrix, read_matrix

SCAN_SERIES_BYTES = 4e6  # upper bound for the regional series of one 4-D image


def add_series(
    cohort: Cohort,
    sources: CohortSources,
    read_scan: Callable[[str], SeriesMatrix] | None,
    threads: int,
) -> Cohort:
    """Return `cohort` with its aligned time series.

    `read_scan` returns the regional series of a participant whose source is a 4-D image.
    """
    assert sources.settings.timeseries
    if sources.get_scan_ids() and not cohort.atlas:
        raise InputError("4-D images need an `atlas`. Add one to the cohort.")
    ids, errors = cohort.damage.index.tolist(), ErrorCollector()

    def read_series(participant_id: str) -> Any:
        source = sources.files[participant_id]["series"]
        with errors.collect():
            if read_scan and is_scan(source):
                return read_scan(participant_id)
            if isinstance(source, Path):
                return read_matrix(source)
            return convert_to_matrix(participant_id, source)

    matrices = map_in_threads(read_series, ids, threads, "Reading series")
    errors.sort()
    errors.raise_if_any()
    names = cohort.atlas.names if cohort.atlas else None
    return replace(
        cohort, series=align_series(ids, matrices, names, sources.settings.timeseries.regions)
    )


def estimate_series_bytes(sources: CohortSources) -> float:
    """Estimate the total size of the cohort's regional series, without reading them."""
    paths = sources.get_files("series").values()
    return sum(SCAN_SERIES_BYTES if is_scan(path) else path.stat().st_size for path in paths)
