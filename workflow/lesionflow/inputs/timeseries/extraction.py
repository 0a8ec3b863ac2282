"""Regional time series from a preprocessed 4-D image, by nilearn."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from lesionflow.core.spatial import Atlas
from lesionflow.exceptions import InputError, format_examples
from lesionflow.inputs.cohort.image_settings import TimeSeriesSettings
from lesionflow.inputs.images.nifti import read_header
from lesionflow.inputs.images.resampling import get_ras_grid
from lesionflow.inputs.images.volume import Header
from lesionflow.inputs.timeseries.readers import SeriesMatrix, read_matrix
from lesionflow.storage.nifti import create_nifti_image

BASE_CONFOUNDS = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"] + [
    "white_matter",
    "csf",
    "global_signal",
]
DISPLACEMENT_COLUMN = "framewise_displacement"
CHUNK_VOXEL_COUNT = 2e7  # read at a time


def check_scan(
    files: Mapping[str, Any], settings: TimeSeriesSettings
) -> tuple[Header, float, np.ndarray | None]:
    """Validate a scan without reading voxels. Return its header, repetition time and confounds."""
    header = read_header(Path(files["series"]), series=True)
    get_ras_grid(header)
    repetition_time = _get_repetition_time(header, settings)
    volume_count = header.fields.get_data_shape()[3]
    if settings.band and settings.band[1] >= 0.5 / repetition_time:
        raise InputError(
            f"{header.path}: with a repetition time of {repetition_time:g} s, `band` must end "
            f"below {0.5 / repetition_time:.2g} Hz."
        )
    if settings.denoising == "none":
        return header, repetition_time, None
    if "confounds" not in files:
        raise InputError(
            f"{header.path}: an image needs `confounds`. If it is already denoised, set "
            "`denoising: none`."
        )
    table = read_matrix(Path(files["confounds"]))
    if len(table.values) != volume_count:
        raise InputError(
            f"{table.source_name}: the table has {len(table.values)} rows, and the image has "
            f"{volume_count} volumes. Give the confounds file of the same run."
        )
    confounds = _build_confound_matrix(table, settings)
    if confounds.shape[1] > 0.8 * volume_count:
        raise InputError(
            f"{table.source_name}: {confounds.shape[1]} regressors, including spikes, exceed 80% "
            f"of the {volume_count} volumes. `exclude` that participant, or increase "
            "`spike_threshold`."
        )
    return header, repetition_time, confounds


def extract_timeseries(
    files: Mapping[str, Any], atlas: Atlas, settings: TimeSeriesSettings
) -> pd.DataFrame:
    """Return the denoised series, with a column per region, and NaN for one outside the image."""
    from nilearn.image import resample_img
    from nilearn.regions import img_to_signals_labels
    from nilearn.signal import clean

    header, repetition_time, confounds = check_scan(files, settings)
    atlas_image = create_nifti_image(
        atlas.grid, atlas.grid.reshape_to_volume(atlas.codes).astype(np.int16)
    )
    labels = resample_img(atlas_image, header.affine, header.shape, "nearest")
    image = nib.load(header.path, keep_file_open=True)
    volumes_per_chunk = max(2, int(CHUNK_VOXEL_COUNT / np.prod(header.shape)))
    chunks = []
    for start in range(0, image.shape[3], volumes_per_chunk):
        try:
            volumes = np.asarray(image.dataobj[..., start : start + volumes_per_chunk], np.float32)
        except (OSError, EOFError, ValueError) as error:
            raise InputError(
                f"{header.path}: the file is corrupt ({error}). Copy it again."
            ) from None
        signals, region_codes = img_to_signals_labels(
            nib.Nifti1Image(np.nan_to_num(volumes), labels.affine), labels
        )[:2]
        chunks.append(signals.astype(float))
    raw_signals = np.vstack(chunks)
    high_pass, low_pass = settings.band or (None, None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        cleaned = clean(
            raw_signals,
            confounds=confounds,
            t_r=repetition_time,
            high_pass=high_pass,
            low_pass=low_pass,
            standardize=None,
        )
    columns = [atlas.names[int(code) - 1] for code in region_codes]
    is_varying = np.ptp(raw_signals, axis=0) > 0
    series = pd.DataFrame(cleaned * is_varying, columns=columns)
    return series.reindex(columns=atlas.names)


def _get_repetition_time(header: Header, settings: TimeSeriesSettings) -> float:
    seconds_per_unit = {"sec": 1, "msec": 1e-3}.get(header.fields.get_xyzt_units()[1], 0)
    repetition_time = (
        settings.repetition_time or float(header.fields.get_zooms()[3]) * seconds_per_unit
    )
    if not 0.05 < repetition_time < 20:
        raise InputError(
            f"{header.path}: its header has no repetition time in seconds. Set `repetition_time`."
        )
    return repetition_time


def _build_confound_matrix(table: SeriesMatrix, settings: TimeSeriesSettings) -> np.ndarray:
    """Return the regressors. `36p` is nine signals, their differences, both squared, and spikes."""
    frame = pd.DataFrame(table.values, columns=table.names).fillna(0)
    if settings.denoising == "all":
        return frame.to_numpy()
    if missing_columns := [
        name for name in [*BASE_CONFOUNDS, DISPLACEMENT_COLUMN] if name not in frame
    ]:
        raise InputError(
            f"{table.source_name}: the table lacks fMRIPrep's columns "
            f"{format_examples(missing_columns)}. To use its columns unchanged, set "
            "`denoising: all`."
        )
    terms = np.hstack([frame[BASE_CONFOUNDS], frame[BASE_CONFOUNDS].diff().fillna(0)])
    spikes = np.eye(len(frame))[:, frame[DISPLACEMENT_COLUMN] > settings.spike_threshold]
    return np.hstack([terms, terms**2, spikes])
