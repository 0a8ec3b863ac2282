"""A Metropolis-Hastings sampler over networks.

A network consists of weighted members, a transform of their damage, and a rule that combines the
transformed damage into one load per participant. The deficit is linear in the load, so a network's
evidence depends on one partial correlation. docs/methods/sparse.md describes the model, and calls a
transform a shape. In every loop, `p` is a participant index.
"""

from typing import Any, NamedTuple

import numpy as np

from lesionflow.compute.jit import jit_cached, jit_fastmath, jit_inline

SUM, ROOT_SUM_OF_SQUARES, WEAKEST, BEST = range(4)  # the rules, in the order of `RULE_PRIOR`
CURRENT, PROPOSED = range(2)  # the rows of `members`, `log_weights` and `header`
SIZE, TRANSFORM, RULE, SD_INDEX = range(4)  # the columns of `header`


class Posterior(NamedTuple):
    """The data and the prior that define the target distribution."""

    damage: np.ndarray  # (transform_count, candidate_count, participant_count)
    basis: np.ndarray  # orthonormal rows that span the intercept and the covariates
    deficit: np.ndarray  # the deficit's residual on `basis`, with unit norm
    swap_weights: np.ndarray  # (candidate_count, candidate_count), cumulative along each row
    log_size_prior: np.ndarray  # by member count; includes the constant factor of the evidence
    log_form_prior: np.ndarray  # (transform_count, rule_count)
    log_weight_sds: np.ndarray  # equally probable standard deviations of the log weights
    exponent: float  # the evidence is (1 - max_r_squared * r^2) ** -exponent
    max_r_squared: float
    log_lesion_size_odds: float  # the log prior odds of the last candidate, relative to the others


@jit_cached
def run_chain(
    posterior: Posterior,
    rng: Any,
    warm_up_steps: int,
    stride: int,
    weights: np.ndarray,
    forms: np.ndarray,
) -> float:
    """Write a draw to each row of `weights` and `forms`, and return the mean log evidence.

    `weights` (draw_count, candidate_count) must be zero on entry. `forms` has shape (draw_count, 2).
    One draw is stored every `stride` steps.
    """
    capacity = len(posterior.log_size_prior)
    members = np.zeros((2, capacity), np.int64)
    log_weights = np.zeros((2, capacity))
    header = np.zeros((2, 4), np.int64)
    load = np.empty(len(posterior.deficit))
    log_evidence = log_evidence_sum = 0.0
    for step in range(-warm_up_steps, stride * len(weights)):
        _copy_network(members, log_weights, header, CURRENT, PROPOSED)
        log_ratio = _propose_move(posterior, rng, members, log_weights, header)
        if log_ratio > -np.inf:
            new_log_evidence = _compute_log_evidence(posterior, members, log_weights, header, load)
            # Most of the warm-up is annealed, so that the chain can leave a local mode.
            inverse_temperature = 1.0
            if 4 * step <= -warm_up_steps:
                inverse_temperature = 0.05 ** ((-4 * step / warm_up_steps - 1) / 3)
            log_acceptance = log_ratio + inverse_temperature * (new_log_evidence - log_evidence)
            if log_acceptance > -rng.standard_exponential():
                _copy_network(members, log_weights, header, PROPOSED, CURRENT)
                log_evidence = new_log_evidence
        if step >= 0 and step % stride == 0:
            draw = step // stride
            for index in range(header[CURRENT, SIZE]):
                weights[draw, members[CURRENT, index]] = np.exp(log_weights[CURRENT, index])
            forms[draw, 0] = header[CURRENT, TRANSFORM]
            forms[draw, 1] = header[CURRENT, RULE]
            log_evidence_sum += log_evidence
    return log_evidence_sum / len(weights)


@jit_inline
def _copy_network(
    members: np.ndarray, log_weights: np.ndarray, header: np.ndarray, source: int, target: int
) -> None:
    for index in range(header[source, SIZE]):
        members[target, index] = members[source, index]
        log_weights[target, index] = log_weights[source, index]
    for column in range(4):
        header[target, column] = header[source, column]


