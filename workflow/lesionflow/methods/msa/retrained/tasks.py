"""The tasks that fit a predictor to a resampled or permuted sample, and evaluate it.

`data` holds `damage` (participant_count, region_count), the performance `y` (participant_count,)
and the score range `span` (1,).
"""

from typing import Any

import numpy as np

from lesionflow.compute.threads import map_in_threads
from lesionflow.methods.msa.games import CoalitionDesign, enumerate_states
from lesionflow.methods.msa.retrained.predictors import fit_predictor
from lesionflow.stats.corrections import compute_standardised_fwer_p_values
from lesionflow.stats.resampling import create_rng, draw_replicate_counts, generate_permutations
from lesionflow.utils.typing import Arrays

MAX_PREDICTED_STATES = 2**14  # a larger complete set is replaced by this many random states


def refit_predictor(
    data: Arrays,
    options: dict[str, Any],
    game: dict[str, Any],
    scheme: str,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Compute Shapley values for replicates or permutations `start` to `stop - 1`.

    `scheme` is `bootstrap`, `jackknife`, `permutation`, or `sample` for the unchanged data. `game`
    holds the arguments of `CoalitionDesign`. The result has the arrays of `compute_shapley_values`,
    each with a new first axis of length `stop - start`.
    """
    damage, y, span = data["damage"], data["y"], float(data["span"][0])
    seed, participant_count = options["seed"], len(y)
    design = CoalitionDesign(damage.shape[1], seed=seed, **game)
    permutations = None
    if scheme == "permutation":
        permutations = generate_permutations(seed, participant_count, start, stop)

    def compute_values(index: int) -> dict[str, np.ndarray]:
        rows = np.arange(participant_count)
        if scheme in ("bootstrap", "jackknife"):
            rows = rows.repeat(draw_replicate_counts(scheme, seed, participant_count, index))
        score_rows = rows if permutations is None else permutations[index - start]
        predictor = fit_predictor(damage[rows], y[score_rows], span, options)
        return design.compute_shapley_values(predictor.evaluate_states)

    results = map_in_threads(compute_values, range(start, stop), threads, f"Refits ({scheme})")
    return {key: np.array([result[key] for result in results]) for key in results[0]}


def cross_validate_predictor(
    data: Arrays,
    options: dict[str, Any],
    omitted_region: int | None,
    start: int,
    stop: int,
    threads: int,
) -> Arrays:
    """Predict participants `start` to `stop - 1`, each from a predictor fitted to the others.

    The damage column `omitted_region`, if any, is removed. `predicted` has shape (stop - start,).
    """
    damage, y, span = data["damage"], data["y"], float(data["span"][0])
    if omitted_region is not None:
        damage = np.delete(damage, omitted_region, axis=1)

    def predict_participant(index: int) -> float:
        training_mask = np.arange(len(y)) != index
        predictor = fit_predictor(damage[training_mask], y[training_mask], span, options)
        return predictor.predict(predictor.to_activity(damage[[index]]))[0]

    predicted = map_in_threads(predict_participant, range(start, stop), threads, "Leave-one-out")
    return {"predicted": np.array(predicted, float)}


def predict_complete_set(data: Arrays, options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return all binary states (state_count, region_count) and their predicted performance."""
    region_count = data["damage"].shape[1]
    predictor = fit_predictor(data["damage"], data["y"], float(data["span"][0]), options)
    if 2**region_count <= MAX_PREDICTED_STATES:
        intact_mask = enumerate_states(region_count)
    else:
        rng = create_rng(options["seed"], "states")
        intact_mask = rng.random((MAX_PREDICTED_STATES, region_count)) < 0.5
    return intact_mask, predictor.evaluate_states(intact_mask.astype(float))


def compute_corrected_p_values(
    values: np.ndarray, null_values: np.ndarray, is_assessable: np.ndarray
) -> np.ndarray:
    """Return max-statistic p-values of `values` (region_count,); NaN unless `is_assessable`.

    `null_values` has shape (permutation_count, region_count).
    """
    p_values = np.full(len(values), np.nan)
    p_values[is_assessable] = compute_standardised_fwer_p_values(
        values[is_assessable], null_values[:, is_assessable]
    )
    return p_values


def detect_regions(
    y: np.ndarray, data: Arrays, permutations: int, alpha: float, threads: int, **refit_args: Any
) -> Arrays:
    """Test each region for each column of `y` (participant_count, score_count); see `DetectorSpec`."""

    def analyse_score(scores: np.ndarray) -> np.ndarray:
        # A classifier needs few classes, so scores are rounded to 21 levels, like a clinical scale.
        rounded_scores = (scores * 20).round() / 20
        score_data = {"damage": data["damage"], "y": rounded_scores, "span": np.ones(1)}

        def compute_values(scheme: str, count: int) -> np.ndarray:
            return refit_predictor(
                score_data, scheme=scheme, start=0, stop=count, threads=1, **refit_args
            )["values"]

        values = compute_values("sample", 1)[0]
        null_values = compute_values("permutation", permutations)
        p_values = compute_corrected_p_values(values, null_values, data["assessable"])
        return np.array([values, p_values])

    values, p_values = np.stack(map_in_threads(analyse_score, list(y.T), threads), axis=2)
    return {"evidence": values, "detected": (p_values <= alpha) & (values > 0)}
