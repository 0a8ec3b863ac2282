"""Cross-validation of SVMs: splits, held-out predictions and grid search."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lesionflow.stats.resampling import assign_folds
from lesionflow.stats.svm import Gram

KernelKey = TypeVar("KernelKey")


class Split(NamedTuple):
    """The row indices of a training set and of its test set."""

    train: np.ndarray
    test: np.ndarray


def create_splits(
    seed: int,
    rows: np.ndarray,
    fold_count: int,
    repeat: int = 0,
    strata: np.ndarray | None = None,
    scored: np.ndarray | None = None,
) -> list[Split]:
    """Partition the row indices `rows` into at most `fold_count` test sets.

    `strata` and the boolean mask `scored` have shape (participant_count,) and are indexed by
    `rows`. Rows where `scored` is false are in every training set and in no test set.
    """
    fold_indices = np.full(len(rows), -1)
    tested = slice(None) if scored is None else scored[rows]
    tested_strata = None if strata is None else strata[rows[tested]]
    fold_indices[tested] = assign_folds(seed, len(rows[tested]), fold_count, repeat, tested_strata)
    return [
        Split(rows[fold_indices != index], rows[fold_indices == index])
        for index in range(fold_indices.max() + 1)
    ]


class Fold:
    """One split of the kernel matrix in `gram`. `y` has a value per row of that matrix."""

    def __init__(self, gram: Gram, y: np.ndarray, split: Split) -> None:
        self.gram, self.split, self.y_test = gram, split, y[split.test]

    def predict(self, C: float) -> np.ndarray:
        """Train with the cost `C`, and return the predictions for `split.test`."""
        raise NotImplementedError

    def compute_error(self, C: float) -> float:
        """Train with the cost `C`, and return the total loss on `split.test`."""
        raise NotImplementedError


class RegressionFold(Fold):
    """Epsilon-SVR with squared error, on `y` scaled to [0, 1] over the training set.

    It caches the test rows of the kernel and the last model, so `gram` must not be reloaded.
    """

    def __init__(self, gram: Gram, y: np.ndarray, split: Split, epsilon: float) -> None:
        super().__init__(gram, y, split)
        self.y_min, self.y_range = y[split.train].min(), np.ptp(y[split.train]) or 1.0
        scaled_y = (y - self.y_min) / self.y_range
        self._train = gram.create_regression_trainer(scaled_y, split.train, epsilon)
        self._test_kernel = gram.kernel[split.test]
        self._min_unconstrained_cost = np.inf
        self.model: Any = None

    def predict(self, C: float) -> np.ndarray:
        # If all coefficients are below C, the box constraint is inactive, and every larger C has
        # the same solution.
        if self._min_unconstrained_cost > C:
            self.model = self._train(C)
            is_unconstrained = np.abs(self.model.coefficients).max() < C
            self._min_unconstrained_cost = C if is_unconstrained else np.inf
        return self.y_min + self.y_range * self.model.predict(self._test_kernel)

    def compute_error(self, C: float) -> float:
        residuals = self.predict(C) - self.y_test
        return float(residuals @ residuals)


class ClassFold(Fold):
    """A classifier whose training and error both give each class the same total weight."""

    def __init__(self, gram: Gram, y: np.ndarray, split: Split) -> None:
        super().__init__(gram, y, split)
        self._train = gram.create_classification_trainer(y, split.train, balanced=True)
        self._weights = 1 / np.bincount(y[np.concatenate(split)])[self.y_test]

    def predict(self, C: float) -> np.ndarray:
        return self._train(C).predict(self.gram.kernel[self.split.test])

    def compute_error(self, C: float) -> float:
        return float(self._weights @ (self.predict(C) != self.y_test))


def search_grid(
    kernels: Iterable[tuple[KernelKey, Sequence[Fold]]], costs: Sequence[float]
) -> tuple[float, KernelKey, float]:
    """Return (error, kernel key, C) with the minimum cross-validation error.

    `costs` is evaluated in ascending order, because small C fits faster. A candidate is pruned when
    its partial error reaches the current minimum. Ties resolve to the first candidate.
    """
    best: Any = (np.inf, None, None)
    for key, folds in kernels:
        errors = [0.0] * len(folds)
        for C in sorted(costs):
            total_error = 0.0
            # The folds with the largest error at the previous C come first, to prune earlier.
            for index in sorted(range(len(folds)), key=lambda index: -errors[index]):
                errors[index] = folds[index].compute_error(C)
                total_error += errors[index]
                if total_error >= best[0] * (1 - 1e-12):
                    break
            else:
                best = total_error, key, C
    return best
