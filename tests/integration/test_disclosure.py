"""A default bundle holds no participant's value, whichever setting names it."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml

from lesionflow.bundle.configs import list_private_settings
from lesionflow.config.loader import load_config
from support.commands import read_all_text, run_command, run_workflow, write_config
from support.datasets import (
    create_mask_project,
    create_quadrant_atlas,
    create_spherical_mask,
    save_image,
)

SENTINELS = ("SENTINEL", "987654", "73.2")
pytestmark = pytest.mark.xdist_group("disclosure")


def create_study(directory):
    """Mark the ids, file names, record numbers, rare categories and one lesion's extent."""
    config, rng = create_mask_project(directory, 30), np.random.default_rng(0)
    table = pd.read_csv(directory / "table.csv")
    ids = table["participant_id"] = "SENTINEL" + table["participant_id"]
    table["mask"] = "masks/" + ids + ".nii.gz"
    table["record"] = [f"987654{index:02}" for index in range(30)]
    table["site"] = ["SENTINEL site", *np.resize(["north", "north", "south"], 29)]
    table["role"] = ["SENTINEL control"] * 3 + ["patient"] * 27
    table["deficit"] = np.resize(["SENTINEL yes", "SENTINEL no"], 30)
    table["diagnosis"] = ["SENTINEL rare"] * 3 + ["stroke"] * 12 + ["healthy"] * 15
    table.to_csv(directory / "SENTINEL.csv", index=False)
    atlas, island = (
        create_quadrant_atlas(),
        np.flatnonzero(create_spherical_mask((19, 22, 30), 5))[:250],
    )
    atlas.flat[island] = 5
    save_image(directory / "atlas.nii.gz", atlas)
    for index, participant_id in enumerate(ids):
        mask = np.asarray(nib.load(directory / f"masks/p{index}.nii.gz").dataobj) * (atlas != 5)
        mask.flat[island[: 183 if index == 0 else 0]] = 1  # 73.2% of region 5, in one participant
        (directory / f"masks/p{index}.nii.gz").unlink()
        save_image(directory / f"masks/{participant_id}.nii.gz", mask)
        np.save(directory / f"{participant_id}.npy", rng.normal(size=(50, 8)))
    cohort = {
        "participants": "SENTINEL.csv",
        "lesions": {"column": "mask", "roi": table["mask"][0]},
        "atlas": "q",
        "exclude": [ids[29]],
        "recode": {"record": {table["record"][1]: 98765499}, "mask": {table["mask"][28]: None}},
    }
    selections = {
        "c": {"record": {"min": 98765400}, "mask": table["mask"][:20].tolist()},
        "d": {"participant_id": ids[20:].tolist(), "record": table["record"][20:].tolist()},
    }
    config["cohorts"] = {name: cohort | {"select": rule} for name, rule in selections.items()}
    config["cohorts"]["rest"] = {"participants": "SENTINEL.csv", "timeseries": "{id}.npy"}
    quick = {"cohort": "c", "repeats": 1, "folds": 2}
    config["analyses"] = {
        "compare": {
            "method": "compare",
            "cohorts": ["c", "d"],
            "columns": ["site", "role"],
            "permutations": 100,
        },
        "vlsm": {
            "method": "vlsm",
            "cohort": "c",
            "score": "score",
            "min_patients": 2,
            "covariates": ["site"],
            "permutations": 100,
        },
        "prognosis": {
            "method": "prognosis",
            "score": "score",
            "predictors": ["site"],
            "group": "role",
            "controls": "SENTINEL control",
            "permutations": 0,
            **quick,
        },
        "decoding": {
            "method": "decoding",
            "deficit": "deficit",
            "present": "SENTINEL yes",
            "features": "regions",
            "permutations": 20,
            **quick,
        },
        "anomaly": {
            "method": "anomaly",
            "cohort": "rest",
            "group": "diagnosis",
            "controls": "healthy",
            "subgroups": ["site", "role"],
            "permutations": 100,
        },
    }
    return write_config(directory, config)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    config = create_study(tmp_path_factory.mktemp("SENTINEL"))
    run_workflow(config)
    shard = next(config.parent.glob("results/work/draws/vlsm/software.json"))
    assert json.loads(shard.read_text())["software"]["numpy"] == np.__version__
    directory = tmp_path_factory.mktemp("published") / "bundle"
    process = run_command("publish", config, "-o", directory)
    assert process.returncode == 0, process.output
    return config, directory


@pytest.mark.slow
def test_no_sentinel_is_published(bundle):
    config, directory = bundle
    local_text = read_all_text(config.parent / "results/analyses/compare/groups.tsv")
    assert "SENTINEL site" in local_text and "73.2 (73.2 to 73.2)" in local_text
    for path in filter(lambda path: path.is_file(), directory.rglob("*")):
        text = read_all_text(path)
        assert "SENTINEL" not in text and "SENTINEL" not in str(path.relative_to(directory)), path
        if path.suffix in (".yaml", ".txt") or "compare" in path.parts:
            assert not any(sentinel in text for sentinel in SENTINELS), path
    manifest = json.loads((directory / "manifest.json").read_text())
    assert {"cohorts.c.select.record", "analyses.prognosis.controls"} < set(
        manifest["withheld_settings"]
    )
    assert yaml.safe_load((directory / "config.yaml").read_text())["analyses"]["vlsm"][
        "covariates"
    ] == ["site"]


@pytest.mark.slow
def test_maps_and_counts_of_small_groups_are_suppressed(bundle):
    config, directory = bundle
    results = config.parent / "results"
    overlap = nib.load(results / "cohorts/c/overlap.nii.gz").get_fdata()
    local, public = (
        nib.load(root / "analyses/vlsm/score/stat.nii.gz").get_fdata()
        for root in (results, directory)
    )
    assert local[overlap < 5].any() and public.any()
    np.testing.assert_array_equal(public, local * (overlap >= 5))
    local, public = (
        pd.read_parquet(root / "analyses/decoding/regions.parquet")["patients_damaged"]
        for root in (results, directory)
    )
    assert local[4] == 1
    np.testing.assert_array_equal(public, local.where(local >= 5))
    assert "included 20 participants for score" in (directory / "methods.txt").read_text()


@pytest.mark.slow
@pytest.mark.release
def test_withheld_settings_come_from_the_original_config(bundle, tmp_path):
    config, directory = bundle
    process = run_command("verify", directory, "--inputs", config, cwd=tmp_path)
    assert process.returncode == 0 and "Verified" in process.stdout, process.output


def test_only_values_of_columns_are_withheld_from_analyses(tmp_path):
    config = load_config(create_study(tmp_path))
    withheld = {name: list_private_settings(config, name) for name in config.analyses}
    assert withheld == {
        "compare": [],
        "vlsm": [],
        "prognosis": ["controls"],
        "decoding": ["present"],
        "anomaly": ["controls"],
    }
