"""The sparse predictor's tasks: sampling to convergence, Shapley values, detection and accuracy."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lesionflow.compute.threads import map_in_threads
from lesionflow.methods.msa import games
from lesionflow.methods.msa.diagnostics import compute_localization_index
from lesionflow.methods.msa.sparse.model import (
    NetworkDraws,
    Sample,
    apply_damage_transforms,
    concatenate_chains,
)
from lesionflow.stats.resampling import Permutations, assign_folds, create_rng
from lesionflow.stats.residuals import compute_residuals
from lesionflow.utils.typing import Arrays

CHAIN_COUNT = 4
MAX_DOUBLINGS = 3
MAX_MC_ERROR = 0.05  # of an inclusion probability, for convergence
MAX_LOG_EVIDENCE_GAP = 12.0  # a chain this far below the best chain is in a negligible mode
MAX_EXPECTED_FALSE_POSITIVES = 1.5
HIGH_INCLUSION = 0.75  # above it, a region is exempt from the limit on expected false positives
MAX_EXACT_MEMBERS = 11  # the Shapley values of a larger network are estimated from orderings
ORDERING_COUNT = 200


@dataclass(frozen=True)
class SparseFit:
    """The posterior draws for one score."""

    sample: Sample
    deficit: np.ndarray  # negated performance, so that damage increases it
    draws: NetworkDraws
    mc_error: float  # the maximum Monte Carlo error of an inclusion probability
    step_count: int

    def estimate_slopes(self, rng: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the slopes of deficit on load (draw_count,) and the loads (draw_count, participant_count).

        The slopes are least-squares estimates or, given `rng`, samples from their posterior.
        """
        loads = self.draws.compute_loads(self.sample.transformed_damage)
        basis = self.sample.covariate_basis
        x, y = compute_residuals(loads.T, basis), compute_residuals(self.deficit, basis)
        sums_of_squares = np.square(x).sum(axis=0)
        sums_of_squares[sums_of_squares == 0] = np.inf  # an empty network has slope 0
        slopes = y @ x / sums_of_squares
        if rng:
            degrees_of_freedom = len(y) - basis.shape[1] - 1
            residual_variances = np.maximum(y @ y - slopes * (y @ x), 0) / degrees_of_freedom
            standard_errors = np.sqrt(residual_variances / sums_of_squares)
            t_values = rng.standard_t(degrees_of_freedom, len(slopes))
            slopes = np.abs(slopes + standard_errors * t_values)
        return slopes, loads

    def predict(self, test_sample: Sample) -> np.ndarray:
        """Return the posterior mean performance of each participant in `test_sample`."""
        slopes, loads = self.estimate_slopes()
        residual_deficit = self.deficit - slopes @ loads / len(slopes)
        coefficients = np.linalg.lstsq(_build_design_matrix(self.sample), residual_deficit)[0]
        test_damage = apply_damage_transforms(self.sample.scale_candidates(test_sample))
        lesion_deficit = slopes @ self.draws.compute_loads(test_damage) / len(slopes)
        return -(_build_design_matrix(test_sample) @ coefficients + lesion_deficit)

    def compute_shapley_values(self, span: float, seed: int) -> np.ndarray:
        """Return each draw's Shapley values, of shape (draw_count, region_count).

        Predictions are clipped to the range 0 to `span`. The value of the lesion size is divided
        equally among the regions.
        """
        rng, weights = create_rng(seed, "network values"), self.draws.weights
        slopes, loads = self.estimate_slopes(rng)
        intact_scores = slopes * loads.mean(axis=1) - self.deficit.mean()
        values, sizes = np.zeros_like(weights), np.count_nonzero(weights, axis=1)
        # Networks of equal size share their states, so each size is one vectorised game.
        for size in np.unique(sizes[sizes > 0]):
            rows = np.flatnonzero(sizes == size)
            members = np.nonzero(weights[rows])[1].reshape(-1, size)
            intact_mask, state_weights = _create_game_states(size, rng)
            member_draws = NetworkDraws(weights[rows[:, None], members], self.draws.forms[rows])
            state_loads = member_draws.compute_loads(apply_damage_transforms(1.0 - intact_mask))
            scores = intact_scores[rows, None] - slopes[rows, None] * state_loads
            values[rows[:, None], members] = scores.clip(0, span) @ state_weights
        return values[:, :-1] + values[:, -1:] / (values.shape[1] - 1)


def fit_networks(
    sample: Sample,
    y: np.ndarray,
    step_count: int,
    seed: int,
    threads: int = 1,
    max_doublings: int = MAX_DOUBLINGS,
) -> SparseFit:
    """Sample networks for the performance `y` (participant_count,).

    The chains are rerun with twice the steps until they converge, at most `max_doublings` times.
    """
    for chain_length in step_count * 2 ** np.arange(max_doublings + 1):
        run_chain = partial(sample.run_chain, -y, int(chain_length), seed)
        results = map_in_threads(run_chain, range(CHAIN_COUNT), threads)
        threshold = max(log_evidence for _, log_evidence in results) - MAX_LOG_EVIDENCE_GAP
        chains = [draws for draws, log_evidence in results if log_evidence > threshold]
        mc_error = _compute_mc_error(chains)
        if mc_error <= MAX_MC_ERROR:
            break
    return SparseFit(sample, -y, concatenate_chains(chains), mc_error, int(chain_length))


