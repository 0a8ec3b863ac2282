"""The workflow from the outside: commands, result files."""

import base64
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pandas as pd
import pytest

import lesionflow
from support.assertions import assert_tables_equal
from support.commands import (
    BIN,
    REPO,
    count_jobs,
    create_project,
    read_result_table,
    run_command,
    run_workflow,
    write_config,
)
from support.datasets import FMA, create_damage_table, create_table_config
from support.rules import assert_rules_declare_dependencies


def test_upper_limb_example_reproduces_the_paper(data, tmp_path):
    assert run_command("init", tmp_path, "--example", "upper-limb").returncode == 0
    shutil.copytree(data / "fma", tmp_path / "data")
    job_counts = run_workflow(tmp_path / "config.yaml")
    assert job_counts["bootstrap_shapley"] == 2  # one per cohort: both inferences share it
    results = tmp_path / "results"
    toolbox = pd.read_csv(data / "fma/expected/toolbox_shapley.csv").query("depth == 5")
    paper = {
        "left": ("lhd", {"SupFront": 7.1, "SMA": 7.2, "ParaCent": 7.0}, 0.09),
        "right": ("rhd", {"VBS": 28.9, "S1": 22.2, "M1": 21.0, "BG": 13.1}, 0.125),
    }
    actual = {}
    for name, (side, values, index) in paper.items():
        regions = read_result_table(results, name).set_index("region")
        expected = toolbox[toolbox["cohort"].str.lower() == side]["shapley"]
        assert regions["shapley"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)
        assert regions["calibrated"][list(values)].round(1).to_dict() == values
        for analysis in (name, f"{name}-published"):
            summary = json.loads((results / "analyses" / analysis / "summary.json").read_text())
            actual[analysis] = set(summary["scores"]["fma_ue"]["detected"])
        assert summary["scores"]["fma_ue"]["localization"]["index"] == pytest.approx(
            index, abs=0.006
        )
    assert actual["left"] == actual["left-published"] == {"SMA", "ParaCent"}
    assert actual["right-published"] == {"VBS", "S1", "M1", "BG"} and not actual["right"]
    page = (results / "report.html").read_text()
    for arguments in (
        "association",
        "no better than guessing",
        "published inference",
        "side by side",
    ):
        assert arguments in page


def test_numbers_do_not_depend_on_how_they_were_run(tmp_path):
    run_workflow(create_project(tmp_path / "a"), "--cores", 1)
    split = create_project(tmp_path / "b", chunk_size=15, block_size=400)
    process = run_command("--configfile", split, program=BIN / "snakemake", cwd=REPO)
    job_counts = count_jobs(process.output)
    # Depths 1 to 3 of six regions have 6, 15 and 20 coalitions, so depth 3 needs two chunks.
    assert (job_counts["predict_coalitions"], job_counts["bootstrap_shapley"]) == (4, 3)
    assert [path.name for path in (tmp_path / "b/results/analyses").iterdir()] == ["a"]
    expected = lesionflow.msa(
        create_damage_table(),
        scores={"score": FMA},
        regions=list("ABCDEF"),
        unit="percent",
        depth=3,
    )
    for directory in "ab":
        assert_tables_equal(
            read_result_table(tmp_path / directory / "results", "a"), expected.regions
        )


def test_names_stay_text(tmp_path):
    names = {"A": "<script>x</script>", "B": "=1+1", "C": "$x^$ {y}", "score": "../s"}
    directory = tmp_path / "it's a {directory}"
    unsafe_name = "a b;touch HACKED {x} $(touch HACKED)"
    directory.mkdir()
    create_damage_table().rename(columns=names).to_csv(directory / "table.csv", index=False)
    cohort = {
        "participants": "table.csv",
        "damage": {"unit": "percent", "regions": {"from": names["A"], "to": "F"}},
    }
    analysis = {"method": "msa", "cohort": unsafe_name, "score": "../s", "depth": 2}
    config = {
        "title": "<script>",
        "scores": {"../s": FMA},
        "cohorts": {unsafe_name: cohort},
        "analyses": {unsafe_name: analysis},
    }
    run_workflow(write_config(directory, config))
    assert not list(tmp_path.rglob("HACKED"))
    page = (directory / "results/report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;x" in page
    figures = [base64.b64decode(text) for text in re.findall(r"base64,([^\"]+)", page)]
    assert "$x^$ {y}" in set(ElementTree.fromstring(figures[0]).itertext())
    [table] = directory.glob("results/analyses/*/regions.tsv")
    assert "\t'=1+1\t" in table.read_text()
    assert "=1+1" in set(pd.read_parquet(table.with_suffix(".parquet"))["region"])


@pytest.mark.slow
@pytest.mark.release
def test_two_configs_run_at_once_from_one_directory(tmp_path):
    create_project(tmp_path)
    configs = [
        write_config(tmp_path, create_table_config(depth=d) | {"results": f"r{d}"}, f"{d}.yaml")
        for d in (1, 2)
    ]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda config: run_workflow(config, cwd=tmp_path), configs))
    assert [
        read_result_table(tmp_path / f"r{d}", "a", "depths")["depth"].max() for d in (1, 2)
    ] == [1, 2]


def test_a_directory_of_someone_elses_is_not_overwritten(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/report.html").write_text("mine")
    assert "did not write" in run_command("run", create_project(tmp_path)).output
    assert (tmp_path / "results/report.html").read_text() == "mine"


def test_the_starter_config_checks_out(tmp_path):
    assert run_command("init", tmp_path).returncode == 0
    assert "exists already" in run_command("init", tmp_path).output
    assert "participants.csv: no such file" in run_command("check", tmp_path / "config.yaml").output
    table = create_damage_table().rename(columns={"score": "my_score"})
    table.iloc[:, :2].to_csv(tmp_path / "participants.csv", index=False)
    table.drop(columns="my_score").to_csv(tmp_path / "damage.csv", index=False)
    assert "No problems found" in run_command("check", tmp_path / "config.yaml").output
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_the_demo_finds_its_planted_network(tmp_path):
    run_command("init", tmp_path, "--example", "demo")
    run_workflow(tmp_path / "config.yaml")
    assert_rules_declare_dependencies(tmp_path / "results")
    assert "Synthetic data" in (tmp_path / "results/report.html").read_text()
    ground_truth = ["Motor", "Inferior parietal", "Capsule"]
    assert set(
        read_result_table(tmp_path / "results", "network").query("detected")["region"]
    ) == set(ground_truth)
    for name in ("shapley", "retrained", "voxels", "multivariate", "decoding"):
        assert "Motor" in set(
            read_result_table(tmp_path / "results", name).query("detected")["region"]
        )
    actual = read_result_table(tmp_path / "results", "anomaly").query(
        "detected and group == 'left' and z_individual > 0"
    )
    assert set(actual["region"]) == {"Medial temporal left", "Temporal pole left"}
    assert run_command("publish", tmp_path / "config.yaml").returncode == 0
    for path in (tmp_path / "bundle").rglob("*.*"):
        assert b"synthetic-0" not in path.read_bytes(), path
