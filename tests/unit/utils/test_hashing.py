"""The code hash, on a copy of the package that each test edits."""

import os
import shutil
import sys

import pytest

from lesionflow.utils.hashing import compute_code_digest
from lesionflow.utils.package_paths import PACKAGE_DIRECTORY
from support.commands import run_command

PRINT_TASK_PATH = (
    "from lesionflow.compute.tasks import Task; print(Task('lesionflow.probe.main.run', {}).path)"
)


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "lesionflow"
    shutil.copytree(PACKAGE_DIRECTORY, directory, ignore=shutil.ignore_patterns("__pycache__"))
    (directory / "probe").mkdir()
    for name in ("__init__", "main", "dependency", "unrelated"):
        (directory / f"probe/{name}.py").write_text("VALUE = 1\n")
    return directory / "probe"


def get_task_path(package):
    environment = os.environ | {"PYTHONPATH": str(package.parents[1])}
    process = run_command("-c", PRINT_TASK_PATH, program=sys.executable, env=environment)
    assert process.returncode == 0, process.output
    return process.stdout


@pytest.mark.parametrize("module", ["lesionflow.typo", "lesionflow.steps.typo", "numpy"])
def test_unknown_module_raises(module):
    with pytest.raises(ModuleNotFoundError, match=module):
        compute_code_digest(module)


@pytest.mark.parametrize(
    ("source", "edited_module"),
    [
        ("from lesionflow.probe.dependency import VALUE", "dependency"),
        ("from lesionflow.probe import (\n    dependency as other,\n)", "dependency"),
        ("import numpy, lesionflow.probe.dependency", "dependency"),
        ("from . import dependency", "dependency"),
        ("def run():\n  try:\n    pass\n  except OSError:\n    from .dependency import VALUE", "dependency"),
        ("", "__init__"),
    ],
)  # fmt: skip
def test_editing_a_dependency_changes_the_task_path(package, source, edited_module):
    (package / "main.py").write_text(source)
    original_path = get_task_path(package)
    (package / f"{edited_module}.py").write_text("VALUE = 2\n")
    assert get_task_path(package) != original_path


def test_comments_docstrings_and_unrelated_modules_do_not_change_the_task_path(package):
    (package / "main.py").write_text("def run(a, b):\n    return a + b\n")
    original_path = get_task_path(package)
    (package / "main.py").write_text('"""Text."""\ndef run(a,\n b):\n "Text."\n return a+b  # c\n')
    (package / "unrelated.py").write_text("VALUE = 2\n")
    assert get_task_path(package) == original_path
