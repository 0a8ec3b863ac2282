"""The area under the ROC curve, against scikit-learn."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lesionflow.stats.accuracy import compute_auc


def test_auc_with_ties_matches_scikit_learn():
    rng = np.random.default_rng(0)
    scores, is_positive = rng.integers(5, size=30), rng.random(30) < 0.3
    actual = compute_auc(scores[is_positive], scores[~is_positive])
    assert actual == pytest.approx(roc_auc_score(is_positive, scores))


def test_auc_ranks_nan_scores_last():
    actual = compute_auc(np.array([np.nan, -5.0]), np.array([np.nan, np.nan, 0.0]))
    assert actual == pytest.approx(roc_auc_score([1, 1, 0, 0, 0], [-9, -5, -9, -9, 0]))


def test_auc_is_nan_if_a_class_is_empty():
    assert np.isnan(compute_auc(np.zeros(0), np.ones(3)))
    assert np.isnan(compute_auc(np.ones(3), np.zeros(0)))
