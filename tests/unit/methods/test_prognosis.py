"""Prognosis: agreement with scikit-learn, absence of leakage, and prediction from saved models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

import lesionflow
from lesionflow import InputError
from lesionflow.stats.cross_validation import RegressionFold, create_splits, search_grid
from lesionflow.stats.svm import Gram, compute_squared_distances
from support.assertions import is_within_alpha
from support.commands import read_result_table, run_command, run_workflow, write_config
from support.datasets import (
    FMA,
    add_permuted_scores,
    create_damage_table,
    create_mask_project,
    create_mask_study,
    create_spherical_mask,
    save_image,
)

TABLE_ARGUMENTS = {"regions": list("ABCDEF"), "unit": "percent", "scores": {"score": FMA}}
FAST_SETTINGS = {
    "repeats": 1,
    "permutations": 0,
    "log2_c": {"from": -1, "to": 3, "step": 4},
    "log2_gamma": {"from": -3, "to": -1, "step": 2},
}


@pytest.fixture(scope="module")
def mask_dataset(tmp_path_factory):
    """Return the table, the API arguments and the (participants, voxels) lesions."""
    table, images, lesion_matrix = create_mask_study(tmp_path_factory.mktemp("masks"), 40)
    return table, images | {"scores": {"score": FMA}}, lesion_matrix


def predict_with_sklearn(x, y, steps):
    model = TransformedTargetRegressor(
        make_pipeline(*steps, MinMaxScaler(), SVR()), transformer=MinMaxScaler()
    )
    grid = {"regressor__svr__C": [0.5, 8], "regressor__svr__gamma": [0.125, 0.5]}
    scorer = make_scorer(lambda observed, predicted: -np.square(observed - predicted).sum())
    predicted = np.empty(len(y))
    for train, test in create_splits(0, np.arange(len(y)), 5):
        inner_splits = create_splits(0, np.arange(len(train)), 4)
        predicted[test] = (
            GridSearchCV(model, grid, cv=inner_splits, scoring=scorer)
            .fit(x[train], y[train])
            .predict(x[test])
        )
    return predicted.clip(0, 66)


def test_regional_damage_agrees_with_a_pipeline():
    table = create_damage_table(40)
    result = lesionflow.prognosis(
        table, predictors="regional_damage", **TABLE_ARGUMENTS, **FAST_SETTINGS
    )
    expected = predict_with_sklearn(
        np.cbrt(table[list("ABCDEF")].to_numpy()), table["score"].to_numpy(), []
    )
    assert np.allclose(result.predictions["predicted"], expected, atol=0.15)
    assert result.summary["r"] == pytest.approx(
        np.corrcoef(expected, table["score"])[0, 1], abs=0.01
    )


@pytest.mark.parametrize("component_rule", [0.6, "f_test"])
def test_components_agree_with_a_pipeline(mask_dataset, component_rule):
    table, arguments, lesion_matrix = mask_dataset
    result = lesionflow.prognosis(
        table,
        predictors="lesion_components",
        components=component_rule,
        **arguments,
        **FAST_SETTINGS,
    )
    steps = (
        [PCA(component_rule, svd_solver="full")]
        if component_rule == 0.6
        else [PCA(svd_solver="full"), VarianceThreshold(1e-9), SelectKBest(f_regression, k=5)]
    )
    # Weighting the distinct voxel patterns gives the same PCA in less time.
    patterns, counts = np.unique(lesion_matrix, axis=1, return_counts=True)
    expected = predict_with_sklearn(patterns * np.sqrt(counts), table["score"].to_numpy(), steps)
    assert np.allclose(result.predictions["predicted"], expected, atol=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_pruned_grid_search_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((30, 3))
    costs = 2.0 ** np.arange(-3, 10, 2)
    splits = create_splits(seed, np.arange(30), 4)
    y = np.sin(5 * x[:, 0]) + rng.normal(0, 0.2, 30)

    def create_folds(gamma):
        return [
            RegressionFold(Gram(np.exp(-gamma * compute_squared_distances(x))), y, split, 0.1)
            for split in splits
        ]

    exhaustive_results = [
        (sum(fold.compute_error(C) for fold in create_folds(gamma)), gamma, C)
        for gamma in (0.1, 1, 10)
        for C in costs
    ]
    assert search_grid(((gamma, create_folds(gamma)) for gamma in (0.1, 1, 10)), costs)[
        0
    ] == pytest.approx(min(exhaustive_results)[0], rel=2e-3)


def test_held_out_score_does_not_affect_its_prediction(mask_dataset):
    table, arguments, _ = mask_dataset
    options = (
        arguments
        | FAST_SETTINGS
        | {"predictors": ["age", "sex", "lesion_components"], "repeats": 2}
    )
    changed = table.assign(score=table["score"].mask(table.index == 7, 0))
    before, after = (
        lesionflow.prognosis(frame, **options).predictions["predicted"]
        for frame in (table, changed)
    )
    assert before[7] == after[7] and (before != after).sum() > 20


def test_composite_targets_match_published_definitions():
    table, rng = create_damage_table(40), np.random.default_rng(0)
    table["control"] = np.arange(40) < 10
    table["early"] = np.where(table["control"], rng.integers(60, 66, 40), rng.integers(5, 50, 40))
    table["score"] = table["score"].mask(table["control"])
    options = (
        TABLE_ARGUMENTS
        | FAST_SETTINGS
        | {
            "scores": {"score": FMA, "early": FMA},
            "acute": "early",
            "group": "control",
            "controls": "true",
        }
    )
    result = lesionflow.prognosis(
        table,
        predictors="regional_damage",
        target=["chronic_z", "z_difference", "recovery"],
        **options,
    )
    acute, chronic, controls = table["early"][10:], table["score"][10:], table["early"][:10]
    expected = {
        "chronic_z": (controls.mean() - chronic) / controls.std(),
        "z_difference": (chronic - acute) / controls.std(),
        "recovery": (100 * (chronic - acute) / (66 - acute)).clip(0, 100),
    }
    for name, values in expected.items():
        assert np.allclose(result.predictions.query("score == @name")["observed"], values)
        assert result.summary["scores"][name]["controls"] == 10
    r2 = result.models.query("score == 'chronic_z'").set_index("model")["r2"]
    gain = result.summary["scores"]["chronic_z"]["gain_over_acute"]
    assert gain["gain"] == pytest.approx(r2["main"] - r2["acute_score alone"])


def test_prediction_intervals_have_nominal_coverage():
    table, coverages = create_damage_table(1500), []
    table["score"] = (table["score"] - np.random.default_rng(1).exponential(4, 1500)).clip(0)
    for start in range(0, 600, 60):
        result = lesionflow.prognosis(
            table[start : start + 60],
            predictors="regional_damage",
            **TABLE_ARGUMENTS,
            **FAST_SETTINGS,
        )
        predictions = lesionflow.predict(
            result, table[1000:].drop(columns="score"), unit="percent"
        ).merge(table)
        coverages.append(
            predictions["score"].between(predictions["low"], predictions["high"]).mean()
        )
        assert (predictions["high"] - predictions["low"]).mean() < 45 and predictions[
            "unlike_training"
        ].mean() < 0.2
    assert 0.87 < np.mean(coverages) < 0.97


@pytest.mark.parametrize("location", ["lesion_components", "roi_components", "regional_damage"])
def test_saved_model_reproduces_training_predictions_from_masks(mask_dataset, tmp_path, location):
    table, arguments, _ = mask_dataset
    roi = save_image(tmp_path / "roi.nii.gz", create_spherical_mask((12, 16, 20), 9))
    predictors = ["sex", "lesion_volume", "roi_overlap", location]
    result = lesionflow.prognosis(
        table,
        predictors=predictors,
        selection="full",
        roi=roi,
        admit="outside_brain",
        **arguments,
        **FAST_SETTINGS,
    )
    arrays, details = result.fitted["score"]
    model = TransformedTargetRegressor(
        SVR(C=result.summary["scores"]["score"]["C"], gamma=details["gamma"]),
        transformer=MinMaxScaler(),
    )
    expected = model.fit(arrays["features"], table["score"]).predict(arrays["features"]).clip(0, 66)
    predictions = lesionflow.predict(result, table[5:20], masks=arguments["masks"])
    assert (
        np.allclose(predictions["predicted"], expected[5:20], atol=0.15)
        and not predictions["unlike_training"].any()
    )
    distant = lesionflow.predict(
        result,
        table[:1],
        masks={
            "p0": save_image(tmp_path / "distant.nii.gz", create_spherical_mask((18, 41, 30), 3))
        },
    )
    assert "where no training patient had one" in distant["note"][0]
    empty = {"p0": save_image(tmp_path / "empty.nii.gz", 0 * create_spherical_mask())}
    assert "empty mask" in lesionflow.predict(result, table[:1], masks=empty)["note"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predictors": "score"}, "would predict itself"),
        ({"predictors": "lesion_components"}, "needs a cohort with masks"),
        ({"predictors": "regional_damage", "target": "recovery"}, "needs the acute tests"),
        ({"predictors": "lesion_components", "components": 70}, "such as 0.7"),
    ],
)
def test_invalid_settings_raise_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        lesionflow.prognosis(create_damage_table(), **TABLE_ARGUMENTS, **settings)


@pytest.mark.slow
def test_false_positive_rate_with_permuted_scores(data, soop_table):
    table, names = add_permuted_scores(soop_table[:72], "nihss", 12)
    masks = {
        participant_id: data / f"soop/lesions/bwsr{participant_id}_lesion.nii.gz"
        for participant_id in table["participant_id"]
    }
    options = {
        "predictors": ["lesion_volume", "lesion_components"],
        "repeats": 1,
        "permutations": 20,
    }
    result = lesionflow.prognosis(
        table, masks=masks, scores=dict.fromkeys(names, {"best": 0, "worst": 42}), **options
    )
    scores = result.summary["scores"].values()
    assert np.mean([summary["accuracy"]["r2"] for summary in scores]) <= 0.02
    assert is_within_alpha(sum(bool(summary["detected"]) for summary in scores), 12)


@pytest.mark.slow
def test_workflow_saves_model_for_predict_command(tmp_path):
    config = create_mask_project(tmp_path, 30)
    config["cohorts"]["c"]["lesions"]["roi"] = str(
        save_image(tmp_path / "roi.nii.gz", create_spherical_mask((12, 16, 20), 9))
    )
    settings = {
        "predictors": ["age", "roi_components"],
        "selection": "full",
        **FAST_SETTINGS,
        "permutations": 20,
    }
    config["analyses"] = {
        "a": {"method": "prognosis", "cohort": "c", "score": "score", "block_size": 11, **settings}
    }
    run_workflow(write_config(tmp_path, config))
    table = pd.read_csv(tmp_path / "table.csv")
    masks = str(tmp_path / "masks/{id}.nii.gz")
    images = {"masks": masks, "atlas": tmp_path / "atlas.nii.gz", "roi": tmp_path / "roi.nii.gz"}
    api_result = lesionflow.prognosis(table, scores={"score": FMA}, cores=1, **images, **settings)
    pd.testing.assert_frame_equal(
        read_result_table(tmp_path / "results", "a", "predictors"), api_result.predictors
    )
    table.assign(age=table["age"].mask(table.index == 3)).drop(columns="score").to_excel(
        tmp_path / "new.xlsx", index=False
    )
    command = "predict", "results/analyses/a/score/model.parquet", "new.xlsx", "--masks", masks
    assert "29 of 30" in run_command(*command, cwd=tmp_path).output
    predictions = pd.read_csv(tmp_path / "predictions.tsv", sep="\t")
    assert predictions["note"][3] == "no value for age" and "research use" in predictions["use"][0]
    assert np.allclose(
        predictions["predicted"][4:],
        lesionflow.predict(api_result, table, masks=masks)["predicted"][4:],
    )
    assert "exists already" in run_command(*command, cwd=tmp_path).output
    assert (
        "no saved model"
        in run_command("predict", "table.csv", "new.xlsx", "-o", "x.tsv", cwd=tmp_path).output
    )


def test_regional_damage_predicts_nihss(soop_table):
    regions = list(soop_table.columns[2:])
    options = {"predictors": "regional_damage", "permutations": 0, "repeats": 1}
    result = lesionflow.prognosis(
        soop_table,
        regions=regions,
        unit="fraction",
        scores={"nihss": {"best": 0, "worst": 42}},
        **options,
    )
    assert result.summary["r"] > 0.6


def test_chance_level_model_warns_for_single_participant():
    table = create_damage_table().assign(score=np.random.default_rng(3).integers(0, 66, 30))
    result = lesionflow.prognosis(
        table, predictors="regional_damage", **TABLE_ARGUMENTS, **FAST_SETTINGS
    )
    predictions = lesionflow.predict(
        result, table[:1].assign(**dict.fromkeys("ABCDEF", 5)), unit="percent"
    )
    assert predictions["held_out_r2"][0] < 0 and "do not use" in predictions["use"][0]
