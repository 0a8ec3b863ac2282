"""Anomaly mapping: agreement with scikit-learn, detection of simulated changes, false positives."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR

import lesionflow
from lesionflow import InputError
from lesionflow.stats.cross_validation import create_splits
from support.assertions import assert_tables_equal, is_within_alpha
from support.commands import read_result_table, run_workflow, write_config


def run_anomaly(series, groups, columns=None, **settings):
    ids = [f"p{i}" for i in range(len(series))]
    table = pd.DataFrame({"participant_id": ids, "group": groups, **(columns or {})})
    options = {"group": "group", "controls": "c", "permutations": 100, "classify": []} | settings
    return lesionflow.anomaly(table, timeseries=dict(zip(ids, series, strict=True)), **options)


def get_individual_matrix(result, column):
    """Return a column of the `individual` table, with shape (participants, regions)."""
    return result.individual[column].to_numpy().reshape(-1, result.summary["regions"])


def generate_noise(participant_count, seed=0):
    """Return Gaussian series of shape (participants, 40 volumes, 12 regions)."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(participant_count, 40, 12)) * rng.uniform(
        0.7, 1.3, (participant_count, 1, 12)
    )


def compute_sklearn_map(series, y, axes):
    x = series - series.mean(axis=1, keepdims=True)
    x = (x - x.min(axis=axes, keepdims=True)) / np.ptp(x, axis=axes, keepdims=True)
    weights = SVR(kernel="linear").fit(x.reshape(len(x), -1), y).coef_
    means = np.abs(weights).reshape(series.shape[1:]).mean(axis=0)
    return (means - means.min()) / np.ptp(means)


@pytest.mark.parametrize(("scaling", "axes"), [("person", (1, 2)), ("region", 1)])
def test_maps_agree_with_svr_on_flattened_series(scaling, axes):
    series = generate_noise(14)
    result = run_anomaly(series + 100, ["c"] * 9 + ["x"] * 5, scaling=scaling)
    for index in (2, 9, 13):
        rows = sorted({*range(9), index})
        expected = compute_sklearn_map(series[rows], 1.0 * np.equal(rows, index), axes)
        assert np.allclose(get_individual_matrix(result, "anomaly")[index], expected, atol=0.01)
    assert np.allclose(
        result.regions["anomaly"], compute_sklearn_map(series, np.arange(14) >= 9, axes), atol=0.01
    )
    log_ratios = np.log(get_individual_matrix(result, "weight"))
    log_ratios -= np.median(log_ratios, axis=1, keepdims=True)
    for index, controls in ((11, log_ratios[:9]), (0, log_ratios[1:9])):
        assert np.allclose(
            get_individual_matrix(result, "deviation")[index],
            stats.ttest_ind(log_ratios[[index]], controls).statistic,
        )


def test_classification_agrees_with_svc():
    series, side = generate_noise(30), np.array(["n/a"] * 10 + ["left", "right"] * 10)
    series[side == "left", :, 0] *= 1.5
    result = run_anomaly(
        series,
        ["c"] * 10 + ["x"] * 20,
        {"side": side},
        classify="side",
        subgroups="side",
        splits=21,
        split_permutations=100,
    )
    x, y, aucs = get_individual_matrix(result, "anomaly")[10:], 1 * (side[10:] == "right"), []
    for split_index in range(21):
        train, test = create_splits(0, np.arange(20), 2, split_index, y)[split_index % 2]
        aucs.append(
            roc_auc_score(
                y[test], SVC(kernel="linear").fit(x[train], y[train]).decision_function(x[test])
            )
        )
    assert result.summary["classifications"]["side"]["auc"]["median"] == pytest.approx(
        np.median(aucs)
    )
    assert result.importance["importance"].idxmax() == 0
    top_fractions = result.top_regions.query("subgroup == 'side left'")["share"]
    assert np.allclose(top_fractions, (np.argsort(np.argsort(-x[::2])) < 2).mean(axis=0))


@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_amplitude_changes_are_detected_in_held_out_controls(rest, factor):
    rng, aucs = np.random.default_rng(1), []
    for i, held_out in enumerate(rest[:17]):
        is_changed = rng.permutation(116) < 8
        result = run_anomaly(
            [*np.delete(rest[:17], i, axis=0), held_out * np.where(is_changed, factor, 1)],
            ["c"] * 16 + ["x"],
        )
        aucs.append(
            roc_auc_score(is_changed, np.abs(get_individual_matrix(result, "deviation")[-1]))
        )
    assert np.mean(aucs) >= 0.85


