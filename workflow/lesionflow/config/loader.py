"""The config file: read, validated, and cross-checked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import yaml

from lesionflow.config.models import Config, TopLevel, list_atlas_parts
from lesionflow.core.settings import Scale, SettingsModel
from lesionflow.exceptions import ErrorCollector, InputError, format_suggestion
from lesionflow.inputs.atlases.templates import find_template
from lesionflow.inputs.cohort.image_settings import AtlasSettings
from lesionflow.inputs.cohort.settings import CohortSettings
from lesionflow.methods.base import Analysis
from lesionflow.methods.registry import METHODS
from lesionflow.utils.filenames import escape_file_name

M = TypeVar("M", bound=SettingsModel)


def _resolve_template(
    cohort: CohortSettings, atlases: Mapping[str, AtlasSettings]
) -> CohortSettings:
    """Fill in the template of the atlas's space. Given transforms decide the space themselves."""
    lesions = cohort.lesions
    if not lesions or not (normalise := lesions.normalise):
        return cohort
    if normalise.template or normalise.transforms:
        return cohort
    template = find_template([atlases[name] for name in list_atlas_parts(cohort.atlas, atlases)])
    normalise = normalise.model_copy(update={"template": template})
    return cohort.model_copy(
        update={"lesions": lesions.model_copy(update={"normalise": normalise})}
    )


class _Loader(yaml.SafeLoader):
    """Leaves values as text for the models to read, so `007` and `no` stay what was typed."""

    yaml_implicit_resolvers = {
        start: [(tag, rule) for tag, rule in rules if tag.endswith((":null", ":merge"))]
        for start, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                message = f"{key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=message, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `lesionflow init` writes a config.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(
            f"{path.name}, line {line}: {error.problem}. Check the YAML there: indent with "
            "spaces, and quote text that holds `{`, `:` or `#`."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path.name}: this is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(data, dict):
        raise InputError(f"{path.name}: this is not a config. `lesionflow init` writes one.")
    return data


def load_config(path: Path) -> Config:
    """Return the validated settings, without reading the input files."""
    errors = ErrorCollector()
    config = parse_config(read_yaml(path), path.absolute(), errors)
    errors.raise_if_any()
    return config


def parse_config(data: Mapping[str, Any], path: Path, errors: ErrorCollector) -> Config:
    """Return a config of the valid entries, and add an error to `errors` for each invalid one."""
    top = TopLevel.model_construct(results=path.parent / "results", cohorts={})
    with errors.collect(f"{path.name}: "):
        top = TopLevel.parse(data, directory=path.parent)
    parser = _SectionParser(data, path, errors)
    scores = parser.parse_section("scores", Scale)
    cohorts = parser.parse_section("cohorts", CohortSettings)
    atlases = _parse_atlases(parser)
    cohorts = _resolve_cohorts(parser, cohorts, atlases)
    return Config(top, scores, atlases, cohorts, _parse_analyses(parser, cohorts, scores))


@dataclass(frozen=True)
class _SectionParser:
    data: Mapping[str, Any]
    path: Path
    errors: ErrorCollector

    def get_entries(self, section: str) -> dict[str, Any]:
        return entries if isinstance(entries := self.data.get(section), dict) else {}

    def parse_section(self, section: str, model: type[M] | None) -> dict[str, Any]:
        """Return the valid entries. Without `model`, each entry's `method` selects it."""
        prefix, entries, valid_entries = f"{self.path.name}: ", self.get_entries(section), {}
        self.errors.extend(prefix + error for error in _find_case_collisions(section, [*entries]))
        for name, value in entries.items():
            with self.errors.collect(prefix):
                key_path = f"{section}.{name}"
                entry_model = model or _get_method_model(value, key_path)
                valid_entries[name] = entry_model.parse(value, key_path, self.path.parent)
        return valid_entries

    def check_references(
        self, key_path: str, section: str, references: list[str], valid_names: Collection[str]
    ) -> bool:
        """Report each undefined reference, and return whether all name valid entries."""
        defined_names, qualifier = list(self.get_entries(section)), ""
        if key_path.startswith(f"{section}."):  # only earlier entries, so that there is no cycle
            index = [f"{section}.{name}" for name in defined_names].index(key_path)
            defined_names, qualifier = defined_names[:index], " above it"
        self.errors.extend(
            f"{self.path.name}: {key_path}: {name!r} is not under "
            f"`{section}`{qualifier}. {format_suggestion(name, defined_names)}"
            for name in references
            if name not in defined_names
        )
        return all(name in defined_names and name in valid_names for name in references)


def _parse_atlases(parser: _SectionParser) -> dict[str, AtlasSettings]:
    atlases: dict[str, AtlasSettings] = {}
    for name, atlas in parser.parse_section("atlases", AtlasSettings).items():
        if parser.check_references(f"atlases.{name}", "atlases", atlas.combine or [], atlases):
            atlases[name] = atlas
    return atlases


def _resolve_cohorts(
    parser: _SectionParser, cohorts: dict[str, CohortSettings], atlases: dict[str, AtlasSettings]
) -> dict[str, CohortSettings]:
    """Return the cohorts whose atlas is valid, each with its normalisation template."""
    resolved = {}
    for name, cohort in cohorts.items():
        references = [cohort.atlas] if cohort.atlas else []
        if parser.check_references(f"cohorts.{name}", "atlases", references, atlases):
            resolved[name] = cohort
            with parser.errors.collect(f"{parser.path.name}: cohorts.{name}: "):
                resolved[name] = _resolve_template(cohort, atlases)
    return resolved


def _parse_analyses(
    parser: _SectionParser, cohorts: Collection[str], scores: Collection[str]
) -> dict[str, Analysis]:
    analyses = {}
    for name, analysis in parser.parse_section("analyses", None).items():
        check = partial(parser.check_references, f"analyses.{name}")
        has_cohorts = check("cohorts", analysis.get_cohort_names(), cohorts)
        if check("scores", analysis.get_score_names(), scores) and has_cohorts:
            analyses[name] = analysis
    return analyses


def _get_method_model(value: Any, key_path: str) -> type[Analysis]:
    method = value.get("method") if isinstance(value, dict) else None
    if not isinstance(method, str) or method not in METHODS:
        cause = "this setting is required" if method is None else f"{method!r} is not a method"
        raise InputError(f"{key_path}.method: {cause}. {format_suggestion(method, METHODS)}")
    return METHODS[method]


def _find_case_collisions(section: str, names: list[str]) -> list[str]:
    """Names that would share a directory on macOS or Windows."""
    first: dict[str, str] = {}
    return [
        f"{section}: {first[key]!r} and {name!r} differ only in case. Rename one."
        for name in names
        if first.setdefault(key := escape_file_name(str(name)).casefold(), name) != name
    ]
