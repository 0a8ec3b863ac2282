"""Aligning a cohort's time series: orientation, region order and length."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lesionflow.core.timeseries import CohortSeries
from lesionflow.exceptions import ErrorCollector, InputError, format_examples
from lesionflow.inputs.timeseries.readers import SeriesMatrix

MIN_VOLUME_COUNT = 20
MIN_LENGTH_FRACTION = 0.7  # of the median length
MAX_VALUE_COUNT = 1e9


def align_series(
    ids: list[str],
    matrices: Sequence[SeriesMatrix],
    atlas_names: list[str] | None,
    region_count: int | None,
) -> CohortSeries:
    """Order each matrix by region, truncate all to the shortest, and centre each region.

    `region_count` is the `regions` setting, if it is set.
    """
    matrices = _unify_name_case(matrices, atlas_names or [])
    names = _resolve_region_names(matrices, atlas_names, region_count)
    errors, arrays = ErrorCollector(), []
    for matrix in matrices:
        with errors.collect():
            arrays.append(_arrange_by_region(matrix, names))
    errors.raise_if_any()
    lengths = [array.shape[1] for array in arrays]
    _check_lengths(ids, lengths, len(names))
    common_length = min(lengths)
    values = np.array([_centre_regions(array[:, :common_length]) for array in arrays])
    series = CohortSeries(ids, names, values, lengths)
    _check_signals(ids, matrices, series)
    return series


def _check_lengths(ids: list[str], lengths: list[int], region_count: int) -> None:
    min_length, median_length = min(lengths), float(np.median(lengths))
    required_length = max(MIN_VOLUME_COUNT, MIN_LENGTH_FRACTION * median_length)
    if min_length < required_length:
        short_ids = [
            participant_id
            for participant_id, length in zip(ids, lengths, strict=True)
            if length < required_length
        ]
        raise InputError(
            f"all series are truncated to the shortest, and those of {format_examples(short_ids)} "
            f"have as few as {min_length} volumes. The median is {median_length:.0f}, and "
            f"{required_length:.0f} are required. Add those participants to `exclude`."
        )
    if len(ids) * region_count * min_length > MAX_VALUE_COUNT:
        raise InputError(
            f"the series contain over {MAX_VALUE_COUNT:,.0f} values. Use fewer regions."
        )


def _check_signals(ids: list[str], matrices: Sequence[SeriesMatrix], series: CohortSeries) -> None:
    errors = ErrorCollector()
    for matrix, is_usable in zip(matrices, series.usable, strict=True):
        if is_usable.mean() < 0.5:
            errors.append(
                f"{matrix.source_name}: most regions are constant or missing. Correct the file, "
                "or `exclude` that participant."
            )
    is_standardised = series.standardised
    if 0 < is_standardised.sum() < len(ids):
        errors.append(
            f"the series of {format_examples(np.array(ids)[is_standardised])} are standardised in "
            "each region and others are not, which would be detected as an anomaly. Export all "
            "series without standardising."
        )
    errors.raise_if_any()


def _unify_name_case(
    matrices: Sequence[SeriesMatrix], atlas_names: list[str]
) -> list[SeriesMatrix]:
    """Give region names that differ only in case the spelling of their first occurrence."""
    series_names = [name for matrix in matrices for name in matrix.names or []]
    spellings = {name.casefold(): name for name in reversed([*atlas_names, *series_names])}
    return [
        matrix._replace(
            names=matrix.names and [spellings[name.casefold()] for name in matrix.names]
        )
        for matrix in matrices
    ]


def _resolve_region_names(
    matrices: Sequence[SeriesMatrix], atlas_names: list[str] | None, region_count: int | None
) -> list[str]:
    series_names = list(dict.fromkeys(name for matrix in matrices for name in matrix.names or []))
    if atlas_names and not set(series_names) <= set(atlas_names):
        unknown_names = format_examples(name for name in series_names if name not in atlas_names)
        raise InputError(
            f"the atlas has no region {unknown_names}. Use the atlas's region names, or remove "
            "`atlas`."
        )
    names = (
        series_names
        or atlas_names
        or [str(i + 1) for i in range(region_count or _infer_region_count(matrices))]
    )
    if region_count and region_count != len(names):
        raise InputError(
            f"`regions` is {region_count}, but there are {len(names)} regions: "
            f"{format_examples(names)}. Correct `regions`."
        )
    if len(names) < 5:
        raise InputError(
            f"{matrices[0].source_name}: at least 5 regions are required; got {len(names)}."
        )
    return [name for name in atlas_names if name in names] if atlas_names else names


def _infer_region_count(matrices: Sequence[SeriesMatrix]) -> int:
    """Return the most common column count, unless time appears to run along each row.

    In that case return the row count, if it is the only dimension that all files share.
    """
    [(column_count, _)] = Counter(matrix.values.shape[1] for matrix in matrices).most_common(1)
    arrays = [
        np.nan_to_num(matrix.values, posinf=0, neginf=0)
        for matrix in matrices
        if matrix.values.shape[1] == column_count
    ]
    differences = [
        _compute_autocorrelation(array.T) - _compute_autocorrelation(array) for array in arrays[:20]
    ]
    if np.mean(differences) <= 0.1:
        return column_count
    row_count = len(arrays[0])
    shared_sizes = set.intersection(*(set(matrix.values.shape) for matrix in matrices))
    if shared_sizes == {row_count} != {column_count}:
        return row_count
    raise InputError(
        f"the series have {row_count} rows and {column_count} columns, and time appears to run "
        "along each row. Set the number of regions: if they are the rows, `timeseries: "
        f"{{files: ..., regions: {row_count}}}`."
    )


def _compute_autocorrelation(values: np.ndarray) -> float:
    """Return the correlation of consecutive rows, after removing row and column means."""
    values = values - values.mean(axis=0)
    values = values - values.mean(axis=1, keepdims=True)
    return float(np.vdot(values[1:], values[:-1]) / (np.vdot(values, values) or 1))


def _arrange_by_region(matrix: SeriesMatrix, names: list[str]) -> np.ndarray:
    """Return an array of shape (regions, volumes), without censored volumes."""
    values = matrix.values
    if values.shape == values.T.shape and np.allclose(values, values.T, atol=1e-4, equal_nan=True):
        raise InputError(
            f"{matrix.source_name}: the matrix is symmetric, like a connectivity matrix. Give the "
            "time series."
        )
    if matrix.names:
        for name in [name for name, count in Counter(matrix.names).items() if count > 1]:
            raise InputError(f"{matrix.source_name}: two regions are named {name!r}. Rename one.")
        columns_by_name = {name: i for i, name in enumerate(matrix.names)}
        # A region that the file lacks selects the appended column of NaN.
        padded = np.column_stack([values, np.full(len(values), np.nan)])
        values = padded[:, [columns_by_name.get(name, -1) for name in names]]
    elif len(names) not in values.shape:
        raise InputError(
            f"{matrix.source_name}: it has {len(values)} by {values.shape[1]} values, and the "
            f"cohort has {len(names)} regions. Correct the file, or `exclude` that participant."
        )
    values = values.T if values.shape[1] == len(names) else values
    return values[:, np.isfinite(values).any(axis=0)]


def _centre_regions(values: np.ndarray) -> np.ndarray:
    """Subtract each region's mean. Constant regions and those with missing values become 0."""
    values = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, 0)
    is_varying = np.ptp(values, axis=1, keepdims=True) > 1e-9 * np.abs(values).max()
    centred = values - values.mean(axis=1, keepdims=True)
    return (centred * is_varying).astype(np.float32)
