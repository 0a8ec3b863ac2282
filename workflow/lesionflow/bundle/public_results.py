"""The result files of a default bundle: an allow-list of tables, with small groups suppressed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np

from lesionflow.bundle.configs import WITHHELD, list_private_settings
from lesionflow.bundle.disclosure import get_public_voxels, suppress_small_groups
from lesionflow.config.models import Config
from lesionflow.core.cohort import Cohort
from lesionflow.core.result import Result
from lesionflow.storage.files import write_json, write_table
from lesionflow.storage.nifti import write_nifti
from lesionflow.storage.paths import get_analysis_directory, get_map_path
from lesionflow.storage.serialization import read_result
from lesionflow.storage.staging import copy_file


def write_public_result(
    config: Config, name: str, cohorts: Mapping[str, Cohort], bundle_directory: Path
) -> Result:
    """Write the public files of analysis `name`, and return the result that they hold."""
    analysis, relative_directory = config.analyses[name], get_analysis_directory(name)
    source, target = config.top.results / relative_directory, bundle_directory / relative_directory
    result = suppress_small_groups(read_result(name, config.top.results), analysis, cohorts)
    withheld = dict.fromkeys(list_private_settings(config, name), WITHHELD)
    summary = result.summary | {"settings": result.summary["settings"] | withheld}
    write_json(target / "summary.json", summary)
    for table in result.tables.keys() & set(analysis.public_tables):
        write_table(target / f"{table}.parquet", result.tables[table])
    for score, map_names in summary["files"]["maps"].items():
        for map_name in map_names:
            path = get_map_path(score, map_name)
            if (voxels := get_public_voxels(result, cohorts, score, map_name)) is None:
                copy_file(source / path, target / path)
            else:
                _write_masked_map(
                    source / path, target / path, voxels, cohorts[summary["settings"]["cohort"]]
                )
    return replace(result, summary=summary)


def _write_masked_map(source: Path, target: Path, voxels: np.ndarray, cohort: Cohort) -> None:
    image_data = cohort.lesions or cohort.atlas
    assert image_data
    volume = np.asarray(nib.as_closest_canonical(nib.load(source)).dataobj)
    write_nifti(
        target, image_data.grid, np.where(image_data.grid.reshape_to_volume(voxels), volume, 0)
    )
