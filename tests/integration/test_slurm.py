"""On a real SLURM, which `make test-slurm` starts."""

import os
import signal
import subprocess
import time

import pytest

from support.assertions import assert_tables_equal
from support.commands import BIN, read_result_table, run_command, run_workflow, write_config
from support.datasets import create_damage_table, create_table_config

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("IN_NAMESPACE" not in os.environ, reason="run `make test-slurm`"),
]
QUICK = ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]
SLURM = ["--profile", "slurm", "--partition", "other", "--cores", "2", *QUICK]


def create_cluster_project(directory):
    config = create_table_config(depth=3, chunk_size=15, bootstrap=300, block_size=100)
    methods = {"k": {"depth": 1, "bootstrap": 50, "permutations": 200}}
    config["analyses"]["s"] = {
        "method": "simulation",
        "cohort": "c",
        "models": 5,
        "methods": methods,
    }
    path = write_config(directory, config)
    create_damage_table().to_csv(directory / "table.csv", index=False)
    return path


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (actual := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return actual


def list_running_jobs():
    return run_command(
        "--noheader", "--states", "R", "--format", "%i", program="squeue"
    ).stdout.split()


def test_survives_a_cancelled_job_and_a_killed_workflow(tmp_path):
    run_workflow(create_cluster_project(tmp_path / "local"))
    config, log = create_cluster_project(tmp_path / "cluster"), tmp_path / "first.log"
    with log.open("w") as output:
        first = subprocess.Popen(
            [BIN / "lesionflow", "run", config, *SLURM], stdout=output, stderr=output
        )
        run_command(wait_until(list_running_jobs)[0], program="scancel")
        wait_until(lambda: "Trying to restart" in log.read_text())
        wait_until(list_running_jobs)
        first.send_signal(signal.SIGKILL)
        first.wait()
    second = run_command("run", config, *SLURM)
    assert second.returncode == 0 and "The last run was killed" in second.output, second.output
    for analysis, table in (("a", "regions"), ("s", "models")):
        assert_tables_equal(
            *(
                read_result_table(tmp_path / executor / "results", analysis, table)
                for executor in ("local", "cluster")
            )
        )
    jobs = run_command(
        "--noheader", "--states", "all", "--format", "%P %C", program="squeue"
    ).stdout.splitlines()
    assert (
        set(jobs) <= {"other 1", "other 2"} and 5 <= len(jobs) < 28
    )  # grouped, and trivial rules local
    assert not run_workflow(config)


def test_a_full_disk_spoils_nothing(tmp_path):
    """Here because a small disk needs the private mount namespace."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "none", tmp_path], check=True)
    config = write_config(tmp_path, create_table_config(depth=3))
    create_damage_table().to_csv(tmp_path / "table.csv", index=False)
    run_workflow(config)
    before = read_result_table(tmp_path / "results", "a")
    report = (tmp_path / "results/report.html").read_bytes()
    write_config(tmp_path, create_table_config(depth=4))
    process = subprocess.Popen(
        [BIN / "lesionflow", "run", config], stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: len(list(tmp_path.glob("results/work/bootstrap_shapley/*.json"))) == 2)
    time.sleep(0.1)
    run_command("if=/dev/zero", f"of={tmp_path}/filler", "bs=1M", program="dd")
    assert "is too full" in process.communicate()[1] and process.returncode
    assert "is too full" in run_command("run", config).output
    assert (tmp_path / "results/report.html").read_bytes() == report
    (tmp_path / "filler").unlink()
    run_workflow(config)
    run_workflow(write_config(tmp_path, create_table_config(depth=3)))
    assert_tables_equal(read_result_table(tmp_path / "results", "a"), before)
