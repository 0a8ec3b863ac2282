"""VLSM and SVR-LSM, against SciPy, nilearn and scikit-learn on dense voxel matrices."""

from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage, stats
from sklearn.svm import SVR

import lesionflow
from lesionflow.stats.resampling import generate_permutations
from support.assertions import is_within_alpha
from support.datasets import (
    FMA,
    SHAPE,
    add_permuted_scores,
    create_damage_table,
    create_mask_project,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy", "ignore:Precision loss")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("masks")
    create_mask_project(directory, 40)
    table = pd.read_csv(directory / "table.csv")
    lesions = np.array(
        [
            nib.load(directory / f"masks/{participant_id}.nii.gz").get_fdata().ravel()
            for participant_id in table["participant_id"]
        ]
    )
    tested = lesions.sum(axis=0) >= 4

    def run_analysis(method="vlsm", table=table, **settings):
        inputs = {
            "masks": directory / "masks/{id}.nii.gz",
            "atlas": directory / "atlas.nii.gz",
            "scores": {"score": FMA},
        }
        result = lesionflow.analyse(
            method, table, **inputs, min_patients=4, permutations=100, **settings
        )
        maps = {name: image.volume.ravel() for name, image in result.maps["score"].items()}
        assert not maps["stat"][~tested].any()
        return SimpleNamespace(
            stat=maps["stat"][tested], p_values=1 - maps["one_minus_p"][tested], result=result
        )

    return SimpleNamespace(
        run_analysis=run_analysis,
        table=table,
        lesions=lesions[:, tested],
        tested=tested,
        loss=-table["score"].to_numpy(),
        volume=lesions.sum(axis=1),
    )


@pytest.mark.parametrize(
    ("test", "compute_expected"),
    [
        ("t", lambda lesioned, intact: stats.ttest_ind(lesioned, intact).statistic),
        (
            "welch",
            lambda lesioned, intact: stats.ttest_ind(lesioned, intact, equal_var=False).statistic,
        ),
        (
            "brunner_munzel",
            lambda lesioned, intact: np.clip(
                stats.brunnermunzel(intact, lesioned).statistic, -1e3, 1e3
            ),
        ),
    ],
)
def test_statistics_match_scipy(dataset, test, compute_expected):
    expected = [
        compute_expected(dataset.loss[voxel > 0], dataset.loss[voxel == 0])
        for voxel in dataset.lesions.T[::7]
    ]
    np.testing.assert_allclose(
        dataset.run_analysis(test=test).stat[::7], expected, atol=1e-5, rtol=1e-5
    )


def test_liebermeister_matches_fisher_test_with_incremented_concordant_cells(dataset):
    impaired = dataset.table["score"] < 50
    tables = (
        [
            [sum(lesioned & impaired) + 1, sum(lesioned & ~impaired)],
            [sum(~lesioned & impaired), sum(~lesioned & ~impaired) + 1],
        ]
        for lesioned in dataset.lesions.T[::17] > 0
    )
    expected = [stats.norm.isf(stats.fisher_exact(table, "greater").pvalue) for table in tables]
    actual = dataset.run_analysis(
        table=dataset.table.assign(score=np.where(impaired, 0, 66)), test="liebermeister"
    )
    np.testing.assert_allclose(actual.stat[::17], expected, atol=1e-5)


@pytest.mark.parametrize("volume_correction", ["none", "dtlvc"])
def test_covariates_match_nilearn(dataset, volume_correction):
    features = (
        dataset.lesions / np.sqrt(dataset.volume)[:, None]
        if volume_correction == "dtlvc"
        else dataset.lesions
    )
    confounds = np.column_stack([dataset.table["age"], dataset.table["sex"] == "M"]).astype(float)
    expected = permuted_ols(dataset.loss[:, None], features, confounds, n_perm=0, verbose=0)["t"][0]
    np.testing.assert_allclose(
        dataset.run_analysis(covariates=["age", "sex"], volume_correction=volume_correction).stat,
        expected,
        atol=1e-5,
    )


def test_corrections_match_brute_force(dataset):
    y = dataset.loss[np.vstack([np.arange(40), generate_permutations(0, 40, 0, 100)])]
    r = stats.zscore(y, axis=1) @ stats.zscore(dataset.lesions) / 40
    t = r * np.sqrt(38 / (1 - r * r))

    def compute_cluster_sizes(row):
        volume = np.zeros(len(dataset.tested), bool)
        volume[dataset.tested] = row > stats.t.isf(0.01, 38)
        labels = ndimage.label(volume.reshape(SHAPE))[0].ravel()
        return np.where(labels, np.bincount(labels)[labels], 0)[dataset.tested]

    def compute_p_values(observed, permuted):
        return (1 + (permuted >= observed - 1e-9).sum(axis=0)) / 101

    sizes = np.array(list(map(compute_cluster_sizes, t)))
    cases = [
        ({}, compute_p_values(t[0], t[1:].max(axis=1, keepdims=True))),
        (
            {"correction": "continuous_fwer", "v": 30, "block_size": 70},
            compute_p_values(t[0], np.sort(t[1:])[:, [-30]]),
        ),
        (
            {"correction": "cluster", "cluster_p": 0.01},
            compute_p_values(sizes[0], sizes[1:].max(axis=1, keepdims=True)),
        ),
        (
            {"correction": "fdr", "block_size": 70},
            stats.false_discovery_control(compute_p_values(t[0], t[1:])),
        ),
        ({"correction": "bonferroni"}, np.minimum(stats.t.sf(t[0], 38) * t.shape[1], 1)),
    ]
    for settings, expected in cases:
        actual = dataset.run_analysis(**settings)
        np.testing.assert_allclose(actual.p_values, expected, atol=1e-6, err_msg=str(settings))
        assert actual.result.clusters["voxels"].sum() == (expected <= 0.05).sum()
    assert dataset.run_analysis().result.clusters["regions"][0].startswith("1 (")


def test_svr_lsm_matches_scikit_learn(dataset):
    features = dataset.lesions / np.maximum(
        np.linalg.norm(dataset.lesions, axis=1, keepdims=True), 1e-9
    )
    model = SVR(C=30, gamma=5, epsilon=0.1).fit(features, stats.zscore(dataset.loss))
    actual = dataset.run_analysis("svr_lsm", C=30, gamma=5)
    np.testing.assert_allclose(actual.stat, model.dual_coef_[0] @ model.support_vectors_, atol=1e-3)
    assert actual.result.summary["scores"]["score"]["accuracy"]["r2"] > 0


def test_regions_match_scipy():
    table = create_damage_table(60)
    inputs = {"scores": {"score": FMA}, "regions": list("ABCDEF"), "unit": "percent"}
    continuous = lesionflow.vlsm(table, **inputs, test="regression").regions
    fits = [stats.linregress(table[region], -table["score"]) for region in "ABCDEF"]
    np.testing.assert_allclose(continuous["stat"], [fit.slope / fit.stderr for fit in fits])
    binarised = lesionflow.vlsm(table, **inputs, cutoff=0.3).regions
    expected = [
        stats.ttest_ind(
            table["score"][table[region] < 30], table["score"][table[region] >= 30]
        ).statistic
        for region in "ABCDEF"
    ]
    np.testing.assert_allclose(binarised["stat"], expected)
    svr = lesionflow.svr_lsm(table, **inputs, permutations=200).regions.set_index("region")
    assert svr["stat"].idxmax() == "B" and svr["detected"]["B"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["vlsm", "svr_lsm"])
@pytest.mark.parametrize("level", ["voxel", "region"])
def test_false_positive_rate_and_detection_of_ground_truth_region(data, soop_table, method, level):
    table, names = add_permuted_scores(soop_table[:160], "nihss", 60)
    table["simulated"] = table["nihss"] / 4 + 30 * np.sqrt(
        table["7_MCAFL"] / table["7_MCAFL"].max()
    )
    inputs = {
        "masks": {
            participant_id: data / f"soop/lesions/bwsr{participant_id}_lesion.nii.gz"
            for participant_id in table["participant_id"]
        },
        "atlas": data / "soop/ArterialAtlas136.nii.gz",
        "scores": dict.fromkeys([*names, "simulated"], {"best": 0, "worst": 42}),
    }
    result = lesionflow.analyse(method, table, **inputs, level=level, permutations=100)
    assert "7" in result.summary["scores"]["simulated"]["detected"]
    assert is_within_alpha(
        sum(result.summary["scores"][name]["significant"] > 0 for name in names), 60
    )
