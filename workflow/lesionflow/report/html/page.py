"""Rendering of the sections as one self-contained HTML page."""

import base64
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from lesionflow.report.html.formatting import choose_decimals, format_number, format_numbers
from lesionflow.report.html.hints import split_code_spans
from lesionflow.report.html.references import REFERENCES

JsonObject = Mapping[str, Any]


def render_page(heading: JsonObject, sections: Sequence[JsonObject], root: Path = Path()) -> str:
    """Return the report's HTML, with its figures embedded.

    `heading` has the keys `title`, `seed` and `synthetic`. Figure paths are relative to `root`.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["split_code_spans"] = split_code_spans
    return environment.get_template("page.html").render(
        **heading,
        sections=sections,
        findings=_rank_findings(sections),
        comparisons=list(_build_comparison_tables(sections)),
        references=list_references(sections),
        encode_image=partial(_encode_image, root),
        version=version("lesionflow"),
    )


def list_references(sections: Sequence[JsonObject]) -> list[str]:
    """Return the sorted, unique citations of `sections`, including Snakemake's."""
    keys = {key for section in sections for key in ["snakemake", *section["references"]]}
    return sorted(REFERENCES[key] for key in keys)


def _encode_image(root: Path, path: str) -> str:
    """Return the PNG or SVG file at `root / path` as a data URI."""
    subtype = "png" if path.endswith(".png") else "svg+xml"
    content = base64.b64encode((root / path).read_bytes()).decode()
    return f"data:image/{subtype};base64,{content}"


def _rank_findings(sections: Sequence[JsonObject]) -> list[JsonObject]:
    """Order topics as in the config, those marked `first` ahead, and each by descending R²."""
    findings_by_topic: dict[str, list[dict[str, Any]]] = {}
    for index, section in enumerate(sections):
        for finding in section["findings"]:
            # A finding without a topic forms a group by itself.
            topic = str(finding.get("topic") or len(findings_by_topic))
            findings_by_topic.setdefault(topic, []).append({**finding, "section": index})
    for group in findings_by_topic.values():
        _annotate_most_accurate(group)
    groups = sorted(findings_by_topic.values(), key=lambda group: not group[0].get("first"))
    return [finding for group in groups for finding in sorted(group, key=_get_accuracy_sort_key)]


def _get_accuracy_sort_key(finding: JsonObject) -> float:
    return math.inf if finding.get("r2") is None else -finding["r2"]


def _annotate_most_accurate(findings: Sequence[dict[str, Any]]) -> None:
    """Add a note to the finding with the maximum R², unless all are equal to two decimals."""
    with_r2 = [finding for finding in findings if finding.get("r2") is not None]
    if len({round(finding["r2"], 2) for finding in with_r2}) > 1:
        best = max(with_r2, key=lambda finding: finding["r2"])
        note = f"Of {len(with_r2)} analyses of this score, this one predicts best."
        best["trust"] = [note, *best["trust"]]


def _build_comparison_tables(sections: Sequence[JsonObject]) -> Iterator[JsonObject]:
    """Yield tables for each cohort and score with several estimates, counting the ground truth."""
    estimates_by_topic: dict[tuple[str, str], list[JsonObject]] = {}
    ground_truth_by_cohort: dict[str, list[str]] = {}
    for section in sections:
        ground_truth_by_cohort |= section["planted"]
        for estimate in section["estimates"]:
            named_estimate = {**estimate, "name": section["name"]}
            estimates_by_topic.setdefault(tuple(estimate["topic"]), []).append(named_estimate)
    for (cohort, score), estimates in estimates_by_topic.items():
        if cohort in ground_truth_by_cohort:
            regions = estimates[0]["region"]
            estimates.append(_create_truth_estimate(regions, ground_truth_by_cohort[cohort]))
        if len(estimates) > 1:
            yield from _build_region_tables(estimates, cohort, score)
            yield _build_correlation_table(estimates, score)


def _create_truth_estimate(regions: Sequence[str], true_regions: Sequence[str]) -> JsonObject:
    return {
        "name": "truth",
        "label": "planted",
        "value": [None] * len(regions),
        "detected": [region in true_regions for region in regions],
    }


def _build_region_tables(
    estimates: Sequence[JsonObject], cohort: str, score: str
) -> Iterator[JsonObject]:
    """Yield a table of the detected regions, if there are any, and a table of all regions."""
    header = ["Region", *(f"{estimate['name']} ({estimate['label']})" for estimate in estimates)]
    rows = list(zip(estimates[0]["region"], *map(_format_estimate_cells, estimates), strict=True))
    flags_by_region = zip(*(estimate["detected"] for estimate in estimates), strict=True)
    detection_counts = [sum(flags) for flags in flags_by_region]
    values = [value or 0 for value in estimates[0]["value"]]
    order = sorted(range(len(rows)), key=lambda index: (-detection_counts[index], -values[index]))
    if any(detection_counts):
        yield {
            "text": f"Regions detected (●) for {score} in cohort {cohort}",
            "header": header,
            "rows": [rows[index] for index in order if detection_counts[index]],
        }
    yield {
        "text": f"Every region, for {score} in cohort {cohort}",
        "header": header,
        "rows": [rows[index] for index in order],
        "folded": True,
    }


def _build_correlation_table(estimates: Sequence[JsonObject], score: str) -> JsonObject:
    import pandas as pd

    values_by_analysis = {
        estimate["name"]: estimate["value"] for estimate in estimates if any(estimate["value"])
    }
    correlations = pd.DataFrame(values_by_analysis, dtype=float).corr()
    return {
        "text": f"Correlations between the analyses of {score}",
        "header": ["", *correlations],
        "rows": [[name, *format_numbers(row)] for name, row in correlations.iterrows()],
        "folded": True,
    }


def _format_estimate_cells(estimate: JsonObject) -> list[str]:
    decimals = choose_decimals(max(abs(value or 0) for value in estimate["value"]))
    return [
        _format_estimate_cell(value, is_detected, decimals)
        for value, is_detected in zip(estimate["value"], estimate["detected"], strict=True)
    ]


def _format_estimate_cell(value: float | None, is_detected: bool, decimals: int) -> str:
    if not is_detected:
        return format_number(value, decimals)
    return "●" if value is None else f"● {format_number(value, decimals)}"