@jit_inline
def _draw_index(rng: Any, count: int) -> int:
    return int(rng.random() * count)


@jit_inline
def _propose_move(
    posterior: Posterior, rng: Any, members: np.ndarray, log_weights: np.ndarray, header: np.ndarray
) -> float:
    """Modify the `PROPOSED` row, and return the log acceptance ratio without the evidence term.

    An invalid move returns -inf.
    """
    size, sd = header[PROPOSED, SIZE], posterior.log_weight_sds[header[PROPOSED, SD_INDEX]]
    move = rng.random()
    index, candidate_count = _draw_index(rng, size), len(posterior.swap_weights)
    if move < 0.25:  # add a member, with a weight from the prior
        new_member = _draw_index(rng, candidate_count)
        if size + 1 == len(posterior.log_size_prior) or _has_member(members, size, new_member):
            return -np.inf
        members[PROPOSED, size] = new_member
        log_weights[PROPOSED, size] = sd * rng.standard_normal()
        header[PROPOSED, SIZE] = size + 1
        log_prior_ratio = posterior.log_size_prior[size + 1] - posterior.log_size_prior[size]
        return log_prior_ratio + np.log(candidate_count / (candidate_count - size))
    if move > 0.92:  # redraw the transform and the rule
        transform = _draw_index(rng, len(posterior.log_form_prior))
        rule = _draw_index(rng, posterior.log_form_prior.shape[1])
        header[PROPOSED, TRANSFORM], header[PROPOSED, RULE] = transform, rule
        log_prior = posterior.log_form_prior[header[CURRENT, TRANSFORM], header[CURRENT, RULE]]
        return posterior.log_form_prior[transform, rule] - log_prior
    if move > 0.88:  # redraw the standard deviation, and rescale the log weights to it
        header[PROPOSED, SD_INDEX] = _draw_index(rng, len(posterior.log_weight_sds))
        for i in range(size):
            log_weights[PROPOSED, i] *= posterior.log_weight_sds[header[PROPOSED, SD_INDEX]] / sd
        return 0.0
    if size == 0:
        return -np.inf
    if move < 0.5:  # remove a member
        members[PROPOSED, index] = members[PROPOSED, size - 1]
        log_weights[PROPOSED, index] = log_weights[PROPOSED, size - 1]
        header[PROPOSED, SIZE] = size - 1
        log_prior_ratio = posterior.log_size_prior[size - 1] - posterior.log_size_prior[size]
        return log_prior_ratio - np.log(candidate_count / (candidate_count - size + 1))
    if move < 0.72:  # swap a member for a candidate with correlated damage
        old_member = members[PROPOSED, index]
        new_member = _find_swap_candidate(posterior.swap_weights, old_member, rng.random())
        if _has_member(members, size, new_member):
            return -np.inf
        members[PROPOSED, index] = new_member
        return np.log(
            posterior.swap_weights[old_member, -1] / posterior.swap_weights[new_member, -1]
        )
    if move < 0.85:  # perturb a log weight, with a random step size
        log_weights[PROPOSED, index] += sd * rng.standard_normal() * 2 * rng.random() ** 2
        return (log_weights[CURRENT, index] ** 2 - log_weights[PROPOSED, index] ** 2) / (2 * sd**2)
    # Redraw the standard deviation, and keep the log weights.
    header[PROPOSED, SD_INDEX] = _draw_index(rng, len(posterior.log_weight_sds))
    new_sd = posterior.log_weight_sds[header[PROPOSED, SD_INDEX]]
    log_ratio = 0.0
    for i in range(size):
        log_ratio += np.log(sd / new_sd) + log_weights[PROPOSED, i] ** 2 * (sd**-2 - new_sd**-2) / 2
    return log_ratio


@jit_inline
def _has_member(members: np.ndarray, size: int, candidate: int) -> bool:
    """Return whether the proposed network contains `candidate`."""
    is_member = False
    for index in range(size):
        is_member |= members[PROPOSED, index] == candidate
    return is_member


