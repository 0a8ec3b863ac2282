"""A common interface to the predictors: fit to participants, then predict batches of states."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lesionflow.methods.common.regions import binarise_damage
from lesionflow.methods.msa.kernel.predictor import Kernel

ArrayFunction = Callable[[np.ndarray], np.ndarray]


class FittedPredictor(NamedTuple):
    """Each function takes an array of shape (row_count, region_count)."""

    to_activity: ArrayFunction  # from damage, with the training sample's scaling
    predict: ArrayFunction  # from activity to performance
    game_function: ArrayFunction | None = None  # replaces `predict` for the game's binary states

    def evaluate_states(self, states: np.ndarray) -> np.ndarray:
        """Return the game's outcome for each binary state, of shape (state_count,)."""
        return (self.game_function or self.predict)(states)


def fit_predictor(
    damage: np.ndarray, y: np.ndarray, span: float, options: dict[str, Any]
) -> FittedPredictor:
    """Fit `options["predictor"]` to `damage` (participant_count, region_count).

    `y` is performance, from 0 to `span`, of shape (participant_count,).
    """
    kernel = Kernel(damage, options["b"], options["cap"], options["scaling"])

    def to_activity(new_damage: np.ndarray) -> np.ndarray:
        return 1 - kernel.scale_damage(new_damage)

    if options["predictor"] == "svm":
        return _fit_svm(damage, y, **options["parameters"])
    if options["predictor"] == "svr":
        predict = _fit_svr(to_activity(damage), y, span, **options["parameters"])
        return FittedPredictor(to_activity, predict)
    if options["predictor"] == "sklearn":
        estimator = create_estimator(options).fit(to_activity(damage), y)
        return FittedPredictor(to_activity, estimator.predict)
    scores, counts = np.append(y, span), np.ones(len(y))
    return FittedPredictor(
        to_activity,
        lambda states: kernel.compute_operator(states, counts) @ scores,
        lambda states: kernel.compute_game_operator(states, counts) @ scores,
    )


def create_estimator(options: dict[str, Any]) -> Any:
    """Return the seeded, single-threaded scikit-learn regressor `options["estimator"]`.

    Only scikit-learn's classes are looked up, so a config cannot execute other code.
    """
    from lesionflow.methods.msa.retrained.estimators import get_regressor_class

    estimator = get_regressor_class(options["estimator"])(**options["parameters"])
    overrides = {"random_state": options["seed"] % 2**32, "n_jobs": 1}
    supported = {name: value for name, value in overrides.items() if name in estimator.get_params()}
    return estimator.set_params(**supported)


def _fit_svm(damage: np.ndarray, y: np.ndarray, C: float = 1.0) -> FittedPredictor:
    """Follow Zavaglia et al. (2015), section 2.3: each score is a class, and activity is binary."""
    from lesionflow.stats.svm import Gram

    def to_activity(new_damage: np.ndarray) -> np.ndarray:
        return 1.0 - binarise_damage(new_damage, damage)

    activity = to_activity(damage)
    model = Gram(activity @ activity.T).fit_classifier(y, C=C)
    weights = activity.T @ model.coefficients
    return FittedPredictor(
        to_activity, lambda states: model.predict_from_margins(states @ weights + model.intercepts)
    )


def _fit_svr(
    activity: np.ndarray,
    y: np.ndarray,
    span: float,
    C: float = 1.0,
    epsilon: float = 0.05,
    gamma: float = 0.0,
) -> ArrayFunction:
    """Return the prediction function. The kernel is linear if `gamma` is 0, and RBF otherwise."""
    from lesionflow.stats.svm import Gram, compute_squared_distances

    def compute_kernel(states: np.ndarray) -> np.ndarray:
        if gamma:
            return np.exp(-gamma * compute_squared_distances(states, activity))
        return states @ activity.T

    model = Gram(compute_kernel(activity)).fit_regressor(y / span, None, C, epsilon)
    if gamma:
        return lambda states: span * model.predict(compute_kernel(states))
    weights = activity.T @ model.coefficients
    return lambda states: span * (states @ weights + model.intercept)
