"""Extract regional time series from one participant's 4-D image."""

from pathlib import Path
from typing import Any

from lesionflow.inputs.cohort.image_settings import TimeSeriesSettings
from lesionflow.inputs.timeseries.extraction import extract_timeseries
from lesionflow.storage.files import write_table
from lesionflow.storage.serialization import read_atlas_store


def run(job: dict[str, Any], atlas: Path, output: Path) -> None:
    table = extract_timeseries(
        job["files"], read_atlas_store(atlas), TimeSeriesSettings.parse(job["settings"])
    )
    write_table(output, table)