def fit_sparse_predictor(
    data: Arrays, scores: Arrays, options: dict[str, Any], threads: int
) -> Arrays:
    """Fit and cross-validate the sparse predictor for each column of `scores["y"]`.

    Each key of the result is `<score index>/<name>`, for these names:

    - `members` (draw_count, candidate_count) and `forms` (draw_count, 2): the drawn networks.
    - `values` (4, region_count): the Shapley values' mean, SD and credible limits.
    - `predicted` (participant_count,): the cross-validated performance.
    - `scalars` (3,): the omnibus p-value, the Monte Carlo error and the step count.
    """
    sample, score_count = _create_sample(data), scores["y"].shape[1]
    threads_per_score = 1 if score_count >= threads else threads

    def analyse_score(index: int) -> dict[str, np.ndarray]:
        y, span, seed = scores["y"][:, index], scores["span"][index], options["seed"]
        fit = fit_networks(sample, y, options["steps"], seed, threads_per_score)
        values = fit.compute_shapley_values(span, seed)
        tail_probability = options["alpha"] / 2
        limits = np.quantile(values, [tail_probability, 1 - tail_probability], axis=0)
        arrays = {
            "members": fit.draws.weights > 0,
            "forms": fit.draws.forms,
            "values": np.vstack([values.mean(axis=0), values.std(axis=0), *limits]),
            "predicted": _cross_validate(sample, y, options, threads_per_score).clip(0, span),
            "scalars": np.array([_compute_p_value(fit, options), fit.mc_error, fit.step_count]),
        }
        return {f"{index}/{name}": array for name, array in arrays.items()}

    results = map_in_threads(
        analyse_score, range(score_count), threads // threads_per_score, "Networks"
    )
    return {key: array for result in results for key, array in result.items()}


def detect_regions(y: np.ndarray, data: Arrays, options: dict[str, Any], threads: int) -> Arrays:
    """Test each region for each column of `y` (participant_count, score_count); see `DetectorSpec`."""
    sample, is_assessable = _create_sample(data), data["assessable"]
    inclusion, values = np.zeros((2, len(is_assessable), y.shape[1]))

    def analyse_score(index: int) -> float:
        fit = fit_networks(sample, y[:, index], options["steps"], options["seed"])
        inclusion[is_assessable, index] = fit.draws.inclusion[:-1]
        values[is_assessable, index] = fit.compute_shapley_values(1.0, options["seed"]).mean(axis=0)
        # The permutation test is skipped if no region could be detected.
        exceeds_threshold = inclusion[:, index].max() > options["inclusion"]
        return _compute_p_value(fit, options) if exceeds_threshold else 1.0

    p_values = np.array(map_in_threads(analyse_score, range(y.shape[1]), threads, "Networks"))
    return {
        "evidence": inclusion,
        "probability": inclusion,
        "detected": select_regions(inclusion, p_values, data["testable"][:, None], options),
        "localization": compute_localization_index(
            values - values.mean(axis=0), np.maximum(values.sum(axis=0), 1e-300)
        ),
    }


def select_regions(
    inclusion: np.ndarray, p_values: Any, is_testable: np.ndarray, options: dict[str, Any]
) -> np.ndarray:
    """Return the mask of detected regions, in the shape of `inclusion` (region_count, ...).

    Regions are selected by descending inclusion probability, until the expected number of false
    positives exceeds its limit. None is selected unless the omnibus p-value is at most alpha.
    """
    is_eligible = (inclusion > options["inclusion"]) & is_testable
    # Each region's sum includes its ties, so that tied regions are selected together.
    ranks_at_or_above = is_eligible & (inclusion >= inclusion[:, None])
    expected_false_positives = np.where(ranks_at_or_above, 1 - inclusion, 0.0).sum(axis=1)
    is_within_limit = expected_false_positives <= MAX_EXPECTED_FALSE_POSITIVES
    is_significant = p_values <= options["alpha"]
    return is_eligible & (is_within_limit | (inclusion > HIGH_INCLUSION)) & is_significant


def _create_sample(data: Arrays) -> Sample:
    return Sample(data["damage"][:, data["assessable"]], data["lesion_size"], data["covariates"])


def _build_design_matrix(sample: Sample) -> np.ndarray:
    return np.column_stack([np.ones(len(sample.damage)), sample.covariates])


def _compute_mc_error(chains: list[NetworkDraws]) -> float:
    """Return the maximum standard error of an inclusion probability; 1 for a single chain."""
    if len(chains) < 2:
        return 1.0
    inclusion = np.array([chain.inclusion for chain in chains])
    return float(inclusion.std(axis=0, ddof=1).max() / np.sqrt(len(chains)))


def _compute_p_value(fit: SparseFit, options: dict[str, Any]) -> float:
    permutations = Permutations(options["seed"], len(fit.deficit), options["permutations"])
    return fit.sample.compute_omnibus_p_value(fit.deficit, permutations)


def _cross_validate(
    sample: Sample, y: np.ndarray, options: dict[str, Any], threads: int
) -> np.ndarray:
    folds = assign_folds(options["seed"], len(y), options["folds"])
    step_count = options["steps"] // 4  # predictions converge faster than inclusion probabilities
    predicted = np.empty(len(y))

    def predict_fold(test_mask: np.ndarray) -> None:
        training_sample = sample.select_participants(~test_mask)
        fit = fit_networks(
            training_sample, y[~test_mask], step_count, options["seed"], max_doublings=0
        )
        predicted[test_mask] = fit.predict(sample.select_participants(test_mask))

    test_masks = [folds == fold for fold in np.unique(folds)]
    map_in_threads(predict_fold, test_masks, threads, "Cross-validation")
    return predicted


def _create_game_states(member_count: int, rng: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the states and their Shapley coefficients, both (state_count, member_count)."""
    if member_count <= MAX_EXACT_MEMBERS:
        intact_mask = games.enumerate_states(member_count)
        return intact_mask, games.compute_exact_weights(intact_mask)
    orderings = rng.permuted(np.tile(np.arange(member_count), (ORDERING_COUNT, 1)), axis=1)
    return games.compute_ordering_weights(orderings)
