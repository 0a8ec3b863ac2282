"""A wrapper of LIBSVM (Chang and Lin 2011) for precomputed kernels.

LIBSVM reads `K(i, j)` as `x[i][x[j][0].value].value`. A kernel matrix is therefore converted to
nodes once, and any subset of its rows is a training set without a copy. Calls release the GIL.
"""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from libsvm import svm

_NODE_DTYPE = np.dtype([("index", np.intc), ("value", float)], align=True)
# `strlen` has no side effects, so as the print function it silences LIBSVM without a Python callback.
svm.libsvm.svm_set_print_string_function(
    ctypes.cast(ctypes.CDLL(None).strlen, svm.PRINT_STRING_FUN)
)
# A build with OpenMP would start a thread team for every kernel column. The limit is per thread.
_set_openmp_threads = getattr(svm.libsvm, "omp_set_num_threads", int)

# The support vectors' indices within the training set, their dual coefficients, and the offsets.
_Solution = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Regressor:
    """A fitted support vector regression."""

    coefficients: np.ndarray  # (participant_count,), and 0 outside the training set
    intercept: float

    def predict(self, kernel: np.ndarray) -> np.ndarray:
        """Return a prediction per row of `kernel`, which has shape (row_count, participant_count)."""
        return kernel @ self.coefficients + self.intercept


@dataclass(frozen=True)
class Classifier:
    """A fitted one-versus-one classifier. A positive margin predicts the first class of a pair."""

    classes: np.ndarray
    coefficients: np.ndarray  # (participant_count, pair_count)
    intercepts: np.ndarray  # (pair_count,)

    def compute_margins(self, kernel: np.ndarray) -> np.ndarray:
        """Return the decision values, with shape (row_count, pair_count)."""
        return kernel @ self.coefficients + self.intercepts

    def predict(self, kernel: np.ndarray) -> np.ndarray:
        """Return a class per row of `kernel`, which has shape (row_count, participant_count)."""
        return self.predict_from_margins(self.compute_margins(kernel))

    def predict_from_margins(self, margins: np.ndarray) -> np.ndarray:
        """Return the class with the most pairwise votes in each row. Ties resolve to the first."""
        class_count = len(self.classes)
        if class_count == 2:
            return np.where(margins[:, 0] > 0, *self.classes)
        pairs = np.array(np.triu_indices(class_count, 1))
        is_first, is_second = np.eye(class_count, dtype=np.float32)[pairs]
        votes = (margins > 0) @ (is_first - is_second) + is_second.sum(axis=0)
        return self.classes[votes.argmax(axis=1)]


