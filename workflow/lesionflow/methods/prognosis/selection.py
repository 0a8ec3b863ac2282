"""Nested cross-validation. Every fit and every selection uses only its training set.

In the task functions, `feature_args` are the arguments of `FeatureExtractor`.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lesionflow.compute.threads import map_in_threads
from lesionflow.methods.prognosis.features import FeatureExtractor
from lesionflow.stats.cross_validation import RegressionFold, Split, create_splits, search_grid
from lesionflow.stats.resampling import generate_permutations
from lesionflow.stats.svm import Gram, compute_squared_distances
from lesionflow.utils.typing import Arrays

PredictorSet = tuple[int, ...]  # indices into the list of predictors


class TunedModel(NamedTuple):
    """A set of predictors, with the hyperparameters that minimise its inner-fold error."""

    error: float
    predictors: PredictorSet
    component_rule: Any = None
    gamma: float = 0.0
    C: float = 0.0


INTERCEPT_MODEL = TunedModel(np.inf, ())


class ModelSelector:
    """Tunes and selects models by an inner cross-validation of the participants `rows`."""

    def __init__(
        self,
        extractor: FeatureExtractor,
        y: np.ndarray,
        scored: np.ndarray,
        rows: np.ndarray,
        repeat: int,
    ) -> None:
        self.extractor = extractor
        self.y = y
        self.rows = rows
        self.options = extractor.options
        self.inner_splits = create_splits(
            self.options["seed"], rows, self.options["inner_folds"], repeat, scored=scored
        )
        self.tune_model = cache(self._tune_model)

    def select_model(self, candidates: Sequence[Sequence[int]]) -> TunedModel:
        """Return the candidate with the minimum error, or without candidates select forward."""
        if not candidates:
            return self._select_forward()
        models = (self.tune_model(tuple(sorted(predictors))) for predictors in candidates)
        return min(models, key=lambda model: model.error)

    def fit_model(self, model: TunedModel, test: np.ndarray) -> tuple[RegressionFold, np.ndarray]:
        """Fit `model` on all `rows`, and return the fit and its predictions for `test`."""
        split = Split(self.rows, test)
        distances = self._compute_distances(model.predictors, model.component_rule, split)
        fold = self._create_fold(distances, model.gamma, split)
        return fold, fold.predict(model.C)

    def predict(self, model: TunedModel, test: np.ndarray) -> np.ndarray:
        """Return the predictions for `test`, which without predictors are the training mean."""
        if not model.predictors:
            return np.full(len(test), self.y[self.rows].mean())
        return self.fit_model(model, test)[1]

    def _select_forward(self) -> TunedModel:
        best, locations = INTERCEPT_MODEL, set(self.options["location_predictors"])
        while True:
            excluded = set(best.predictors)
            if excluded & locations:  # a model has at most one location predictor
                excluded |= locations
            candidates = [
                (*best.predictors, predictor)
                for predictor in range(self.options["predictor_count"])
                if predictor not in excluded
            ]
            if not candidates or (extended := self.select_model(candidates)).error >= best.error:
                return best
            best = extended

    def _tune_model(self, predictors: PredictorSet) -> TunedModel:
        if not predictors:
            return INTERCEPT_MODEL
        error, (rule, gamma), C = search_grid(self._iterate_kernels(predictors), self.options["C"])
        return TunedModel(error, predictors, rule, gamma, C)

    def _iterate_kernels(
        self, predictors: PredictorSet
    ) -> Iterator[tuple[tuple[Any, float], list[RegressionFold]]]:
        """Yield each (component rule, gamma) with its inner folds."""
        splits = self.inner_splits
        for rule in self.extractor.list_component_rules(predictors):
            matrices = [self._compute_distances(predictors, rule, split) for split in splits]
            for gamma in self.options["gamma"]:
                pairs = zip(matrices, splits, strict=True)
                yield (
                    (rule, gamma),
                    [self._create_fold(distances, gamma, split) for distances, split in pairs],
                )

    def _compute_distances(self, predictors: PredictorSet, rule: Any, split: Split) -> np.ndarray:
        """Return the squared distances among the participants of `split`, training set first."""
        blocks = [
            self.extractor.fit_block(predictor, rule, self.y, split.train).values
            for predictor in predictors
        ]
        return compute_squared_distances(np.hstack(blocks)[np.concatenate(split)])

    def _create_fold(self, distances: np.ndarray, gamma: float, split: Split) -> RegressionFold:
        local_split = Split(*np.split(np.arange(len(distances)), [len(split.train)]))
        gram, y = Gram(np.exp(-gamma * distances)), self.y[np.concatenate(split)]
        return RegressionFold(gram, y, local_split, self.options["epsilon"])


def fit_outer_folds(
    target: Arrays,
    models: list[Any],
    fold_count: int,
    start: int,
    stop: int,
    threads: int,
    **feature_args: Any,
) -> Arrays:
    """Select and test each model in outer folds `start` to `stop - 1`, numbered across repeats.

    Each entry of `models` is a list of candidate predictor sets. Returns the test participants'
    `rows`; `predicted`, with shape (len(rows), models); and `is_selected`, with shape
    (stop - start, predictors), which marks the predictors of the first model.
    """
    y, scored, options = target["y"], target["scored"], feature_args["options"]

    def fit_fold(index: int) -> tuple[np.ndarray, ...]:
        repeat, fold_index = divmod(index, fold_count)
        splits = create_splits(
            options["seed"], np.arange(len(y)), fold_count, repeat, scored=scored
        )
        train, test = splits[fold_index]
        selector = ModelSelector(FeatureExtractor(**feature_args), y, scored, train, repeat)
        selected = [selector.select_model(candidates) for candidates in models]
        predictions = {model: selector.predict(model, test) for model in set(selected)}
        is_selected = np.isin(range(options["predictor_count"]), selected[0].predictors)
        return test, np.column_stack([predictions[model] for model in selected]), is_selected[None]

    results = map_in_threads(fit_fold, range(start, stop), threads, "Outer folds")
    rows, predicted, is_selected = map(np.concatenate, zip(*results, strict=True))
    return {"rows": rows, "predicted": predicted, "is_selected": is_selected}


def permute_predictors(
    target: Arrays, start: int, stop: int, threads: int, **feature_args: Any
) -> Arrays:
    """Tune each predictor alone for permutations `start` to `stop - 1`; 0 has the observed target.

    Returns the minimum inner-fold `errors`, with shape (stop - start, predictors).
    """
    extractor, y, scored = FeatureExtractor(**feature_args), target["y"], target["scored"]
    scored_rows = np.flatnonzero(scored)
    permutations = generate_permutations(extractor.options["seed"], len(scored_rows), start, stop)
    predictors = range(len(extractor.raw_values))

    def compute_errors(index: int) -> list[float]:
        permuted_y = y.copy()
        if index > 0:
            permuted_y[scored_rows] = y[scored_rows[permutations[index - start]]]
        selector = ModelSelector(extractor, permuted_y, scored, np.arange(len(y)), 0)
        return [selector.tune_model((predictor,)).error for predictor in predictors]

    errors = map_in_threads(compute_errors, range(start, stop), threads, "Permutations")
    return {"errors": np.array(errors)}


def fit_final_model(
    target: Arrays, candidates: list[Any], threads: int, **feature_args: Any
) -> Arrays:
    """Select and fit a model on all participants, and select the components to report.

    Returns the selected `predictors`; their `features`, with shape (participants, features); the
    `duals`; `scalars`, which are the intercept, gamma and C; `i/weights` and `i/offset` for each
    selected predictor `i`; and the arrays of `_export_components`.
    """
    extractor, y = FeatureExtractor(**feature_args), target["y"]
    rows = np.arange(len(y))
    selector = ModelSelector(extractor, y, target["scored"], rows, 0)
    single_predictors = [(predictor,) for predictor in range(len(extractor.raw_values))]
    map_in_threads(selector.tune_model, single_predictors, threads)  # fills the cache in parallel
    model = selector.select_model(candidates)
    fold, _ = selector.fit_model(model, rows[:0])
    blocks = {
        predictor: extractor.fit_block(predictor, model.component_rule, y, rows)
        for predictor in model.predictors
    }
    arrays = {
        "predictors": np.array(model.predictors),
        "features": np.hstack([block.values for block in blocks.values()]),
        "duals": fold.y_range * fold.model.coefficients,
        "scalars": np.array(
            [fold.y_min + fold.y_range * fold.model.intercept, model.gamma, model.C]
        ),
    }
    for predictor, block in blocks.items():
        arrays |= {f"{predictor}/weights": block.weights, f"{predictor}/offset": block.offset}
    return arrays | _export_components(selector, model)


def _export_components(selector: ModelSelector, model: TunedModel) -> dict[str, np.ndarray]:
    """Return each component predictor's selected components, in `model` or else tuned alone."""
    extractor, rows = selector.extractor, selector.rows
    arrays: dict[str, np.ndarray] = {}
    for predictor in extractor.component_predictors:
        source = model if predictor in model.predictors else selector.tune_model((predictor,))
        block = extractor.fit_block(predictor, source.component_rule, selector.y, rows)
        indices, components = block.component_indices, extractor.fit_components(predictor, rows)
        arrays |= {
            f"{predictor}/component_indices": indices,
            f"{predictor}/variance_ratios": components.variance_ratios[indices],
            f"{predictor}/component_weights": components.weights[:, indices],
            f"{predictor}/component_scores": components.scores[:, indices],
        }
    return arrays
