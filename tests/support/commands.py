"""Running the product as users do, and reading what it wrote."""

import base64
import gzip
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import yaml

from support.datasets import create_damage_table, create_table_config

REPO = Path(__file__).parents[2]

BIN = Path(sys.executable).parent


def write_config(directory, config, name="config.yaml"):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / name).write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    return directory / name


def create_project(directory, table=None, **settings):
    """Write a damage table and a config with one MSA, and return the config's path."""
    directory.mkdir(exist_ok=True)
    table = create_damage_table() if table is None else table
    table.to_csv(directory / "table.csv", index=False)
    return write_config(directory, create_table_config(**{"depth": 3, **settings}))


def run_command(*arguments, program=BIN / "lesionflow", **options):
    arguments = [str(word) for word in (program, *arguments)]
    process = subprocess.run(arguments, capture_output=True, text=True, check=False, **options)
    process.output = process.stdout + process.stderr
    return process


def run_workflow(config, *arguments, **options):
    """Run the workflow, check that no job outgrew its request, and count the jobs of each rule."""
    process = run_command("run", config, *arguments, **options)
    assert process.returncode == 0, process.output
    logs = list(Path(config).parent.glob("results/logs/**/*.log"))
    usages = [
        (int(peak), int(request), log)
        for log in logs
        for peak, request in re.findall(r"with (\d+) of (\d+) MB", log.read_text())
    ]
    assert usages or not logs, "no log reports its memory usage"
    assert all(peak < request for peak, request, _ in usages), usages
    return count_jobs(process.output)


def count_jobs(output):
    rules = re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", output)
    return Counter(rule for rule in rules if rule != "all")


def read_result_table(directory, analysis, table="regions"):
    return pd.read_parquet(directory / "analyses" / analysis / f"{table}.parquet")


def read_all_text(path):
    """A file's content, with whatever is compressed or encoded in it."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    embedded = b"".join(map(base64.b64decode, re.findall(rb'base64,([^"]+)', data)))
    table = pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else ""
    return f"{path.name}{(data + embedded).decode(errors='ignore')}{table}"
