"""The result of VLSM and SVR-LSM: corrected maps, and tables of regions, clusters and predictions."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lesionflow.compute.tasks import ResultLoader, Task
from lesionflow.core.cohort import ID, Cohort
from lesionflow.core.result import Result
from lesionflow.core.spatial import Atlas, Grid, IndexedVolume
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.regions import NOT_ASSESSABLE, OK, create_region_maps
from lesionflow.methods.common.samples import Columns, build_exclusion_table, stack_score_tables
from lesionflow.methods.vlsm.mapping import Mapper
from lesionflow.methods.vlsm.settings import MapSettings
from lesionflow.methods.vlsm.task_graph import MapSample, VlsmTaskGraph, is_voxel_level
from lesionflow.stats.collinearity import compute_rank_correlation
from lesionflow.stats.extremes import label_clusters

# A cluster's description lists the regions that contain the largest fractions of its voxels.
MAX_LISTED_REGIONS = 4
MIN_LISTED_FRACTION = 0.05


class _CorrectedMap(NamedTuple):
    """One score's map. Each array has shape (segment_count,)."""

    statistics: np.ndarray
    p_values: np.ndarray
    is_detected: np.ndarray


def build_result(
    settings: MapSettings,
    context: AnalysisContext,
    graphs: Mapping[str, VlsmTaskGraph],
    load_result: ResultLoader,
    threads: int,
) -> Result:
    """Correct each score's observed map with its permutation shards, and tabulate it."""
    cohort = context.cohorts[settings.cohort]
    columns: dict[str, dict[str, Columns]] = {"regions": {}, "clusters": {}, "predictions": {}}
    score_summaries, maps = {}, {}
    sample = None
    for name in settings.score:
        graph = graphs[name]
        if graph.sample is not sample:  # only the current sample's mapper is kept, to bound memory
            sample = graph.sample
            mapper = _create_mapper(sample, load_result)
            codes = _compute_segment_codes(mapper)
        corrected = _correct_map(mapper, graph, load_result, settings.alpha)
        if cohort.lesions and is_voxel_level(settings, cohort):
            grid, atlas = cohort.lesions.grid, cohort.atlas
            voxels = mapper.get_voxels(np.flatnonzero(corrected.is_detected))
            maps[name] = _create_voxel_maps(grid, codes, corrected)
            columns["regions"][name] = _aggregate_by_region(atlas, codes, corrected)
            columns["clusters"][name] = _build_cluster_table(grid, atlas, voxels, codes, corrected)
        else:
            columns["regions"][name] = _build_region_table(cohort, mapper, corrected)
        score_summaries[name] = _summarise_score(graph, mapper, corrected, columns["regions"][name])
        if mapper.is_svr:
            predicted_loss = mapper.predict_held_out(graph.loss, threads)
            mse = float(np.mean((predicted_loss - graph.loss) ** 2))
            score_summaries[name]["accuracy"] = {"mse": mse, "r2": 1 - mse / graph.loss.var()}
            columns["predictions"][name] = {
                ID: graph.observed.index,
                "observed": graph.observed,
                "predicted": context.scales[name].to_score(-predicted_loss),
            }
    tables = {key: stack_score_tables(by_score) for key, by_score in columns.items() if by_score}
    tables["left_out"] = build_exclusion_table(cohort, settings.score, settings.covariates)
    summary = settings.build_summary(context, scores=score_summaries)
    summary["settings"]["level"] = "voxel" if maps else "region"  # resolves the default, None
    return Result(
        summary, tables, maps=maps or create_region_maps(cohort, tables["regions"], "stat")
    )


def _create_mapper(sample: MapSample, load_result: ResultLoader) -> Mapper:
    args: dict[str, Any] = {
        name: load_result(value) if isinstance(value, Task) else value
        for name, value in sample.mapper_args.items()
    }
    return Mapper(**args)


def _compute_segment_codes(mapper: Mapper) -> np.ndarray:
    """Return each grid voxel's segment index plus 1, or 0 if the voxel is not tested."""
    segments = np.arange(mapper.sweep.segment_count)
    codes = np.zeros(int(np.prod(mapper.grid_shape)), np.int32)
    if mapper.grid_shape:
        codes[mapper.get_voxels(segments)] = segments.repeat(mapper.sweep.segment_sizes) + 1
    return codes


def _correct_map(
    mapper: Mapper, graph: VlsmTaskGraph, load_result: ResultLoader, alpha: float
) -> _CorrectedMap:
    values = mapper.compute_observed_values(graph.loss)
    statistics = mapper.compute_statistics(graph.loss, values)
    shards = [load_result(task) for task in graph.permutation_tasks]
    p_values = mapper.compute_corrected_p_values(values, shards)
    return _CorrectedMap(statistics, p_values, (p_values <= alpha) & (values > 0))


