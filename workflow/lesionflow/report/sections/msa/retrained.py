"""The report section of a Shapley analysis with an SVM or a scikit-learn predictor."""

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    choose_decimals,
    format_intervals,
    format_list,
    format_number,
    format_numbers,
    format_percent,
    format_probabilities,
)
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import plot_shapley_values
from lesionflow.report.sections import common
from lesionflow.utils.typing import Summary

PREDICTOR_TEMPLATES = {
    "svm": "a linear multi-class SVM (LIBSVM) on damage cut at each region's non-zero median",
    "svr": "support vector regression (LIBSVM) on scaled damage",
    "sklearn": "scikit-learn's {estimator} on scaled damage",
}


def build_section(section: Section, result: Result) -> None:
    settings = result.summary["settings"]
    name = settings["estimator"] or settings["predictor"].upper()
    section.set_metadata(
        f"Shapley analysis, {name} predictor",
        _format_methods(result.summary),
        ["zavaglia"] if settings["estimator"] else ["zavaglia", "libsvm"],
    )
    for score in common.add_findings(section, result.summary, _build_finding):
        _add_score(section, result, score)
        common.add_diagnostics(section, result, score, f"Shapley, {name}")
    common.add_exclusions(section, result.left_out)


def _build_finding(summary: Summary, score: str) -> common.Finding:
    settings, details = summary["settings"], summary["scores"][score]
    notes, warnings = common.format_accuracy_notes(details["accuracy"], "leave-one-out")
    notes.append(
        f"Regions were tested against permuted scores, with a family-wise error of "
        f"{format_percent(settings['alpha'])}."
    )
    return (
        common.format_association(score, settings["cohort"], details),
        [*notes, common.format_total_damage_note(details["total_damage_rho"])],
        warnings,
    )


def _add_score(section: Section, result: Result, score: str) -> None:
    settings, details = result.summary["settings"], result.summary["scores"][score]
    rows = common.select_score(result.regions, score).sort_values("shapley", ascending=False)
    confidence_level = format_percent(1 - settings["alpha"])
    decimals = choose_decimals(rows["shapley"].abs().max())
    section.add_heading(f"Contribution of each region to {score}")
    section.add_figure(
        plot_shapley_values(rows[rows["status"] == "ok"], "Shapley value (points)", 0),
        f"{score}-values",
        f"Shapley values with {confidence_level} intervals; filled points were detected. They add "
        f"up to {format_number(details['gap'], decimals)} "
        "points, the gap that this predictor gives between an intact and a destroyed brain.",
    )
    common.add_brain_map(section, result.summary, score, "shapley", "Shapley value (points)", 0)
    columns = {
        "Region": rows["region"],
        "Points": format_numbers(rows["shapley"].where(rows["status"] == "ok"), decimals),
        f"{confidence_level} interval": format_intervals(rows["ci_low"], rows["ci_high"], decimals),
        "Corrected p": format_probabilities(rows["p_corrected"]),
        "Result": common.format_detection_status(rows),
    }
    section.add_table("Every region", columns, rows["detected"], collapsed=True)
    section.add_text(
        common.format_prediction_error(details["accuracy"], settings["tolerance"], rows)
    )


def _format_methods(summary: Summary) -> str:
    settings, game = summary["settings"], summary["game"]
    if game["orderings"]:
        configurations = f"{game['orderings']:,} sampled orderings"
    elif game["depth"] == summary["regions"]:
        configurations = "all configurations"
    else:
        configurations = f"all configurations of up to {game['depth']} lesioned regions"
    parameters = ", ".join(f"{key} = {value}" for key, value in settings["parameters"].items())
    parameter_clause = f" ({parameters})" if parameters else ""
    error_source = (
        "the jackknife"
        if settings["resampling"] == "jackknife"
        else f"{settings['bootstrap']:,} bootstrap replicates"
    )
    return (
        f"The contributions of {summary['regions']} regions to "
        f"{format_list(settings['score'], 5)} were estimated by multi-perturbation "
        f"Shapley analysis (Zavaglia et al., 2015) over {configurations}, with scores predicted by "
        f"{PREDICTOR_TEMPLATES[settings['predictor']].format(**settings)}{parameter_clause}. "
        f"Standard errors came from {error_source}. The predictor was retrained on "
        f"{summary['permutations']:,} permutations of the "
        f"scores, and each value compared with their largest standardised value (one-sided, {settings['alpha']:g})."
    )
