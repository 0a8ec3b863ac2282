"""Shapley values of an arbitrary game, as weighted sums of the outcomes of its states.

A state is a row with an entry per player: 1 (True) if intact and 0 (False) if lesioned.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from lesionflow.compute.sharding import split_range
from lesionflow.methods.msa.coalitions import count_coalitions
from lesionflow.methods.msa.shapley import compute_depth_weights
from lesionflow.stats.resampling import create_rng

STATE_BATCH_SIZE = 2048  # states per call of the game
MAX_CACHED_ELEMENTS = 12e6  # a design with more states times players is regenerated for each game
ORDERING_BATCH_COUNT = 10  # the variance between batches of orderings gives the Monte Carlo error


def enumerate_states(player_count: int, start: int = 0, stop: int | None = None) -> np.ndarray:
    """Return states `start` to `stop - 1` as booleans, of shape (state_count, player_count).

    Player `i` is intact in state `n` if bit `i` of `n` is set. The default is every state.
    """
    indices = np.arange(start, 2**player_count if stop is None else stop)
    return (indices[:, None] >> np.arange(player_count) & 1).astype(bool)


def compute_exact_weights(intact_mask: np.ndarray) -> np.ndarray:
    """Return the coefficient of each state's outcome in each player's exact Shapley value.

    `intact_mask` and the result have shape (state_count, player_count).
    """
    player_count, intact_counts = intact_mask.shape[1], intact_mask.sum(axis=1)
    # The weight of a marginal contribution to a coalition, by the coalition's size.
    size_weights = 1 / (player_count * special.comb(player_count - 1, np.arange(player_count)))
    intact_weights = np.append(0, size_weights)[intact_counts, None]
    lesioned_weights = -np.append(size_weights, 0)[intact_counts, None]
    return np.where(intact_mask, intact_weights, lesioned_weights)


def compute_ordering_weights(orderings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the states obtained by adding players in each ordering, and their coefficients.

    `orderings` has shape (ordering_count, player_count). Both results have shape
    (ordering_count * (player_count + 1), player_count).
    """
    ordering_count, player_count = orderings.shape
    positions = orderings.argsort(axis=1)[:, None, :]
    intact_counts = np.arange(player_count + 1)[:, None]
    is_last_added, is_next_added = positions == intact_counts - 1, positions == intact_counts
    weights = (is_last_added.astype(float) - is_next_added) / ordering_count
    return (positions < intact_counts).reshape(-1, player_count), weights.reshape(-1, player_count)


def compute_bounded_weights(intact_mask: np.ndarray, depth: int) -> np.ndarray:
    """Return the coefficient of each state's outcome in each player's bounded Shapley value.

    The value depends on the states with at most `depth` lesioned players, and on the fully lesioned
    state. `intact_mask` and the result have shape (state_count, player_count).
    """
    player_count, lesioned_counts = intact_mask.shape[1], (~intact_mask).sum(axis=1)
    depth_weights = compute_depth_weights(player_count, [depth])[0]
    padded_weights = np.concatenate([[0], depth_weights, np.zeros(player_count)])
    weights = np.where(intact_mask, 0.0, padded_weights[lesioned_counts, None])
    # The equal share is (intact outcome - fully lesioned outcome) / player_count.
    share_signs = (lesioned_counts == 0).astype(float) - (lesioned_counts == player_count)
    return weights - weights.mean(axis=1, keepdims=True) + share_signs[:, None] / player_count


