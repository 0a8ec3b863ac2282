"""The tables, maps and saved models of a prognosis, from the results of its tasks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lesionflow.compute.tasks import ResultLoader, concatenate_results
from lesionflow.core.cohort import ID, Cohort
from lesionflow.core.result import Result
from lesionflow.core.spatial import IndexedVolume, compute_weighted_overlap
from lesionflow.methods.base import AnalysisContext
from lesionflow.methods.common.samples import build_reason_table, stack_score_tables
from lesionflow.methods.prognosis.features import select_voxels
from lesionflow.methods.prognosis.model import (
    CHANCE_LEVEL_NOTICE,
    RESEARCH_USE_NOTICE,
    compute_error_bounds,
    get_clip_range,
)
from lesionflow.methods.prognosis.settings import (
    ACUTE_SCORE,
    COMPONENT_PREDICTORS,
    LOCATION_PREDICTORS,
    REGIONAL_DAMAGE,
    PrognosisSettings,
)
from lesionflow.methods.prognosis.task_graph import PrognosisTaskGraph, list_model_candidates
from lesionflow.stats.accuracy import Accuracy
from lesionflow.stats.corrections import compute_standardised_fwer_p_values
from lesionflow.utils.typing import Arrays

MAX_MAPS = 5  # per component predictor
MIN_MAP_OVERLAP = 5  # a voxel lesioned in fewer participants could disclose their lesions
COMPONENT_COLUMN_TYPES = {"predictor": str, "component": int, "variance": float, "r": float}


def build_result(
    settings: PrognosisSettings,
    context: AnalysisContext,
    graphs: Mapping[str, PrognosisTaskGraph],
    load_result: ResultLoader,
) -> Result:
    """Return the summary, tables, maps and saved models of all targets in `graphs`."""
    cohort = context.cohorts[settings.cohort]
    tables_by_target, summaries, maps, saved_models = {}, {}, {}, {}
    for name, graph in graphs.items():
        final_model = dict(load_result(graph.final_task))
        evaluation = TargetEvaluation(settings, context.seed, graph, final_model, load_result)
        summaries[name] = evaluation.build_summary()
        components, component_maps = _summarise_components(settings, cohort, graph, final_model)
        tables_by_target[name] = evaluation.build_tables() | {"components": components}
        if component_maps:
            maps[name] = component_maps
        validation = _build_validation_details(name, summaries[name], evaluation)
        saved_models[name] = (
            _build_model_arrays(settings, cohort, graph, final_model),
            graph.encoding | validation | _build_fit_details(settings, context, graph, final_model),
        )
    tables = {
        key: stack_score_tables({name: columns[key] for name, columns in tables_by_target.items()})
        for key in ("models", "predictors", "components", "predictions")
    }
    tables["left_out"] = build_reason_table(
        {name: graph.target.exclusion_reasons for name, graph in graphs.items()}
    )
    first_accuracy = next(iter(summaries.values()))["accuracy"]
    summary = settings.build_summary(
        context, **{key: first_accuracy[key] for key in ("r2", "r", "mse")}, scores=summaries
    )
    return Result(summary, tables, maps=maps, fitted=saved_models)


class TargetEvaluation:
    """The held-out accuracy of one target's models, and the tests of its predictors."""

    def __init__(
        self,
        settings: PrognosisSettings,
        seed: int,
        graph: PrognosisTaskGraph,
        final_model: Arrays,
        load_result: ResultLoader,
    ) -> None:
        self.settings, self.target, self.final_model = settings, graph.target, final_model
        self.predictor_names = settings.get_predictor_names()
        self.observed = graph.target.values[graph.target.scored]
        predictions = _load_predictions(settings, graph, load_result)
        self.residuals = self.observed.to_numpy() - predictions[:, :, 0]  # of the main model
        self.predicted = dict(
            zip(list_model_candidates(settings), predictions.mean(axis=0).T, strict=True)
        )
        self.accuracy = Accuracy(self.observed.to_numpy(), settings.alpha, seed)
        self.is_selected = concatenate_results(load_result, graph.fold_tasks, "is_selected")
        self.p_values = np.full(len(self.predictor_names), np.nan)
        if graph.permutation_tasks:
            errors = concatenate_results(load_result, graph.permutation_tasks, "errors")
            self.p_values = compute_standardised_fwer_p_values(-errors[0], -errors[1:])

    def build_tables(self) -> dict[str, dict[str, Any]]:
        """Return the columns of the tables `models`, `predictors` and `predictions`."""
        indices, predicted = range(len(self.predictor_names)), self.predicted
        model_rows = [
            {"model": label, **self.accuracy.compute_measures(predicted[key])}
            for key, label in _get_model_labels(self.predictor_names).items()
        ]
        gain_rows = [
            self.accuracy.compute_gain(predicted[f"with {index}"], predicted[f"without {index}"])
            for index in indices
        ]
        return {
            "models": _convert_rows_to_columns(model_rows),
            "predictors": {
                "predictor": self.predictor_names,
                "in_final_model": np.isin(indices, self.final_model["predictors"]),
                "chosen_share": self.is_selected.mean(axis=0),
                "p_corrected": self.p_values,
                "detected": self.p_values <= self.settings.alpha,
                **_convert_rows_to_columns(gain_rows),
            },
            "predictions": {
                ID: self.observed.index,
                "observed": self.observed,
                "predicted": predicted["main"],
            },
        }

    def build_summary(self) -> dict[str, Any]:
        """Return this target's entry under `scores`."""
        names, alpha = self.predictor_names, self.settings.alpha
        accuracy, min_p_value = (
            self.accuracy.compute_measures(self.predicted["main"]),
            self.p_values.min(),
        )
        gain_over_acute = None
        if names[0] == ACUTE_SCORE:
            gain_over_acute = self.accuracy.compute_gain(
                self.predicted["main"], self.predicted["alone 0"]
            )
        _, gamma, C = self.final_model["scalars"]
        return {
            "patients": len(self.observed),
            "controls": int((~self.target.scored).sum()),
            "accuracy": accuracy,
            "p_value": min_p_value,
            # Without permutations the p-value is NaN, and R² alone decides.
            "useful": accuracy["r2"] > 0 and not min_p_value > alpha,
            "detected": [names[index] for index in np.flatnonzero(self.p_values <= alpha)],
            "predictors": [names[index] for index in self.final_model["predictors"]],
            "gain_over_acute": gain_over_acute,
            "gamma": gamma,
            "C": C,
        }


