"""The kernel predictor's Shapley values and inference, against reference implementations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lesionflow
from lesionflow.methods.msa.kernel import published
from lesionflow.methods.msa.kernel.calibration import fit_calibration
from lesionflow.stats.corrections import compute_fdr_p_values
from lesionflow.stats.resampling import Permutations, draw_replicate_counts
from lesionflow.stats.studentised import compute_studentised_p_values
from support import reference
from support.assertions import is_within_alpha
from support.datasets import (
    FMA,
    FMA_REGIONS,
    add_permuted_scores,
    create_damage_table,
    create_random_damage,
)

BASE_SETTINGS = {"scores": {"score": FMA}, "regions": list("ABCDEF"), "unit": "percent", "depth": 3}


def run_msa_on_arrays(damage, scores, **settings):
    table = pd.DataFrame(damage).rename(columns=str)
    settings = {"bootstrap": 0, "permutations": 100, "min_patients": 1, **settings}
    return lesionflow.msa(
        table.assign(y=scores), scores={"y": FMA}, regions=list(table), unit="fraction", **settings
    )


@pytest.mark.parametrize("side", ["lhd", "rhd"])
def test_values_match_the_toolbox_at_each_depth(data, fma, side):
    result = lesionflow.msa(
        fma[side], scores={"fma_ue": FMA}, **FMA_REGIONS, depth=6, cap=5, bootstrap=0
    )
    expected = pd.read_csv(data / "fma/expected/toolbox_shapley.csv")
    merged = expected[expected["cohort"].str.lower() == side].merge(
        result.depths, on=["depth", "region"]
    )
    assert len(merged) == 6 * 26
    np.testing.assert_allclose(merged["shapley_y"], merged["shapley_x"], atol=1e-6)
    applied = merged[(merged["factor_y"] > 1) & merged["calibrated_y"].notna()]
    assert applied["depth"].nunique() >= 4
    np.testing.assert_allclose(applied["calibrated_y"], applied["calibrated_x"], atol=1e-6)


def test_published_errors_match_the_toolbox(data):
    expected = pd.read_csv(data / "fma/expected/toolbox_rhd_depth1_errors.csv")
    replicates = pd.read_csv(data / "fma/expected/toolbox_rhd_depth1_replicates.csv").to_numpy().T
    values = expected["shapley"].to_numpy()
    mixture_errors = published.compute_mixture_errors(
        replicates, values, fit_calibration(values).mode, 49
    )
    np.testing.assert_allclose(
        published.compute_winsorised_errors(replicates, 49), expected["se_plain"], rtol=0.01
    )
    np.testing.assert_allclose(mixture_errors, expected["se_hump"], rtol=0.01)
    p_values = published.compute_two_sided_p_values(values - 66 / 26, mixture_errors, 49)
    np.testing.assert_allclose(p_values, expected["p_hump"], atol=0.005)


@pytest.mark.parametrize("seed", range(12))
def test_bounded_values_match_their_definition(seed):
    rng = np.random.default_rng(seed)
    participant_count, region_count = rng.integers(6, 40), rng.integers(2, 13)
    damage = create_random_damage(rng, participant_count, region_count, rng.uniform(0.3, 1))
    scores = rng.uniform(0, 66, participant_count)
    settings = {
        "depth": int(rng.integers(1, region_count + 1)),
        "b": float(rng.choice([2, 15, 30])),
        "cap": [None, 1.5, 5][seed % 3],
        "scaling": ["max", "none", "rounded"][seed // 4],
    }
    actual = run_msa_on_arrays(
        damage, scores, chunk_size=int(rng.integers(5, 500)), **settings
    ).regions
    expected = reference.compute_bounded_shapley(damage, scores, 66, **settings)
    np.testing.assert_allclose(actual["shapley"], expected, atol=1e-9)


@pytest.mark.parametrize("region_count", [2, 3, 5, 7])
def test_full_depth_is_the_exact_shapley_value(region_count):
    rng = np.random.default_rng(region_count)
    damage, scores = create_random_damage(rng, 20, region_count), rng.uniform(0, 66, 20)

    def evaluate_game(intact):
        if len(intact) in (0, region_count):
            return 66 if intact else 0
        state = np.isin(np.arange(region_count), list(intact))[None].astype(float)
        return reference.predict_scores(state, reference.compute_activity(damage), scores, 66)[0]

    actual = run_msa_on_arrays(damage, scores, depth="full").regions["shapley"]
    np.testing.assert_allclose(
        actual, reference.compute_exact_shapley(evaluate_game, region_count), atol=1e-9
    )


@pytest.mark.parametrize("scheme", ["bootstrap", "jackknife"])
def test_standard_errors_match_refitting_each_replicate(scheme):
    rng = np.random.default_rng(1)
    damage, scores = create_random_damage(rng, 15, 5, 0.8), rng.uniform(0, 66, 15)
    samples = [np.arange(15).repeat(draw_replicate_counts(scheme, 0, 15, i)) for i in range(15)]
    replicates = np.array(
        [reference.compute_bounded_shapley(damage[rows], scores[rows], 66, 3) for rows in samples]
    )
    expected = (
        replicates.std(axis=0, ddof=1)
        if scheme == "bootstrap"
        else replicates.std(axis=0) * 14**0.5
    )
    actual = run_msa_on_arrays(damage, scores, depth=3, bootstrap=15, resampling=scheme).regions
    np.testing.assert_allclose(actual["se"], expected, atol=1e-9)


def test_leave_one_out_matches_refitting():
    rng = np.random.default_rng(2)
    damage, scores = create_random_damage(rng, 20, 5), rng.uniform(0, 66, 20)
    expected = []
    for index in range(20):
        training_mask = np.arange(20) != index
        state = 1 - np.minimum(damage[[index]] / damage[training_mask].max(axis=0), 1)
        activity = reference.compute_activity(damage[training_mask])
        expected.extend(reference.predict_scores(state, activity, scores[training_mask], 66))
    np.testing.assert_allclose(run_msa_on_arrays(damage, scores).predictions["predicted"], expected)


@pytest.mark.parametrize(("participant_count", "replicate_count"), [(12, 200), (60, 20)])
def test_permutation_counts_match_brute_force(participant_count, replicate_count):
    rng = np.random.default_rng(participant_count)
    operator = rng.normal(size=(5, participant_count + 1))
    deviations = (
        rng.normal(size=(5, replicate_count, participant_count + 1))
        * rng.random(participant_count + 1) ** 3
    )
    scores, permutations = (
        rng.normal(size=(participant_count + 1, 3)),
        Permutations(0, participant_count, 700),
    )

    def compute_z(y):
        return operator @ y / np.linalg.norm(deviations @ y, axis=1)

    all_indices = np.vstack([permutations.generate_block(i) for i in permutations.block_indices])
    exceedance_counts = sum(
        compute_z(scores[[*indices, participant_count]]) >= compute_z(scores)
        for indices in all_indices
    )
    actual = compute_studentised_p_values(
        operator, deviations.__getitem__, scores, permutations, threads=2
    )
    np.testing.assert_array_equal(actual, (1 + exceedance_counts) / 701)


def test_fdr_matches_scipy():
    p_values = np.random.default_rng(0).random(40) ** 3
    actual = compute_fdr_p_values(np.append(p_values, np.nan))
    np.testing.assert_allclose(actual, [*stats.false_discovery_control(p_values), np.nan])


@pytest.mark.parametrize(("side", "min_sensitivity"), [("lhd", 0.4), ("rhd", 0.3)])
def test_false_positive_rate_and_sensitivity_of_permutation_inference(fma, side, min_sensitivity):
    table, permuted_names = add_permuted_scores(fma[side], "fma_ue", 200)
    damage, rng = fma[side].loc[:, "M1":], np.random.default_rng(0)
    networks = {f"sum{i}": rng.choice(damage.columns, 3, replace=False) for i in range(120)}
    simulated_scores = {
        name: 66 * (1 - damage / damage.max())[network].mean(axis=1)
        for name, network in networks.items()
    }
    table = pd.concat([table, pd.DataFrame(simulated_scores)], axis=1)
    result = lesionflow.msa(
        table, scores=dict.fromkeys([*permuted_names, *simulated_scores], FMA), **FMA_REGIONS
    )
    detected = {
        name: set(summary["detected"]) for name, summary in result.summary["scores"].items()
    }
    assert is_within_alpha(sum(bool(detected[name]) for name in permuted_names), 200)
    true_positive_count = sum(
        len(detected[name] & set(network)) for name, network in networks.items()
    )
    assert true_positive_count >= min_sensitivity * 360


def test_reversed_scale_gives_equal_values():
    table = create_damage_table()
    original = lesionflow.msa(table, **BASE_SETTINGS)
    reversed_settings = BASE_SETTINGS | {"scores": {"score": {"best": 10, "worst": 76}}}
    reversed_result = lesionflow.msa(table.assign(score=76 - table["score"]), **reversed_settings)
    pd.testing.assert_frame_equal(original.regions, reversed_result.regions)
    assert original.summary["scores"]["score"]["detected"] == ["B"]
    assert original.regions["shapley"].sum() == pytest.approx(66)


def test_score_result_is_independent_of_other_scores():
    table = create_damage_table()
    table["other"] = table["score"][::-1].to_numpy()
    table.loc[:4, "other"] = np.nan
    joint_result = lesionflow.msa(table, **BASE_SETTINGS | {"scores": {"other": FMA, "score": FMA}})
    expected = lesionflow.msa(table, **BASE_SETTINGS).regions
    pd.testing.assert_frame_equal(joint_result.regions[6:].reset_index(drop=True), expected)
    assert set(joint_result.left_out["score"]) == {"other"}


def test_rare_and_duplicate_regions_are_not_tested():
    table = create_damage_table().assign(A=0.0, C=lambda t: t["B"], D=[50.0] + [0] * 29)
    regions = lesionflow.msa(table, **BASE_SETTINGS).regions.set_index("region")
    assert regions["status"][list("ABCD")].tolist() == [
        "not assessable", "not separable", "not separable", "not assessable",
    ]  # fmt: skip
    assert regions.loc[list("ABCD"), ["calibrated", "se", "ci_low"]].isna().all(axis=None)
    assert not regions.loc[list("ABCD"), "detected"].any()


def test_implausible_calibration_is_not_applied(data):
    participants = pd.read_csv(data / "soop/participants.tsv", sep="\t")[
        ["participant_id", "nihss"]
    ]
    damage = pd.read_csv(data / "soop/artery.tsv", sep="\t").drop(columns="lesion_volume")
    result = lesionflow.msa(
        participants.merge(damage),
        scores={"nihss": {"best": 0, "worst": 42}},
        regions=damage.columns[1:],
        unit="fraction",
        depth=3,
        bootstrap=0,
    )
    assert "stretch" in result.summary["scores"]["nihss"]["calibration"]["problem"]
    np.testing.assert_allclose(result.regions["calibrated"], 100 * result.regions["shapley"] / 42)


def test_localization_comparison_is_stable_across_replicate_counts():
    def compute_p_value(bootstrap):
        first, second = (
            lesionflow.msa(create_damage_table(seed=seed), **BASE_SETTINGS, bootstrap=bootstrap)
            for seed in (1, 2)
        )
        return lesionflow.compare_localization(first, second)["p_value"].item()

    assert compute_p_value(2000) == pytest.approx(compute_p_value(200), abs=0.1)
