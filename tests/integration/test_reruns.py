"""Which jobs an edit reruns, and `lesionflow clean`."""

import os
import shutil

import pytest

from lesionflow.utils.package_paths import PACKAGE_DIRECTORY
from support.commands import (
    REPO,
    create_project,
    read_result_table,
    run_command,
    run_workflow,
    write_config,
)
from support.datasets import create_damage_table, create_table_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("reruns")]
REPORT_JOBS = {"summarise_msa": 1, "render_analysis_section": 1, "render_report": 1}
INPUT_JOBS = {"build_damage_table": 1, "plan_tasks": 1}


@pytest.fixture(scope="module")
def finished_project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    run_workflow(create_project(directory, depth=4))
    return directory


@pytest.fixture
def config(finished_project, tmp_path):
    shutil.copytree(finished_project, tmp_path, dirs_exist_ok=True)
    return tmp_path / "config.yaml"


def list_coalition_shards(directory):
    return {path.name for path in directory.glob("results/work/predict_coalitions/*.parquet")}


def test_moving_a_study_with_its_snakemake_metadata_reruns_nothing(config):
    assert not run_workflow(config)


def test_editing_a_source_comment_reruns_nothing(config, tmp_path):
    source = tmp_path / "source/workflow"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE_DIRECTORY.parent, source, ignore=ignore)
    shutil.copytree(REPO / "profiles", source.parent / "profiles")
    shutil.copy(REPO / "Snakefile", source.parent)
    for path in [*source.rglob("*.py"), *source.rglob("*.smk")]:
        path.write_text(f"# A new comment.\n{path.read_text()}")
    environment = os.environ | {"PYTHONPATH": str(source)}
    assert not run_workflow(config, env=environment)
    with (source / "lesionflow/methods/msa/plan.py").open("a") as module:
        module.write("NEW_CONSTANT = 1\n")
    assert "summarise_msa" in run_command("run", config, "-n", env=environment).output


def test_editing_an_unused_column_reruns_no_analysis(config, tmp_path):
    create_project(tmp_path, create_damage_table().assign(notes="unused"), depth=4)
    assert run_workflow(config) == INPUT_JOBS


def test_editing_a_score_reruns_no_task(config, tmp_path):
    table = create_damage_table()
    table.loc[0, "score"] = 5
    create_project(tmp_path, table, depth=4)
    assert run_workflow(config) == INPUT_JOBS | REPORT_JOBS
    assert read_result_table(tmp_path / "results", "a", "predictions")["observed"][0] == 5


def test_raising_bootstrap_computes_only_the_new_replicates(config, tmp_path):
    write_config(tmp_path, create_table_config(depth=4, bootstrap=2000))
    assert run_workflow(config) == {"plan_tasks": 1, "bootstrap_shapley": 1, **REPORT_JOBS}


def test_raising_depth_reuses_the_lower_depths(config, tmp_path):
    original_shards = list_coalition_shards(tmp_path)
    create_project(tmp_path, depth=5)
    job_counts = run_workflow(config)
    assert (job_counts["predict_coalitions"], job_counts["train_predictor"]) == (1, 0)
    [new_shard] = list_coalition_shards(tmp_path) - original_shards
    assert new_shard.startswith("depth-5_")


def test_clean_deletes_only_superseded_shards(config, tmp_path):
    create_project(tmp_path, depth=3)
    assert "out of date" in run_command("clean", config).output
    run_workflow(config)
    assert run_command("clean", config).returncode == 0
    depths = {name.split("_")[0] for name in list_coalition_shards(tmp_path)}
    assert depths == {"depth-1", "depth-2", "depth-3"}
    assert not run_workflow(config)


def test_invalid_input_keeps_the_report(config, tmp_path):
    report = (tmp_path / "results/report.html").read_bytes()
    create_project(tmp_path, create_damage_table().assign(score=999), depth=4)
    process = run_command("run", config)
    assert process.returncode == 2 and "outside the scale" in process.output
    assert "Traceback" not in process.output
    assert (tmp_path / "results/report.html").read_bytes() == report
