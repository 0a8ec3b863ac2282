"""Cross-validated accuracy of many feature spaces, for observed and for permuted labels.

A round is one cross-validation: a repeat with the observed labels, or a permutation.
"""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lesionflow.compute.sharding import split_range
from lesionflow.compute.threads import map_in_threads
from lesionflow.stats.cross_validation import ClassFold, Split, create_splits, search_grid
from lesionflow.stats.resampling import generate_permutations
from lesionflow.stats.svm import Gram, convert_gram_to_distances
from lesionflow.utils.typing import Arrays

INNER_FOLD_COUNT = 3
SPACES_PER_BATCH, ROUNDS_PER_BATCH = 16, 8  # a batch runs in one thread
Options = Mapping[str, Any]


class Round(NamedTuple):
    labels: np.ndarray
    splits: list[Split]


def generate_labels(y: np.ndarray, seed: int, permuted: bool, start: int, stop: int) -> np.ndarray:
    """Return the labels of rounds `start` to `stop - 1`, with shape (rounds, participants)."""
    if permuted:
        return y[generate_permutations(seed, len(y), start, stop)]
    return np.tile(y, (stop - start, 1))


def decode_regions(
    parts: Arrays,
    spaces: Arrays,
    participants: Arrays,
    options: Options,
    permuted: bool,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Cross-validate each feature space in rounds `start` to `stop - 1`.

    `parts` holds a Gram matrix per part, or for single voxels the bit-packed lesion `patterns`.
    Returns the arrays of `_compute_accuracies`, and `correct_counts`: the number of rounds in which
    each participant was classified correctly. Its shape is (spaces, participants) for the observed
    labels and Gram matrices, and otherwise (spaces, 0).
    """
    y, space_rows, is_voxelwise = participants["y"], spaces["rows"], "patterns" in parts
    rounds = _create_rounds(y, options, permuted, start, stop)
    size_gram = _compute_size_gram(participants["size"])
    compute_kernel = _create_kernel_function(parts, space_rows, size_gram, options)
    records_participants = not permuted and not is_voxelwise
    class_hits = np.zeros((len(rounds), len(space_rows), 2), np.int16)
    is_correct = np.zeros(
        (len(rounds), len(space_rows), len(y) if records_participants else 0), bool
    )

    def decode_batch(bounds: tuple[tuple[int, int], tuple[int, int]]) -> None:
        space_bounds, round_bounds = bounds
        gram = Gram(size_gram)
        validators = {
            index: _create_cross_validator(gram, *rounds[index], options)
            for index in range(*round_bounds)
        }
        for space_index in range(*space_bounds):
            gram.load_kernel(compute_kernel(space_rows[space_index]))
            for round_index, cross_validate in validators.items():
                correct_rows = cross_validate()
                correct_labels = rounds[round_index].labels[correct_rows]
                class_hits[round_index, space_index] = np.bincount(correct_labels, minlength=2)
                if records_participants:
                    is_correct[round_index, space_index, correct_rows] = True

    batches = product(
        split_range(0, len(space_rows), SPACES_PER_BATCH),
        split_range(0, len(rounds), ROUNDS_PER_BATCH),
    )
    map_in_threads(decode_batch, list(batches), threads, "Decoding")
    return {
        **_compute_accuracies(class_hits, y, permuted, maximum_only=is_voxelwise),
        "correct_counts": is_correct.sum(axis=0, dtype=np.int16),
    }


def decode_voxels(
    parts: Arrays,
    participants: Arrays,
    options: Options,
    permuted: bool,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Cross-validate each voxel pattern, without lesion size, in rounds `start` to `stop - 1`.

    The SVM of one binary feature depends only on the 2 x 2 table of lesion by deficit in the
    training set, so each distinct table is fitted once. Returns the arrays of `_compute_accuracies`.
    """
    patterns, y = parts["patterns"], participants["y"]
    words = np.pad(patterns, ((0, 0), (0, -patterns.shape[1] % 8))).view(np.uint64).T.copy()

    def count_lesioned(rows: np.ndarray) -> np.ndarray:
        """Return, for each pattern, the number of lesioned participants among `rows`."""
        row_mask = np.packbits(np.isin(np.arange(64 * len(words)), rows)).view(np.uint64)
        return np.bitwise_count(words & row_mask[:, None]).sum(axis=0, dtype=np.int32)

    @cache
    def predict_classes(
        lesioned_counts: tuple[int, int], class_sizes: tuple[int, int]
    ) -> np.ndarray:
        return _predict_from_counts(lesioned_counts, class_sizes, options)

    def decode_round(current_round: Round) -> Arrays:
        labels, class_hits = current_round.labels, np.zeros((len(patterns), 2), np.int16)
        total_lesioned = [count_lesioned(np.flatnonzero(labels == label)) for label in (0, 1)]
        for train, test in current_round.splits:
            test_rows = [test[labels[test] == label] for label in (0, 1)]
            test_lesioned = [count_lesioned(rows) for rows in test_rows]
            train_lesioned = [total_lesioned[label] - test_lesioned[label] for label in (0, 1)]
            class_sizes = tuple(np.bincount(labels[train]).tolist())
            # A key encodes both counts, as digits in base len(y).
            keys = train_lesioned[0] * len(y) + train_lesioned[1]
            classes_by_key = np.zeros((2, keys.max() + 1), np.int8)
            for key in np.flatnonzero(np.bincount(keys)).tolist():
                classes_by_key[:, key] = predict_classes(divmod(key, len(y)), class_sizes)
            spared_class, lesioned_class = classes_by_key[:, keys]
            for label in (0, 1):
                test_spared = len(test_rows[label]) - test_lesioned[label]
                class_hits[:, label] += np.where(lesioned_class == label, test_lesioned[label], 0)
                class_hits[:, label] += np.where(spared_class == label, test_spared, 0)
        return _compute_accuracies(class_hits[None], y, permuted, maximum_only=True)

    rounds = _create_rounds(y, options, permuted, start, stop)
    results = map_in_threads(decode_round, rounds, threads, "Voxels")
    return {key: np.vstack([result[key] for result in results]) for key in results[0]}


def _predict_from_counts(
    lesioned_counts: tuple[int, int], class_sizes: tuple[int, int], options: Options
) -> np.ndarray:
    """Return the predicted class of a spared and of a lesioned participant, for one voxel.

    `lesioned_counts` and `class_sizes` count the training participants in classes 0 and 1.
    """
    run_lengths = [1, 1]  # the two cases to predict precede the training set
    for lesioned_count, class_size in zip(lesioned_counts, class_sizes, strict=True):
        run_lengths += [class_size - lesioned_count, lesioned_count]
    signs = np.repeat([-1.0, 1, -1, 1, -1, 1], run_lengths)
    gram = Gram(_convert_gram_to_kernel(np.outer(signs, signs), 1, options))
    labels = np.repeat([0, 1], [2 + class_sizes[0], class_sizes[1]])
    classifier = gram.fit_classifier(
        labels, np.arange(2, len(signs)), options["C"][0], balanced=True
    )
    return classifier.predict(gram.kernel[:2])


def _create_rounds(
    y: np.ndarray, options: Options, permuted: bool, start: int, stop: int
) -> list[Round]:
    seed, rows = options["seed"], np.arange(len(y))
    return [
        Round(labels, create_splits(seed, rows, options["folds"], round_index, labels))
        for round_index, labels in enumerate(generate_labels(y, seed, permuted, start, stop), start)
    ]


def _compute_size_gram(lesion_sizes: np.ndarray) -> np.ndarray:
    standardised = (lesion_sizes - lesion_sizes.mean()) / (lesion_sizes.std() or 1)
    return np.outer(standardised, standardised)


def _create_kernel_function(
    parts: Arrays, space_rows: np.ndarray, size_gram: np.ndarray, options: Options
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from a row of `space_rows` to its kernel matrix."""
    if "patterns" in parts:
        patterns = parts["patterns"]

        def compute_voxel_kernel(space: np.ndarray) -> np.ndarray:
            signs = 2.0 * np.unpackbits(patterns[space[0]], count=len(size_gram)) - 1
            return _convert_gram_to_kernel(np.outer(signs, signs) + size_gram, 2, options)

        return compute_voxel_kernel

    grams = {
        part: _scale_to_unit_variance(parts[str(part)])
        for part in np.unique(space_rows[:, :3])
        if part >= 0
    }

    def compute_region_kernel(space: np.ndarray) -> np.ndarray:
        terms = [grams[part] for part in space[:3] if part >= 0]
        if space[3]:
            terms.append(size_gram)
        return _convert_gram_to_kernel(sum(terms[1:], terms[0]), len(terms), options)

    return compute_region_kernel


def _scale_to_unit_variance(gram: np.ndarray) -> np.ndarray:
    """Scale to a total variance of 1, so that a large region does not dominate a combination."""
    variance = np.diag(gram).mean(dtype=float) - gram.mean(dtype=float)
    return gram.astype(float) / (variance if variance > 1e-12 else np.inf)


def _convert_gram_to_kernel(gram: np.ndarray, variance: float, options: Options) -> np.ndarray:
    if options["kernel"] == "linear":
        return gram
    return np.exp(-convert_gram_to_distances(gram) / variance)


def _create_cross_validator(
    gram: Gram, y: np.ndarray, outer_splits: list[Split], options: Options
) -> Callable[[], np.ndarray]:
    """Return a function that gives the indices of the correctly classified participants.

    Each call uses the kernel that `gram` holds at that time, so the folds are built only once.
    """
    costs = options["C"]

    def create_inner_folds(train: np.ndarray) -> list[ClassFold]:
        if len(costs) == 1:
            return []
        splits = create_splits(options["seed"], train, INNER_FOLD_COUNT, 0, y)
        return [ClassFold(gram, y, split) for split in splits]

    outer_folds = [ClassFold(gram, y, split) for split in outer_splits]
    inner_folds = [create_inner_folds(split.train) for split in outer_splits]
    test_rows = np.concatenate([split.test for split in outer_splits])

    def cross_validate() -> np.ndarray:
        selected_costs = [
            search_grid([(None, folds)], costs)[2] if folds else costs[0] for folds in inner_folds
        ]
        predicted = np.concatenate(
            [fold.predict(C) for fold, C in zip(outer_folds, selected_costs, strict=True)]
        )
        return test_rows[predicted == y[test_rows]]

    return cross_validate


def _compute_accuracies(
    class_hits: np.ndarray, y: np.ndarray, permuted: bool, maximum_only: bool
) -> Arrays:
    """Convert counts of correct predictions, (rounds, spaces, 2), to (rounds, spaces) accuracies.

    Returns `balanced`, and for observed labels also `accuracy`. For permuted labels,
    `maximum_only` reduces `balanced` to its maximum over spaces, with shape (rounds, 1).
    """
    balanced = (class_hits / np.bincount(y)).mean(axis=2).astype(np.float32)
    if permuted:
        return {"balanced": balanced.max(axis=1, keepdims=True) if maximum_only else balanced}
    return {"balanced": balanced, "accuracy": (class_hits.sum(axis=2) / len(y)).astype(np.float32)}