def compute_interactions(intact_mask: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return these states' terms of each pair's interaction (Zavaglia et al. 2015, equation 2).

    `intact_mask` has shape (state_count, player_count), `outcomes` (state_count,) and the result
    (player_count, player_count). An interaction is positive for synergy and negative for redundancy.
    """
    player_count, intact_counts = intact_mask.shape[1], intact_mask.sum(axis=1)
    states = intact_mask.astype(float)
    coalition_counts = special.comb(player_count - 2, np.arange(player_count - 1))
    size_weights = np.concatenate([[0, 0], 1 / ((player_count - 1) * coalition_counts), [0, 0]])
    # Each state's weighted outcome, by how many players of the pair are intact.
    neither, single, both = (size_weights[intact_counts + shift] * outcomes for shift in (2, 1, 0))
    linear_terms = -(single + neither) @ states
    quadratic_terms = (states.T * (both + 2 * single + neither)) @ states
    interactions = neither.sum() + linear_terms[:, None] + linear_terms + quadratic_terms
    return interactions * (1 - np.eye(player_count))


class StateBatch(NamedTuple):
    """The states of one call of the game."""

    ordering_batch: int  # below ORDERING_BATCH_COUNT; 0 unless orderings are sampled
    states: np.ndarray  # (state_count, player_count), as floats
    weights: np.ndarray  # (state_count, player_count): the coefficients of the outcomes


@dataclass(frozen=True)
class CoalitionDesign:
    """The states to evaluate: all, those with up to `depth` lesioned players, or sampled orderings."""

    player_count: int
    depth: int | None = None
    orderings: int | None = None
    interactions: bool = False
    seed: int = 0

    @property
    def state_count(self) -> float:
        """The number of states, limited to 1e200 so that it converts to a float."""
        if self.orderings:
            return self.orderings * (self.player_count + 1)
        coalition_count = count_coalitions(self.player_count, self.depth or self.player_count)
        return float(min(2 + coalition_count, 10**200))

    def compute_shapley_values(
        self, evaluate_states: Callable[[np.ndarray], np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Return the game's Shapley `values` and their `mc_error`, of shape (player_count, ...).

        `evaluate_states` maps (state_count, player_count) states to (state_count, ...) outcomes.
        With `orderings`, `batch_values` holds the estimate from each batch of orderings. With
        `interactions`, the key `interactions` holds a (player_count, player_count) matrix.
        """
        batch_sums: list[Any] = [0.0] * ORDERING_BATCH_COUNT
        interactions = np.zeros((self.player_count, self.player_count))
        for batch_index, states, weights in self._get_batches():
            outcomes = evaluate_states(states)
            batch_sums[batch_index] = batch_sums[batch_index] + weights.T @ outcomes
            if self.interactions:
                interactions += compute_interactions(states > 0, outcomes)
        result = {"values": sum(batch_sums), "mc_error": 0 * batch_sums[0]}
        if self.orderings:
            batch_values = ORDERING_BATCH_COUNT * np.array(batch_sums)
            result["batch_values"] = batch_values
            result["mc_error"] = batch_values.std(axis=0, ddof=1) / np.sqrt(ORDERING_BATCH_COUNT)
        if self.interactions:
            result["interactions"] = interactions
        return result

    def _get_batches(self) -> Iterable[StateBatch]:
        if self.state_count * self.player_count <= MAX_CACHED_ELEMENTS:
            return self._cached_batches
        return self._generate_batches()

    @cached_property
    def _cached_batches(self) -> list[StateBatch]:
        return list(self._generate_batches())

    def _generate_batches(self) -> Iterator[StateBatch]:
        if self.orderings:
            return _generate_ordering_batches(self.player_count, self.orderings, self.seed)
        if self.depth and self.depth < self.player_count:
            return _generate_bounded_batches(self.player_count, self.depth)
        return _generate_exact_batches(self.player_count)


def _generate_ordering_batches(
    player_count: int, ordering_count: int, seed: int
) -> Iterator[StateBatch]:
    identity = np.tile(np.arange(player_count), (ordering_count, 1))
    all_orderings = create_rng(seed, "orderings").permuted(identity, axis=1)
    orderings_per_call = max(1, STATE_BATCH_SIZE // player_count)
    for batch_index, orderings in enumerate(np.array_split(all_orderings, ORDERING_BATCH_COUNT)):
        for start, stop in split_range(0, len(orderings), orderings_per_call):
            intact_mask, weights = compute_ordering_weights(orderings[start:stop])
            weights = weights * (stop - start) / len(orderings) / ORDERING_BATCH_COUNT
            yield StateBatch(batch_index, intact_mask.astype(float), weights)


def _generate_exact_batches(player_count: int) -> Iterator[StateBatch]:
    for start, stop in split_range(0, 2**player_count, STATE_BATCH_SIZE):
        intact_mask = enumerate_states(player_count, start, stop)
        yield StateBatch(0, intact_mask.astype(float), compute_exact_weights(intact_mask))


def _generate_bounded_batches(player_count: int, depth: int) -> Iterator[StateBatch]:
    for lesioned_count in [*range(depth + 1), player_count]:
        coalitions = combinations(range(player_count), lesioned_count)
        while batch := list(islice(coalitions, STATE_BATCH_SIZE)):
            lesioned_indices = np.array(batch, int).reshape(len(batch), lesioned_count)
            intact_mask = np.ones((len(batch), player_count), bool)
            np.put_along_axis(intact_mask, lesioned_indices, False, axis=1)
            weights = compute_bounded_weights(intact_mask, depth)
            yield StateBatch(0, intact_mask.astype(float), weights)
