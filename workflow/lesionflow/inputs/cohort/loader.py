"""A cohort from its sources: read, validated and joined by id."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from lesionflow.core.cohort import MASK_COLUMNS, Cohort, sort_by_id
from lesionflow.core.settings import Scale, SettingsModel
from lesionflow.core.spatial import Atlas, Lesions
from lesionflow.exceptions import ErrorCollector, InputError, format_examples
from lesionflow.inputs.cohort.image_settings import AtlasSettings
from lesionflow.inputs.cohort.selection import EMPTY_SELECTION_MESSAGE, select_by_masks
from lesionflow.inputs.cohort.settings import CohortSettings, RegionColumns
from lesionflow.inputs.cohort.sources import CohortSources
from lesionflow.inputs.images import quality as mask_quality
from lesionflow.inputs.tables.damage import REGIONS_REMEDY, read_damage
from lesionflow.inputs.tables.participants import read_participants
from lesionflow.inputs.timeseries.loader import add_series
from lesionflow.inputs.timeseries.readers import SeriesMatrix

LoadedMasks = tuple[Lesions, pd.DataFrame]


class CohortRequest(SettingsModel):
    """The inputs that determine a cohort's tables: its settings and the columns to analyse."""

    settings: CohortSettings
    scales: dict[str, Scale] = {}  # of the scores that are analysed
    columns: list[str] = []  # the other analysed columns
    # The levels of each column that a saved model treats as categorical.
    known_levels: dict[str, list[str]] | None = None
    all_scores: list[str] = []  # must not be read as regions
    atlases: dict[str, AtlasSettings] = {}  # the cohort's atlas and its components
    ground_truth_regions: list[str] = []  # the ground-truth regions of a synthetic cohort


def load_cohort(
    request: CohortRequest,
    sources: CohortSources,
    atlas: Atlas | None = None,
    read_masks: Callable[[], LoadedMasks] | None = None,
    read_scan: Callable[[str], SeriesMatrix] | None = None,
    threads: int = 1,
) -> Cohort:
    """Read and validate a cohort's data, and join them by participant id.

    A cohort with masks requires `read_masks`, and a cohort with 4-D images `read_scan`.
    """
    settings, errors = request.settings, ErrorCollector()
    columns = [name for name in request.columns if not (settings.lesions and name in MASK_COLUMNS)]
    with errors.collect():
        table = sources.selection.table
        participants = read_participants(table, request.scales, columns, request.known_levels)
    with errors.collect():
        masks = read_masks() if settings.lesions and read_masks else None
        damage = _read_damage_table(request, sources, atlas)
    errors.raise_if_any()
    cohort = Cohort(
        sort_by_id(damage),
        sort_by_id(participants),
        sources.selection.excluded,
        atlas,
        ground_truth_regions=request.ground_truth_regions,
        recode={
            name: rule for name, rule in settings.recode.items() if _is_data_column(sources, name)
        },
        notes=sources.notes,
    )
    if masks:
        return _add_masks(cohort, masks, settings)
    if settings.timeseries:
        return add_series(cohort, sources, read_scan, threads)
    return cohort


def _is_data_column(sources: CohortSources, column_name: str) -> bool:
    table = sources.selection.table
    return table.find_column(column_name) != table.id_column


def _read_damage_table(
    request: CohortRequest, sources: CohortSources, atlas: Atlas | None
) -> pd.DataFrame:
    """Return the damage table, or only its index if the cohort has masks or time series."""
    settings, table = request.settings, sources.damage_table
    if not settings.damage or not table:
        return pd.DataFrame(index=list(sources.files))
    regions, source = settings.damage.regions, settings.damage.table or settings.participants
    if regions is None and (source.file if source else Path()).suffix.lower() == ".mat":
        regions = RegionColumns(names=table.header[1:-1])
    if regions is None and table is sources.selection.table:
        raise InputError(
            f"{table.source_name}: the table contains both scores and damage. {REGIONS_REMEDY}"
        )
    non_region_columns = {*request.scales, *request.all_scores, *request.columns, *settings.select}
    damage = read_damage(table, regions, settings.damage.unit, non_region_columns)
    if atlas and len(unknown_regions := damage.columns.difference(atlas.names)):
        raise InputError(
            f"the atlas {settings.atlas!r} has no region {format_examples(unknown_regions)}. Use "
            "the same region names in the table and the atlas."
        )
    return damage


def _add_masks(cohort: Cohort, masks: LoadedMasks, settings: CohortSettings) -> Cohort:
    """Add lesions, regional damage and mask quality, and drop the excluded participants."""
    assert settings.lesions
    mask_settings, atlas = settings.lesions, cohort.atlas
    all_lesions, all_quality = masks
    unselected_reasons = select_by_masks(all_quality, settings.select)
    quality = sort_by_id(all_quality.drop(index=list(unselected_reasons)))
    if quality.empty:
        raise InputError(EMPTY_SELECTION_MESSAGE)
    lesions = all_lesions.select_participants(quality.index.tolist())
    damage = pd.DataFrame(index=quality.index)
    if atlas:
        voxel_counts = np.array([atlas.count_voxels(voxels) for voxels in lesions.iterate_voxels()])
        damage = pd.DataFrame(voxel_counts / atlas.sizes, quality.index, atlas.names)
        volume_inside_atlas = voxel_counts.sum(axis=1) * atlas.grid.voxel_ml
        quality["outside_atlas"] = (1 - volume_inside_atlas / quality["lesion_volume"]).clip(0, 1)
    quality, quality_reasons = mask_quality.assess_masks(quality, lesions, atlas, mask_settings)
    derived_columns = [name for name in MASK_COLUMNS if name not in cohort.participants]
    cohort = replace(
        cohort,
        damage=damage,
        participants=cohort.participants.join(quality[derived_columns]),
        lesions=lesions,
        quality=quality,
        mask_settings={
            # Normalised masks are binary: their threshold applied in scanner space.
            "threshold": None if mask_settings.normalise else mask_settings.threshold,
            "admit": sorted(mask_settings.admit),
        },
    )
    return _drop_participants(cohort, quality_reasons | unselected_reasons)


def _drop_participants(cohort: Cohort, reasons: Mapping[str, str]) -> Cohort:
    damage = cohort.damage.drop(index=list(reasons), errors="ignore")
    return replace(
        cohort,
        damage=damage,
        participants=cohort.participants.drop(index=list(reasons)),
        excluded=cohort.excluded | dict(reasons),
        lesions=cohort.lesions and cohort.lesions.select_participants(damage.index.tolist()),
    )
