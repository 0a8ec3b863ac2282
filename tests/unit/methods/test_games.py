"""Exact and estimated Shapley values, interactions, and the predictors that are retrained."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.svm import SVC, SVR

import lesionflow
from lesionflow.methods.msa import games
from lesionflow.stats.svm import Gram
from support import reference
from support.assertions import is_within_alpha
from support.datasets import FMA, add_permuted_scores, create_damage_table

BASE_SETTINGS = {"scores": {"score": FMA}, "regions": list("ABCDEF"), "unit": "percent"}
FAST_SETTINGS = {"bootstrap": 30, "permutations": 100}
OUTCOMES = np.random.default_rng(0).random(32)


def evaluate_random_game(coalition):
    return OUTCOMES[sum(2**i for i in coalition)]


def compute_reference_interaction(game, player_count, i, j):
    """Return equation 2 of Zavaglia et al. (2015), from three games in which player 0 is `merged`."""
    other_players = [player for player in range(player_count) if player not in (i, j)]

    def compute_merged_value(merged):
        def evaluate_reduced_game(coalition):
            intact = {other_players[index - 1] for index in coalition if index > 0}
            return game(intact | merged if 0 in coalition else intact)

        return reference.compute_exact_shapley(evaluate_reduced_game, player_count - 1)[0]

    return compute_merged_value({i, j}) - compute_merged_value({i}) - compute_merged_value({j})


def test_exact_values_and_interactions_match_brute_force():
    result = lesionflow.shapley(evaluate_random_game, range(5), interactions=True)
    np.testing.assert_allclose(
        result.regions["shapley"], reference.compute_exact_shapley(evaluate_random_game, 5)
    )
    for i, j in combinations(range(5), 2):
        assert result.interactions[i][j] == pytest.approx(
            compute_reference_interaction(evaluate_random_game, 5, i, j)
        )


def test_known_synergy_and_redundancy_from_a_table():
    table = pd.DataFrame(games.enumerate_states(5), columns=list("abcde")).sample(
        frac=1, random_state=0
    )
    table["score"] = 4 * (table["a"] & table["b"]) + 2 * (table["c"] | table["d"]) + table["e"]
    result = lesionflow.shapley(table, interactions=True)
    assert result.regions["shapley"].tolist() == pytest.approx([2, 2, 1, 1, 1])
    assert result.interactions.to_numpy()[np.triu_indices(5, 1)] == pytest.approx(
        [4, 0, 0, 0, 0, 0, 0, -2, 0, 0]
    )
    with pytest.raises(lesionflow.InputError, match="32 combinations"):
        lesionflow.shapley(table[1:])


def test_monte_carlo_error_is_calibrated():
    runs = [
        lesionflow.shapley(evaluate_random_game, range(5), orderings=200, seed=seed).regions
        for seed in range(40)
    ]
    z = np.array(
        [
            (run["shapley"] - reference.compute_exact_shapley(evaluate_random_game, 5))
            / run["mc_error"]
            for run in runs
        ]
    )
    assert abs(z.mean()) < 0.25 and 0.9 < z.std() < 1.4


def test_exact_sampled_and_bounded_kernel_values_match_the_reference_game():
    table = create_damage_table()
    activity = reference.compute_activity(table[list("ABCDEF")].to_numpy() / 100)

    def evaluate_kernel_game(intact):
        if len(intact) in (0, 6):
            return 66 if intact else 0
        state = np.isin(range(6), list(intact))[None].astype(float)
        return reference.predict_scores(state, activity, table["score"], 66)[0]

    exact = lesionflow.msa(table, **BASE_SETTINGS, depth="full", interactions=True, **FAST_SETTINGS)
    assert exact.interactions["interaction"][0] == pytest.approx(
        compute_reference_interaction(evaluate_kernel_game, 6, 0, 1)
    )
    sampled = lesionflow.msa(table, **BASE_SETTINGS, orderings=500, **FAST_SETTINGS).regions
    np.testing.assert_allclose(
        sampled["shapley"],
        lesionflow.shapley(evaluate_kernel_game, range(6), orderings=500).regions["shapley"],
    )
    assert (abs(sampled["shapley"] - exact.regions["shapley"]) < 4 * sampled["mc_error"]).all()
    np.testing.assert_allclose(sampled["se"], exact.regions["se"], rtol=0.3)
    bounded = lesionflow.msa(table, **BASE_SETTINGS, depth=2, **FAST_SETTINGS).regions["shapley"]
    np.testing.assert_allclose(
        lesionflow.shapley(evaluate_kernel_game, range(6), depth=2).regions["shapley"], bounded
    )


def test_the_libsvm_wrapper_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(90, 5)), rng.permutation(90)[:60]
    y, gram = x[:, 0] + x[:, 1] ** 2 + rng.normal(size=90), Gram(x @ x.T, 1e-7)
    expected = SVR(kernel="linear", C=2, tol=1e-7).fit(x[rows], y[rows]).predict(x)
    np.testing.assert_allclose(
        gram.fit_regressor(y, rows, 2).predict(gram.kernel), expected, atol=1e-4
    )
    for classes, balanced in ((y.round().clip(-1, 3), False), (y > 2, True)):
        expected_model = SVC(
            kernel="linear", tol=1e-7, class_weight="balanced" if balanced else None
        ).fit(x[rows], classes[rows])
        actual_model = gram.fit_classifier(classes, rows, balanced=balanced)
        np.testing.assert_array_equal(
            actual_model.predict_from_margins(actual_model.compute_margins(gram.kernel)),
            expected_model.predict(x),
        )


@pytest.mark.parametrize(
    ("settings", "model", "score_unit"),
    [
        ({"predictor": "svm", "parameters": {"C": "0.77"}}, SVC(kernel="linear", C=0.77), 1),
        ({"predictor": "svr", "parameters": {"gamma": 0.5}}, SVR(gamma=0.5, epsilon=0.05), 66),
        (
            {"predictor": "sklearn", "estimator": "Ridge", "parameters": {"alpha": "0.5"}},
            Ridge(0.5),
            1,
        ),
    ],
)
def test_predictors_match_scikit_learn(settings, model, score_unit):
    table = create_damage_table(60).assign(score=lambda t: t["score"] // 12 * 12)
    damage = table[list("ABCDEF")]
    activity = reference.compute_activity(damage.to_numpy())
    if settings["predictor"] == "svm":
        activity = (damage < damage.where(damage > 0).median()).to_numpy(float)
    model.fit(activity, table["score"] / score_unit)
    expected = reference.compute_exact_shapley(
        lambda intact: (
            score_unit * model.predict(np.isin(range(6), list(intact))[None].astype(float))[0]
        ),
        6,
    )
    result = lesionflow.msa(table, **BASE_SETTINGS, **settings, **FAST_SETTINGS)
    np.testing.assert_allclose(result.regions["shapley"], expected, atol=0.1)
    assert result.summary["scores"]["score"]["detected"] == ["B"]


def test_comparison_measures_match_scipy():
    table = create_damage_table(60)
    comparisons = lesionflow.msa(
        table, **BASE_SETTINGS, predictor="svr", comparisons=True, **FAST_SETTINGS
    ).comparisons.set_index("region")
    damaged = table[table["B"] > 0]
    lesioned = table["B"] >= damaged["B"].median()
    assert comparisons["vlsm_sample"]["B"] == pytest.approx(
        stats.ttest_ind(table["score"][~lesioned], table["score"][lesioned]).statistic
    )
    r = stats.spearmanr(
        np.column_stack([damaged["B"], -damaged["score"], damaged[list("ABCDEF")].sum(axis=1)])
    ).statistic
    partial = (r[0, 1] - r[0, 2] * r[1, 2]) / np.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))
    assert comparisons.loc["B", ["vlsc", "vlsc_partial"]].tolist() == pytest.approx(
        [r[0, 1], partial]
    )
    assert set(comparisons[["vlsm_predicted", "mapp"]].idxmax()) == {"B"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"predictor": "svm"},
        {"predictor": "svr", "interactions": True, "parameters": {"gamma": 1}},
        {"orderings": 30},
    ],
)
def test_false_positive_rate_on_permuted_nihss_and_detection_of_a_simulated_region(
    soop_table, settings
):
    table, names = add_permuted_scores(
        soop_table[:100].assign(nihss=soop_table["nihss"] // 4 * 4), "nihss", 60
    )
    regions = list(soop_table.columns[[6, 7, 8, 9, 10, 11]])
    scale = {"best": 0, "worst": 42}
    table["simulated"] = (
        4 * (table["nihss"] / 24 + 8 * np.sqrt(table[regions[2]] / table[regions[2]].max())).round()
    )
    options = {
        "regions": regions,
        "unit": "fraction",
        "bootstrap": 20,
        "permutations": 100,
    } | settings
    result = lesionflow.msa(table, scores=dict.fromkeys([*names, "simulated"], scale), **options)
    assert regions[2] in result.summary["scores"]["simulated"]["detected"]
    for key in {"regions", "interactions"} & set(result.tables):
        assert is_within_alpha(
            result.tables[key].groupby("score")["detected"].any()[names].sum(), 60
        )
