"""The package outside the checkout."""

import os

import pytest

from support.commands import REPO, read_result_table, run_command, run_workflow, write_config
from support.datasets import create_damage_table, create_table_config
from support.installation import build_wheel, install_package

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.release)])
def test_runs_from_an_install_that_it_never_writes_to(tmp_path, source):
    package = install_package(
        tmp_path / "env", build_wheel(tmp_path) if source == "wheel" else f"git+file://{REPO}"
    )
    before = {path: path.stat().st_mtime_ns for path in package.rglob("*")}
    create_damage_table().to_csv(tmp_path / "table.csv", index=False)
    config = write_config(tmp_path, create_table_config(depth=3, block_size=200))
    # A file blocks the user's cache, and six jobs start to compile at once.
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/lesionflow").touch()
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    run_workflow(config, "--cores", 6, program=tmp_path / "env/bin/lesionflow", cwd="/", env=env)
    assert read_result_table(tmp_path / "results", "a").query("detected")["region"].tolist() == [
        "B"
    ]
    assert len(list(tmp_path.glob("results/work/compiled/**/*.nbi"))) == 1
    assert {path: path.stat().st_mtime_ns for path in package.rglob("*")} == before
    assert (
        str(package)
        in run_command(
            "-c", "import lesionflow as l; print(l)", program=tmp_path / "env/bin/python"
        ).output
    )
