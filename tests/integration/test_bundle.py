"""Publishing and verifying."""

import json
import shutil
import zipfile
from importlib import metadata

import pandas as pd
import pytest

from lesionflow.bundle.publish import publish_bundle
from lesionflow.config.loader import load_config
from lesionflow.utils.versions import get_software_versions
from support.commands import read_all_text, run_command, run_workflow, write_config
from support.datasets import create_mask_project, create_spherical_mask, save_image
from support.installation import build_wheel, install_package

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("bundle")]
SECRET = "UNMISTAKABLE"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("private-directory")
    config = create_mask_project(directory, 24, exclude=[f"{SECRET}p5"])
    save_image(directory / "masks/p1.nii.gz", 0 * create_spherical_mask())
    for path in list(directory.glob("masks/*")):
        path.rename(path.with_name(SECRET + path.name))
    table = pd.read_csv(directory / "table.csv")
    table.assign(participant_id=SECRET + table["participant_id"])[:-1].to_csv(
        directory / "table.csv", index=False
    )
    config["analyses"]["n"] = {
        "method": "msa",
        "cohort": "c",
        "score": "score",
        "predictor": "sparse",
    }
    path = write_config(directory, config)
    assert "out of date" in run_command("publish", path).output
    run_workflow(path)
    return path


def test_the_default_bundle_shows_no_patient_and_verifies(study, tmp_path):
    assert SECRET in (study.parent / "results/report.html").read_text()
    assert run_command("publish", study, "-o", tmp_path / "b.zip").returncode == 0
    zipfile.ZipFile(tmp_path / "b.zip").extractall(tmp_path / "b")
    text = "".join(read_all_text(path) for path in (tmp_path / "b").rglob("*") if path.is_file())
    assert (
        SECRET not in text
        and "private-directory" not in text
        and "A point per participant" not in text
    )
    assert "50 bootstrap replicates" in (tmp_path / "b/methods.txt").read_text()
    assert (tmp_path / "b/analyses/a/score/shapley.nii.gz").exists()
    assert "--inputs" in run_command("verify", "b.zip", cwd=tmp_path).output

    table = pd.read_csv(tmp_path / "b/analyses/a/regions.tsv", sep="\t")
    table.loc[2, "shapley"] += 0.01
    table.to_csv(tmp_path / "b/analyses/a/regions.tsv", sep="\t", index=False)
    process = run_command("verify", "b", "--inputs", study, cwd=tmp_path)
    assert process.returncode == 1 and len(process.stdout.splitlines()) == 3, process.stdout
    assert "analyses/a/regions.tsv: shapley, row 3, is" in process.stdout

    shutil.copytree(study.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("results"))
    save_image(tmp_path / f"copy/masks/{SECRET}p7.nii.gz", create_spherical_mask())
    assert (
        f"{SECRET}p7.nii.gz has changed"
        in run_command("verify", "b.zip", "--inputs", "copy", cwd=tmp_path).stdout
    )


@pytest.mark.release
def test_a_bundle_with_its_inputs_verifies_in_a_fresh_install(study, tmp_path):
    assert (
        run_command("publish", study, "-o", tmp_path / "b", "--with-patient-data").returncode == 0
    )
    install_package(tmp_path / "env", build_wheel(tmp_path))
    process = run_command("verify", "b", cwd=tmp_path, program=tmp_path / "env/bin/lesionflow")
    assert process.returncode == 0 and "Verified" in process.stdout, process.output


def test_snakemakes_own_report(study, tmp_path):
    assert run_command("run", study, "--report", tmp_path / "s.html").returncode == 0
    assert "main table of this analysis" in (tmp_path / "s.html").read_text()


def test_a_bundle_with_patient_data_omits_participants_who_are_not_in_the_cohort(study, tmp_path):
    assert (
        run_command("publish", study, "-o", tmp_path / "b", "--with-patient-data").returncode == 0
    )
    names = {path.name for path in tmp_path.glob("b/inputs/**/*.nii.gz") if SECRET in path.name}
    assert names == {f"{SECRET}p{index}.nii.gz" for index in range(23) if index != 5}


def test_the_manifest_names_the_versions_that_computed_the_results(study, tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "99.0")
    get_software_versions.cache_clear()
    publish_bundle(load_config(study), tmp_path / "b", patient_data=True)
    assert (
        json.loads((tmp_path / "b/manifest.json").read_text())["software"]["pandas"]
        == pd.__version__
    )
