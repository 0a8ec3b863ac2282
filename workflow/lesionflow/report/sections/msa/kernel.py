"""The report section of a Shapley analysis with the kernel predictor."""

import pandas as pd

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    choose_decimals,
    format_interval,
    format_intervals,
    format_list,
    format_number,
    format_numbers,
    format_p_value,
    format_percent,
    format_probabilities,
)
from lesionflow.report.html.hints import SettingHint
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import plot_shapley_values
from lesionflow.report.plotting.kernel import plot_depths, plot_localization, plot_replicates
from lesionflow.report.sections import common
from lesionflow.utils.typing import Summary

PUBLISHED_INFERENCE_WARNING = (
    "This uses the published inference, which reports findings in most datasets of permuted "
    "scores. Use it to reproduce the paper, not as evidence."
)
SCALING_DESCRIPTIONS = {
    "max": "divided by its maximum in each sample",
    "none": "left unscaled",
    "rounded": "rounded to 10% and divided by its maximum in each sample",
}


def build_section(section: Section, result: Result) -> None:
    summary, settings = result.summary, result.summary["settings"]
    kind = f"Shapley analysis, kernel predictor, {settings['inference']} inference"
    section.set_metadata(kind, _format_methods(summary), ["ofir-geva"])
    for score in common.add_findings(section, summary, _build_finding):
        section.add_heading(f"Contribution of each region to {score}")
        _add_shapley_values(section, result, score)
        _add_stability(section, result, score)
        _add_localization(section, result, score)
        _add_accuracy(section, result, score)
        common.add_diagnostics(section, result, score, f"Shapley, {settings['inference']}")
    common.add_exclusions(section, result.left_out)


def _build_finding(summary: Summary, score: str) -> common.Finding:
    settings, details = summary["settings"], summary["scores"][score]
    notes, warnings = common.format_accuracy_notes(details["accuracy"], "leave-one-out")
    text = common.format_association(score, settings["cohort"], details)
    if not details["replicates"]:
        text = (
            f"No test was made of {score} in cohort {settings['cohort']}: {SettingHint.BOOTSTRAP}"
        )
    elif settings["inference"] == "published":
        warnings.insert(0, PUBLISHED_INFERENCE_WARNING)
    else:
        alpha = format_percent(settings["alpha"])
        notes.append(f"Each region was tested against permuted scores, with an FDR of {alpha}.")
    if details["detected"]:
        notes.append(
            "A region that is damaged together with an important one can share its credit."
        )
    elif details["replicates"]:
        notes.append("This test misses many true regions, so none is ruled out.")
    notes.append(common.format_total_damage_note(details["total_damage_rho"]))
    return text, notes, warnings


def _add_shapley_values(section: Section, result: Result, score: str) -> None:
    settings, details = result.summary["settings"], result.summary["scores"][score]
    regions, equal_share = common.select_score(result.regions, score), details["equal_share"]
    confidence_level, decimals = format_percent(1 - settings["alpha"]), choose_decimals(equal_share)
    section.add_figure(
        plot_shapley_values(
            regions[regions["status"] == "ok"], "Shapley value (points)", equal_share
        ),
        f"{score}-values",
        f"The highest Shapley values, with {confidence_level} intervals; filled points were detected. All "
        f"values add up to the scale's {details['gap']:g} points. The dashed line is an equal "
        f"share ({format_number(equal_share, decimals)}), which is what a region gets if none stands out.",
    )
    common.add_brain_map(
        section, result.summary, score, "shapley", "Shapley value (points)", equal_share
    )
    calibration = details["calibration"]
    if calibration["problem"]:
        section.add_text(f"Shares are not calibrated, because {calibration['problem']}.")
    else:
        section.add_text(
            f"Calibration stretches the shares {format_number(calibration['factor'], 1)}-fold about their "
            "mean, so that a typical unimportant region gets 0%."
        )
    _add_region_table(
        section,
        regions,
        "Share" if calibration["problem"] else "Calibrated",
        confidence_level,
        decimals,
    )


def _add_region_table(
    section: Section, regions: pd.DataFrame, share_title: str, confidence_level: str, decimals: int
) -> None:
    rows = regions.sort_values("shapley", ascending=False)
    columns = {
        "Region": rows["region"],
        "Damaged in": rows["patients_damaged"].map(section.format_group_size),
        "Points": format_numbers(rows["shapley"].where(rows["status"] == "ok"), decimals),
        f"{confidence_level} interval": format_intervals(rows["ci_low"], rows["ci_high"], decimals),
        f"{share_title} (%)": format_numbers(rows["calibrated"], 1),
        "p": format_probabilities(rows["p_value"]),
        "q (FDR)": format_probabilities(rows["q_value"]),
        "Result": common.format_detection_status(rows),
    }
    section.add_table("Every region", columns, rows["detected"], collapsed=len(rows) > 40)


