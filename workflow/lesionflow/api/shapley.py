"""Shapley values of a game that the caller supplies."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.api.arguments import check_integer, check_keywords
from lesionflow.api.results import ShapleyResult
from lesionflow.core.result import Result
from lesionflow.exceptions import InputError
from lesionflow.methods.msa.games import ORDERING_BATCH_COUNT, CoalitionDesign

MAX_STATES = 2**30
BatchedGame = Callable[[np.ndarray], np.ndarray]


@check_keywords
def shapley(
    value: Callable[..., Any] | pd.DataFrame,
    players: Sequence[Hashable] | None = None,
    *,
    score: str = "score",
    depth: int | None = None,
    orderings: int | None = None,
    interactions: bool = False,
    batched: bool = False,
    seed: int = 0,
) -> ShapleyResult:
    """Compute exact, bounded or estimated Shapley values of a game, and pairwise interactions.

    Parameters
    ----------
    value
        A function from the frozenset of intact players to the outcome. It may instead be a complete
        table, with a column per player (1 for intact, 0 for lesioned) and the column `score`.
    players
        The players' names. For a table, by default all columns other than `score`.
    score
        The table's column of outcomes.
    depth
        The maximum number of players lesioned at once. By default the values are exact.
    orderings
        The number of random orderings from which to estimate the values, in place of `depth`.
    interactions
        Whether to compute each pair's interaction, which is positive for synergy. It needs exact values.
    batched
        Whether `value` takes an array with a row of 0 and 1 per state, and returns an outcome per row.
    seed
        The seed of the random orderings.

    Returns
    -------
    ShapleyResult
        The tables `regions` and `interactions`, and the sum of the values in ``summary["gap"]``.

    Raises
    ------
    InputError
        If an argument is invalid, or the game has more than 2**30 states to evaluate.

    References
    ----------
    Zavaglia et al. (2015).

    Examples
    --------
    >>> lesionflow.shapley(lambda intact: float({"A", "B"} <= intact), ["A", "B", "C"]).regions
    """
    names = _list_players(value, players, score)
    _check_design(len(names), depth, orderings, interactions)
    design = CoalitionDesign(
        len(names), depth, orderings, interactions, check_integer("seed", seed, 0)
    )
    if design.state_count > MAX_STATES:
        raise InputError(
            f"the game has {design.state_count:.1e} states to evaluate, and the limit is {MAX_STATES:.0e}. "
            "Set depth or orderings."
        )
    arrays = design.compute_shapley_values(_create_game(value, names, score, batched))
    columns = {"region": names, "shapley": arrays["values"], "mc_error": arrays["mc_error"]}
    tables = {"regions": pd.DataFrame(columns)}
    if interactions:
        tables["interactions"] = pd.DataFrame(arrays["interactions"], names, names)
    return ShapleyResult.from_result(Result({"gap": float(arrays["values"].sum())}, tables))


def _list_players(value: Any, players: Any, score: str) -> list[Hashable]:
    if not isinstance(value, pd.DataFrame) and not callable(value):
        raise InputError(f"value must be a function or a DataFrame; got {type(value).__name__}.")
    if players is None and isinstance(value, pd.DataFrame):
        players = [column for column in value if column != score]
    if not isinstance(players, Iterable):
        raise InputError(f"players must be a list of names; got {players!r}.")
    names = list(players)
    if len(names) < 2:
        raise InputError(f"players must contain at least 2 names; got {len(names)}.")
    if not all(isinstance(name, Hashable) for name in names) or len(set(names)) < len(names):
        raise InputError(f"players must be distinct names; got {names!r}.")
    return names


def _check_design(player_count: int, depth: Any, orderings: Any, interactions: bool) -> None:
    if depth is not None and depth not in range(1, player_count + 1):
        raise InputError(
            f"depth must be between 1 and {player_count} (the number of players); got {depth!r}."
        )
    if orderings is not None:
        check_integer("orderings", orderings, ORDERING_BATCH_COUNT)
    if (depth is not None) + (orderings is not None) + bool(interactions) > 1:
        raise InputError(
            "depth, orderings and interactions are mutually exclusive; got "
            f"{depth=}, {orderings=}, {interactions=}."
        )


def _create_game(value: Any, names: list[Hashable], score: str, batched: bool) -> BatchedGame:
    if isinstance(value, pd.DataFrame):
        if batched:
            raise InputError("batched does not apply to a table. Remove it.")
        return _create_table_game(value, names, score)
    if score != "score":
        raise InputError("score does not apply to a function. Remove it.")

    def evaluate_states(states: np.ndarray) -> np.ndarray:
        coalitions = (frozenset(compress(names, is_intact)) for is_intact in states)
        return np.array(list(map(value, coalitions)), float)

    return value if batched else evaluate_states


def _create_table_game(table: pd.DataFrame, names: list[Hashable], score: str) -> BatchedGame:
    if not {score, *names} <= set(table) or not table[names].isin([0, 1]).all(axis=None):
        raise InputError(
            f"the table needs a column of 0 and 1 for each player, and the column {score!r}."
        )
    bits, state_count = 2.0 ** np.arange(len(names)), 2 ** len(names)
    indices = table[names].to_numpy(float) @ bits
    if len(table) != state_count or len(set(indices)) < len(table) or table[score].isna().any():
        raise InputError(f"the table needs one score for each of the {state_count:,} combinations.")
    outcomes = table[score].to_numpy(float)[indices.argsort()]
    return lambda states: outcomes[(states @ bits).astype(int)]
