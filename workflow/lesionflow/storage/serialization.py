"""Cohorts and analyses as result files."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lesionflow.core.cohort import ID, Cohort
from lesionflow.core.result import Result
from lesionflow.core.spatial import Atlas, Grid, Lesions
from lesionflow.core.timeseries import CohortSeries
from lesionflow.storage.files import (
    StoredArrays,
    read_json,
    read_parquet_table,
    write_arrays,
    write_json,
    write_table,
)
from lesionflow.storage.paths import (
    get_analysis_directory,
    get_cohort_directory,
    get_draws_directory,
    get_map_path,
    get_model_path,
    get_store_directory,
)
from lesionflow.utils.hashing import compute_digest


def write_atlas_store(path: Path, atlas: Atlas) -> None:
    details = {"grid": atlas.grid.to_dict(), "names": atlas.names, "corrections": atlas.corrections}
    write_arrays(path, {"codes": atlas.codes}, **details)


def read_atlas_store(path: Path) -> Atlas:
    file = StoredArrays(path)
    details = file.details
    return Atlas(
        Grid.from_dict(details["grid"]), file["codes"], details["names"], details["corrections"]
    )


def write_mask_store(directory: Path, lesions: Lesions, quality: pd.DataFrame) -> None:
    roi = {} if lesions.roi is None else {"roi": lesions.roi}
    details = {"grid": lesions.grid.to_dict(), "ids": lesions.ids}
    write_arrays(directory / "lesions.parquet", lesions.to_arrays() | roi, **details)
    write_table(directory / "masks.parquet", quality.reset_index(), include_tsv=False)


def read_mask_store(directory: Path) -> tuple[Lesions, pd.DataFrame]:
    quality = read_parquet_table(directory / "masks.parquet").set_index(ID)
    return read_lesions(directory / "lesions.parquet"), quality


def read_lesions(path: Path) -> Lesions:
    file = StoredArrays(path)
    return Lesions(
        Grid.from_dict(file.details["grid"]),
        file.details["ids"],
        Lesions.split(file),
        file.get("roi"),
    )


def write_cohort(name: str, cohort: Cohort) -> None:
    """The atlas and the lesions are in their stores already."""
    directory = get_cohort_directory(name)
    write_table(directory / "damage.parquet", cohort.damage.reset_index())
    write_table(directory / "participants.parquet", cohort.participants.reset_index())
    if cohort.quality is not None:
        write_table(directory / "quality.parquet", cohort.quality.reset_index())
    if cohort.lesions or cohort.atlas:
        from lesionflow.storage.nifti import write_nifti
    if lesions := cohort.lesions:
        overlap = lesions.grid.reshape_to_volume(lesions.count_overlap().astype("i2"))
        write_nifti(directory / "overlap.nii.gz", lesions.grid, overlap)
    if atlas := cohort.atlas:
        write_nifti(
            directory / "atlas.nii.gz", atlas.grid, atlas.grid.reshape_to_volume(atlas.codes)
        )
        indices = range(1, len(atlas.names) + 1)
        labels = {"index": indices, "name": atlas.names, "voxels": atlas.sizes}
        write_table(directory / "atlas.parquet", pd.DataFrame(labels))
    if series := cohort.series:
        details = {"regions": series.regions, "lengths": series.lengths}
        write_arrays(
            get_store_directory(name) / "series.parquet", {"values": series.values}, **details
        )
    summary = {
        "series": bool(series),
        "excluded": cohort.excluded,
        "planted": cohort.ground_truth_regions,
        "recode": cohort.recode,
        "mask_settings": cohort.mask_settings,
        "atlas": bool(cohort.atlas),
        "masks": bool(cohort.lesions),
        # So that this file changes whenever the cohort's part of the report should.
        "fingerprint": cohort.compute_fingerprint([]),
        "quality": cohort.quality is not None and compute_digest(cohort.quality.to_json()),
        "corrections": cohort.atlas and cohort.atlas.corrections,
    }
    write_json(directory / "cohort.json", summary)


def read_cohort(name: str, results: Path = Path()) -> Cohort:
    directory, stores = results / get_cohort_directory(name), results / get_store_directory(name)

    def table(table: str) -> pd.DataFrame:
        return read_parquet_table(directory / f"{table}.parquet").set_index(ID)

    summary, damage = read_json(directory / "cohort.json"), table("damage")
    return Cohort(
        damage,
        table("participants"),
        summary["excluded"],
        read_atlas_store(stores / "atlas.parquet") if summary["atlas"] else None,
        read_lesions(stores / "lesions.parquet").select_participants(damage.index.tolist())
        if summary["masks"]
        else None,
        table("quality") if summary["masks"] else None,
        summary["planted"],
        summary["recode"],
        _read_series(stores / "series.parquet", damage.index.tolist())
        if summary["series"]
        else None,
        summary.get("mask_settings", {}),
    )


def _read_series(path: Path, ids: list[str]) -> CohortSeries:
    file = StoredArrays(path)
    return CohortSeries(ids, file.details["regions"], file["values"], file.details["lengths"])


def write_result(name: str, result: Result) -> None:
    """The summary comes last and lists the rest, so a directory that has one is complete."""
    directory = get_analysis_directory(name)
    for table, frame in result.tables.items():
        write_table(directory / f"{table}.parquet", frame)
    for score, maps in result.maps.items():
        from lesionflow.storage.nifti import write_nifti

        for title, brain_map in maps.items():
            write_nifti(directory / get_map_path(score, title), brain_map.grid, brain_map.volume)
    for score, (arrays, details) in result.fitted.items():
        write_arrays(directory / get_model_path(score), arrays, **details)
    for table, frame in result.draws.items():
        write_table(get_draws_directory(name) / f"{table}.parquet", frame, include_tsv=False)
    names = {score: list(maps) for score, maps in result.maps.items()}
    lists = {"tables": list(result.tables), "draws": list(result.draws), "maps": names}
    lists["models"] = list(map(get_model_path, result.fitted))
    write_json(directory / "summary.json", result.summary | {"files": lists})


def read_result(name: str, results: Path = Path()) -> Result:
    """Without its maps, which stay in their files."""

    def tables(directory: Path, names: Sequence[str]) -> dict[str, pd.DataFrame]:
        return {table: read_parquet_table(directory / f"{table}.parquet") for table in names}

    directory = results / get_analysis_directory(name)
    summary = read_json(directory / "summary.json")
    files = summary["files"]
    return Result(
        summary,
        tables(directory, files["tables"]),
        tables(results / get_draws_directory(name), files["draws"]),
    )
