"""The config in a bundle. Without patient data, it has only the settings on an allow-list."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from lesionflow.bundle.input_files import get_bundle_directory
from lesionflow.config.models import Config
from lesionflow.core.cohort import NO_ROW
from lesionflow.exceptions import InputError
from lesionflow.inputs.atlases.fetch import PINNED_OPTIONS
from lesionflow.inputs.cohort.inventory import SINGLE_FILE, InputFiles
from lesionflow.inputs.cohort.sources import CohortSources
from lesionflow.inputs.tables.ids import IMAGE_SUFFIX

WITHHELD = "withheld"
# A key maps to the allow-list of its own keys, or to None if its whole value is public.
AllowList = Mapping[str, "AllowList | None"]


def _allow(keys: str, **nested: AllowList) -> AllowList:
    return dict.fromkeys(keys.split()) | nested


_TABLE = _allow("file sheet variable score encoding url sha256")
_COHORT = _allow(
    "id join file_order atlas",
    participants=_TABLE,
    damage=_allow("unit regions id", table=_TABLE),
    lesions=_allow(
        "masks threshold admit roi",
        normalise=_allow("scans drawn_on template transforms min_fit"),
    ),
    timeseries=_allow("files regions confounds denoising spike_threshold band repetition_time"),
    select=_allow("lesion_side"),
    synthetic=_allow("patients kind"),
)
_ATLAS = _allow(
    "image labels space fetch combine hemisphere groups drop rest",
    options=_allow(
        " ".join(["atlas_name level_name", *(key for o in PINNED_OPTIONS.values() for key in o)])
    ),
)
# An analysis's numbers and fixed choices are public. Its text is public only in these settings,
# which name cohorts, scores, columns or methods, and never a column's values.
_PUBLIC_ANALYSIS_TEXT = _allow(
    "cohort cohorts score acute figures covariates predictors components columns group deficit "
    "subgroups classify methods"
)


def build_complete_config(
    config: Config, inputs: Sequence[InputFiles], cohorts: Mapping[str, CohortSources | None]
) -> dict[str, Any]:
    """Return every setting, for a bundle that holds the files of the selected participants."""
    data = _relocate_inputs(config, inputs, keep_names=True)
    for name, sources in cohorts.items():
        if not sources:
            continue
        settings, excluded = sources.settings, sources.selection.excluded
        if settings.join == "row_order" and excluded and not settings.damage:
            raise InputError(
                f"cohort {name!r}: a bundle omits the files of participants who are left out, which "
                "`join: row_order` needs. Add an id column to the table."
            )
        if not settings.damage:  # the bundle has neither a row nor a file for these ids
            data["cohorts"][name]["exclude"] = [
                i for i in settings.exclude if excluded[i] != NO_ROW
            ]
    return data


def build_public_config(
    config: Config, inputs: Sequence[InputFiles]
) -> tuple[dict[str, Any], list[str]]:
    """Return the settings that hold no participant's value, and the addresses of the others."""
    data = _relocate_inputs(config, inputs, keep_names=False)
    withheld: list[str] = []
    for part, allow_list in (("atlases", _ATLAS), ("cohorts", _COHORT)):
        for name, settings in data[part].items():
            data[part][name] = _filter_settings(settings, allow_list, f"{part}.{name}", withheld)
    for name, settings in data["analyses"].items():
        keys = list_private_settings(config, name)
        settings |= dict.fromkeys(keys, WITHHELD)
        withheld += [f"analyses.{name}.{key}" for key in keys]
    return data, withheld


def list_private_settings(config: Config, name: str) -> list[str]:
    """Return the settings of analysis `name` that may hold a participant's value."""
    analysis = config.analyses[name]
    if all(config.cohorts[cohort].synthetic for cohort in analysis.get_cohort_names()):
        return []
    values = analysis.to_dict()
    return [
        key
        for key, field in type(analysis).model_fields.items()
        if key not in _PUBLIC_ANALYSIS_TEXT
        and not set(_list_strings(values[key])) <= set(_list_choices(field.annotation))
    ]


def _relocate_inputs(
    config: Config, inputs: Sequence[InputFiles], keep_names: bool
) -> dict[str, Any]:
    data: Any = config.to_dict() | {"results": "results"}
    for files in inputs:
        *parents, key = files.key_path
        settings = data
        for parent in parents:
            settings = settings[parent]
        if path := files.paths.get(SINGLE_FILE):
            extension = match[0] if (match := IMAGE_SUFFIX.search(path.name)) else path.suffix
            name = path.name if keep_names else f"input{extension}"
            location = (get_bundle_directory(files, SINGLE_FILE) / name).as_posix()
        else:
            location = (get_bundle_directory(files, "{id}") / "*").as_posix()
        settings[key] = settings[key] | {"file": location} if key == "labels" else location
        if key == "masks":
            settings |= {"column": None, "bids": None, "entities": {}}
    return data


def _filter_settings(
    settings: Mapping[str, Any], allow_list: AllowList, key_path: str, withheld: list[str]
) -> dict[str, Any]:
    withheld += [f"{key_path}.{k}" for k, v in settings.items() if v and k not in allow_list]
    return {
        key: _filter_settings(value, nested, f"{key_path}.{key}", withheld)
        if value and (nested := allow_list[key])
        else value
        for key, value in settings.items()
        if key in allow_list
    }


def _list_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _list_strings(item)


def _list_choices(annotation: Any) -> Iterator[Any]:
    for argument in get_args(annotation):
        yield from [argument] if get_origin(annotation) is Literal else _list_choices(argument)
