"""The study that version 0.1.0 (commit 68ff9ed) stored still opens, runs and verifies."""

import shutil

import pandas as pd
import pytest

from lesionflow.storage.serialization import read_cohort, read_result
from support.assertions import assert_tables_equal
from support.commands import run_command, run_workflow

ANALYSES = ["kernel", "sparse", "voxels", "outcome"]


@pytest.fixture
def study(data, tmp_path):
    directory = shutil.copytree(data.parent / "released/68ff9ed", tmp_path / "study")
    for path in [directory, *directory.rglob("*")]:
        path.chmod(0o755)
    return directory


def test_stored_tables_open(study):
    assert read_cohort("acute", study / "results").damage.shape == (60, 32)
    for name in ANALYSES:
        for table_name, table in read_result(name, study / "results").tables.items():
            twin = pd.read_csv(study / f"results/analyses/{name}/{table_name}.tsv", sep="\t")
            assert table.shape == twin.shape and list(table) == list(twin)


def test_the_stored_model_gives_the_stored_predictions(study):
    model = "results/analyses/outcome/nihss/model.parquet"
    options = "--masks", "new_masks/{id}.nii.gz", "-o", "actual.tsv"
    assert run_command("predict", model, "new.tsv", *options, cwd=study).returncode == 0
    assert_tables_equal(
        *(pd.read_csv(study / name, sep="\t") for name in ("actual.tsv", "predictions.tsv"))
    )


@pytest.mark.slow
def test_the_config_runs_over_the_stored_results(study):
    results = study / "results"
    expected = {name: read_result(name, results).tables for name in ANALYSES}
    shutil.copytree(results / "analyses/kernel", results / "analyses/removed")
    shutil.rmtree(results / "analyses/removed/figures")
    (results / "analyses/removed/notes.txt").write_text("user")
    shutil.rmtree(results / "work/sections")
    (results / "analyses/voxels/figures/mine.svg").write_text("<svg/>")
    run_workflow(study / "config.yaml")
    for name, tables in expected.items():
        for table_name, table in tables.items():
            assert_tables_equal(read_result(name, results).tables[table_name], table)
    assert [path.name for path in (results / "analyses/removed").iterdir()] == ["notes.txt"]
    assert (results / "analyses/voxels/figures/mine.svg").exists()


@pytest.mark.slow
def test_the_bundle_verifies(study):
    process = run_command("verify", "bundle.zip", "--inputs", "config.yaml", cwd=study)
    assert process.returncode == 0 and "Verified" in process.stdout, process.output
