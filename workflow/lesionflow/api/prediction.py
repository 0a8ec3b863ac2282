"""A saved prognosis, applied to new participants' files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from lesionflow.api.arguments import check_keywords, convert_data
from lesionflow.api.results import PrognosisResult
from lesionflow.api.types import MaskCollection, PathLike, Unit
from lesionflow.compute.threads import get_cpu_count
from lesionflow.core.cohort import Cohort, sort_by_id
from lesionflow.core.settings import Scale
from lesionflow.exceptions import InputError, format_suggestion
from lesionflow.inputs.cohort.from_python import IN_MEMORY_PATTERN, load_cohort_from_arguments
from lesionflow.inputs.cohort.loader import CohortRequest
from lesionflow.inputs.cohort.settings import CohortSettings, RegionColumns
from lesionflow.inputs.tables.damage import read_damage_fractions
from lesionflow.inputs.tables.participants import read_participants
from lesionflow.inputs.tables.table import Table
from lesionflow.methods.prognosis.model import (
    apply_model,
    find_unknown_categories,
    list_required_columns,
    load_model_geometry,
)
from lesionflow.methods.prognosis.settings import REGIONAL_DAMAGE
from lesionflow.storage.files import StoredArrays
from lesionflow.utils.typing import Arrays

Model = tuple[Arrays, Mapping[str, Any]]


@check_keywords
def predict(
    model: PrognosisResult | PathLike,
    data: pd.DataFrame,
    *,
    masks: MaskCollection | None = None,
    unit: Unit | None = None,
    id: str | None = None,
    target: str | None = None,
) -> pd.DataFrame:
    """Apply a prognosis's model to new participants. It is for research use only.

    Parameters
    ----------
    model
        A result of `prognosis`, or the path of a ``model.parquet`` that the workflow wrote.
    data
        A table with a row per new participant, and the columns that the model uses.
    masks
        Their masks in standard space, if the model was trained on masks. They are read with the
        training cohort's `mask_threshold` and `admit`.
    unit
        The unit of the damage in `data`, if the model was trained on a damage table.
    id
        The id column of `data`. By default ``participant_id``, or else the index.
    target
        The model's target, if `model` is a result with several.

    Returns
    -------
    DataFrame
        A row per row of `data`, with ``predicted``, the interval from ``low`` to ``high``, and a
        ``note`` wherever a prediction is doubtful or missing.

    Raises
    ------
    InputError
        If an argument or the data are invalid.

    Examples
    --------
    >>> predictions = lesionflow.predict(result, new_table, masks="new/{id}.nii.gz")
    """
    return predict_table(_select_model(model, target), convert_data(data, id), masks, unit)


def _select_model(source: Any, target: str | None) -> Model:
    if isinstance(source, PrognosisResult):
        models: dict[str, Model] = dict(source.fitted)
    elif isinstance(source, str | os.PathLike):
        saved = read_model(Path(source))
        models = {saved[1]["target"]: saved}
    else:
        raise InputError(
            f"model must be a result of prognosis() or a path; got {type(source).__name__}."
        )
    if target is None and len(models) == 1:
        [target] = models
    if target is None or target not in models:
        raise InputError(f"target={target!r} names no model. {format_suggestion(target, models)}")
    return models[target]


def read_model(path: Path) -> Model:
    try:
        arrays = StoredArrays(path)
        if arrays.details["kind"] == "prognosis":
            return dict(arrays), arrays.details
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError):
        pass
    raise InputError(
        f"{path}: this is no saved model. A prognosis writes one as analyses/NAME/SCORE/model.parquet."
    )


def predict_table(saved: Model, table: Table, masks: Any, unit: str | None) -> pd.DataFrame:
    """A row for each row of `table`, with the reason where there is no prediction."""
    arrays, details = saved
    _check_arguments(details, masks, unit)
    columns = list_required_columns(details)
    recode = {
        name: changes for name, changes in details["recode"].items() if table.has_column(name)
    }
    table = table.apply_recoding(recode)
    table.check_unique_ids()
    cohort = _load_cohort(saved, table, masks, unit)
    notes = find_unknown_categories(details, cohort) | cohort.get_exclusion_reasons(columns)
    ids = pd.Index([row_id for row_id in cohort.damage.index if row_id not in notes])
    rows = apply_model(arrays, details, cohort, ids) if len(ids) else pd.DataFrame()
    rows = rows.reindex(table.ids, columns=["predicted", "low", "high", "unlike_training", "note"])
    return (
        sort_by_id(
            rows.astype({"unlike_training": "boolean", "note": "str"}).fillna({"note": notes})
        )
        .assign(
            target=details["target"],
            coverage=details["coverage"],
            held_out_r2=details["r2"],
            use=details["use"],
        )
        .reset_index()
    )


def _check_arguments(details: Mapping[str, Any], masks: Any, unit: str | None) -> None:
    if (masks is None) != (details["grid"] is None):
        raise InputError(
            "the model was trained on masks, so give the new participants' `masks`."
            if masks is None
            else "the model was trained on a table, so it takes no `masks`."
        )
    if (
        masks is None
        and REGIONAL_DAMAGE in details["predictors"]
        and unit not in ("percent", "fraction")
    ):
        raise InputError(
            "the model reads damage from the table. Give its `unit`: percent or fraction."
        )
    if masks is not None and unit is not None:
        raise InputError("`unit` does not apply to a model that was trained on masks. Remove it.")


def _load_cohort(saved: Model, table: Table, masks: Any, unit: str | None) -> Cohort:
    arrays, details = saved
    columns, levels = list_required_columns(details), details["levels"]
    scales = {
        name: Scale.parse(scale) for name, scale in details["scales"].items() if name in columns
    }
    if masks is None:
        participants = sort_by_id(read_participants(table, scales, columns, levels))
        if REGIONAL_DAMAGE not in details["predictors"] or unit is None:
            return Cohort(participants[[]], participants)
        damage = read_damage_fractions(table, RegionColumns(names=details["regions"]), unit)
        return Cohort(sort_by_id(damage), participants)
    # A model that version 0.1.0 stored has no `mask_settings`.
    lesions = {"masks": IN_MEMORY_PATTERN, **details.get("mask_settings", {})}
    settings = CohortSettings.parse({"participants": IN_MEMORY_PATTERN, "lesions": lesions})
    request = CohortRequest(settings=settings, scales=scales, columns=columns, known_levels=levels)
    grid, atlas = load_model_geometry(arrays, details)
    cohort = load_cohort_from_arguments(request, table, masks, atlas, get_cpu_count(), grid)
    return replace(
        cohort, lesions=cohort.lesions and replace(cohort.lesions, roi=arrays.get("roi"))
    )
