"""The report section of a Shapley analysis with the sparse predictor."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    choose_decimals,
    format_intervals,
    format_list,
    format_number,
    format_numbers,
    format_p_value,
    format_percent,
)
from lesionflow.report.html.hints import SettingHint
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import compute_figure_height, draw_dot_plot
from lesionflow.report.plotting.style import (
    GUIDE_COLOUR,
    HIGHLIGHT_COLOUR,
    NEUTRAL_COLOUR,
    create_subplots,
)
from lesionflow.report.sections import common
from lesionflow.utils.typing import Summary

MAX_INCLUSION_ROWS = 20


def build_section(section: Section, result: Result) -> None:
    summary = result.summary
    section.set_metadata(
        "Shapley analysis, sparse predictor", _format_methods(summary), ["ofir-geva", "maruyama"]
    )
    for score in common.add_findings(section, summary, _build_finding):
        _add_score(section, result, score)
    common.add_exclusions(section, result.left_out)


def _build_finding(summary: Summary, score: str) -> common.Finding:
    settings, details = summary["settings"], summary["scores"][score]
    notes, warnings = common.format_accuracy_notes(details["accuracy"], "cross-validated")
    text = common.format_association(score, settings["cohort"], details)
    if details["p_value"] > settings["alpha"]:
        warnings.append(
            f"No small network explains the scores better than chance ({format_p_value(details['p_value'])})."
        )
    elif details["total_damage"] > 0.5:
        warnings.append(
            "No small network explains the scores alone: the sheer extent of the lesion matters too."
        )
    elif details["large_network"] > 0.5:
        warnings.append(
            f"No small network explains the scores: about {details['size'][1]} regions are needed."
        )
    elif not details["detected"]:
        notes.append("Some network matters, but no single region is likely enough to be named.")
    if not details["sampling"]["converged"]:
        warnings.append(SettingHint.STEPS.value)
    for region_set in details["sets"]:
        notes.append(
            f"At least one of {format_list(region_set['regions'])} matters "
            f"({region_set['probability']:.0%}), but the data cannot say which."
        )
    if details["detected"]:
        notes.append(
            f"A named region's probability may be as low as {format_percent(settings['inclusion'])}, so check each."
        )
    return text, notes + common.format_covariate_notes(settings["covariates"]), warnings


def _add_score(section: Section, result: Result, score: str) -> None:
    settings, details = result.summary["settings"], result.summary["scores"][score]
    regions = common.select_score(result.regions, score)
    rows = regions.sort_values("inclusion", ascending=False)
    confidence_level = format_percent(1 - settings["alpha"])
    decimals = choose_decimals(max(regions["shapley"].max(), 1e-3))
    section.add_heading(f"The network behind {score}")
    section.add_figure(
        _plot_inclusion(
            rows.dropna(subset="inclusion").head(MAX_INCLUSION_ROWS), settings["inclusion"]
        ),
        f"{score}-values",
        f"The likeliest regions: Shapley values with {confidence_level} credible intervals, "
        "and the probability of belonging to the "
        f"network. All values add up to {format_number(details['gap'], decimals)} points, "
        "the predicted gap between an intact "
        "brain and one with the worst damage seen in every region.",
    )
    common.add_brain_map(section, result.summary, score, "shapley", "Shapley value (points)", 0)
    section.add_text(_format_network_summary(details))
    columns = {
        "Region": rows["region"],
        "Damaged in": rows["patients_damaged"].map(section.format_group_size),
        "Probability": format_numbers(rows["inclusion"]),
        "Points": format_numbers(rows["shapley"].where(rows["status"] == "ok"), decimals),
        f"{confidence_level} interval": format_intervals(rows["ci_low"], rows["ci_high"], decimals),
        "Result": common.format_detection_status(rows),
    }
    section.add_table("Every region", columns, rows["detected"], collapsed=True)
    common.add_diagnostics(section, result, score, "Shapley, sparse")


def _format_network_summary(details: Summary) -> str:
    low, median, high = details["size"]
    rule, shape = (max(details[key], key=details[key].get) for key in ("rules", "shapes"))
    return (
        f"The network has about {median} regions (90% interval {low} to {high}). The "
        "likeliest way for them to combine is "
        f"{rule} ({details['rules'][rule]:.0%}), and the likeliest effect of damage is "
        f"{shape} ({details['shapes'][shape]:.0%}). "
        f"Total damage has a part with probability {details['total_damage']:.0%}. Against permuted scores, "
        f"{format_p_value(details['p_value'])}. The probabilities' Monte Carlo error is at most "
        f"{format_number(details['sampling']['error'])}."
    )


def _plot_inclusion(rows: pd.DataFrame, threshold: float) -> Figure:
    figure, (left, right) = create_subplots(
        1, 2, height=compute_figure_height(len(rows)), sharey=True, width_ratios=[2, 1]
    )
    draw_dot_plot(
        left, rows["region"], rows["shapley"], rows["ci_low"], rows["ci_high"], rows["detected"]
    )
    left.set_xlabel("Shapley value (points)")
    right.barh(
        np.arange(len(rows)),
        rows["inclusion"],
        color=np.where(rows["detected"], HIGHLIGHT_COLOUR, NEUTRAL_COLOUR),
    )
    right.axvline(threshold, color=GUIDE_COLOUR, linestyle="--", linewidth=1)
    right.set(xlabel="Inclusion probability", xlim=(0, 1))
    return figure


def _format_methods(summary: Summary) -> str:
    settings = summary["settings"]
    covariates = settings["covariates"]
    covariate_clause = f", adjusted for {format_list(covariates)}" if covariates else ""
    return (
        f"The contributions of {summary['regions']} regions to "
        f"{format_list(settings['score'], 5)} were estimated by multi-perturbation "
        "Shapley analysis (Ofir-Geva et al., 2022), with Bayesian averaging over "
        "small networks as the predictor. In each "
        "network, weighted regional damage was combined into one load, on which the "
        f"score depended linearly{covariate_clause}, under "
        "a mixture of g-priors (Maruyama and George, 2011). Four Markov chains "
        "sampled the members, their weights, the shape "
        "of the damage's effect and the rule of combination. If an omnibus "
        f"test with {summary['permutations']:,} permutations gave p ≤ {settings['alpha']:g}, regions with "
        f"an inclusion probability above {settings['inclusion']:g} were reported from the likeliest down, "
        "until 1.5 were expected to be false; those above 0.75 were always reported. "
        f"Accuracy was estimated by {settings['folds']}-fold cross-validation."
    )
