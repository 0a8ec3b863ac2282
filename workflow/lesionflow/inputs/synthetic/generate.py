"""Generating a synthetic lesion or time series cohort."""

from collections.abc import Mapping
from pathlib import Path

from lesionflow.core.settings import Scale, check_score_ranges
from lesionflow.inputs.cohort.settings import SyntheticSettings
from lesionflow.inputs.synthetic.lesions import LESION_GROUND_TRUTH, write_lesion_cohort
from lesionflow.inputs.synthetic.timeseries import list_anomalous_regions, write_timeseries_cohort


def get_ground_truth_regions(settings: SyntheticSettings) -> list[str]:
    return LESION_GROUND_TRUTH if settings.kind == "lesions" else list_anomalous_regions()


def generate_synthetic_cohort(
    directory: Path, settings: SyntheticSettings, scales: Mapping[str, Scale], seed: int
) -> None:
    """Write the cohort's input files to `directory`."""
    check_score_ranges(scales, scales, "a synthetic cohort")
    if settings.kind == "lesions":
        write_lesion_cohort(directory, settings.patients, scales, seed)
    else:
        write_timeseries_cohort(directory, settings.patients, seed)
