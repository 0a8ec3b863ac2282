"""Time the runs that have a performance target, from the command line to the report, on all cores."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from measure import get_data_directory, measure_workflow, print_table


def generate_configs(directory: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    left_table, rng = pd.read_csv(get_data_directory() / "fma/lhd.csv"), np.random.default_rng(0)
    permutations = pd.DataFrame(
        {f"permutation{index}": rng.permutation(left_table["fma_ue"]) for index in range(100)}
    )
    left_table.join(permutations).to_csv(directory / "left.csv", index=False)
    files = {"left": "left.csv", "right": str(get_data_directory() / "fma/rhd.csv")}

    def create_config(
        sides: list[str], last_region: str = "RoB", **settings: Any
    ) -> dict[str, Any]:
        damage = {"unit": "percent", "regions": {"from": "M1", "to": last_region}}
        return {
            "scores": {name: {"best": 66, "worst": 0} for name in ["fma_ue", *permutations]},
            "cohorts": {side: {"participants": files[side], "damage": damage} for side in sides},
            "analyses": {
                side: {"method": "msa", "cohort": side, "score": "fma_ue", **settings}
                for side in sides
            },
        }

    both_sides, published = list(files), {"cap": 5, "inference": "published"}
    yield "Depth 1: start-up alone", create_config(["left"], depth=1)
    yield "Depth 5", create_config(["left"])
    yield "Depth 5, 100 scores", create_config(["left"], score=list(permutations))
    yield "Depth 8", create_config(["left"], depth=8)
    twentieth_region = left_table.loc[:, "M1":].columns[19]
    yield "Exact, 20 regions", create_config(["left"], twentieth_region, depth="full")
    yield "Both cohorts, depth 5", create_config(both_sides)
    yield "Both cohorts, sparse predictor", create_config(both_sides, predictor="sparse")
    yield "Both cohorts, depth 6, published", create_config(both_sides, depth=6, **published)
    methods = {"published": {"depth": [1, 2, 3, 4, 5, 6], **published}}
    sweep = {
        "method": "simulation",
        "cohort": both_sides,
        "rule": "mean",
        "noise": 0,
        "methods": methods,
    }
    yield (
        "The paper's simulation of both, depths 1 to 6",
        create_config(both_sides) | {"analyses": {"a": sweep}},
    )
    masks = str(get_data_directory() / "soop/lesions/bwsr{id}_lesion.nii.gz")
    yield (
        "Voxel VLSM, 633 participants, 10,000 permutations",
        {
            "scores": {"nihss": {"best": 0, "worst": 42}},
            "cohorts": {
                "c": {
                    "participants": str(get_data_directory() / "soop/participants.tsv"),
                    "lesions": masks,
                }
            },
            "analyses": {
                "a": {"method": "vlsm", "cohort": "c", "score": "nihss", "permutations": 10_000}
            },
        },
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        runs = (
            (label, *measure_workflow(Path(temporary_directory), config))
            for label, config in generate_configs(Path(temporary_directory))
        )
        print_table(
            ["Run", "Time", "Largest job"],
            (
                [label, f"{duration:.1f} s", f"{peak_mb:.0f} MB"]
                for label, duration, peak_mb in runs
            ),
        )


if __name__ == "__main__":
    main()
