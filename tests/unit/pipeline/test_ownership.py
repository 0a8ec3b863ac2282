"""The workflow replaces only its own files, and a refusal or a failure changes none."""

import os
import time
from pathlib import Path

import pytest

from lesionflow import InputError
from lesionflow.config.loader import load_config
from lesionflow.pipeline import file_digests, ownership
from lesionflow.pipeline.preflight.checks import run_preflight
from lesionflow.pipeline.workspace import Workspace
from lesionflow.storage.files import write_text
from lesionflow.storage.records import read_record, record_outputs
from support.commands import write_config
from support.datasets import create_damage_table, create_mask_project, create_table_config


def read_outputs():
    return {path.name: path.read_text() for path in Path("analyses").rglob("*.*")}


def run_job(contents, job_id="analysis/a"):
    with record_outputs(Path(), job_id, "key"):
        for name, text in contents.items():
            write_text(Path("analyses/a", name), text)


@pytest.fixture
def results(tmp_path, monkeypatch):
    """A working directory in which a job wrote two files, and a user added one."""
    monkeypatch.chdir(tmp_path)
    run_job({"kept.tsv": "1", "maps/old.nii": "1"})
    Path("analyses/a/notes.txt").write_text("user")
    return tmp_path


def test_a_job_replaces_exactly_its_own_files(results):
    run_job({"kept.tsv": "2", "new.tsv": "2"})
    assert read_outputs() == {"kept.tsv": "2", "new.tsv": "2", "notes.txt": "user"}
    assert not Path("analyses/a/maps").exists()


@pytest.mark.parametrize(
    ("contents", "error"), [({"notes.txt": "2"}, InputError), ({"invalid.tsv": None}, TypeError)]
)
def test_a_refused_or_failed_job_changes_nothing(results, contents, error):
    expected = read_outputs(), read_record(results, "analysis/a")
    with pytest.raises(error):
        run_job({"kept.tsv": "2", **contents})
    assert (read_outputs(), read_record(results, "analysis/a")) == expected


def test_removing_an_analysis_keeps_added_and_edited_files(results):
    create_damage_table().to_csv("table.csv", index=False)
    config = create_table_config() | {"results": ".", "analyses": {}}
    Path("analyses/a/kept.tsv").write_text("annotated")
    ownership.release_outdated_files(Workspace(load_config(write_config(results, config))))
    assert read_outputs() == {"notes.txt": "user"}
    assert [path.read_text() for path in results.glob("edited/*/analyses/a/*")] == ["annotated"]


@pytest.mark.parametrize("location", ["cohorts/c", "cohorts/other", "work", "analyses/a/score"])
@pytest.mark.parametrize("input_name", ["table.csv", "masks", "atlas.nii.gz"])
def test_an_input_among_the_outputs_is_refused_even_through_a_link(tmp_path, location, input_name):
    config = write_config(tmp_path, create_mask_project(tmp_path))
    ownership.claim_results_directory(tmp_path / "results")
    target = tmp_path / "results" / location / input_name
    target.parent.mkdir(parents=True)
    (tmp_path / input_name).rename(target)
    (tmp_path / input_name).symlink_to(target)
    with pytest.raises(InputError, match=f"{input_name}.*lies among the outputs"):
        run_preflight(config)


@pytest.mark.parametrize(
    "name",
    [
        "cohorts/c/participants.tsv",
        "analyses/a/left_out.tsv",
        "analyses/a/score/shapley.nii.gz",
        "report.html",
    ],
)
def test_a_users_file_at_an_output_path_is_refused(tmp_path, name):
    create_damage_table().to_csv(tmp_path / "table.csv", index=False)
    ownership.claim_results_directory(tmp_path)
    write_text(tmp_path / name, "user")
    with pytest.raises(InputError, match=f"{name}: lesionflow did not write this file"):
        run_preflight(write_config(tmp_path, create_table_config() | {"results": "."}))


def test_cached_digests_follow_content_when_size_and_time_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr(file_digests, "TIMESTAMP_RESOLUTION_NS", 0)
    path = tmp_path / "mask.nii"
    path.write_text("first")
    digests = file_digests.FileDigests(tmp_path / "cache.json")
    first_digest, status = digests.get_digest(path), path.stat()
    digests.save()
    with monkeypatch.context() as patch:
        patch.delattr(file_digests, "compute_file_digest")
        assert file_digests.FileDigests(tmp_path / "cache.json").get_digest(path) == first_digest
    time.sleep(0.02)  # the kernel's clock tick
    path.write_text("other")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_digests.FileDigests(tmp_path / "cache.json").get_digest(path) != first_digest
