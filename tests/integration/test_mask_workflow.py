"""From masks to a report."""

import gzip
import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from lesionflow.storage.nifti import TEMPLATE
from support.commands import read_result_table, run_command, run_workflow, write_config
from support.datasets import create_mask_project, create_quadrant_atlas, create_soop_config


def test_maps_and_what_reruns(tmp_path):
    config = write_config(tmp_path, create_mask_project(tmp_path))
    results = tmp_path / "results"
    run_workflow(config)
    painted = nib.load(results / "analyses/a/score/shapley.nii.gz").get_fdata()
    np.testing.assert_allclose(
        painted,
        np.append(0, read_result_table(results, "a")["shapley"])[create_quadrant_atlas()],
        rtol=1e-6,
    )

    table = pd.read_csv(tmp_path / "table.csv")
    table.assign(score=table["score"][::-1].to_numpy()).to_csv(tmp_path / "table.csv", index=False)
    assert set(run_workflow(config)) == {
        "build_damage_table",
        "plan_tasks",
        "summarise_msa",
        "render_analysis_section",
        "render_report",
    }

    report = (results / "report.html").read_bytes()
    (tmp_path / "masks/p3.nii.gz").write_bytes(b"broken")
    failed = run_command("run", config)
    assert failed.returncode and "p3.nii.gz: the file is truncated" in failed.output
    assert "Traceback" not in failed.output
    assert (results / "report.html").read_bytes() == report and (
        results / "cohorts/c/damage.tsv"
    ).exists()


@pytest.mark.slow
@pytest.mark.release
def test_the_stroke_outcome_project(data, tmp_path):
    run_workflow(
        write_config(
            tmp_path,
            create_soop_config(
                data, a={"method": "msa", "cohort": "c", "score": "nihss", "depth": 3}
            ),
        )
    )
    actual = pd.read_parquet(tmp_path / "results/cohorts/c/damage.parquet").set_index(
        "participant_id"
    )
    expected = pd.read_csv(data / "soop/artery.tsv", sep="\t", index_col=0)
    # 126 masks have no row in the participants table, and one lies mostly outside the atlas.
    assert len(actual) == 979 - 126 - 1 and "sub-121" not in actual.index
    np.testing.assert_allclose(
        actual.iloc[:, :31], expected.loc[actual.index].iloc[:, 1:], rtol=0, atol=1e-9
    )
    assert len(read_result_table(tmp_path / "results", "a", "predictions")) == 633
    assert "nihss-brain.svg" in (tmp_path / "results/report.html").read_text()


@pytest.mark.slow
@pytest.mark.release
def test_mricron_files_run_as_they_are(data, mricron, tmp_path):
    cohort = {
        "participants": str(data / "mricron/continuous.val"),
        "lesions": {"masks": str(data / "mricron/{id}.voi")},
        "atlas": "aal",
    }
    config = {
        "scores": {"Cancel": {"best": 60, "worst": 0}},
        "atlases": {
            "aal": {"image": str(mricron / "aal.nii.gz"), "labels": str(mricron / "aal.nii.txt")}
        },
        "cohorts": {"c": cohort},
        "analyses": {"a": {"method": "msa", "cohort": "c", "score": "Cancel", "depth": 2}},
    }
    run_workflow(write_config(tmp_path, config))
    damage = pd.read_parquet(tmp_path / "results/cohorts/c/damage.parquet").set_index(
        "participant_id"
    )
    mask = (
        nib.Nifti1Image.from_bytes(
            gzip.decompress((data / "mricron/7.voi").read_bytes())
        ).get_fdata()
        > 0.5
    )
    assert len(damage) == 24
    assert (
        damage.loc["7", "Insula_R"]
        == mask[nib.load(mricron / "aal.nii.gz").get_fdata() == 30].mean()
    )


