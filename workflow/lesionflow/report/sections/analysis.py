"""The report section of an analysis, built by its method's module."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import format_count, format_list
from lesionflow.report.html.section import Section
from lesionflow.report.sections.registry import SECTION_MODULES
from lesionflow.storage.paths import get_analysis_directory


def build_analysis_section(name: str, result: Result, min_group_size: int = 0) -> dict[str, Any]:
    """Save the figures under the working directory, and return the section's data."""
    section = Section(name, get_analysis_directory(name), min_group_size)
    import_module(SECTION_MODULES[result.summary["method"]]).build_section(section, result)
    if section.data["methods"] and (samples := _format_sample_sizes(result.summary)):
        section.data["methods"] += f" The analysis included {format_list(samples)}."
    return section.data


def _format_sample_sizes(summary: Mapping[str, Any]) -> list[str]:
    """Return a phrase per sample. Missing values can make a sample smaller than its cohort."""
    sizes = summary.get("sample_sizes", {})
    samples = [
        f"{format_count(size, 'participant')} of cohort {name}" for name, size in sizes.items()
    ]
    for key, preposition in (("scores", "for"), ("groups", "in group")):
        samples += [
            f"{format_count(details['patients'], 'participant')} {preposition} {name}"
            for name, details in summary.get(key, {}).items()
        ]
    return samples
