"""Loading a cohort from the arguments of a Python call, with the workflow's loader."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lesionflow.core.cohort import Cohort
from lesionflow.core.spatial import Atlas, Grid
from lesionflow.exceptions import InputError
from lesionflow.inputs.cohort.discovery import find_files_by_argument
from lesionflow.inputs.cohort.loader import CohortRequest, LoadedMasks, load_cohort
from lesionflow.inputs.cohort.sources import discover_sources
from lesionflow.inputs.images.volume import ImageSource, InMemoryImage
from lesionflow.inputs.tables.table import Table
from lesionflow.inputs.timeseries.readers import SeriesMatrix, convert_to_matrix

# Placeholder for a path setting when the caller passes the data in memory.
IN_MEMORY_PATTERN = "{id}"


def load_cohort_from_arguments(
    request: CohortRequest,
    table: Table,
    files: Any,
    atlas: Atlas | None,
    threads: int,
    grid: Grid | None = None,
    roi: Any = None,
) -> Cohort:
    """Load a cohort from `table` and `files`, the caller's `masks` or `timeseries` argument."""
    settings, masks = request.settings, []
    if settings.lesions:
        masks = resolve_masks(files, table.ids)
        # Discovery works on paths, so an image in memory is represented by its name.
        matches = [(participant_id, Path(str(source))) for participant_id, source in masks]
    elif settings.timeseries and isinstance(files, Mapping):
        matches = [
            (str(participant_id), Path(source) if isinstance(source, str) else source)
            for participant_id, source in files.items()
        ]
    else:
        matches = [] if settings.damage else find_files_by_argument(files)
    sources = discover_sources(settings, table=table, matches=matches)

    def read_lesions() -> LoadedMasks:
        from lesionflow.inputs.images.masks import read_masks

        assert settings.lesions
        images = {
            participant_id: source
            for participant_id, source in masks
            if isinstance(source, InMemoryImage)
        }
        roi_source = None if roi is None else convert_image_argument(roi, "roi")
        paths = {
            participant_id: images.get(participant_id, path)
            for participant_id, path in sources.get_files("mask").items()
        }
        target = atlas.grid if atlas else grid
        return read_masks(paths, target, settings.lesions.threshold, threads, roi_source)

    def read_scan(participant_id: str) -> SeriesMatrix:
        from lesionflow.inputs.timeseries.extraction import extract_timeseries

        assert atlas and settings.timeseries
        scan_files = sources.files[participant_id]
        series = extract_timeseries(scan_files, atlas, settings.timeseries)
        return convert_to_matrix(str(scan_files["series"]), series)

    return load_cohort(request, sources, atlas, read_lesions, read_scan, threads)


def resolve_masks(masks: Any, row_ids: Sequence[str] | None) -> list[tuple[str, ImageSource]]:
    """Return pairs of id and mask from a pattern, a mapping by id, or a sequence in row order.

    Without `row_ids`, the masks of a sequence are numbered from 0.
    """
    if isinstance(masks, str | os.PathLike):
        return list(find_files_by_argument(os.fspath(masks)))
    if isinstance(masks, Mapping):
        pairs = [(str(participant_id), image) for participant_id, image in masks.items()]
    elif isinstance(masks, Sequence):
        ids = list(map(str, range(len(masks)))) if row_ids is None else row_ids
        if len(ids) != len(masks):
            raise InputError(f"masks has {len(masks)} images, and data has {len(ids)} rows.")
        pairs = list(zip(ids, masks, strict=True))
    else:
        raise InputError(
            "masks must be a pattern with {id}, a mapping by id, or a list in row order; got "
            f"{type(masks).__name__}."
        )
    if not pairs:
        raise InputError("masks is empty.")
    return [
        (participant_id, convert_image_argument(image, f"masks[{participant_id!r}]"))
        for participant_id, image in pairs
    ]


def convert_image_argument(image: Any, name: str) -> ImageSource:
    """Convert a path or nibabel image. `name` identifies the argument in error messages."""
    if isinstance(image, str | os.PathLike):
        return Path(image).expanduser()
    if not (hasattr(image, "dataobj") and hasattr(image, "affine")):
        raise InputError(f"{name} must be a path or a nibabel image; got {type(image).__name__}.")
    return InMemoryImage(name, image)
