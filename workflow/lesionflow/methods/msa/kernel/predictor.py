"""The kernel predictor of Ofir-Geva et al. (2022), section 2.1.3, as their toolbox defines it.

Predictions are linear in the scores, so a predictor is an operator: a matrix with a column per
participant and a last column for the intact pseudo-subject. The fully lesioned pseudo-subject has
zero activity and a score of 0, so it contributes to no sum. Activity is 1 minus scaled damage.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Kernel:
    """The predictor's training damage and settings.

    `damage` holds fractions, of shape (participant_count, region_count). A `sample` argument
    indexes its rows.
    """

    damage: np.ndarray
    b: float = 15.0
    cap: float | None = None
    scaling: str = "max"

    def get_scaled_damage(self, sample: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return every participant's damage, scaled by the regional maxima within `sample`."""
        return self.scale_damage(self.damage, sample)

    def scale_damage(
        self, damage: np.ndarray, sample: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return `damage` (row_count, region_count), scaled by the regional maxima within `sample`."""
        if self.scaling == "none":
            return damage
        max_damage = self.damage[sample].max(axis=0)
        if self.scaling == "rounded":
            damage, max_damage = _round_to_tenths(damage), _round_to_tenths(max_damage)
        return np.minimum(damage / np.where(max_damage > 0, max_damage, np.inf), 1.0)

    def compute_leave_one_out_operator(self) -> np.ndarray:
        """Return the operator whose row `i` predicts participant `i` from the other participants.

        It has shape (participant_count, participant_count + 1).
        """
        training_masks = ~np.eye(len(self.damage), dtype=bool)
        activity = 1 - self.get_scaled_damage()
        operator = self._compute_weights(activity, activity, training_masks)
        # Omitting a participant who has a region's maximum damage changes the scaling.
        for participant in set(self.damage.argmax(axis=0)):
            training_mask = training_masks[participant]
            state = 1 - self.get_scaled_damage(training_mask)[[participant]]
            operator[participant] = self.compute_operator(state, training_mask)[0]
        return operator

    def compute_operator(self, states: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the operator that predicts `states`, of shape (state_count, participant_count + 1).

        `states` holds activity, of shape (state_count, region_count). `counts` is each participant's
        multiplicity in the training sample. The engine is much faster for all coalitions of a depth.
        """
        sample = np.flatnonzero(counts)
        activity = 1 - self.scale_damage(self.damage[sample], sample)
        operator = np.zeros((len(states), len(counts) + 1))
        operator[:, [*sample, -1]] = self._compute_weights(states, activity, counts[sample])
        return operator

    def compute_game_operator(self, states: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return `compute_operator`, except that the intact state has the best score by definition."""
        operator = self.compute_operator(states, counts)
        operator[states.all(axis=1)] = np.arange(operator.shape[1]) == len(counts)
        return operator

    def _compute_weights(
        self, states: np.ndarray, activity: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        activity = np.vstack([activity, np.ones(activity.shape[1])])
        # The squared distances omit |state|^2, which is constant within a row and cancels.
        distances = states @ (-2 * activity.T)
        distances += np.square(activity).sum(axis=1)
        if self.cap is not None:
            max_distances = self.cap - np.square(states).sum(axis=1, keepdims=True)
            np.minimum(distances, max_distances, out=distances)
        with np.errstate(divide="ignore"):
            distances[:, :-1] -= np.log(counts, dtype=float) / self.b
        distances -= distances.min(axis=1, keepdims=True)
        weights = np.exp(np.multiply(distances, -self.b, out=distances), out=distances)
        weighted_activity = activity.T @ weights.T
        total_activity, max_activity = weighted_activity.sum(axis=0), weighted_activity.max(axis=0)
        # If only fully lesioned participants have weight, the prediction is 0.
        is_degenerate = max_activity < 1e-280
        total_activity[is_degenerate] = max_activity[is_degenerate] = np.inf
        weights *= np.minimum(states.sum(axis=1) / total_activity, 1 / max_activity)[:, None]
        return weights


def _round_to_tenths(fractions: np.ndarray) -> np.ndarray:
    """Return the number of tenths. Halves round up as in MATLAB, even after an inexact `/ 100`."""
    return np.floor(fractions * 10 + (0.5 + 1e-9))
