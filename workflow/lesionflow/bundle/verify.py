"""Rerunning a bundle against its inputs, and naming whatever differs."""

import json
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from lesionflow.bundle.input_files import describe_change, discover_cohorts
from lesionflow.bundle.public_results import write_public_result
from lesionflow.bundle.publish import MANIFEST
from lesionflow.config.loader import load_config
from lesionflow.config.models import Config
from lesionflow.core.cohort import ID, NO_ROW
from lesionflow.exceptions import InputError
from lesionflow.inputs.cohort.inventory import list_input_files
from lesionflow.storage.files import read_json, read_parquet_table, write_text
from lesionflow.storage.serialization import read_cohort
from lesionflow.utils.hashing import compute_file_digest
from lesionflow.utils.versions import get_software_versions

TOLERANCE = 1e-6  # relative and absolute; other processors and libraries round otherwise
MAX_DIFFERENCES_PER_FILE = 3


def verify_bundle(
    bundle: Path, inputs: Path | None, temporary_directory: Path, run: Callable[[Path], int]
) -> list[str]:
    """The differences. `run` runs a config; `inputs` is one whose cohorts and atlases find the data."""
    directory = _extract_bundle(bundle, temporary_directory / "bundle")
    manifest = read_json(directory / MANIFEST)
    config = _locate_inputs(load_config(directory / "config.yaml"), inputs, manifest)
    altered = [
        f"{name}: not as it was published"
        for name, checksum in manifest["files"].items()
        if not (directory / name).is_file() or compute_file_digest(directory / name) != checksum
    ]
    differences = _compare_inputs(config, manifest) or _compare_rerun(
        config, manifest, directory, temporary_directory, run
    )
    installed = get_software_versions() if differences else {}
    version_changes = [
        f"{name} is {installed[name]} here, and was {published}"
        for name, published in manifest["software"].items()
        if installed.get(name, published) != published
    ]
    return altered + differences + version_changes


def _compare_inputs(config: Config, manifest: Mapping[str, Any]) -> list[str]:
    return [
        f"input {files.setting_name}: {change}"
        for files in list_input_files(config.atlases, discover_cohorts(config))
        if (change := describe_change(files, manifest["inputs"].get(files.setting_name, {})))
    ]


def _compare_rerun(
    config: Config,
    manifest: Mapping[str, Any],
    bundle: Path,
    temporary_directory: Path,
    run: Callable[[Path], int],
) -> list[str]:
    settings = yaml.safe_dump(config.to_dict() | {"results": "results"}, sort_keys=False)
    write_text(temporary_directory / "config.yaml", settings)
    if run(temporary_directory / "config.yaml"):
        return ["the rerun failed"]
    config, rerun = (
        load_config(temporary_directory / "config.yaml"),
        temporary_directory / "results",
    )
    if manifest.get("min_group_size"):
        cohorts = {name: read_cohort(name, rerun) for name in config.cohorts}
        rerun = temporary_directory / "public"
        for name in config.analyses:
            write_public_result(config, name, cohorts, rerun)
    return [
        f"{name}: {difference}"
        for name in manifest["files"]
        if name.startswith(("analyses/", "cohorts/")) and (bundle / name).is_file()
        for difference in list(_compare_files(bundle / name, rerun / name))[
            :MAX_DIFFERENCES_PER_FILE
        ]
    ]


def _extract_bundle(bundle: Path, directory: Path) -> Path:
    if (bundle / MANIFEST).is_file():
        shutil.copytree(bundle, directory)
    elif zipfile.is_zipfile(bundle):
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(directory)
    if not (directory / MANIFEST).is_file():
        raise InputError(f"{bundle}: this is not a bundle. Give what `lesionflow publish` wrote.")
    return directory


def _locate_inputs(config: Config, inputs: Path | None, manifest: Mapping[str, Any]) -> Config:
    withheld = manifest.get("withheld_settings", [])
    if inputs and not manifest["patient_data"]:
        return _merge_private_settings(config, inputs, withheld)
    download_count = sum(
        bool(table.url) for cohort in config.cohorts.values() for table in cohort.get_table_files()
    )
    if not manifest["patient_data"] and (withheld or len(manifest["inputs"]) > download_count):
        raise InputError(
            "this bundle holds no patient data. Add `--inputs CONFIG`: the original config, or a copy of "
            "the bundle's with the paths and the manifest's `withheld_settings` filled in."
        )
    return config


def _merge_private_settings(config: Config, path: Path, withheld: list[str]) -> Config:
    """Take the cohorts, the atlases and the withheld settings of analyses from the config at `path`."""
    original = load_config(path / "config.yaml" if path.is_dir() else path)
    for name in set(config.cohorts) - set(original.cohorts):
        raise InputError(f"{path} has no cohort {name!r}, which the bundle needs. Add it.")
    analyses = dict(config.analyses)
    for key_path in withheld:
        part, _, remainder = key_path.partition(".")
        name, _, key = remainder.rpartition(".")
        if part == "analyses":
            if (value := getattr(original.analyses.get(name), key, None)) is None:
                raise InputError(f"{path} does not set {key_path}, which the bundle needs. Add it.")
            analyses[name] = analyses[name].model_copy(update={key: value})
    return replace(
        config,
        atlases={name: atlas for name, atlas in original.atlases.items() if name in config.atlases},
        cohorts={name: original.cohorts[name] for name in config.cohorts},
        analyses=analyses,
    )


def _compare_files(published: Path, rerun: Path) -> Iterator[str]:
    if published.suffix in (".svg", ".png"):
        return
    if not rerun.exists():
        yield "the rerun did not make it"
        return
    first, second = _read_columns(published), _read_columns(rerun)
    for name in first:  # a later version may add columns and settings
        a, b = (np.ravel(columns.get(name, [])) for columns in (first, second))
        if a.shape != b.shape:
            yield f"{name} has {a.size} values, and the rerun {b.size}"
            continue
        if a.dtype.kind in "fiu" and b.dtype.kind in "fiu":
            same = np.isclose(a, b, TOLERANCE, TOLERANCE, equal_nan=True)
        else:
            same = a.astype(str) == b.astype(str)
        for row in np.flatnonzero(~same)[:1]:
            location = f"{name}, row {row + 1}," if a.size > 1 else name
            yield f"{location} is {a[row]}, and the rerun gives {b[row]}"


def _read_columns(path: Path) -> dict[str, Any]:
    if path.suffix == ".json":
        return dict(_flatten_json(json.loads(path.read_bytes()), ""))
    if path.suffix == ".gz":
        import nibabel as nib

        return {"the image": nib.load(path).get_fdata()}
    table = (
        read_parquet_table(path)
        if path.suffix == ".parquet"
        else pd.read_csv(path, sep="\t", dtype={ID: str})
    )
    if path.stem == "left_out":  # a bundle has no files of participants without a row
        # It excludes by id those whom their masks left out, so only the ids are compared.
        table = table[table["reason"] != NO_ROW].drop(columns="reason")
    return {
        name: np.hstack(column)
        if isinstance(next(iter(column), 0), np.ndarray)
        else column.to_numpy()
        for name, column in table.items()
    }


def _flatten_json(value: Any, key_path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten_json(item, f"{key_path}.{key}".lstrip("."))
    else:
        yield key_path, [value]
