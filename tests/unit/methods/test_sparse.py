"""The sparse predictor: its sampler and values against brute force, and its detections."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special

import lesionflow
from lesionflow.methods.msa import games
from lesionflow.methods.msa.sparse import fit, model
from support import reference
from support.assertions import is_within_alpha
from support.datasets import (
    FMA,
    FMA_REGIONS,
    add_permuted_scores,
    create_damage_table,
    create_random_damage,
)

BASE_SETTINGS = {
    "scores": {"score": FMA},
    "regions": list("ABCDEF"),
    "unit": "percent",
    "predictor": "sparse",
}
RULE_FUNCTIONS = [np.sum, np.linalg.norm, np.max, np.min]


def integrate_bayes_factor(r_squared, dof):
    """Integrate numerically over the g-prior mixture, for `dof` residual degrees of freedom."""

    def compute_density(g):
        prior = g ** (dof / 2 - 2) * (1 + g) ** (0.5 - dof / 2) / special.beta(0.5, dof / 2 - 1)
        unexplained = 1 - model.MAX_R_SQUARED * r_squared
        return prior * (1 + g) ** ((dof - 1) / 2) * (1 + g * unexplained) ** (-dof / 2)

    return 2 * integrate.quad(compute_density, 0, np.inf)[0]


def enumerate_inclusion(sample, deficit, rng):
    """Enumerate all networks of 4 candidates, integrating their weights by sampling the prior."""
    participant_count = len(deficit)
    design = np.column_stack([np.ones(participant_count), sample.covariates])
    residual_maker = np.eye(participant_count) - design @ np.linalg.pinv(design)
    deficit_norm = np.linalg.norm(residual_maker @ deficit)
    grid = np.linspace(0, 0.97, 98)
    log_factors = np.log([integrate_bayes_factor(value, participant_count - 2) for value in grid])
    size_weights = model.SIZE_DECAY ** np.arange(4)
    size_prior = size_weights / size_weights.sum() * (1 - model.EMPTY_PROBABILITY)
    total_mass, member_mass = model.EMPTY_PROBABILITY, np.zeros(4)
    for members in (
        list(subset) for size in range(1, 5) for subset in combinations(range(4), size)
    ):
        size = len(members)
        weights = np.exp(
            rng.choice(model.LOG_WEIGHT_SDS, (1500, 1)) * rng.normal(size=(1500, size))
        )
        odds = model.LESION_SIZE_ODDS if 3 in members else 1
        member_prior = size_prior[size - 1] / special.comb(4, size) * odds
        transforms = enumerate(model.TRANSFORM_PRIOR.values())
        rules = zip(RULE_FUNCTIONS, model.RULE_PRIOR.values(), strict=True)
        for (transform, transform_prior), (apply_rule, rule_prior) in product(transforms, rules):
            terms = weights[:, :, None] * sample.transformed_damage[transform, members]
            loads = apply_rule(terms, axis=1) @ residual_maker
            r = loads @ deficit / np.maximum(np.linalg.norm(loads, axis=1), 1e-12) / deficit_norm
            evidence = np.where(r > 0, np.exp(np.interp(r**2, grid, log_factors)), 0).mean()
            mass = member_prior * transform_prior * rule_prior * evidence
            total_mass += mass
            member_mass[members] += mass
    return member_mass / total_mass


def test_sampled_inclusion_matches_enumeration():
    rng = np.random.default_rng(0)
    damage, age = create_random_damage(rng, 25, 3, 0.7), rng.normal(size=(25, 1))
    deficit = damage[:, 0] + 0.5 * damage[:, 1] + 0.3 * age[:, 0] + rng.normal(0, 0.6, 25)
    sample = model.Sample(damage, rng.random(25), age)
    fits = [fit.fit_networks(sample, -deficit, 100_000, seed) for seed in range(3)]
    actual = np.mean([result.draws.inclusion for result in fits], axis=0)
    np.testing.assert_allclose(actual, enumerate_inclusion(sample, deficit, rng), atol=0.025)


@pytest.mark.parametrize("rule", range(4))
def test_network_shapley_values_match_brute_force(rule):
    damage = create_random_damage(np.random.default_rng(rule), 40, 4, 0.9)
    weights = np.array([1.0, 0, 2, 0.7])
    sample = model.Sample(damage, damage.mean(axis=1), np.empty((40, 0)))
    y = 60 - 10 * RULE_FUNCTIONS[rule](
        (weights * damage / damage.max(axis=0))[:, [0, 2, 3]], axis=1
    )
    draws = model.NetworkDraws(np.append(weights, 0)[None], np.array([[0, rule]]))
    expected = reference.compute_exact_shapley(
        lambda intact: (
            -10 * RULE_FUNCTIONS[rule]([0 if i in intact else weights[i] for i in (0, 2, 3)])
        ),
        4,
    )
    np.testing.assert_allclose(
        fit.SparseFit(sample, -y, draws, 0, 0).compute_shapley_values(66, 0)[0], expected, atol=1e-5
    )


def test_all_orderings_give_the_exact_weights():
    orderings = np.array(list(permutations(range(4))))
    intact_mask, weights = games.compute_ordering_weights(orderings)
    outcomes = np.random.default_rng(0).random(16)
    expected = reference.compute_exact_shapley(
        lambda coalition: outcomes[sum(2**i for i in coalition)], 4
    )
    np.testing.assert_allclose(outcomes[intact_mask @ 2 ** np.arange(4)] @ weights, expected)


def test_ground_truth_region_is_detected_and_its_value_is_covered():
    result = lesionflow.msa(create_damage_table(), **BASE_SETTINGS)
    summary = result.summary["scores"]["score"]
    region_b = result.regions.set_index("region").loc["B"]
    assert summary["detected"] == ["B"] and summary["accuracy"]["r2"] > 0.9
    assert region_b["ci_low"] < 0.5 * create_damage_table()["B"].max() < region_b["ci_high"]
    assert result.regions["shapley"].sum() == pytest.approx(summary["gap"])
    pd.testing.assert_frame_equal(
        lesionflow.msa(create_damage_table(), **BASE_SETTINGS, cores=1).regions, result.regions
    )


def test_duplicate_regions_are_reported_as_a_credible_set():
    table = create_damage_table().assign(C=lambda t: t["B"], D=lambda t: t["B"])
    summary = lesionflow.msa(table, **BASE_SETTINGS).summary["scores"]["score"]
    assert not summary["detected"]
    assert [credible_set["regions"] for credible_set in summary["sets"]] == [["B", "C", "D"]]


def test_covariate_removes_a_confounded_detection():
    table = create_damage_table(80)
    table["age"] = table["B"] + np.random.default_rng(1).normal(0, 10, 80)
    noise = np.random.default_rng(2).normal(0, 2, 80)
    table["score"] = (45 - 0.3 * table["age"] + noise).clip(0, 66)
    assert lesionflow.msa(table, **BASE_SETTINGS).regions["detected"].any()
    assert not lesionflow.msa(table, **BASE_SETTINGS, covariates=["age"]).regions["detected"].any()


def test_held_out_prediction_is_independent_of_its_score():
    table = create_damage_table()
    changed = table.assign(score=[0, *table["score"][1:]])
    first, second = (
        lesionflow.msa(t, **BASE_SETTINGS).predictions["predicted"] for t in (table, changed)
    )
    assert first[0] == second[0] and (first != second).any()


def test_false_positive_rate_on_permuted_scores(data, fma):
    participants = pd.read_csv(data / "soop/participants.tsv", sep="\t").dropna(subset="nihss")
    damage = pd.read_csv(data / "soop/artery.tsv", sep="\t").drop(columns="lesion_volume")
    nihss = participants[["participant_id", "nihss"]].merge(damage)[:200]
    for table, score, source in (
        (fma["lhd"], "fma_ue", FMA_REGIONS),
        (nihss, "nihss", {"regions": damage.columns[1:], "unit": "fraction"}),
    ):
        table, names = add_permuted_scores(table, score, 100)
        scores = dict.fromkeys(names, FMA if score == "fma_ue" else {"best": 0, "worst": 42})
        result = lesionflow.msa(
            table,
            scores=scores,
            **source,
            predictor="sparse",
            steps=5000,
            folds=2,
            permutations=500,
        )
        assert is_within_alpha(result.regions.groupby("score")["detected"].any().sum(), 100)


@pytest.mark.slow
def test_sampler_converges_with_150_regions_and_1000_participants():
    rng = np.random.default_rng(0)
    centre = rng.uniform(0, 150, (1000, 1))
    damage = pd.DataFrame(
        (rng.uniform(0.5, 1.5, (1000, 1)) - np.abs(np.arange(150) - centre) / 8).clip(0, 1)
    ).rename(columns=str)
    ground_truth = ["10", "40", "70", "100", "130"]
    table = damage.assign(
        y=(55 - 20 * damage[ground_truth].sum(axis=1) + rng.normal(0, 4, 1000)).clip(0, 66)
    )
    result = lesionflow.msa(
        table, scores={"y": FMA}, regions=list(damage), unit="fraction", predictor="sparse"
    )
    summary = result.summary["scores"]["y"]
    assert summary["detected"] == ground_truth and summary["sampling"]["converged"]
