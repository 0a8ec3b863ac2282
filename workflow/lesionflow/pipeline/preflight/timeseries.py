"""The checks of a cohort that has time series."""

import numpy as np

from lesionflow.compute.cost import Cost, estimate_extraction_cost, estimate_series_reading_cost
from lesionflow.core.cohort import Cohort
from lesionflow.core.spatial import Atlas
from lesionflow.inputs.cohort.loader import CohortRequest, load_cohort
from lesionflow.inputs.cohort.sources import CohortSources
from lesionflow.inputs.timeseries.extraction import check_scan
from lesionflow.inputs.timeseries.loader import estimate_series_bytes
from lesionflow.inputs.timeseries.readers import SeriesMatrix


def check_series(
    request: CohortRequest, sources: CohortSources, atlas: Atlas | None
) -> tuple[Cohort, Cost]:
    """Noise stands in for images, so that analyses are checked and costed before hours of reading."""
    settings, files = request.settings, sources.files

    def create_placeholder_series(participant_id: str) -> SeriesMatrix:
        assert atlas and settings.timeseries
        header = check_scan(files[participant_id], settings.timeseries)[0]
        shape = header.fields.get_data_shape()[3], len(atlas.names)
        return SeriesMatrix(str(header.path), np.random.default_rng(0).random(shape), atlas.names)

    cohort = load_cohort(request, sources, atlas, read_scan=create_placeholder_series)
    costs = [
        estimate_extraction_cost(files[key]["series"].stat().st_size)
        for key in sources.get_scan_ids()
    ]
    return cohort, sum(costs, estimate_series_reading_cost(estimate_series_bytes(sources)))
