"""Conversion of the predictors' raw values to features that are fitted on a training set."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lesionflow.core.spatial import count_overlap
from lesionflow.methods.common import voxels
from lesionflow.utils.typing import Arrays

FILTERED_COMPONENT_COUNT, MAX_COMPONENTS = 5, 100


def count_shared_voxels(lesions: Arrays, min_overlap: int, threads: int) -> Arrays:
    """Count the voxels that each two lesions share, from which every fold derives its components.

    Returns the counts as `products`, with shape (participants, participants).
    """
    return {"products": voxels.compute_overlap_gram(lesions, select_voxels(lesions, min_overlap))}


def select_voxels(lesions: Arrays, min_overlap: int) -> np.ndarray:
    """Return a flat mask of the voxels that are lesioned in at least `min_overlap` participants.

    `lesions` also has the grid's `size`. If it has a `roi`, the mask is restricted to that.
    """
    voxel_count = int(lesions["size"][0])
    mask = count_overlap(lesions, voxel_count) >= min_overlap
    if "roi" in lesions:
        return mask & voxels.convert_runs_to_mask(lesions["roi"], voxel_count)
    return mask


class FeatureBlock(NamedTuple):
    """One predictor's features, `raw @ weights + offset`, which span 0 to 1 on the training set."""

    weights: np.ndarray  # (raw columns, features)
    offset: np.ndarray
    values: np.ndarray  # (participants, features), including the held-out participants
    component_indices: np.ndarray  # empty for a predictor without components


class PrincipalComponents(NamedTuple):
    """Principal components, each of which is a weighted sum of the training lesions."""

    weights: np.ndarray  # (participants, components), 0 outside the training set
    scores: np.ndarray  # (participants, components)
    variance_ratios: np.ndarray


class FeatureExtractor:
    """Fits each predictor's features on a given training set.

    The raw values of a component predictor are each participant's overlaps with all participants.
    A component rule is an entry of the `components` setting: a variance fraction or a filter name.
    """

    def __init__(
        self, inputs: Arrays, products: Sequence[Arrays], options: Mapping[str, Any]
    ) -> None:
        self.options = options
        self.component_predictors: list[int] = options["component_predictors"]
        grams = dict(zip(self.component_predictors, products, strict=True))
        self.raw_values = [
            grams[predictor]["products"] if predictor in grams else inputs[str(predictor)]
            for predictor in range(options["predictor_count"])
        ]
        self._component_cache: dict[tuple[int, bytes], PrincipalComponents] = {}

    def list_component_rules(self, predictors: Sequence[int]) -> list[Any]:
        """Return the rules to search for a model of `predictors`; `[None]` without components."""
        has_components = set(predictors) & set(self.component_predictors)
        return self.options["components"] if has_components else [None]

    def fit_block(
        self, predictor: int, component_rule: Any, y: np.ndarray, train: np.ndarray
    ) -> FeatureBlock:
        """Return the features of `predictor`, selected and scaled on the participants `train`."""
        if predictor in self.component_predictors:
            components = self.fit_components(predictor, train)
            indices = _select_components(components, component_rule, y, train, self.options["seed"])
            weights, values = components.weights[:, indices], components.scores[:, indices]
        else:
            values, indices = self.raw_values[predictor], np.zeros(0, int)
            weights = np.eye(values.shape[1])
        minima, ranges = values[train].min(axis=0), np.ptp(values[train], axis=0)
        ranges = np.where(ranges > 0, ranges, np.inf)  # a feature constant in training becomes 0
        return FeatureBlock(weights / ranges, -minima / ranges, (values - minima) / ranges, indices)

    def fit_components(self, predictor: int, train: np.ndarray) -> PrincipalComponents:
        """Return the principal components of the participants `train`. The result is cached."""
        key = predictor, train.tobytes()
        if key not in self._component_cache:
            self._component_cache[key] = _compute_components(self.raw_values[predictor], train)
        return self._component_cache[key]


def _compute_components(gram: np.ndarray, train: np.ndarray) -> PrincipalComponents:
    train_gram = gram[np.ix_(train, train)]
    train_gram = train_gram - train_gram.mean(axis=0)
    variances, vectors = np.linalg.eigh(train_gram - train_gram.mean(axis=1, keepdims=True))
    retained = np.flatnonzero(variances > 1e-9 * max(variances[-1], 1))[::-1][:MAX_COMPONENTS]
    weights = np.zeros((len(gram), len(retained)))
    weights[train] = vectors[:, retained] / np.sqrt(variances[retained])
    variance_ratios = variances[retained] / (variances.sum() or 1)
    return PrincipalComponents(weights, gram @ weights, variance_ratios)


def _select_components(
    components: PrincipalComponents, rule: float | str, y: np.ndarray, train: np.ndarray, seed: int
) -> np.ndarray:
    ratios = components.variance_ratios
    if not len(ratios):
        return np.zeros(0, int)
    if not isinstance(rule, str):
        return np.flatnonzero(ratios.cumsum() - ratios < rule)
    relevance = _compute_relevance(components.scores[train], y[train], rule, seed)
    return np.sort(np.argsort(-relevance, kind="stable")[:FILTERED_COMPONENT_COUNT])


def _compute_relevance(
    scores: np.ndarray, y: np.ndarray, filter_name: str, seed: int
) -> np.ndarray:
    """Return the strength of association between each column of `scores` and `y`."""
    from scipy.stats import rankdata
    from sklearn.feature_selection import mutual_info_regression, r_regression

    if filter_name == "mutual_information":
        return mutual_info_regression(
            scores, y, n_neighbors=min(3, len(y) - 1), random_state=seed % 2**32
        )
    if filter_name == "rank":
        scores, y = rankdata(scores, axis=0), rankdata(y)
    return np.abs(r_regression(scores, y))  # the F statistic increases with |r|
