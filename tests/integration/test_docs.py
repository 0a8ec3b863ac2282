import os
import re
import sys

import numpy as np
import pandas as pd
import pytest

from lesionflow.config.loader import parse_config, read_yaml
from lesionflow.exceptions import ErrorCollector
from support.commands import BIN, REPO, run_command
from support.datasets import FMA, create_damage_table, create_mask_project

DOCS = REPO / "docs"
PAGES = sorted([*REPO.glob("*.md"), *DOCS.rglob("*.md"), REPO / "config/README.md"])
CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.S | re.M)


def read_code_blocks(page):
    """Return the language and the code of each fenced block."""
    return CODE_BLOCK.findall(page.read_text(encoding="utf-8"))


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links(page):
    """Return the target path and the anchor, which may be empty, of each relative link."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def write_python_guide_inputs(directory, participant_count=40):
    """Write the files that the examples in docs/guide/python.md read."""
    create_mask_project(directory, participant_count)
    damage = create_damage_table(participant_count)[list("ABCDEF")]
    table = pd.read_csv(directory / "table.csv").rename(columns={"score": "fma_ue"})
    table[["M1", "S1", "SMA", "BG", "CR", "RoB"]] = damage.to_numpy()
    table["diagnosis"] = np.resize(["healthy", "stroke"], participant_count)
    table.to_csv(directory / "patients.csv", index=False)
    labels = pd.DataFrame({"index": [1, 2, 3, 4], "name": list("ABCD")})
    labels.to_csv(directory / "atlas.tsv", sep="\t", index=False)
    rng = np.random.default_rng(0)
    (directory / "series").mkdir()
    for participant_id in table["participant_id"]:
        series = pd.DataFrame(rng.normal(size=(30, 6)), columns=list("ABCDEF"))
        series.to_csv(directory / f"series/{participant_id}.tsv", sep="\t", index=False)


@pytest.mark.parametrize("name", ["settings", "api"])
def test_generated_reference_is_current(name):
    process = run_command(DOCS / f"make_{name}.py", program=sys.executable)
    assert process.returncode == 0, process.output
    committed = (DOCS / f"reference/{name}.md").read_text(encoding="utf-8")
    assert process.stdout == committed, f"{name}.md is outdated; run `make docs`"


@pytest.mark.parametrize("path", sorted(REPO.glob("config/**/*.yaml")), ids=lambda path: path.stem)
def test_example_config_is_valid(path):
    errors = ErrorCollector()
    assert parse_config(read_yaml(path), path, errors).analyses
    assert not errors


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(REPO).as_posix())
def test_link_targets_and_anchors_exist(page):
    for target, anchor in list_links(page):
        assert target.exists(), f"{target} does not exist"
        assert not anchor or anchor in list_anchors(target), f"{target} has no anchor {anchor!r}"


def test_readme_links_to_every_page():
    targets = {target for target, _ in list_links(REPO / "README.md")}
    assert {page.resolve() for page in DOCS.rglob("*.md")} <= targets


def test_architecture_page_lists_every_rule():
    source = "\n".join(path.read_text() for path in REPO.glob("workflow/rules/*.smk"))
    rules = re.findall(r"^(?:rule|checkpoint|use rule \w+ as) (\w+)", source, re.M)
    prose = read_prose(DOCS / "development/architecture.md")
    assert rules
    assert [rule for rule in rules if f"`{rule}`" not in prose] == []


def test_python_guide_examples_run(tmp_path):
    write_python_guide_inputs(tmp_path)
    blocks = read_code_blocks(DOCS / "guide/python.md")
    script = tmp_path / "examples.py"
    script.write_text("\n".join(code for language, code in blocks if language == "python"))
    env = os.environ | {"MPLBACKEND": "Agg"}
    process = run_command(script, program=sys.executable, cwd=tmp_path, env=env)
    assert process.returncode == 0, process.output
    assert (tmp_path / "vlsm.png").is_file()


@pytest.mark.slow
@pytest.mark.release
def test_tutorial_commands_run(tmp_path):
    from lesionflow.core.settings import Scale
    from lesionflow.inputs.synthetic.lesions import write_lesion_cohort

    write_lesion_cohort(tmp_path, 60, {"motor": Scale(**FMA)}, 0)
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    for language, code in read_code_blocks(DOCS / "guide/tutorial.md"):
        if language == "yaml":
            (tmp_path / "config.yaml").write_text(code)
        else:
            process = run_command("-ec", code, program="bash", cwd=tmp_path, env=env)
            assert process.returncode == 0, process.output
    assert "Verified" in process.stdout