def _load_predictions(
    settings: PrognosisSettings, graph: PrognosisTaskGraph, load_result: ResultLoader
) -> np.ndarray:
    """Return the held-out predictions, with shape (repeats, scored participants, models)."""
    rows = concatenate_results(load_result, graph.fold_tasks, "rows").reshape(settings.repeats, -1)
    predicted = concatenate_results(load_result, graph.fold_tasks, "predicted")
    by_repeat = predicted.reshape(*rows.shape, -1)
    ordered = np.take_along_axis(by_repeat, np.argsort(rows)[..., None], axis=1)
    return ordered.clip(*get_clip_range(graph.target.limits))


def _get_model_labels(names: list[str]) -> dict[str, str]:
    """Return the label of each reported model, by its key in `list_model_candidates`."""
    labels = {"main": "main"}
    labels |= {f"alone {index}": f"{name} alone" for index, name in enumerate(names)}
    location_labels = {
        f"with {index}": f"full, with {name}"
        for index, name in enumerate(names)
        if name in LOCATION_PREDICTORS
    }
    if len(names) in (1, len(location_labels)):  # every full model has a single predictor
        return labels
    return labels | (location_labels if len(location_labels) > 1 else {"full": "full"})


def _convert_rows_to_columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {key: [row[key] for row in rows] for key in rows[0]}