class Gram:
    """A kernel matrix of shape (participant_count, participant_count) in LIBSVM's memory layout.

    In every method, `y` has shape (participant_count,), and `rows` holds the indices of the training
    set, or is None for all participants. Only `y[rows]` is read.
    """

    def __init__(self, kernel: np.ndarray, tolerance: float = 1e-3) -> None:
        self.tolerance, size = tolerance, len(kernel)
        self._nodes = np.empty((size, size + 2), _NODE_DTYPE)
        self._nodes["index"] = np.append(np.arange(size + 1), -1)
        self._nodes["value"][:, 0] = np.arange(1, size + 1)
        self._row_addresses = self._nodes.ctypes.data + self._nodes.strides[0] * np.arange(size)
        self.load_kernel(kernel)

    def load_kernel(self, kernel: np.ndarray) -> None:
        """Replace the kernel by another of the same shape. Existing trainers use the new kernel."""
        self.kernel = kernel
        self._nodes["value"][:, 1:-1] = kernel

    def fit_regressor(
        self, y: np.ndarray, rows: np.ndarray | None = None, C: float = 1.0, epsilon: float = 0.1
    ) -> Regressor:
        """Fit an epsilon-SVR."""
        return self.create_regression_trainer(y, rows, epsilon)(C)

    def fit_classifier(
        self, y: np.ndarray, rows: np.ndarray | None = None, C: float = 1.0, balanced: bool = False
    ) -> Classifier:
        """Fit a C-SVC. `balanced` gives each class the same total weight."""
        return self.create_classification_trainer(y, rows, balanced)(C)

    def create_regression_trainer(
        self, y: np.ndarray, rows: np.ndarray | None, epsilon: float
    ) -> Callable[[float], Regressor]:
        """Return a function that fits an epsilon-SVR for a given C."""
        train_rows = np.arange(len(y)) if rows is None else rows
        solve = self._create_solver(
            y[train_rows], train_rows, svm.svm_forms.EPSILON_SVR, epsilon, np.ones(0)
        )

        def train_regressor(C: float) -> Regressor:
            support, duals, rho = solve(C)
            coefficients = np.zeros(len(y))
            np.add.at(coefficients, train_rows[support], duals[0])
            return Regressor(coefficients, -rho[0])

        return train_regressor

    def create_classification_trainer(
        self, y: np.ndarray, rows: np.ndarray | None, balanced: bool
    ) -> Callable[[float], Classifier]:
        """Return a function that fits a one-versus-one C-SVC for a given C."""
        train_rows = np.arange(len(y)) if rows is None else rows
        # LIBSVM numbers the classes in order of first occurrence.
        train_rows = train_rows[np.argsort(y[train_rows], kind="stable")]
        classes, labels, sizes = np.unique(y[train_rows], return_inverse=True, return_counts=True)
        if len(classes) == 1:
            return lambda C: Classifier(classes, np.zeros((len(y), 0)), np.zeros(0))
        class_weights = sizes.mean() / sizes if balanced else np.ones(0)
        solve = self._create_solver(labels, train_rows, svm.svm_forms.C_SVC, 0.0, class_weights)
        pair_count = math.comb(len(classes), 2)
        flat_indices = train_rows * pair_count + _get_pair_indices(labels, len(classes))

        def train_classifier(C: float) -> Classifier:
            support, duals, rho = solve(C)
            coefficients = np.bincount(
                flat_indices[:, support].ravel(), duals.ravel(), len(y) * pair_count
            )
            return Classifier(classes, coefficients.reshape(len(y), -1), -rho)

        return train_classifier

    def _create_solver(
        self,
        targets: np.ndarray,
        rows: np.ndarray,
        svm_type: int,
        epsilon: float,
        class_weights: np.ndarray,
    ) -> Callable[[float], _Solution]:
        """Return a function that solves the dual problem for a given C."""
        # The constructors are bypassed, because `svm_problem` would copy the training set.
        problem, options = (cls.__new__(cls) for cls in (svm.svm_problem, svm.svm_parameter))
        problem.l, problem.y = len(rows), _get_pointer(np.array(targets, float), ctypes.c_double)
        problem.x = _get_pointer(self._row_addresses[rows], ctypes.POINTER(svm.svm_node))
        options.svm_type, options.kernel_type = svm_type, svm.kernel_names.PRECOMPUTED
        options.p, options.eps, options.cache_size = epsilon, self.tolerance, 100
        options.shrinking = 1
        options.nodes = self._nodes  # keeps the buffer alive if the solver outlives this object
        if len(class_weights):
            class_labels = np.arange(len(class_weights), dtype=np.intc)
            options.nr_weight = len(class_weights)
            options.weight = _get_pointer(class_weights, ctypes.c_double)
            options.weight_label = _get_pointer(class_labels, ctypes.c_int)

        def solve_dual(C: float) -> _Solution:
            options.C = C
            _set_openmp_threads(1)
            handle = svm.libsvm.svm_train(problem, options)
            solution = _copy_solution(handle.contents)
            svm.libsvm.svm_free_and_destroy_model(ctypes.pointer(handle))
            return solution

        return solve_dual


def convert_gram_to_distances(
    products: np.ndarray,
    row_squared_norms: np.ndarray | None = None,
    column_squared_norms: np.ndarray | None = None,
) -> np.ndarray:
    """Convert inner products to squared Euclidean distances of the same shape.

    The squared norms default to the diagonal of `products`.
    """
    if row_squared_norms is None:
        row_squared_norms = np.diag(products)
    if column_squared_norms is None:
        column_squared_norms = np.diag(products)
    return np.maximum(row_squared_norms[:, None] + column_squared_norms - 2 * products, 0)


def compute_squared_distances(rows: np.ndarray, other_rows: np.ndarray | None = None) -> np.ndarray:
    """Return squared Euclidean distances of shape (len(rows), len(other_rows)).

    `other_rows` defaults to `rows`.
    """
    other_rows = rows if other_rows is None else other_rows
    return convert_gram_to_distances(
        rows @ other_rows.T, np.square(rows).sum(axis=1), np.square(other_rows).sum(axis=1)
    )


def _get_pair_indices(labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return the class pair of each dual coefficient, with shape (class_count - 1, len(labels)).

    LIBSVM gives a support vector one coefficient against each other class, in class order.
    """
    other_labels = np.arange(class_count - 1)[:, None]
    other_labels = np.where(other_labels >= labels, other_labels + 1, other_labels)
    low, high = np.minimum(labels, other_labels), np.maximum(labels, other_labels)
    return low * (2 * class_count - low - 1) // 2 + high - low - 1


def _copy_solution(model: Any) -> _Solution:
    support_count, class_count = model.l, model.nr_class
    support = _copy_array(model.sv_indices, support_count, np.intc) - 1
    duals = [
        _copy_array(model.sv_coef[row], support_count, float) for row in range(class_count - 1)
    ]
    return support, np.array(duals), _copy_array(model.rho, math.comb(class_count, 2), float)


def _get_pointer(array: np.ndarray, element_type: Any) -> Any:
    return ctypes.pointer(element_type.from_buffer(array))


def _copy_array(pointer: Any, length: int, dtype: Any) -> np.ndarray:
    buffer = ctypes.string_at(pointer, length * np.dtype(dtype).itemsize) if length else b""
    return np.frombuffer(buffer, dtype)
