"""What all settings models share: strict keys, paths, and errors that a user can act on."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from lesionflow.exceptions import InputError, format_suggestion

T = TypeVar("T")


@dataclass
class _UnknownKey:
    """Stands in for an unknown key's value, to carry the valid keys into pydantic's error."""

    choices: list[str]


class SettingsModel(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        """Expand a value that was given in place of a mapping."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown(cls, value: Any) -> Any:
        value = value if isinstance(value, Mapping | cls) else cls.expand_shorthand(value)
        if not isinstance(value, Mapping):
            return value
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        return {key: item if key in keys else _UnknownKey(keys) for key, item in value.items()}

    @classmethod
    def parse(cls, value: Any, key_path: str = "", directory: Path | None = None) -> Self:
        """Validate, with paths relative to `directory`. `key_path` prefixes each error."""
        try:
            return cls.model_validate(value, context=directory)
        except pydantic.ValidationError as error:
            raise InputError(*(_format_error(item, key_path) for item in error.errors())) from None

    def check_unused_settings(self, keys: Iterable[str], reason: str) -> None:
        """Refuse settings that were changed but would have no effect."""
        for key in keys:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` does not apply {reason}. Remove it.")

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON data that `parse` reads back."""
        return self.model_dump(mode="json", by_alias=True)


def _format_error(error: Any, key_path: str) -> str:
    path = [str(part) for part in error["loc"] if not re.match(r"[\w-]+\[.*\]$", str(part))]
    location = ".".join(filter(None, [key_path, *path])) or "settings"
    given = error["input"]
    match error["type"]:
        case "extra_forbidden":
            cause = f"unknown setting. {format_suggestion(path[-1], given.choices)}"
        case "literal_error":
            choices = re.findall(r"'(.*?)'", error["ctx"]["expected"])
            cause = f"{given!r} is not a valid value. {format_suggestion(given, choices)}"
        case "missing":
            cause = "this setting is required. Add it."
        case "value_error":
            cause = str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            cause = f"expected `key: value` pairs, but found {given!r}."
        case _:
            cause = f"{error['msg'].replace('Input should', 'should')}, but is {given!r}."
    return f"{location}: {cause}"


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.normpath((info.context or Path.cwd()).resolve() / path.expanduser()))


def _wrap_scalar(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _check_distinct(items: list[Any]) -> list[Any]:
    for item, count in Counter(items).items():
        if count > 1:
            raise ValueError(f"{item!r} is listed twice. Remove one.")
    return items


LocalPath = Annotated[Path, AfterValidator(_resolve_path)]
Name = Annotated[str, Field(min_length=1)]
ZeroOrMore = Annotated[list[T], BeforeValidator(_wrap_scalar), AfterValidator(_check_distinct)]
OneOrMore = Annotated[
    list[T], BeforeValidator(_wrap_scalar), Field(min_length=1), AfterValidator(_check_distinct)
]


class Scale(SettingsModel):
    """A score's range and direction. Give `best` and `worst`, or `better`."""

    best: float | None = None
    """The score of an unimpaired participant."""
    worst: float | None = None
    """The score at total failure. It may be above or below `best`."""
    better: Literal["higher", "lower"] | None = None
    """The direction of a score without natural bounds, such as a reaction time. Shapley analyses,
    derived prognosis targets and synthetic cohorts need `best` and `worst` instead."""

    @model_validator(mode="after")
    def _check_direction(self) -> Self:
        if not self.has_range and not self.better:
            raise ValueError("give `best` and `worst`, or `better: higher` or `better: lower`.")
        if self.has_range and self.best == self.worst:
            raise ValueError("`best` and `worst` are equal. Give the two ends of the scale.")
        if self.better and (self.better == "higher") != self.is_higher_better:
            raise ValueError(f"`better: {self.better}` contradicts `best` and `worst`.")
        return self

    @property
    def has_range(self) -> bool:
        return self.best is not None and self.worst is not None

    @property
    def is_higher_better(self) -> bool:
        if self.best is None or self.worst is None:
            return self.better == "higher"
        return self.best > self.worst

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest valid score, infinite where no bound is given."""
        low, high = (self.worst, self.best) if self.is_higher_better else (self.best, self.worst)
        return -math.inf if low is None else low, math.inf if high is None else high

    @property
    def span(self) -> float:
        return self.limits[1] - self.limits[0]

    def to_performance(self, score: Any) -> Any:
        """Points above the worst score (or above 0, without one), whichever way the scale runs."""
        origin = self.worst or 0.0
        return score - origin if self.is_higher_better else origin - score

    def to_score(self, performance: Any) -> Any:
        origin = self.worst or 0.0
        return origin + performance if self.is_higher_better else origin - performance


def check_score_ranges(scales: Mapping[str, Scale], names: Iterable[str], consumer: str) -> None:
    """Refuse scores that have only a direction. `consumer` names what needs their range."""
    for name in names:
        if not scales[name].has_range:
            raise InputError(f"{consumer} needs the range of {name!r}. Give `best` and `worst`.")