@jit_inline
def _find_swap_candidate(swap_weights: np.ndarray, member: int, quantile: float) -> int:
    """Return the candidate at `quantile` of the cumulative row `swap_weights[member]`, by bisection."""
    low, high, target = 0, len(swap_weights) - 1, quantile * swap_weights[member, -1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if swap_weights[member, middle] <= target else (low, middle)
    return low


@jit_inline
def _compute_log_evidence(
    posterior: Posterior,
    members: np.ndarray,
    log_weights: np.ndarray,
    header: np.ndarray,
    load: np.ndarray,
) -> float:
    """Return the proposed network's log evidence plus its lesion-size prior. `load` is overwritten."""
    size, transform = header[PROPOSED, SIZE], header[PROPOSED, TRANSFORM]
    rule = header[PROPOSED, RULE]
    if size == 0:
        return 0.0
    for index in range(size):
        member, weight = members[PROPOSED, index], np.exp(log_weights[PROPOSED, index])
        _add_member_load(load, posterior.damage, transform, member, weight, rule, index == 0)
    r_squared = _compute_r_squared(load, rule, posterior.basis, posterior.deficit)
    has_lesion_size = _has_member(members, size, len(posterior.swap_weights) - 1)
    log_prior = posterior.log_lesion_size_odds if has_lesion_size else 0.0
    if r_squared > 0:
        return log_prior - posterior.exponent * np.log(1 - posterior.max_r_squared * r_squared)
    return -np.inf


@jit_fastmath
def _add_member_load(
    load: np.ndarray,
    damage: np.ndarray,
    transform: int,
    member: int,
    weight: float,
    rule: int,
    is_first: bool,
) -> None:
    """Combine `member` into `load`. For `ROOT_SUM_OF_SQUARES`, the caller takes the square root."""
    if is_first:
        for p in range(len(load)):
            load[p] = 1e300 if rule == BEST else 0.0
    for p in range(len(load)):
        term = weight * damage[transform, member, p]
        if rule == SUM:
            load[p] += term
        elif rule == ROOT_SUM_OF_SQUARES:
            load[p] += term * term
        else:  # the maximum for WEAKEST, the minimum for BEST
            load[p] = term if (term > load[p]) == (rule == WEAKEST) else load[p]


@jit_fastmath
def _compute_r_squared(
    load: np.ndarray, rule: int, basis: np.ndarray, deficit: np.ndarray
) -> float:
    """Return the squared partial correlation of `load` and `deficit`, or 0 unless it is positive."""
    if rule == ROOT_SUM_OF_SQUARES:
        for p in range(len(load)):
            load[p] = np.sqrt(load[p])
    total_squares = dot_product = covariate_squares = 0.0
    for p in range(len(load)):
        total_squares += load[p] * load[p]
        dot_product += load[p] * deficit[p]
    for row in range(len(basis)):
        projection = 0.0
        for p in range(len(load)):
            projection += load[p] * basis[row, p]
        covariate_squares += projection * projection
    residual_squares = total_squares - covariate_squares
    if dot_product > 0 and residual_squares > 1e-9 * total_squares:
        return dot_product * dot_product / residual_squares
    return 0.0


@jit_cached
def compute_loads(
    damage: np.ndarray, weights: np.ndarray, forms: np.ndarray, out: np.ndarray
) -> None:
    """Write each draw's loads to `out` (draw_count, row_count), which must be zero on entry.

    `damage` has shape (transform_count, candidate_count, row_count).
    """
    for draw in range(len(weights)):
        transform, rule = forms[draw, 0], forms[draw, 1]
        is_first, load = True, out[draw]
        for candidate in range(weights.shape[1]):
            weight = weights[draw, candidate]
            if weight > 0:
                _add_member_load(load, damage, transform, candidate, weight, rule, is_first)
                is_first = False
        if rule == ROOT_SUM_OF_SQUARES:
            for p in range(len(load)):
                load[p] = np.sqrt(load[p])
