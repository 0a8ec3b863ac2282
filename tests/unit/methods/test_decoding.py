"""Decoding: agreement with scikit-learn, detection of simulated deficits, and false positives."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.svm import SVC

import lesionflow
from lesionflow import InputError
from lesionflow.stats.cross_validation import create_splits
from support.assertions import is_within_alpha
from support.datasets import (
    FMA,
    add_permuted_scores,
    create_damage_table,
    create_mask_study,
    create_quadrant_atlas,
)

TABLE_ARGUMENTS = {"regions": list("ABCDEF"), "unit": "percent", "scores": {"score": FMA}}
FAST_SETTINGS = {"repeats": 1, "permutations": 20}


@pytest.fixture(scope="module")
def mask_dataset(tmp_path_factory):
    """Return the table, the API arguments, the (participants, voxels) lesions and the labels."""
    table, images, lesion_matrix = create_mask_study(tmp_path_factory.mktemp("masks"), 40)
    table["deficit"] = np.where(table["score"] < table["score"].quantile(0.4), "Yes", "no")
    return (
        table,
        images | {"deficit": "deficit"},
        lesion_matrix,
        (table["deficit"] == "Yes").to_numpy(int),
    )


def compute_sklearn_accuracy(x, y, kernel, gamma):
    model = SVC(kernel=kernel, gamma=gamma, class_weight="balanced")
    return balanced_accuracy_score(
        y, cross_val_predict(model, x, y, cv=create_splits(0, np.arange(len(y)), 5, 0, y))
    )


def scale_to_unit_variance(x):
    return x / np.sqrt(x.var(axis=0).sum())


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_combinations_agree_with_svc_on_voxels(mask_dataset, kernel):
    table, arguments, lesion_matrix, y = mask_dataset
    result = lesionflow.decoding(
        table, features=["brain", "triples"], kernel=kernel, **arguments, **FAST_SETTINGS
    )
    actual = result.combinations.set_index(["features", "with_size"])["balanced_accuracy"]
    atlas = create_quadrant_atlas().ravel()
    size = scale_to_unit_variance(lesion_matrix.sum(axis=1, keepdims=True))
    names = result.regions["region"]
    spaces = {
        " + ".join(names[np.array(codes) - 1]): [atlas == code for code in codes]
        for codes in ([1], [2, 4], [1, 2, 3])
    }
    spaces |= {
        "whole brain": [lesion_matrix.any(axis=0)],
        "whole brain, lesioned in 5%": [lesion_matrix.mean(axis=0) >= 0.05],
    }
    assert actual["lesion size", True] == pytest.approx(
        compute_sklearn_accuracy(size, y, kernel, 1)
    )
    for name, masks in spaces.items():
        parts = [
            scale_to_unit_variance(lesion_matrix[:, mask & lesion_matrix.any(axis=0)])
            for mask in masks
        ]
        for with_size, x in ((False, parts), (True, [*parts, size])):
            assert actual[name, with_size] == pytest.approx(
                compute_sklearn_accuracy(np.hstack(x), y, kernel, 1 / len(x))
            )


def test_voxel_accuracy_and_redundancy_match_direct_computation(mask_dataset):
    table, arguments, lesion_matrix, y = mask_dataset
    result = lesionflow.decoding(
        table, features=["voxels", "regions"], min_patients=8, **arguments, **FAST_SETTINGS
    )
    map_without_size, map_with_size = (
        result.maps["deficit"][key].volume.ravel()
        for key in ("voxel_accuracy", "voxel_accuracy_with_size")
    )
    assert np.array_equal(map_without_size > 0, lesion_matrix.sum(axis=0) >= 8)
    size = scale_to_unit_variance(lesion_matrix.sum(axis=1, keepdims=True))
    for voxel in np.random.default_rng(0).choice(np.flatnonzero(map_without_size), 8):
        x = 2 * lesion_matrix[:, [voxel]] - 1
        assert map_without_size[voxel] == pytest.approx(compute_sklearn_accuracy(x, y, "linear", 1))
        assert map_with_size[voxel] == pytest.approx(
            compute_sklearn_accuracy(np.hstack([x, size]), y, "linear", 1), abs=0.035
        )
    first, second = (
        lesion_matrix[:, (create_quadrant_atlas().ravel() == k) & lesion_matrix.any(axis=0)].T
        for k in (1, 2)
    )
    pair = result.redundancy.iloc[1]
    assert pair["correlation"] == pytest.approx(
        np.corrcoef(first, second)[: len(first), len(first) :].mean()
    )
    assert pair["redundancy"] == pytest.approx(
        (first @ second.T + (1 - first) @ (1 - second).T == 40).mean()
    )
    assert result.regions["distinct_voxels"][0] == pytest.approx(
        len(np.unique(first, axis=0)) / len(first)
    )


def test_tuning_agrees_with_a_grid_search():
    table = create_damage_table(60)
    result = lesionflow.decoding(
        table, cutoff=45, features="regions", C=[0.01, 10], **TABLE_ARGUMENTS, **FAST_SETTINGS
    )
    x = scale_to_unit_variance(table[["B"]].to_numpy())
    y = (table["score"] <= 45).to_numpy(int)
    predicted = np.empty(60)
    for train, test in create_splits(0, np.arange(60), 5, 0, y):
        inner_splits = create_splits(0, np.arange(len(train)), 3, 0, y[train])
        model = GridSearchCV(
            SVC(kernel="linear", class_weight="balanced"),
            {"C": [0.01, 10]},
            cv=inner_splits,
            scoring="balanced_accuracy",
        )
        predicted[test] = model.fit(x[train], y[train]).predict(x[test])
    assert result.regions["balanced_accuracy"][1] == pytest.approx(
        balanced_accuracy_score(y, predicted)
    )


def test_ucp_aci_and_adjustment_follow_the_supplement():
    table = create_damage_table(50)
    result = lesionflow.decoding(
        table, cutoff=45, features="triples", with_size=False, **TABLE_ARGUMENTS, **FAST_SETTINGS
    )
    combinations = result.combinations.query("kind in ('region', 'pair', 'triple')")
    accuracies = {
        frozenset(name.split(" + ")): value
        for name, value in zip(
            combinations["features"], combinations["balanced_accuracy"], strict=True
        )
    }
    for row in result.contributions.itertuples():
        region = frozenset(row.region)
        supersets = [key for key in accuracies if len(key) == row.order and region <= key]
        assert row.ucp == pytest.approx(
            np.mean([accuracies[key] - accuracies[key - region] for key in supersets])
        )
        assert row.aci == pytest.approx(
            np.mean([accuracies[key] - accuracies[region] for key in supersets])
        )
    damage_difference = table[list("ABCDEF")].groupby(table["score"] <= 45).mean().diff().iloc[1]
    x = np.array([[1, len(key), abs(damage_difference[list(key)].mean())] for key in accuracies])
    assert np.allclose(
        combinations["adjusted"],
        list(accuracies.values()) - x @ np.linalg.lstsq(x, list(accuracies.values()))[0],
    )


def test_region_pair_detects_joint_deficit(soop_table):
    table = soop_table[:200]
    regions = table.columns[[6, 7, 2, 8, 9, 10]]
    table = table.assign(deficit=1 * (table[regions[:2]].sum(axis=1) > 0.05))
    result = lesionflow.decoding(
        table,
        regions=regions,
        unit="fraction",
        deficit="deficit",
        with_size=False,
        permutations=40,
        repeats=2,
    )
    best = result.summary["scores"]["deficit"]["best"]["pair"]
    assert set(best["features"].split(" + ")) == set(regions[:2])
    assert best["detected"] and best["p_gain"] <= 0.05


@pytest.mark.slow
def test_false_positive_rate_with_permuted_labels(soop_table):
    table, names = add_permuted_scores(soop_table[:80], "nihss", 40)
    scales = dict.fromkeys(names, {"best": 0, "worst": 42})
    regions = table.columns[2:33][np.argsort(-(table.iloc[:, 2:33] > 0).sum().to_numpy())[:3]]
    result = lesionflow.decoding(
        table, regions=regions, unit="fraction", scores=scales, cutoff=8, permutations=20, repeats=3
    )
    min_p_values = pd.concat(
        [
            frame.groupby("score")[list(frame.filter(regex="^p_"))].min()
            for frame in result.tables.values()
        ],
        axis=1,
    )
    assert is_within_alpha((min_p_values.min(axis=1) <= 0.05).sum(), 40)


def test_results_do_not_depend_on_shard_size():
    options = TABLE_ARGUMENTS | {"cutoff": 45, "repeats": 3, "permutations": 20}
    unsharded, sharded = (
        lesionflow.decoding(create_damage_table(), **options, **overrides)
        for overrides in ({"cores": 1}, {"block_size": 7, "chunk_size": 9})
    )
    pd.testing.assert_frame_equal(unsharded.combinations, sharded.combinations)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "more than two values"),
        ({"cutoff": 0}, "each group needs at least 5"),
        ({"cutoff": 45, "features": "voxels"}, "with masks"),
    ],
)
def test_invalid_settings_raise_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        lesionflow.decoding(create_damage_table(), **TABLE_ARGUMENTS, **settings)


def test_ambiguous_deficit_values_require_present():
    options = {
        "regions": list("ABCDEF"),
        "unit": "percent",
        "deficit": "d",
        "features": "brain",
        **FAST_SETTINGS,
    }
    with pytest.raises(InputError, match="Set `present` to the value"):
        lesionflow.decoding(create_damage_table().assign(d=[1, 2, 2] * 10), **options)
    for cells, overrides in (
        (["Y", "no", "yes", "n", "No"] * 6, {}),
        ([2, 1, 2, 1, 1] * 6, {"present": 2}),
    ):
        result = lesionflow.decoding(create_damage_table().assign(d=cells), **options, **overrides)
        assert result.summary["scores"]["d"]["with_deficit"] == 12
