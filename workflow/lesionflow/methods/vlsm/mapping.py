"""The task functions of VLSM and SVR-LSM: observed maps, permutations and corrected p-values."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lesionflow.compute.sharding import split_range
from lesionflow.compute.threads import map_in_threads
from lesionflow.core.spatial import Lesions
from lesionflow.methods.common.sweep import Chunks, Sweep, create_region_sweep, create_voxel_sweep
from lesionflow.methods.vlsm.statistics import TEST_CLASSES
from lesionflow.stats.collinearity import find_informative_columns
from lesionflow.stats.corrections import (
    compute_fdr_p_values,
    compute_fwer_p_values,
    subtract_tie_tolerance,
)
from lesionflow.stats.extremes import TopValues, label_clusters
from lesionflow.stats.resampling import assign_folds, generate_permutations
from lesionflow.stats.residuals import compute_covariate_basis, compute_residuals, normalise_columns
from lesionflow.utils.typing import Arrays

if TYPE_CHECKING:
    from lesionflow.stats.svm import Gram, Regressor

PERMUTATIONS_PER_SWEEP = 64  # must be below 256, because a sweep's counts are stored as uint8


def compute_lesion_gram(lesions: Arrays, min_participants: int, threads: int) -> Arrays:
    """Task: compute the lesions' inner products over the tested voxels or regions.

    `products` has shape (participant_count, participant_count). All SVR fits of a sample share it.
    """
    sweep = _create_sweep(lesions, min_participants)
    return {"products": sweep.compute_gram(_count_participants(lesions))}


def permute_lesion_maps(
    score: Arrays, start: int, stop: int, threads: int, **mapper_args: Any
) -> Arrays:
    """Task: run permutations `start` to `stop - 1`. See `Mapper.run_permutations`."""
    return Mapper(**mapper_args).run_permutations(score["loss"], start, stop, threads)


def detect_regions(
    y: np.ndarray, threads: int, permutation_count: int, **mapper_args: Any
) -> Arrays:
    """Map each column of the simulated performance `y`, of shape (participant_count, score_count).

    Returns `evidence`, which is NaN for untested regions, and `detected`. Both have shape
    (region_count, score_count).
    """
    mapper = Mapper(**mapper_args)
    tested_regions = mapper.sweep.segment_starts
    shape = (mapper_args["lesions"]["damage"].shape[1], y.shape[1])
    evidence, is_detected = np.full(shape, np.nan), np.zeros(shape, bool)

    def map_score(index: int) -> None:
        loss = -y[:, index]
        values = mapper.compute_observed_values(loss)
        shard = mapper.run_permutations(loss, 0, permutation_count, threads=1)
        p_values = mapper.compute_corrected_p_values(values, [shard])
        evidence[tested_regions, index] = values
        is_detected[tested_regions, index] = p_values <= mapper.options["alpha"]

    map_in_threads(map_score, range(y.shape[1]), threads)
    return {"evidence": evidence, "detected": is_detected}


class Mapper:
    """Computes one sample's maps: SVR-LSM if `gram` is given, and VLSM otherwise.

    An SVR-LSM map is a sum of dual coefficients over the lesioned participants, so both methods use
    the same sweep. `loss` has shape (participant_count,), and higher is worse. Test values,
    statistics and p-values have shape (segment_count,).
    """

    def __init__(
        self,
        lesions: Arrays,
        participants: Arrays,
        options: dict[str, Any],
        gram: Arrays | None = None,
    ) -> None:
        self.options, self.is_svr = options, gram is not None
        self.basis = compute_covariate_basis(participants["covariates"])
        self.grid_shape = tuple(lesions["shape"]) if "shape" in lesions else ()
        factors = _compute_scale_factors(
            participants["lesion_size"], options["volume_correction"], gram
        )
        if gram is not None:
            self.products = gram["products"] * np.outer(factors, factors)
        unscaled = _create_sweep(lesions, options["min_patients"])
        self.sweep = unscaled.scale_damage(factors)
        if "damage" in lesions:
            damage_squares = factors**2 @ lesions["damage"][:, unscaled.segment_starts] ** 2
        else:
            damage_squares = unscaled.collect_chunks(unscaled.iterate_sums(factors[:, None] ** 2))
        test_class = TEST_CLASSES[options.get("test", "regression")]
        self.test = test_class(self.sweep, self.basis, damage_squares)

    def compute_observed_values(self, loss: np.ndarray) -> np.ndarray:
        """Return the test values, which the permutations are compared with."""
        residuals = compute_residuals(loss, self.basis)
        return self.sweep.collect_chunks(self._iterate_values(residuals[:, None]))

    def compute_statistics(self, loss: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the reported map: the test statistic for VLSM, and the weights for SVR-LSM."""
        if not self.is_svr:
            return self.test.convert_to_statistics(values)
        coefficients = self._fit_dual_coefficients(compute_residuals(loss, self.basis)[:, None])
        return self.sweep.collect_chunks(self.sweep.iterate_sums(coefficients))

    def run_permutations(self, loss: np.ndarray, start: int, stop: int, threads: int) -> Arrays:
        """Run Freedman-Lane permutations `start` to `stop - 1`, and return the shard's result.

        For FDR, that is `exceedance_counts` of shape (segment_count,) and `permutation_count`.
        Otherwise it is `extremes` of shape (stop - start,): each permutation's largest cluster size
        or `v`-th highest test value.
        """
        residuals = compute_residuals(loss, self.basis)
        permutations = generate_permutations(self.options["seed"], len(loss), start, stop)

        def map_batches(function: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
            return map_in_threads(
                lambda bounds: function(residuals[permutations[slice(*bounds)].T]),
                split_range(0, len(permutations), PERMUTATIONS_PER_SWEEP),
                threads,
                "Permutations",
            )

        if self.options["correction"] == "fdr":
            thresholds = subtract_tie_tolerance(self.compute_observed_values(loss))
            counts = map_batches(lambda columns: self._count_exceedances(columns, thresholds))
            return {
                "exceedance_counts": np.array(counts).sum(axis=0).astype(np.int32),
                "permutation_count": np.array([len(permutations)]),
            }
        if self.options["correction"] == "cluster":
            return {"extremes": np.concatenate(map_batches(self._compute_max_cluster_sizes))}
        return {"extremes": np.concatenate(map_batches(self._compute_extreme_values))}

    def compute_corrected_p_values(
        self, values: np.ndarray, shards: Sequence[Arrays]
    ) -> np.ndarray:
        """Return p-values for the observed `values`, from the results of `run_permutations`."""
        correction, sizes = self.options["correction"], self.sweep.segment_sizes
        if correction == "bonferroni":
            return np.minimum(self.test.compute_p_values(values) * sizes.sum(), 1)
        if correction == "fdr":
            exceedance_counts = sum(shard["exceedance_counts"] for shard in shards)
            permutation_count = sum(shard["permutation_count"] for shard in shards)
            p_values = (1 + exceedance_counts) / (1 + permutation_count)
            # Each voxel counts as a test, so a segment's p-value is repeated for the adjustment.
            return compute_fdr_p_values(np.repeat(p_values, sizes))[sizes.cumsum() - 1]
        extremes = np.concatenate([shard["extremes"] for shard in shards])
        observed = self._compute_cluster_sizes(values) if correction == "cluster" else values
        return compute_fwer_p_values(observed, extremes)

    def get_voxels(self, segments: np.ndarray) -> np.ndarray:
        """Return the flat indices of all voxels in the segments with these indices."""
        runs = [self.sweep.segment_starts[segments], self.sweep.segment_sizes[segments]]
        return Lesions.decode(np.array(runs))

    def predict_held_out(self, loss: np.ndarray, threads: int) -> np.ndarray:
        """Return the SVR's cross-validated predictions of `loss`.

        The covariate effects and the scale of `loss` are estimated on each training set.
        """
        fold_indices = assign_folds(self.options["seed"], len(loss), self.options["folds"])
        predicted = np.empty(len(loss))

        def predict_fold(index: int) -> None:
            is_test = fold_indices == index
            train_rows = np.flatnonzero(~is_test)
            covariate_fit = (
                self.basis @ np.linalg.lstsq(self.basis[train_rows], loss[train_rows])[0]
            )
            residuals = loss - covariate_fit
            scale = max(residuals[train_rows].std(), 1e-300)
            model = self._fit_svr(residuals / scale, train_rows)
            predicted_residuals = scale * model.predict(self._gram.kernel[is_test])
            predicted[is_test] = covariate_fit[is_test] + predicted_residuals

        map_in_threads(predict_fold, range(fold_indices.max() + 1), threads)
        return predicted

    @cached_property
    def _cluster_threshold(self) -> float:
        return self.test.compute_critical_value(self.options["cluster_p"])

    @cached_property
    def _gram(self) -> "Gram":
        # Imported here, so that VLSM does not load LIBSVM.
        from lesionflow.stats.svm import Gram, convert_gram_to_distances

        if gamma := self.options["gamma"]:
            return Gram(np.exp(-gamma * convert_gram_to_distances(self.products)))
        return Gram(self.products)

    def _fit_svr(self, y: np.ndarray, rows: np.ndarray | None = None) -> "Regressor":
        return self._gram.fit_regressor(y, rows, self.options["C"], self.options["epsilon"])

    def _fit_dual_coefficients(self, columns: np.ndarray) -> np.ndarray:
        """Fit an SVR to each column's standardised residuals. The result has the same shape."""
        residuals = compute_residuals(columns, self.basis)
        standardised = normalise_columns(residuals) * np.sqrt(len(columns))
        return np.column_stack([self._fit_svr(y).coefficients for y in standardised.T])

    def _iterate_values(self, columns: np.ndarray) -> Chunks:
        # SVR weights are standardised per segment by the regression test. Otherwise the most
        # frequently lesioned voxels would determine every permutation's maximum.
        if self.is_svr:
            columns = self._fit_dual_coefficients(columns)
        return self.test.iterate_values(columns)

    def _count_exceedances(self, columns: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Count, for each segment, the columns with a test value at or above its threshold."""
        counts = np.empty(self.sweep.segment_count, np.uint8)
        for segments, values in self._iterate_values(columns):
            counts[segments] = (values >= thresholds[segments, None]).sum(axis=1)
        return counts

    def _compute_extreme_values(self, columns: np.ndarray) -> np.ndarray:
        """Return each column's `v`-th highest test value over voxels or regions."""
        top_values = TopValues(columns.shape[1], self.options["v"])
        for segments, values in self._iterate_values(columns):
            top_values.add_rows(values, self.sweep.segment_sizes[segments])
        return top_values.thresholds

    def _compute_cluster_sizes(self, values: np.ndarray) -> np.ndarray:
        """Return the voxel count of each segment's cluster, or 0 below the cluster threshold."""
        segments = np.flatnonzero(values > self._cluster_threshold)
        labels = self._label_clusters(segments)
        last_voxel_indices = self.sweep.segment_sizes[segments].cumsum() - 1
        cluster_sizes = np.zeros(len(values))
        cluster_sizes[segments] = np.bincount(labels)[labels][last_voxel_indices]
        return cluster_sizes

    def _compute_max_cluster_sizes(self, columns: np.ndarray) -> np.ndarray:
        """Return the voxel count of each column's largest cluster."""
        column_count = columns.shape[1]
        flat_indices = np.concatenate(
            [
                np.flatnonzero(values > self._cluster_threshold) + segments.start * column_count
                for segments, values in self._iterate_values(columns)
            ]
        )
        segment_indices, column_indices = np.divmod(flat_indices, column_count)
        labels_by_column = (
            self._label_clusters(segment_indices[column_indices == column])
            for column in range(column_count)
        )
        return np.array([np.bincount(labels).max(initial=0) for labels in labels_by_column])

    def _label_clusters(self, segments: np.ndarray) -> np.ndarray:
        return label_clusters(self.get_voxels(segments), self.grid_shape)


def _count_participants(lesions: Arrays) -> int:
    return len(lesions["damage" if "damage" in lesions else "counts"])


def _create_sweep(lesions: Arrays, min_participants: int) -> Sweep:
    if "damage" in lesions:
        damage = lesions["damage"]
        return create_region_sweep(damage, find_informative_columns(damage, min_participants))
    return create_voxel_sweep(lesions, min_participants)


def _compute_scale_factors(
    lesion_sizes: np.ndarray, volume_correction: str, gram: Arrays | None
) -> np.ndarray:
    """Return the factor that multiplies each participant's damage. Dividing by 0 gives 0."""
    if gram is not None:
        squared_norms = np.diag(gram["products"])
        if volume_correction == "none":
            squared_norms = np.full(len(squared_norms), squared_norms.mean())
        return np.where(squared_norms > 1e-9, squared_norms, np.inf) ** -0.5
    if volume_correction == "dtlvc":
        return np.where(lesion_sizes > 0, lesion_sizes, np.inf) ** -0.5
    return np.ones(len(lesion_sizes))