def _add_stability(section: Section, result: Result, score: str) -> None:
    settings, details = result.summary["settings"], result.summary["scores"][score]
    regions = common.select_score(result.regions, score)
    if settings["depth"] > 1 and not settings["orderings"]:
        section.add_figure(
            plot_depths(common.select_score(result.depths, score), regions),
            f"{score}-depths",
            "Stability across depths. Trust a leading region more if it leads at every depth.",
        )
    if details["replicates"]:
        replicates = common.select_score(result.draws["replicates"], score)
        section.add_figure(
            plot_replicates(replicates, regions, details["equal_share"]),
            f"{score}-replicates",
            f"The leading regions in {details['replicates']:,} {settings['resampling']} replicates, "
            "with the value (solid) and the equal share (dashed). Two humps mean that a value "
            "rests on a few participants.",
        )


def _add_localization(section: Section, result: Result, score: str) -> None:
    details = result.summary["scores"][score]
    localization = details["localization"]
    permutations = common.select_score(result.draws["shuffles"], score)
    verb = "is" if localization["p_value"] <= result.summary["settings"]["alpha"] else "is not"
    section.add_figure(
        plot_localization(permutations["localization"], localization),
        f"{score}-localization",
        f"The localization index is {format_number(localization['index'])} (line; interval "
        f"{format_interval(localization['ci_low'], localization['ci_high'])}). Permuted scores (grey) give a median of "
        f"{format_number(localization['shuffled_median'])}, so the function {verb} more localized than noise "
        f"({format_p_value(localization['p_value'])}).",
    )


def _add_accuracy(section: Section, result: Result, score: str) -> None:
    settings, details = result.summary["settings"], result.summary["scores"][score]
    accuracy, regions = details["accuracy"], common.select_score(result.regions, score)
    section.add_text(common.format_prediction_error(accuracy, settings["tolerance"], regions))
    decimals = choose_decimals(accuracy["mse"])
    section.add_text(
        f"Predicting each participant from the others gives a mean squared error of "
        f"{format_number(accuracy['mse'], decimals)} (R² = {format_number(accuracy['r2'])}), against "
        f"{format_number(accuracy['chance_mse'], decimals)} on permuted scores "
        f"({format_p_value(accuracy['p_value'])}). "
        f"{common.format_total_damage_note(details['total_damage_rho'])} The kernel predictor cannot "
        "adjust for that, or for any covariate."
    )


def _format_methods(summary: Summary) -> str:
    settings = summary["settings"]
    cap_clause = (
        f"squared distances capped at {settings['cap']:g}"
        if settings["cap"]
        else "no cap on distances"
    )
    configurations = f"all configurations of up to {settings['depth']} lesioned regions"
    if settings["orderings"]:
        configurations = f"the configurations in {settings['orderings']:,} sampled orderings"
    text = (
        f"The contributions of {summary['regions']} regions to {format_list(settings['score'], 5)} were "
        "estimated by multi-perturbation Shapley analysis (Ofir-Geva et al., 2022), over "
        f"{configurations}. Their scores were predicted by an "
        f"exponential distance kernel (b = {settings['b']:g}, {cap_clause}), with each region's damage "
        f"{SCALING_DESCRIPTIONS[settings['scaling']]}."
    )
    if settings["resampling"] == "bootstrap" and not settings["bootstrap"]:
        return text
    error_source = "the jackknife"
    if settings["resampling"] == "bootstrap":
        error_source = f"{settings['bootstrap']:,} bootstrap replicates"
    test_description = (
        f"Standard errors came from {error_source}. Each region's excess over an equal share, divided by "
        f"its standard error, was compared with the same statistic in {summary['permutations']:,} "
        "permutations of the scores (one-sided)."
    )
    if settings["inference"] == "published":
        test_description = (
            f"Standard errors came from {error_source} by the authors' procedure, and each value was "
            "compared with an equal share by a two-sided t-test. This test does not control false "
            "findings."
        )
    return (
        f"{text} {test_description} The Benjamini-Hochberg procedure was applied to each score at "
        f"{settings['alpha']:g}. Regions damaged in fewer than {settings['min_patients']} participants were not tested."
    )
