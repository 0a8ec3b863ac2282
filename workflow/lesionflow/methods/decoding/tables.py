"""The tables and maps of a decoding analysis, from the results of its tasks.

Detection uses one maximum statistic over all feature spaces and voxels. Each secondary test is
corrected within its own family, and its p-value is bounded below by the detection p-value, so that
the secondary tests add no false positives under the global null hypothesis.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lesionflow.compute.tasks import ResultLoader, Task, concatenate_results
from lesionflow.core.cohort import Cohort
from lesionflow.core.result import Result
from lesionflow.core.spatial import IndexedVolume
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.regions import OK, create_region_maps, screen_regions
from lesionflow.methods.common.samples import build_exclusion_table
from lesionflow.methods.decoding.classify import generate_labels
from lesionflow.methods.decoding.measures import Combinations, compute_gain_p_values
from lesionflow.methods.decoding.settings import DecodingSettings
from lesionflow.methods.decoding.spaces import NO_PART, WHOLE_BRAIN_PARTS
from lesionflow.methods.decoding.task_graph import DecodingTaskGraph
from lesionflow.stats.corrections import compute_fwer_p_values, compute_standardised_fwer_p_values
from lesionflow.utils.typing import Arrays

KINDS_BY_ORDER = np.array(["brain", "region", "pair", "triple"])


def build_result(
    settings: DecodingSettings,
    context: AnalysisContext,
    graphs: Mapping[str, DecodingTaskGraph],
    load_result: ResultLoader,
) -> Result:
    """Return the summary, tables and maps of all deficits in `graphs`."""
    cohort = context.cohorts[settings.cohort]
    deficits = {
        name: DeficitAccuracies(settings, context, graph, load_result)
        for name, graph in graphs.items()
    }
    tables_by_score = {name: deficit.build_tables() for name, deficit in deficits.items()}
    tables = _concatenate_tables(tables_by_score)
    tables["left_out"] = build_exclusion_table(cohort, list(graphs))
    draws = {"shuffled_gains": tables.pop("shuffled_gains")}
    maps = _create_maps(cohort, deficits, tables)
    scores = {
        name: deficit.build_summary(tables_by_score[name]) for name, deficit in deficits.items()
    }
    return Result(settings.build_summary(context, scores=scores), tables, draws, maps)


class DeficitAccuracies:
    """The accuracies of one deficit, and their tests.

    `balanced` and `adjusted` have shape (1 + permutations, spaces), with the observed values first.
    """

    def __init__(
        self,
        settings: DecodingSettings,
        context: AnalysisContext,
        graph: DecodingTaskGraph,
        load_result: ResultLoader,
    ) -> None:
        def load_accuracies(chunks: list[list[Task]], key: str = "balanced") -> np.ndarray:
            arrays = [concatenate_results(load_result, shards, key) for shards in chunks]
            return np.hstack(arrays).astype(float)

        self.settings, self.graph, self.seed = settings, graph, context.seed
        self.damage = context.cohorts[settings.cohort].damage.loc[graph.y.index]
        self.grams = load_result(graph.gram_task)
        self.region_names = self.damage.columns[graph.region_mask]
        self.combinations = Combinations(graph.spaces, graph.region_mask.sum())
        observed, permuted = graph.region_tasks.observed, graph.region_tasks.permuted
        self.accuracy = load_accuracies(observed, "accuracy").mean(axis=0)
        self.balanced = np.vstack(
            [load_accuracies(observed).mean(axis=0), load_accuracies(permuted)]
        )
        self.correct_counts = np.vstack(
            [sum(load_result(task)["correct_counts"] for task in shards) for shards in observed]
        )
        self.voxel_accuracies = {
            name: load_accuracies(tasks.observed).mean(axis=0)
            for name, tasks in graph.voxel_tasks.items()
        }
        null_accuracies = [self.balanced[1:]]
        null_accuracies += [load_accuracies(tasks.permuted) for tasks in graph.voxel_tasks.values()]
        self.null_maxima = np.max([values.max(axis=1) for values in null_accuracies], axis=0)
        self.p_values = compute_fwer_p_values(self.balanced[0], self.null_maxima)
        self.min_p_value = min(
            compute_fwer_p_values(values, self.null_maxima).min()
            for values in (self.balanced[0], *self.voxel_accuracies.values())
        )
        self.adjusted = self._compute_adjusted_accuracy()

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return this deficit's tables by name, without the `score` column."""
        order_table, null_gain_table = self._build_order_tables()
        return {
            "regions": self._build_region_table(),
            "combinations": self._build_combination_table(),
            "contributions": self._build_contribution_table(),
            "orders": order_table,
            "redundancy": _build_redundancy_table(self.region_names, self.grams),
            "shuffled_gains": null_gain_table,
        }

    def build_summary(self, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
        """Return this deficit's entry under `scores`, from the result of `build_tables`."""
        spaces, regions, alpha = tables["combinations"], tables["regions"], self.settings.alpha
        best_by_kind = (
            spaces[~spaces["with_size"] | (spaces["kind"] == "size")]
            .sort_values("balanced_accuracy", kind="stable")
            .groupby("kind")
            .last()
        )
        best_columns = ["features", "accuracy", "balanced_accuracy", "detected", "gain", "p_gain"]
        is_region_with_size = spaces["with_size"] & (spaces["kind"] == "region")
        improves_on_size = is_region_with_size & (spaces["p_gain"] <= alpha)
        return {
            "patients": len(self.graph.y),
            "with_deficit": int(self.graph.y.sum()),
            "p_value": float(self.min_p_value),
            "threshold": float(np.quantile(self.null_maxima, 1 - alpha, method="higher")),
            "detected": regions.loc[regions["detected"], "region"].tolist(),
            "best": best_by_kind[best_columns].to_dict("index"),
            "beyond_size": spaces.loc[improves_on_size, "features"].tolist(),
        }

    def create_voxel_maps(self, cohort: Cohort) -> dict[str, IndexedVolume]:
        """Return each voxel accuracy map, and a copy that is 0 in the undetected voxels."""
        assert cohort.lesions and self.graph.pattern_codes is not None
        grid, codes, maps = cohort.lesions.grid, self.graph.pattern_codes, {}
        for name, accuracy in self.voxel_accuracies.items():
            is_detected = compute_fwer_p_values(accuracy, self.null_maxima) <= self.settings.alpha
            thresholded = np.where(is_detected, accuracy, 0)
            for map_name, values in ((name, accuracy), (f"{name}_detected", thresholded)):
                maps[map_name] = IndexedVolume(grid, codes, np.append(0, values).astype(np.float32))
        return maps

    def _compute_secondary_p_values(self, statistics: np.ndarray) -> np.ndarray:
        """Return one-sided p-values for `statistics`, with shape (1 + permutations, tests)."""
        p_values = compute_standardised_fwer_p_values(statistics[0], statistics[1:], False)
        return np.maximum(p_values, self.min_p_value)

    def _compute_adjusted_accuracy(self) -> np.ndarray:
        y = self.graph.y.to_numpy()
        labels = np.vstack([y, generate_labels(y, self.seed, True, 0, self.settings.permutations)])
        contrasts = np.where(labels == 1, 1 / y.sum(), -1 / (len(y) - y.sum()))
        damage_differences = contrasts @ self.damage[self.region_names].to_numpy()
        return self.combinations.compute_adjusted_accuracy(
            self.balanced, self.grams["sizes"], damage_differences
        )

    def _compute_gains(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each space's minimum gain over its subspaces, and the maximum p-value of those."""
        nested_pairs = self.combinations.list_nested_pairs()
        larger, smaller = nested_pairs.T
        pair_p_values = compute_gain_p_values(
            self.correct_counts, nested_pairs, self.graph.y.to_numpy(), self.seed
        )
        gains, p_values = np.full((2, len(self.graph.spaces)), np.nan)
        np.fmin.at(gains, larger, self.balanced[0, larger] - self.balanced[0, smaller])
        np.fmax.at(p_values, larger, pair_p_values)
        return gains, p_values

    def _build_combination_table(self) -> pd.DataFrame:
        spaces, part_names = self.graph.spaces, [*self.region_names, *WHOLE_BRAIN_PARTS]
        gains, gain_p_values = self._compute_gains()
        kinds = KINDS_BY_ORDER[self.combinations.orders]
        columns = {
            "kind": np.where(spaces[:, 0] == NO_PART, "size", kinds),
            "features": [
                " + ".join(part_names[part] for part in parts if part != NO_PART) or "lesion size"
                for parts in spaces[:, :3].tolist()
            ],
            "with_size": spaces[:, 3] == 1,
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced[0],
            "adjusted": self.adjusted[0],
            "p_corrected": self.p_values,
            "detected": self.p_values <= self.settings.alpha,
            "gain": gains,
            "p_gain": np.maximum(gain_p_values, self.p_values),
        }
        return pd.DataFrame(columns)

    def _find_single_region_spaces(self, with_size: int) -> list[int]:
        """Return each region's space index, or an empty list if those spaces were not decoded."""
        if not self.combinations.orders.any() or (with_size and not self.settings.with_size):
            return []
        regions = range(len(self.region_names))
        return [self.combinations.find_space([region], with_size) for region in regions]

    def _build_region_table(self) -> pd.DataFrame:
        table = screen_regions(self.damage, self.settings.min_patients).set_index("region")
        without_size, with_size = map(self._find_single_region_spaces, (0, 1))
        for column, values, indices in (
            ("accuracy", self.accuracy, without_size),
            ("balanced_accuracy", self.balanced[0], without_size),
            ("balanced_with_size", self.balanced[0], with_size),
            ("p_corrected", self.p_values, without_size),
        ):
            table[column] = pd.Series(values[indices], self.region_names[: len(indices)], float)
        table["detected"] = (table["p_corrected"] <= self.settings.alpha) & (table["status"] == OK)
        table["distinct_voxels"] = pd.Series(self.grams.get("distinct", np.nan), self.region_names)
        return table.rename_axis("region").reset_index()

    def _build_contribution_table(self) -> pd.DataFrame:
        groups = list(self.combinations.iterate_groups(min_order=2))
        region_count = len(self.region_names)
        contributions = [
            self.combinations.compute_contributions(self.balanced, group) for group in groups
        ]
        columns = {
            "region": np.tile(self.region_names, len(groups)),
            "order": np.repeat([group.order for group in groups], region_count).astype(int),
            "with_size": np.repeat([group.with_size for group in groups], region_count) == 1,
        }
        empty = self.balanced[:, :0]  # sets the shape if there is no group
        for index, name in enumerate(("ucp", "aci")):
            values = np.hstack([empty, *(measures[index] for measures in contributions)])
            columns |= {name: values[0], f"p_{name}": self._compute_secondary_p_values(values)}
        return pd.DataFrame(columns).astype({"region": "str"})

    def _build_order_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the mean accuracy and adjusted gain of each order, and the permuted gains."""
        groups = list(self.combinations.iterate_groups())
        orders = np.array([group.order for group in groups], int)
        with_size = np.array([group.with_size for group in groups], bool)

        def average_by_group(values: np.ndarray) -> np.ndarray:
            means = [values[:, group.indices].mean(axis=1) for group in groups]
            return np.array(means).reshape(len(groups), len(values)).T

        balanced, adjusted = average_by_group(self.balanced), average_by_group(self.adjusted)
        gains = np.where(orders > 1, adjusted - np.roll(adjusted, 1, axis=1), np.nan)
        p_values = np.full(len(orders), np.nan)
        p_values[orders > 1] = self._compute_secondary_p_values(gains[:, orders > 1])
        keys = pd.DataFrame({"order": orders, "with_size": with_size})
        order_table = keys.assign(
            balanced_accuracy=balanced[0], adjusted=adjusted[0], gain=gains[0], p_gain=p_values
        )
        repeated_keys = keys.loc[keys.index.repeat(len(gains) - 1)]
        return order_table, repeated_keys.assign(gain=gains[1:].T.ravel()).dropna()


def _build_redundancy_table(region_names: pd.Index, grams: Arrays) -> pd.DataFrame:
    """Return a row per pair of regions, or no rows for a cohort without masks."""
    first, second = np.triu_indices(len(region_names) if "correlation" in grams else 0)
    values = {
        key: grams.get(key, np.zeros((0, 0)))[first, second]
        for key in ("correlation", "redundancy")
    }
    return pd.DataFrame({"region": region_names[first], "other": region_names[second], **values})


def _concatenate_tables(
    tables_by_score: Mapping[str, Mapping[str, pd.DataFrame]],
) -> dict[str, pd.DataFrame]:
    """Concatenate the tables of the same name, with the score's name as the first column."""
    concatenated = {}
    for table_name in next(iter(tables_by_score.values())):
        frames = {score: tables[table_name] for score, tables in tables_by_score.items()}
        table = pd.concat(frames, names=["score"])
        concatenated[table_name] = table.reset_index(0).reset_index(drop=True)
    return concatenated


def _create_maps(
    cohort: Cohort, deficits: Mapping[str, DeficitAccuracies], tables: Mapping[str, pd.DataFrame]
) -> dict[str, dict[str, IndexedVolume]]:
    maps = {
        name: deficit.create_voxel_maps(cohort)
        for name, deficit in deficits.items()
        if deficit.voxel_accuracies
    }
    accuracy_maps = create_region_maps(cohort, tables["regions"], "balanced_accuracy")
    for name, region_maps in accuracy_maps.items():
        maps[name] = maps.get(name, {}) | region_maps
    if atlas := cohort.atlas:
        for name, rows in tables["contributions"].query("not with_size").groupby("score"):
            highest_order = rows[rows["order"] == rows["order"].max()]
            maps[name] |= {
                column: atlas.create_region_map(highest_order["region"], highest_order[column])
                for column in ("ucp", "aci")
            }
    return maps
