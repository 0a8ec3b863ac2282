"""Classification of patients from their anomaly maps, on stratified half splits."""

from itertools import combinations

import numpy as np

from lesionflow.compute.threads import map_in_threads
from lesionflow.methods.anomaly.maps import scale_to_unit_range
from lesionflow.stats.accuracy import compute_auc
from lesionflow.stats.cross_validation import create_splits
from lesionflow.stats.resampling import generate_permutations
from lesionflow.stats.svm import Classifier, Gram
from lesionflow.utils.typing import Arrays

# Using fewer splits than for the observed classes widens the null distribution, so the test is
# conservative.
SPLITS_PER_PERMUTATION = 10


def build_feature_matrix(maps: Arrays, rows: np.ndarray) -> np.ndarray:
    """Return the maps of the participants `rows`, scaled from 0 to 1: (participants, regions).

    A region that is missing in any of these participants is 0 in all of them.
    """
    weights = maps["weights"][rows]
    is_incomplete = np.isnan(weights).any(axis=0)
    return np.nan_to_num(scale_to_unit_range(np.where(is_incomplete, np.nan, weights)))


def classify_maps(
    maps: Arrays,
    participants: Arrays,
    split_count: int,
    permutation_count: int,
    seed: int,
    threads: int,
) -> Arrays:
    """Train and test a linear SVM on `split_count` half splits, and on permuted classes.

    Returns `metrics`, with shape (splits, 3), for accuracy, balanced accuracy and AUC; the mean SVM
    `weights`, with shape (regions, class pairs); and each permutation's mean AUC in `null_aucs`.
    """
    features, classes = build_feature_matrix(maps, participants["rows"]), participants["classes"]
    gram, rows = Gram(features @ features.T), np.arange(len(features))
    permutations = generate_permutations(seed, len(features), 0, permutation_count)

    def fit_split(y: np.ndarray, split_index: int) -> tuple[Classifier, np.ndarray, np.ndarray]:
        """Return the classifier, and the margins and classes of the test half."""
        train, test = create_splits(seed, rows, 2, split_index, y)[split_index % 2]
        model = gram.fit_classifier(y, train, balanced=True)
        return model, model.compute_margins(gram.kernel[test]), y[test]

    def compute_null_auc(index: int) -> float:
        y = classes[permutations[index]]
        split_indices = range(SPLITS_PER_PERMUTATION * index, SPLITS_PER_PERMUTATION * (index + 1))
        fits = (fit_split(y, split_index) for split_index in split_indices)
        return float(
            np.mean([_compute_mean_auc(margins, test_classes) for _, margins, test_classes in fits])
        )

    metrics, mean_duals = [], np.zeros(1)
    for split_index in range(split_count):
        model, margins, test_classes = fit_split(classes, split_index)
        is_correct = model.predict_from_margins(margins) == test_classes
        recalls = np.bincount(test_classes, is_correct) / np.bincount(test_classes)
        metrics.append(
            [is_correct.mean(), recalls.mean(), _compute_mean_auc(margins, test_classes)]
        )
        mean_duals = mean_duals + model.coefficients / split_count
    null_aucs = map_in_threads(compute_null_auc, range(permutation_count), 1, "Permutations")
    return {
        "metrics": np.array(metrics),
        "weights": features.T @ mean_duals,
        "null_aucs": np.array(null_aucs),
    }


def _compute_mean_auc(margins: np.ndarray, classes: np.ndarray) -> float:
    """Return the mean AUC over class pairs, from `margins` of shape (participants, class pairs)."""
    class_pairs = combinations(range(classes.max() + 1), 2)
    aucs = [
        compute_auc(margin[classes == first], margin[classes == second])
        for margin, (first, second) in zip(margins.T, class_pairs, strict=True)
    ]
    return float(np.mean(aucs))