def create_native_space_participant(directory, participant_id, centre):
    """The template with a lesion, as a tilted, warped scan and a second one. Gives the true mask."""
    template = nib.load(TEMPLATE)
    world = nib.affines.apply_affine(template.affine, np.indices(template.shape).T).T
    truth = np.linalg.norm(world.T - centre, axis=-1).T < 17
    lesioned = np.where(truth, 0.25, template.get_fdata() / template.get_fdata().max())
    affine = np.array([[-1.5, 0, 0, 95], [0, 1.5, 0, -130], [0, 0, 1.5, -70], [0, 0, 0, 1]])
    points = nib.affines.apply_affine(affine, np.indices((128, 150, 120)).T)
    source = 1.05 * points + 5 * np.sin(points[..., [1, 2, 0]] / 30) + [3, -4, 2]
    index = nib.affines.apply_affine(np.linalg.inv(template.affine), source).T
    scan, mask = (
        ndimage.map_coordinates(v, index, order=1).astype(np.float32)
        for v in (lesioned, 1.0 * truth)
    )
    first, second = (
        nib.affines.from_matvec(nib.eulerangles.euler2mat(*a), [10, 25, -15]) @ affine
        for a in ([0.1, 0, 0.15], [0.16, 0.05, 0.1])
    )
    for name, volume, executor in (
        ("T1", scan, first),
        ("FLAIR", np.sin(2.2 * scan), second),
        ("mask", mask, second),
    ):
        nib.save(nib.Nifti1Image(volume, executor), directory / f"{participant_id}_{name}.nii")
    return truth


@pytest.mark.slow
@pytest.mark.release
@pytest.mark.parametrize("real_scan", [False, True])
def test_normalising_recovers_a_lesion_and_only_new_patients_rerun(data, tmp_path, real_scan):
    pytest.importorskip("ants")
    truth = create_native_space_participant(tmp_path, "a", [-38, -12, 24])
    (tmp_path / "table.csv").write_text("participant_id,age\na,60\nb,70\n")
    normalise = {"scans": "{id}_T1.nii", "drawn_on": "{id}_FLAIR.nii"}
    cohort = {
        "participants": "table.csv",
        "lesions": {"masks": "{id}_mask.nii", "normalise": normalise},
    }
    config = write_config(tmp_path, {"cohorts": {"c": cohort}})
    directory = tmp_path / "results/cohorts/c"
    run_workflow(config)
    actual = nib.load(directory / "normalised/a.nii.gz").get_fdata() > 0
    dice = 2 * (actual & truth).sum() / (actual.sum() + truth.sum())
    print("Dice", dice)
    assert dice >= 0.85

    for name, file in (("T1", "T2"), ("FLAIR", "T2"), ("mask", "lesionT2")):
        nib.save(nib.load(data / f"native/{file}.nii.gz"), tmp_path / f"b_{name}.nii")
    if not real_scan:
        planned = run_command("run", config, "--dry-run").output
        assert "Normalising b of" in planned and "Normalising a of" not in planned
        return
    assert run_workflow(config)["normalise_lesion"] == 1
    quality = pd.read_parquet(directory / "quality.parquet")
    assert quality["lesion_side"].tolist() == ["left", "left"] and quality["flags"].tolist() == [
        "",
        "",
    ]
    assert json.loads((directory / "normalised/a.json").read_text())["fit"] > 0.8


@pytest.mark.slow
def test_transforms_that_the_user_has(tmp_path):
    ants = pytest.importorskip("ants")
    from lesionflow.inputs.images.registration import normalise_lesion

    template = nib.load(TEMPLATE)
    mask = np.zeros(template.shape, np.uint8)
    mask[60:70, 100:115, 90:98] = 1
    nib.save(nib.Nifti1Image(mask, template.affine), tmp_path / "mask.nii")
    ants.write_transform(
        ants.create_ants_transform(translation=(6, 0, -3)), str(tmp_path / "shift.mat")
    )
    files = {"mask": tmp_path / "mask.nii", "transforms": [tmp_path / "shift.mat"]}
    np.testing.assert_array_equal(
        normalise_lesion(files, TEMPLATE, None, 0).lesion, np.roll(mask, (6, 3), (0, 2))
    )
