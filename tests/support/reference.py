"""Unoptimised reference implementations, written directly from the methods' definitions."""

from itertools import combinations
from math import factorial

import numpy as np


def compute_activity(damage, scaling="max"):
    """Return 1 minus the scaled `damage`, of shape (participant_count, region_count)."""
    if scaling == "rounded":
        damage = np.floor(np.round(damage * 10, 8) + 0.5)
    if scaling != "none":
        max_damage = damage.max(axis=0)
        damage = np.divide(damage, max_damage, out=np.zeros_like(damage), where=max_damage > 0)
    return 1 - damage


def predict_scores(states, activity, scores, best_score, b=15.0, cap=None):
    """Return the kernel prediction for each row of `states`, using both pseudo-subjects."""
    region_count = activity.shape[1]
    activity = np.vstack([activity, np.zeros(region_count), np.ones(region_count)])
    activity = activity.astype(np.longdouble)
    y = np.append(scores, [0, best_score])
    distances = ((states[:, None] - activity[None]) ** 2).sum(axis=2)
    weights = np.exp(-b * (distances if cap is None else np.minimum(distances, cap)))
    weighted_activity = weights @ activity
    scale = np.minimum(
        states.sum(axis=1) / weighted_activity.sum(axis=1), 1 / weighted_activity.max(axis=1)
    )
    return (scale * (weights @ y)).astype(float)


def enumerate_states(region_count, depth):
    """Return every state with `depth` lesioned regions, of shape (state_count, region_count)."""
    lesioned_indices = np.array(list(combinations(range(region_count), depth)))
    states = np.ones((len(lesioned_indices), region_count))
    np.put_along_axis(states, lesioned_indices, 0, axis=1)
    return states


def compute_bounded_shapley(damage, scores, best_score, depth, b=15.0, cap=None, scaling="max"):
    """Return the kernel predictor's Shapley values at perturbation depth `depth`."""
    activity, region_count = compute_activity(damage, scaling), damage.shape[1]
    potential = np.zeros(region_count)
    for lesioned_count in range(1, depth + 1):
        states = enumerate_states(region_count, lesioned_count)
        mean_outcomes = np.zeros(region_count)
        if lesioned_count < region_count:
            outcomes = predict_scores(states, activity, scores, best_score, b, cap)
            mean_outcomes = outcomes @ states / states.sum(axis=0)
        potential += mean_outcomes / lesioned_count
    potential -= mean_outcomes / region_count
    return best_score / region_count + potential - potential.mean()


def compute_exact_shapley(game, player_count):
    """Return the values by Shapley's formula. `game` maps a set of intact players to an outcome."""
    values = np.zeros(player_count)
    for player in range(player_count):
        other_players = [other for other in range(player_count) if other != player]
        for size in range(player_count):
            weight = factorial(size) * factorial(player_count - size - 1) / factorial(player_count)
            for coalition in combinations(other_players, size):
                values[player] += weight * (game({*coalition, player}) - game(set(coalition)))
    return values
