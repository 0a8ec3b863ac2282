"""Ground-truth simulation, against direct analyses and published values."""

import numpy as np
import pandas as pd
import pytest

import lesionflow
from lesionflow.methods.simulation.truth import GridCell, simulate_scores
from support.assertions import assert_tables_equal
from support.commands import read_result_table, run_workflow, write_config
from support.datasets import FMA_REGIONS, create_damage_table, create_table_config

DAMAGE_ARGUMENTS = {"regions": list("ABCDEF"), "unit": "percent"}


@pytest.mark.parametrize(
    "settings", [{"depth": 2}, {"depth": 6, "inference": "published"}, {"predictor": "sparse"}]
)
def test_grid_cell_matches_direct_analysis_of_simulated_scores(settings):
    table = create_damage_table()
    damage = table[list("ABCDEF")].to_numpy() / 100
    simulated = [
        simulate_scores(damage, damage.mean(axis=1), GridCell("weakest", 2, 0), 0, model)
        for model in range(4)
    ]
    scores = {f"y{i}": y for i, (_, y) in enumerate(simulated)}
    direct = lesionflow.msa(
        table.assign(**scores),
        scores=dict.fromkeys(scores, {"best": 1, "worst": 0}),
        **DAMAGE_ARGUMENTS,
        **settings,
    )
    is_detected = direct.regions["detected"].to_numpy().reshape(4, 6)
    is_true = np.array([in_network for in_network, _ in simulated])
    models = lesionflow.simulation(
        table,
        **DAMAGE_ARGUMENTS,
        methods={"m": settings},
        models=4,
        rule="weakest",
        network_size=2,
        noise=0,
    ).models
    np.testing.assert_allclose(models["sensitivity"], (is_detected & is_true).sum(axis=1) / 2)
    np.testing.assert_allclose(models["specificity"], 1 - (is_detected & ~is_true).sum(axis=1) / 4)


def test_accuracy_matches_published_values(fma):
    methods = {
        "published": {"depth": [1, 5], "cap": 5, "inference": "published"},
        "sparse": {"predictor": "sparse"},
    }
    result = lesionflow.simulation(fma["rhd"], **FMA_REGIONS, methods=methods, rule="mean", noise=0)
    published, sparse = (
        result.overall.set_index("analysis").loc[name] for name in ("published, depth 5", "sparse")
    )
    assert published[["auc", "sensitivity", "specificity"]].tolist() == pytest.approx(
        [0.948, 0.75, 0.9], abs=0.04
    )
    assert sparse["sensitivity"] >= 0.98 and sparse["specificity"] >= 0.99
    assert result.summary["recommended"][0]["depth"] == 5 and result.comparisons["differs"].all()


@pytest.mark.slow
@pytest.mark.release
def test_editing_the_grid_computes_only_new_shards(tmp_path):
    create_damage_table().to_csv(tmp_path / "table.csv", index=False)
    kernel = {"depth": [1, 2], "bootstrap": 50, "permutations": 200}
    simulation = {
        "method": "simulation",
        "cohort": "c",
        "models": 10,
        "rule": ["mean", "none"],
        "methods": {"k": kernel},
    }

    def run_and_count_jobs():
        config = write_config(tmp_path, create_table_config() | {"analyses": {"s": simulation}})
        jobs = run_workflow(config, "analyses/s/summary.json")
        return jobs["bootstrap_depth_layer"], jobs["simulate_grid_cell"]

    assert run_and_count_jobs() == (2, 4)
    initial_models = read_result_table(tmp_path / "results", "s", "models")
    simulation["rule"], kernel["depth"] = ["none", "mean"], [2, 1]
    assert run_and_count_jobs() == (0, 0)
    simulation["noise"] = [0.5, 0.25]
    assert run_and_count_jobs() == (0, 2)
    kernel["depth"] = [3, 2, 1]
    assert run_and_count_jobs() == (1, 3)
    simulation["models"] = 25
    assert run_and_count_jobs() == (0, 9)
    shard_sizes = [
        pd.read_parquet(path)["hits"][0].size
        for path in tmp_path.glob("results/work/simulate_grid_cell/*.parquet")
    ]
    assert sorted(shard_sizes) == [10] * 9 + [15] * 9
    assert_tables_equal(
        initial_models[list(initial_models)[:7]].merge(
            read_result_table(tmp_path / "results", "s", "models")
        ),
        initial_models,
    )
    kernel["bootstrap"] = 80
    assert run_and_count_jobs() == (3, 9)
    assert {
        pd.read_parquet(path)["0"][0].size // 31
        for path in tmp_path.glob("results/work/bootstrap_depth_layer/*.parquet")
    } == {51, 30}


def test_vlsm_svr_lsm_and_svr_predictor_detect_a_single_region():
    methods = {
        "vlsm": {"method": "vlsm", "test": "regression", "min_patients": 3},
        "svr_lsm": {"method": "svr_lsm", "min_patients": 3},
        "svr": {"predictor": "svr"},
    }
    methods = {name: settings | {"permutations": 100} for name, settings in methods.items()}
    options = {"models": 4, "network_size": 1, "rule": "mean", "methods": methods}
    result = lesionflow.simulation(
        create_damage_table(50), regions=list("ABCDEF"), unit="percent", **options
    )
    assert result.overall["auc"].min() == 1 and result.overall["sensitivity"].min() >= 0.5
