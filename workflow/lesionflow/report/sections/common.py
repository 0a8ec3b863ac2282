"""Report content that several methods use."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    format_count,
    format_list,
    format_number,
    format_numbers,
    format_p_value,
    format_percent,
)
from lesionflow.report.html.hints import SettingHint
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import plot_predictions
from lesionflow.storage.paths import get_map_path

Finding = tuple[str, list[str], list[str]]  # the statement, notes on its reliability, and warnings
MAX_SEPARATE_FINDINGS = 3  # an analysis with more scores gets one combined finding
UNTESTED_REASONS = {
    "not assessable": "too few participants differ in their damage there",
    "not separable": "each has the same damage as another region",
}


def select_score(table: pd.DataFrame, score: str) -> pd.DataFrame:
    """Return the rows of `table` that belong to `score`."""
    return table[table["score"] == score]


def format_sample(cohort: str, participant_count: int) -> str:
    """Return "in cohort NAME (N participants)"."""
    return f"in cohort {cohort} ({format_count(participant_count, 'participant')})"


def format_association(score: str, cohort: str, details: Mapping[str, Any]) -> str:
    """Return the sentence that names the detected regions. `details` is the score's summary."""
    association = f"an association with worse {score} {format_sample(cohort, details['patients'])}"
    if not details["detected"]:
        return f"No region showed {association}."
    return f"Damage to {format_list(details['detected'])} showed {association}."


def add_findings(
    section: Section, summary: Mapping[str, Any], build_finding: Callable[[Any, str], Finding]
) -> list[str]:
    """Add `build_finding(summary, score)` for each score, and return the scores to plot.

    More than `MAX_SEPARATE_FINDINGS` scores get one combined finding and a table instead.
    """
    scores, settings = summary["scores"], summary["settings"]
    plotted_scores = settings["figures"] or list(scores)[:MAX_SEPARATE_FINDINGS]
    findings = {score: build_finding(summary, score) for score in scores}
    if len(scores) > MAX_SEPARATE_FINDINGS:
        _add_combined_finding(section, summary, findings)
        section.add_text(f"Figures follow for {format_list(plotted_scores)}. {SettingHint.FIGURES}")
        return plotted_scores
    for score, details in scores.items():
        r2 = details.get("accuracy", {}).get("r2")
        section.add_finding(*findings[score], topic=[settings["cohort"], score], r2=r2)
    return plotted_scores


def _add_combined_finding(
    section: Section, summary: Mapping[str, Any], findings: Mapping[str, Finding]
) -> None:
    scores, settings = summary["scores"], summary["settings"]
    detected_scores = [score for score, details in scores.items() if details["detected"]]
    # Parentheses hold each score's statistics. Without them, equal warnings can be counted.
    warning_counts = Counter(
        re.sub(r" \(.*\)", "", text) for _, _, warnings in findings.values() for text in warnings
    )
    score_list = f": {format_list(detected_scores)}" if detected_scores else ""
    section.add_finding(
        f"In cohort {settings['cohort']}, {len(detected_scores)} of {len(scores)} scores showed an "
        f"association with damage{score_list}.",
        [
            "Errors are controlled for each score alone: by chance, up to "
            f"{format_percent(settings['alpha'])} of scores will show a finding."
        ],
        [
            f"{text} ({format_count(count, 'score')})"
            for text, count in warning_counts.most_common(4)
        ],
    )
    columns = {
        "Score": list(scores),
        "Finding": [" ".join([text, *warnings]) for text, _, warnings in findings.values()],
    }
    highlighted = [score in detected_scores for score in scores]
    section.add_table("All scores", columns, highlighted, collapsed=len(scores) > 20)


def add_diagnostics(
    section: Section, result: Result, score: str, label: str, value_column: str = "shapley"
) -> None:
    """Add the untested regions, correlated pairs and held-out predictions of `score`.

    Also add `value_column` of the regions table to the comparison of analyses, under `label`.
    """
    regions = select_score(result.regions, score)
    add_untested_regions(section, regions)
    if "pairs" in result.tables:
        _add_correlated_pairs(section, select_score(result.pairs, score))
    if "predictions" in result.tables:
        section.add_figure(
            plot_predictions(select_score(result.predictions, score), score),
            f"{score}-predictions",
            "A point per participant. The dashed line is a perfect prediction.",
            private=True,
        )
    values = regions[value_column].where(regions["status"] == "ok")
    columns = {"region": regions["region"], "value": values, "detected": regions["detected"]}
    section.add_estimate(result.summary["settings"]["cohort"], score, label, columns)


