"""After any seeded sequence of edits, a rerun equals a fresh run and leaves the inputs intact."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from support.commands import run_command, run_workflow, write_config
from support.datasets import create_mask_project, create_spherical_mask, save_image

pytestmark = pytest.mark.slow
VLSM = {"method": "vlsm", "cohort": "c", "score": "score", "min_patients": 2, "permutations": 100}


class Study:
    def __init__(self, directory, seed):
        self.directory, self.results = directory, directory / "results"
        self.rng = np.random.default_rng(seed)
        self.config = create_mask_project(directory, 16) | {"analyses": {"a": dict(VLSM)}}
        self.config["cohorts"]["c"]["lesions"] = {"masks": "masks/{id}.nii"}
        for path in directory.glob("masks/*.gz"):  # uncompressed, so that all have one size
            self.write_mask(path.with_suffix(""))
            path.unlink()

    def choose(self, items):
        items = sorted(items)
        return items[self.rng.integers(len(items))]

    def write_mask(self, path):
        save_image(
            path,
            create_spherical_mask(
                self.rng.integers([9, 14, 17], [28, 30, 23]), self.rng.integers(6, 9)
            ),
        )
        os.utime(path, (1e9, 1e9))

    def edit_scores(self):
        table = pd.read_csv(self.directory / "table.csv")
        table["score"] = self.rng.permutation(table["score"])
        table.to_csv(self.directory / "table.csv", index=False)

    def edit_mask(self):
        self.write_mask(self.choose(self.directory.glob("masks/*")))

    def swap_masks(self):
        first, second = self.rng.choice(sorted(self.directory.glob("masks/*")), 2, replace=False)
        temporary = first.rename(self.directory / "temporary")
        second.rename(first)
        temporary.rename(second)

    def rename_analysis(self):
        [settings] = self.config["analyses"].values()
        self.config["analyses"] = {f"a{self.rng.integers(1000)}": settings}

    def edit_settings(self):
        [settings] = self.config["analyses"].values()
        settings["level"] = "voxel" if settings.get("level") == "region" else "region"
        settings["permutations"] = self.choose([100, 150, 200])

    def exclude_participant(self):
        self.config["cohorts"]["c"]["exclude"] = [f"p{self.rng.integers(16)}"]

    def delete_output(self):
        self.choose(path for path in list_results(self.results).values()).unlink()

    def delete_work(self):
        shutil.rmtree(self.results / "work", ignore_errors=True)

    def delete_snakemake_metadata(self):
        shutil.rmtree(self.results / ".snakemake", ignore_errors=True)

    def rerun(self):
        config = write_config(self.directory, self.config)
        inputs = self.read_inputs()
        jobs = run_workflow(config, "--cores", 1)
        assert self.read_inputs() == inputs
        return jobs

    def read_inputs(self):
        paths = [*self.directory.glob("*.*"), *self.directory.glob("masks/*")]
        return {path: path.read_bytes() for path in paths}

    def assert_equal_to_fresh_run(self, directory):
        shutil.copytree(self.directory, directory, ignore=shutil.ignore_patterns("results"))
        run_workflow(directory / "config.yaml", "--cores", 1)
        actual, expected = map(list_results, (self.results, directory / "results"))
        assert actual.keys() == expected.keys()
        assert [
            name for name in actual if actual[name].read_bytes() != expected[name].read_bytes()
        ] == []


EDITS = [
    Study.edit_scores,
    Study.edit_mask,
    Study.swap_masks,
    Study.rename_analysis,
    Study.edit_settings,
    Study.exclude_participant,
    Study.delete_output,
    Study.delete_work,
    Study.delete_snakemake_metadata,
]


def list_results(results):
    paths = [results / "report.html", *results.glob("analyses/**/*"), *results.glob("cohorts/**/*")]
    return {path.relative_to(results).as_posix(): path for path in paths if path.is_file()}


@pytest.mark.parametrize(
    ("seed", "edits_per_rerun"),
    [
        (0, 3),
        *(pytest.param(seed, size, marks=pytest.mark.release) for seed, size in [(1, 1), (2, 2)]),
    ],
)
def test_reruns_equal_fresh_runs(tmp_path, seed, edits_per_rerun):
    study = Study(tmp_path / "study", seed)
    study.rerun()
    order = study.rng.permutation(len(EDITS))
    for start in range(0, len(EDITS), edits_per_rerun):
        for index in order[start : start + edits_per_rerun]:
            print(EDITS[index].__name__)
            EDITS[index](study)
        study.rerun()
        study.assert_equal_to_fresh_run(tmp_path / f"fresh-{start}")

    # A moved copy with new timestamps and no metadata is current, and a refusal leaves it so.
    ignored = shutil.ignore_patterns(".snakemake")
    copy = shutil.copytree(
        study.directory, tmp_path / "copy", ignore=ignored, copy_function=shutil.copy
    )
    study.config["cohorts"]["c"]["exclude"] = ["typo"]
    assert run_command("run", write_config(copy, study.config, "typo.yaml")).returncode == 2
    assert not run_workflow(copy / "config.yaml")
