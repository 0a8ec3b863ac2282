"""The sparse predictor's prior, its posterior sampling, and its omnibus permutation test.

The candidate members of a network are the assessable regions, followed by the lesion size.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from lesionflow.methods.msa.sparse import sampler
from lesionflow.stats.collinearity import compute_correlations
from lesionflow.stats.corrections import compute_permutation_p_values
from lesionflow.stats.resampling import Permutations, create_rng
from lesionflow.stats.residuals import compute_covariate_basis, compute_residuals, normalise_columns

TRANSFORM_PRIOR = {"linear": 0.4, "square root": 0.2, "saturating": 0.3, "square": 0.1}
RULE_PRIOR = {"sum": 0.4, "root sum of squares": 0.3, "weakest region": 0.25, "best region": 0.05}
LOG_WEIGHT_SDS = np.array([0.1, 0.35, 0.8])  # equally probable
EMPTY_PROBABILITY = 0.5  # the prior probability of a network without members
SIZE_DECAY = 0.7  # the ratio of the prior probabilities of consecutive network sizes
MAX_MEMBERS = 25
MAX_R_SQUARED = 0.995  # bounds a score's reliability, so that a slight misfit adds no member
LESION_SIZE_ODDS = 5.0  # the prior odds of lesion size as a member, relative to a region
DRAWS_PER_CHAIN = 500


def apply_damage_transforms(damage: np.ndarray) -> np.ndarray:
    """Apply each transform of `TRANSFORM_PRIOR` to scaled `damage` (row_count, candidate_count).

    The result has shape (transform_count, candidate_count, row_count).
    """
    linear = damage.T
    saturating = np.tanh(3 * linear) / np.tanh(3)
    return np.ascontiguousarray([linear, np.sqrt(linear), saturating, linear * linear])


@dataclass(frozen=True)
class NetworkDraws:
    """Networks drawn from the posterior."""

    weights: np.ndarray  # (draw_count, candidate_count); 0 for a non-member
    forms: np.ndarray  # (draw_count, 2): the transform index and the rule index

    def compute_loads(self, transformed_damage: np.ndarray) -> np.ndarray:
        """Return the loads (draw_count, row_count) for a result of `apply_damage_transforms`."""
        loads = np.zeros((len(self.weights), transformed_damage.shape[2]))
        sampler.compute_loads(transformed_damage, self.weights, self.forms, loads)
        return loads

    @property
    def inclusion(self) -> np.ndarray:
        """Each candidate's inclusion probability, of shape (candidate_count,)."""
        return (self.weights > 0).mean(axis=0)


@dataclass(frozen=True)
class Sample:
    """The predictors of a sample of participants, who are on the first axis of each array."""

    damage: np.ndarray  # of the assessable regions
    lesion_size: np.ndarray  # lesion volume, or total damage
    covariates: np.ndarray

    def select_participants(self, mask: np.ndarray) -> "Sample":
        return Sample(self.damage[mask], self.lesion_size[mask], self.covariates[mask])

    def scale_candidates(self, other: "Sample") -> np.ndarray:
        """Return the candidates of `other` as fractions of their maxima in this sample, up to 1."""
        maxima = np.column_stack([self.damage, self.lesion_size]).max(axis=0)
        candidates = np.column_stack([other.damage, other.lesion_size])
        return np.minimum(candidates / np.maximum(maxima, 1e-300), 1)

    @cached_property
    def transformed_damage(self) -> np.ndarray:
        return apply_damage_transforms(self.scale_candidates(self))

    @cached_property
    def covariate_basis(self) -> np.ndarray:
        return compute_covariate_basis(self.covariates)

    @cached_property
    def _cumulative_swap_weights(self) -> np.ndarray:
        """Swap proposals favour correlated candidates; the constant keeps every swap possible."""
        correlations = compute_correlations(self.transformed_damage[0].T)
        swap_weights = correlations.clip(0) ** 3 + 0.3 / self.transformed_damage.shape[1]
        np.fill_diagonal(swap_weights, 0)
        return swap_weights.cumsum(axis=1)

    def build_posterior(self, deficit: np.ndarray) -> sampler.Posterior:
        """Return the sampler's target distribution for `deficit` (participant_count,).

        The evidence is that of one regressor under the g-prior mixture of Maruyama and George (2011).
        """
        exponent = (len(deficit) - self.covariate_basis.shape[1] - 2) / 2
        size_weights = SIZE_DECAY ** np.arange(min(MAX_MEMBERS, self.transformed_damage.shape[1]))
        size_prior = (1 - EMPTY_PROBABILITY) * size_weights / size_weights.sum()
        # The factor 2 normalises the prior, which allows slopes of one sign only.
        log_constant = np.log(2) + special.betaln(exponent, 1) - special.betaln(exponent, 0.5)
        form_prior = np.outer(list(TRANSFORM_PRIOR.values()), list(RULE_PRIOR.values()))
        return sampler.Posterior(
            damage=self.transformed_damage,
            basis=np.ascontiguousarray(self.covariate_basis.T),
            deficit=normalise_columns(compute_residuals(deficit, self.covariate_basis)),
            swap_weights=self._cumulative_swap_weights,
            log_size_prior=np.append(np.log(EMPTY_PROBABILITY), np.log(size_prior) + log_constant),
            log_form_prior=np.log(form_prior),
            log_weight_sds=LOG_WEIGHT_SDS,
            exponent=exponent,
            max_r_squared=MAX_R_SQUARED,
            log_lesion_size_odds=np.log(LESION_SIZE_ODDS),
        )

    def run_chain(
        self, deficit: np.ndarray, step_count: int, seed: int, chain_index: int
    ) -> tuple[NetworkDraws, float]:
        """Return one chain's draws and their mean log evidence, after `step_count // 2` of warm-up."""
        weights = np.zeros((DRAWS_PER_CHAIN, self.transformed_damage.shape[1]))
        forms = np.zeros((DRAWS_PER_CHAIN, 2), np.int64)
        rng = create_rng(seed, "networks", chain_index)
        stride = max(1, step_count // DRAWS_PER_CHAIN)
        log_evidence = sampler.run_chain(
            self.build_posterior(deficit), rng, step_count // 2, stride, weights, forms
        )
        return NetworkDraws(weights, forms), log_evidence

    def compute_omnibus_p_value(self, deficit: np.ndarray, permutations: Permutations) -> float:
        """Test the null hypothesis that no candidate affects `deficit` (participant_count,).

        The statistic is the total evidence of all single-member networks.
        """
        basis, posterior = self.covariate_basis, self.build_posterior(deficit)
        loads = self.transformed_damage.reshape(-1, len(deficit)).T
        unit_loads = normalise_columns(compute_residuals(loads, basis))

        def compute_statistic(deficits: np.ndarray) -> np.ndarray:
            r = unit_loads.T @ normalise_columns(compute_residuals(deficits, basis))
            log_evidence = -posterior.exponent * np.log1p(-MAX_R_SQUARED * r.clip(0) ** 2)
            return special.logsumexp(log_evidence, axis=0)

        null_blocks = [
            compute_statistic(posterior.deficit[permutations.generate_block(index).T])
            for index in permutations.block_indices
        ]
        observed = compute_statistic(posterior.deficit[:, None])
        return float(compute_permutation_p_values(observed, np.concatenate(null_blocks)))


def concatenate_chains(chains: list[NetworkDraws]) -> NetworkDraws:
    weights = np.vstack([chain.weights for chain in chains])
    return NetworkDraws(weights, np.vstack([chain.forms for chain in chains]))
