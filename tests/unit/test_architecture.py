"""The package's import graph."""

import os
import shutil
from graphlib import TopologicalSorter

import grimp

from lesionflow.utils.package_paths import PACKAGE_DIRECTORY
from support.commands import BIN, REPO, run_command


def test_no_module_is_in_an_import_cycle():
    graph = grimp.build_graph("lesionflow", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # raises on a cycle


def test_a_module_outside_the_layers_fails_lint(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "lesionflow", ignore=ignore)
    (tmp_path / "lesionflow/unlisted.py").touch()
    process = run_command(
        *("--config", REPO / "pyproject.toml", "--no-cache"),
        program=BIN / "lint-imports",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert process.returncode == 1 and "lesionflow.unlisted" in process.stdout