def _summarise_components(
    settings: PrognosisSettings, cohort: Cohort, graph: PrognosisTaskGraph, final_model: Arrays
) -> tuple[dict[str, Any], dict[str, IndexedVolume]]:
    """Return the columns of the selected components, and maps of those with the largest |r|.

    Each component's sign is chosen so that it correlates positively with the target.
    """
    columns: dict[str, list[Any]] = {key: [] for key in COMPONENT_COLUMN_TYPES}
    maps, y, args = {}, graph.target.values.to_numpy(), graph.final_task.args
    predictors, gram_tasks = args["options"]["component_predictors"], args["products"]
    for predictor, gram_task in zip(predictors, gram_tasks, strict=True):
        assert cohort.lesions
        name = settings.get_predictor_names()[predictor]
        grid, lesions = cohort.lesions.grid, gram_task.args["lesions"]
        numbers = final_model[f"{predictor}/component_indices"] + 1
        scores = final_model[f"{predictor}/component_scores"]
        correlations = np.array([np.corrcoef(column, y)[0, 1] for column in scores.T])
        columns["predictor"] += [name] * len(numbers)
        columns["component"] += list(numbers)
        columns["variance"] += list(final_model[f"{predictor}/variance_ratios"])
        columns["r"] += list(np.abs(correlations))
        mask = select_voxels(lesions, max(MIN_MAP_OVERLAP, settings.min_patients))
        codes = np.where(mask, mask.cumsum(dtype=np.int32), 0)
        lesion_weights = final_model[f"{predictor}/component_weights"]
        for index in np.argsort(-np.abs(correlations))[:MAX_MAPS]:
            signed_weights = lesion_weights[:, index] * np.sign(correlations[index])
            weights = compute_weighted_overlap(lesions, signed_weights, grid.size)
            values = np.append(0, weights[mask]).astype(np.float32)
            maps[f"{name}_{numbers[index]}"] = IndexedVolume(grid, codes, values)
    dtypes = COMPONENT_COLUMN_TYPES.items()
    return {key: np.array(columns[key], dtype) for key, dtype in dtypes}, maps


def _list_selected_names(settings: PrognosisSettings, final_model: Arrays) -> list[str]:
    return [settings.get_predictor_names()[index] for index in final_model["predictors"]]


def _build_model_arrays(
    settings: PrognosisSettings, cohort: Cohort, graph: PrognosisTaskGraph, final_model: Arrays
) -> Arrays:
    """Return the arrays of the saved model, in which the selected predictors are renumbered."""
    arrays = {key: final_model[key] for key in ("features", "duals")}
    for index, predictor in enumerate(final_model["predictors"]):
        for key in ("weights", "offset"):
            arrays[f"{index}/{key}"] = final_model[f"{predictor}/{key}"]
    if lesions := cohort.lesions:
        arrays |= lesions.select_participants(graph.target.values.index.tolist()).to_arrays()
        arrays["size"] = np.array([lesions.grid.size])
        if lesions.roi is not None:
            arrays["roi"] = lesions.roi
        if cohort.atlas and REGIONAL_DAMAGE in _list_selected_names(settings, final_model):
            arrays["atlas"] = cohort.atlas.codes
    return arrays


def _build_validation_details(
    target_name: str, summary: Mapping[str, Any], evaluation: TargetEvaluation
) -> dict[str, Any]:
    """Return the details of the saved model that come from the cross-validation."""
    notice = RESEARCH_USE_NOTICE
    return {
        "target": target_name,
        "r2": summary["accuracy"]["r2"],
        "use": notice if summary["useful"] else f"{CHANCE_LEVEL_NOTICE} {notice}",
        "error_bounds": compute_error_bounds(evaluation.residuals, evaluation.settings.coverage),
    }


def _build_fit_details(
    settings: PrognosisSettings,
    context: AnalysisContext,
    graph: PrognosisTaskGraph,
    final_model: Arrays,
) -> dict[str, Any]:
    """Return the details of the saved model that define its inputs and its regression."""
    cohort, names = context.cohorts[settings.cohort], _list_selected_names(settings, final_model)
    intercept, gamma, _ = final_model["scalars"]
    acute_tests = graph.target.acute_formula["weights"]
    return {
        "kind": "prognosis",
        "recode": cohort.recode,
        "mask_settings": cohort.mask_settings,
        "predictors": names,
        "intercept": intercept,
        "gamma": gamma,
        "limits": graph.target.limits,
        "coverage": settings.coverage,
        "min_patients": settings.min_patients if set(names) & set(COMPONENT_PREDICTORS) else None,
        "scales": {name: context.scales[name].to_dict() for name in acute_tests},
        "grid": cohort.lesions.grid.to_dict() if cohort.lesions else None,
    }