def _summarise_score(
    graph: VlsmTaskGraph, mapper: Mapper, corrected: _CorrectedMap, regions: Columns
) -> dict[str, Any]:
    lesion_size = graph.sample.mapper_args["participants"]["lesion_size"]
    return {
        "patients": len(graph.loss),
        "tested": int(mapper.sweep.segment_sizes.sum()),
        "significant": int(mapper.sweep.segment_sizes[corrected.is_detected].sum()),
        "detected": np.asarray(regions["region"])[regions["detected"]].tolist(),
        "total_damage_rho": compute_rank_correlation(lesion_size, graph.loss),
    }


def _create_voxel_maps(
    grid: Grid, codes: np.ndarray, corrected: _CorrectedMap
) -> dict[str, IndexedVolume]:
    values_by_name = {
        "stat": corrected.statistics,
        "stat_detected": np.where(corrected.is_detected, corrected.statistics, 0),
        "one_minus_p": 1 - corrected.p_values,
    }
    return {
        name: IndexedVolume(grid, codes, np.append(0, values).astype(np.float32))
        for name, values in values_by_name.items()
    }


def _build_region_table(cohort: Cohort, mapper: Mapper, corrected: _CorrectedMap) -> Columns:
    """Tabulate a region-level map, with NaN for the regions that were not tested."""

    def expand_to_regions(values: np.ndarray) -> np.ndarray:
        expanded = np.full(cohort.damage.shape[1], np.nan)
        expanded[mapper.sweep.segment_starts] = values
        return expanded

    statistics = expand_to_regions(corrected.statistics)
    return {
        "region": cohort.damage.columns,
        "stat": statistics,
        "p_corrected": expand_to_regions(corrected.p_values),
        "detected": expand_to_regions(corrected.is_detected) == 1,
        "patients_lesioned": expand_to_regions(mapper.sweep.lesioned_counts),
        "status": np.where(np.isnan(statistics), NOT_ASSESSABLE, OK),
    }


def _aggregate_by_region(
    atlas: Atlas | None, codes: np.ndarray, corrected: _CorrectedMap
) -> Columns:
    """Tabulate a voxel-level map: each region's peak, and its tested and detected fractions."""
    names = atlas.names if atlas else []
    peaks = np.full(len(names) + 1, -np.inf)  # index 0 is the atlas background
    tested_fractions, detected_fractions = np.zeros(0), np.zeros(0)
    if atlas:
        voxels = np.flatnonzero(codes)
        segments = codes[voxels] - 1
        np.maximum.at(peaks, atlas.codes[voxels], corrected.statistics[segments])
        tested_fractions = atlas.count_voxels(voxels) / atlas.sizes
        detected_fractions = (
            atlas.count_voxels(voxels, corrected.is_detected[segments]) / atlas.sizes
        )
    return {
        "region": np.array(names, str),
        "stat": np.where(tested_fractions > 0, peaks[1:], np.nan),
        "share_tested": tested_fractions,
        "share_detected": detected_fractions,
        "detected": detected_fractions > 0,
        "status": np.where(tested_fractions > 0, OK, NOT_ASSESSABLE),
    }


def _build_cluster_table(
    grid: Grid,
    atlas: Atlas | None,
    detected_voxels: np.ndarray,
    codes: np.ndarray,
    corrected: _CorrectedMap,
) -> Columns:
    """Tabulate the clusters of `detected_voxels`, in descending order of size."""

    def find_peak_voxel(voxels: np.ndarray) -> int:
        # Rounding makes ties resolve to the first voxel, whatever the floating-point error.
        return voxels[corrected.statistics[codes[voxels] - 1].round(9).argmax()]

    groups = pd.Series(detected_voxels).groupby(label_clusters(detected_voxels, grid.shape))
    clusters = sorted((group.to_numpy() for _, group in groups), key=len, reverse=True)
    sizes = np.array([len(voxels) for voxels in clusters], int)
    peak_voxels = np.array([find_peak_voxel(voxels) for voxels in clusters], int)
    peak_segments = codes[peak_voxels] - 1
    return {
        "cluster": np.arange(1, len(clusters) + 1),
        "voxels": sizes,
        "ml": sizes * grid.voxel_ml,
        "peak": corrected.statistics[peak_segments],
        **dict(zip("xyz", grid.get_world_coordinates(peak_voxels).T, strict=True)),
        "p_corrected": corrected.p_values[peak_segments],
        "regions": np.array([_format_cluster_regions(atlas, voxels) for voxels in clusters], str),
    }


def _format_cluster_regions(atlas: Atlas | None, voxels: np.ndarray) -> str:
    """Return, for example, `insula (60%), putamen (25%)`."""
    if not atlas:
        return ""
    fractions = atlas.count_voxels(voxels) / len(voxels)
    return ", ".join(
        f"{atlas.names[index]} ({fractions[index]:.0%})"
        for index in np.argsort(fractions)[::-1][:MAX_LISTED_REGIONS]
        if fractions[index] >= MIN_LISTED_FRACTION
    )
