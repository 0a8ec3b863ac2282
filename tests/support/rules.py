"""The inputs that the Snakemake rules declare, compared with those that a plan needs."""

import json
import re
from pathlib import Path

from lesionflow.storage.paths import PLAN_PATH
from lesionflow.utils.filenames import escape_file_name
from lesionflow.utils.package_paths import PACKAGE_DIRECTORY


def read_declared_dependencies():
    """Return, by rule, the rules whose task results it names as inputs."""
    dependencies = {}
    for path in (PACKAGE_DIRECTORY.parent / "rules").glob("*.smk"):
        _, *parts = re.split(r"(?m)^(?:use rule \w+ as|rule) (\w+)", path.read_text())
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            arguments = " ".join(re.findall(r"get_task_inputs\((.*?)\)", body, re.DOTALL))
            dependencies[name] = set(re.findall(r"\w+", arguments))
    return dependencies


def assert_rules_declare_dependencies(results):
    """Without a declared input, a job could start before the task that it reads has finished."""
    plan, declared = json.loads((results / PLAN_PATH).read_text()), read_declared_dependencies()
    jobs = [(entry["rule"], entry) for entry in plan["tasks"].values()]
    for name, entry in plan["analyses"].items():
        if entry["dependencies"]:
            [log] = results.glob(f"logs/summarise_*/{escape_file_name(name)}.log")
            jobs.append((log.parent.name, entry))
    for rule, entry in jobs:
        assert {Path(path).parent.name for path in entry["dependencies"]} <= declared[rule], rule