def test_side_of_unilateral_change_is_classified(rest):
    series, groups = rest.copy(), np.array(["c"] * 17 + ["left", "right"] * 22)
    for side, regions in (("left", [36, 38, 40]), ("right", [37, 39, 41])):
        series[np.ix_(groups == side, range(100), regions)] *= 2
    result = run_anomaly(series, groups, classify=None, splits=50, split_permutations=100)
    classification = result.summary["classifications"]["group"]
    assert classification["detected"] and classification["auc"]["median"] > 0.9
    assert set(result.importance.nlargest(4, "importance").index) <= set(range(36, 42))


def test_group_difference_is_detected_for_any_shard_size():
    series = generate_noise(40)
    series[30:, :, 3] *= 3
    unsharded, sharded = (
        run_anomaly(series, ["c"] * 30 + ["x"] * 10, permutations=200, **overrides)
        for overrides in ({"cores": 1}, {"block_size": 70})
    )
    assert unsharded.summary["groups"]["x"]["detected"] == ["4"]
    assert_tables_equal(unsharded.regions, sharded.regions)


@pytest.mark.slow
def test_false_positive_rate_with_permuted_labels(rest):
    rng, group_detections, class_detections = np.random.default_rng(0), [], []
    for i in range(60):
        labels = rng.permutation(["c"] * 41 + ["x", "y"] * 10)
        result = run_anomaly(
            rest, labels, classify=None if i < 20 else [], splits=30, split_permutations=100, seed=i
        )
        group_detections.append(result.regions["detected"].any())
        class_detections += [
            summary["detected"] for summary in result.summary["classifications"].values()
        ]
    assert is_within_alpha(sum(group_detections), 60) and is_within_alpha(sum(class_detections), 20)


@pytest.mark.parametrize("fill_value", [0, 7.3, np.nan])
def test_constant_or_missing_region_is_not_assessed(fill_value):
    series = generate_noise(16)
    series[[0, 12], :, [2, 5]] = fill_value
    result = run_anomaly(series, ["c"] * 10 + ["x"] * 6)
    for column in ("anomaly", "deviation"):
        assert np.argwhere(np.isnan(get_individual_matrix(result, column))).tolist() == [
            [0, 2],
            [12, 5],
        ]
    assert result.regions.query("status != 'ok'")["region"].tolist() == ["3", "6"]


def test_invalid_settings_raise_input_error():
    with pytest.raises(InputError, match="Did you mean 'healthy'"):
        run_anomaly(generate_noise(12), ["healthy"] * 8 + ["x"] * 4, controls="helthy")
    with pytest.raises(InputError, match="requires at least 5 controls"):
        run_anomaly(generate_noise(12), ["c"] * 2 + ["x"] * 10)
    with pytest.raises(InputError, match="`timeseries` is not an argument of simulation"):
        table = pd.DataFrame({"participant_id": list("abcdef")})
        lesionflow.simulation(table, timeseries=dict(zip("abcdef", generate_noise(6), strict=True)))


@pytest.mark.slow
@pytest.mark.release
def test_workflow_matches_api_on_real_timeseries(data, rest, tmp_path):
    ids = sorted(path.stem.removeprefix("XR_") for path in data.glob("rest/*.mat"))
    groups = ["c"] * 17 + ["stroke"] * 44
    pd.DataFrame({"participant_id": ids, "group": groups}).to_csv(
        tmp_path / "participants.csv", index=False
    )
    config = {
        "cohorts": {
            "rest": {
                "participants": "participants.csv",
                "timeseries": {"files": str(data / "rest/XR_{id}.mat")},
            }
        },
        "analyses": {
            "a": {"method": "anomaly", "cohort": "rest", "group": "group", "controls": "c"}
        },
    }
    run_workflow(write_config(tmp_path, config))
    assert "not aligned in time" in (tmp_path / "results/report.html").read_text()
    assert np.allclose(
        read_result_table(tmp_path / "results", "a", "individual")["anomaly"],
        run_anomaly(rest, groups).individual["anomaly"],
        atol=1e-9,
    )
