"""Print docs/reference/settings.md from the settings models. `make docs` runs this script."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from lesionflow.config.models import TopLevel
from lesionflow.core.settings import Scale, SettingsModel
from lesionflow.inputs.cohort.image_settings import AtlasSettings
from lesionflow.inputs.cohort.settings import CohortSettings
from lesionflow.methods.registry import METHODS

INTRODUCTION = """\
# Settings

This page lists every key of a config. `make docs` generates it from the models that validate the
config, which refuse an unknown key. The Type column includes the allowed values or range. Where the
default is empty, the key is optional. Most lists also accept a single value. The
[glossary](glossary.md) defines the terms."""
SECTION_TITLES: dict[type[SettingsModel], str] = {
    TopLevel: "Top level",
    Scale: "scores",
    AtlasSettings: "atlases",
    CohortSettings: "cohorts",
    **{model: f"method: {name}" for name, model in METHODS.items()},
}
TYPE_NAMES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "text",
    Path: "path",
    Any: "any value",
}
BOUND_SYMBOLS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def is_settings_model(annotation: Any) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, SettingsModel)


def find_nested_models(annotation: Any) -> Iterator[type[SettingsModel]]:
    if is_settings_model(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from find_nested_models(argument)


def list_bounds(metadata: Sequence[Any]) -> Iterator[str]:
    for item in metadata:
        if isinstance(item, FieldInfo):
            yield from list_bounds(item.metadata)
        for attribute, symbol in BOUND_SYMBOLS.items():
            if (bound := getattr(item, attribute, None)) is not None:
                yield f"{symbol} {bound:,}".removesuffix(".0")


def format_type(annotation: Any, metadata: Sequence[Any] = ()) -> str:
    """Describe `annotation` in YAML's terms, with the numeric bounds in `metadata`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return format_type(arguments[0], [*metadata, *arguments[1:]])
    if origin in (Union, UnionType):
        members = [format_type(item, metadata) for item in arguments if item is not NoneType]
        return " or ".join(dict.fromkeys(members))
    if origin is Literal:
        return " or ".join(f"`{choice}`" for choice in arguments)
    if origin in (dict, Mapping):
        return "mapping" if arguments[1] is Any else f"mapping to {format_type(arguments[1])}"
    if origin in (list, tuple):
        return f"list of {format_type(arguments[0])}"
    if is_settings_model(annotation):
        title = SECTION_TITLES.get(annotation, annotation.__name__)
        return f"[{title}](#{title.lower()})"
    return f"{TYPE_NAMES[annotation]} {' and '.join(list_bounds(metadata))}".strip()


def format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], {}):
        return ""
    return "`" + json.dumps(field.default, default=str).replace('"', "") + "`"


def format_row(name: str, field: FieldInfo) -> str:
    assert field.description, f"the setting {name!r} has no docstring"
    cells = [
        f"`{field.alias or name}`",
        format_type(field.annotation, field.metadata),
        format_default(field),
        " ".join(field.description.split()).replace("|", "&#124;"),
    ]
    return f"| {' | '.join(cells)} |"


def render_page() -> str:
    lines, models = [INTRODUCTION], list(SECTION_TITLES)
    for model in models:  # nested models are appended during the iteration
        title = SECTION_TITLES.get(model, model.__name__)
        lines += ["", f"## {title}", "", inspect.getdoc(model) or "", ""]
        lines += ["| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |"]
        for name, field in model.model_fields.items():
            if name != "method":
                lines.append(format_row(name, field))
            for nested_model in find_nested_models(field.annotation):
                if nested_model not in models:
                    models.append(nested_model)
    return "\n".join(lines)


if __name__ == "__main__":
    print(render_page())