def format_detection_status(regions: pd.DataFrame) -> pd.Series:
    """Return, for each region, "detected", the reason that it was not tested, or ""."""
    status = regions["status"].where(regions["status"] != "ok", "")
    return status.mask(regions["detected"], "detected")


def format_covariate_notes(covariates: list[str]) -> list[str]:
    return [f"It is adjusted for {format_list(covariates)}."] if covariates else []


def format_accuracy_notes(
    accuracy: Mapping[str, Any], validation_scheme: str
) -> tuple[list[str], list[str]]:
    """Return (notes, warnings): the predictor's accuracy is a note if it is useful, else a warning."""
    statistics = f"{validation_scheme} R² = {format_number(accuracy['r2'])}"
    if "p_value" in accuracy:
        statistics += f"; against permuted scores {format_p_value(accuracy['p_value'])}"
    caution = "so read the values as exploratory."
    if not accuracy.get("beats_chance", True):
        return [], [f"The predictor does no better than chance ({statistics}), {caution}"]
    if accuracy["r2"] <= 0:
        return [], [
            f"The predictor does no better than guessing the mean ({statistics}), {caution}"
        ]
    percentage = format_number(100 * accuracy["r2"], 0)
    note = f"The predictor explains {percentage}% of the variance in unseen participants ({statistics})."
    return [note], []


def format_prediction_error(
    accuracy: Mapping[str, Any], tolerance: float, regions: pd.DataFrame
) -> str:
    """Describe the held-out error and, if orderings were sampled, the Monte Carlo error."""
    text = (
        f"Held-out predictions have a root mean squared error of {accuracy['rmse']:.3g} points. "
        f"{accuracy['within_tolerance']:.0%} are within {tolerance:g} points, "
        f"against a chance level of {accuracy['chance_within_tolerance']:.0%}."
    )
    monte_carlo_error = regions["mc_error"].max()
    if monte_carlo_error > 1e-9:
        text += (
            f" Sampling orderings adds a Monte Carlo error of up to {monte_carlo_error:.2g} points."
        )
    return text


def format_total_damage_note(rho: float) -> str:
    return f"Worse scores follow total damage with Spearman's ρ = {format_number(rho)}."


def add_brain_map(
    section: Section,
    summary: Mapping[str, Any],
    score: str,
    map_name: str,
    colour_bar_label: str,
    centre: float,
) -> None:
    """Add slices of a map with its detected part outlined, if the result has that map."""
    if map_name not in summary["files"]["maps"].get(score, ()):
        return
    from lesionflow.report.plotting.brain_maps import load_volume, plot_slices

    paths = [
        section.output_directory / get_map_path(score, name)
        for name in (map_name, f"{map_name}_detected")
    ]
    full_map, detected_map = map(load_volume, paths)
    projected = (
        "detected, which the slices outline"
        if detected_map[1].any()
        else "red, though nothing was detected"
    )
    section.add_figure(
        plot_slices(full_map, colour_bar_label, centre, detected_map, glass_brain=True),
        f"{score}-brain",
        f"The map, also saved as {paths[0]}. The glass brain shows what is {projected}.",
    )


def add_untested_regions(section: Section, regions: pd.DataFrame) -> None:
    """List the regions that were not tested, by reason."""
    for status, reason in UNTESTED_REASONS.items():
        names = regions.loc[regions["status"] == status, "region"]
        if len(names):
            section.add_text(f"{status.capitalize()}, because {reason}: {format_list(names, 200)}.")


def _add_correlated_pairs(section: Section, pairs: pd.DataFrame) -> None:
    if len(pairs):
        section.add_table(
            f"Regions damaged together (r ≥ 0.8), which may share credit: {format_count(len(pairs), 'pair')}",
            {"Region": pairs["region"], "Other": pairs["other"], "r": format_numbers(pairs["r"])},
            collapsed=True,
        )


def add_exclusions(section: Section, exclusions: pd.DataFrame) -> None:
    """Add the excluded participants: counts by score and reason, and a private table of ids."""
    if exclusions.empty:
        section.add_text("No participant was left out.")
        return
    section.add_heading("Who was left out")
    counts = exclusions.groupby(["score", "reason"], sort=False).size().reset_index(name="n")
    columns = {"Score": counts["score"], "Reason": counts["reason"], "Participants": counts["n"]}
    section.add_table("Participants left out", columns, collapsed=len(counts) > 10)
    participants = exclusions.groupby(["participant_id", "reason"], sort=False).size().reset_index()
    columns = {"Id": participants["participant_id"], "Reason": participants["reason"]}
    section.add_table("Their ids", columns, collapsed=True, private=True)
