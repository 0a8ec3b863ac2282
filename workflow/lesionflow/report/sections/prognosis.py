"""The report section of prognosis."""

import pandas as pd

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    format_count,
    format_interval,
    format_intervals,
    format_list,
    format_number,
    format_numbers,
    format_p_value,
    format_percent,
    format_probabilities,
)
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import (
    compute_figure_height,
    draw_dot_plot,
    draw_histogram,
    draw_observed_vs_predicted,
)
from lesionflow.report.plotting.style import GUIDE_COLOUR, create_subplots
from lesionflow.report.sections import common
from lesionflow.storage.paths import get_map_path, get_model_path
from lesionflow.utils.typing import Summary

MAX_COMPONENT_MAPS = 3
TARGET_DESCRIPTIONS = {
    "chronic_z": "the chronic z-score (tests standardised on the controls' acute results, and averaged)",
    "z_difference": "the acute minus the chronic z-score (standardised on the controls' acute results)",
    "recovery": "the effectiveness of recovery (improvement over possible improvement, from 0 to 100%)",
}


def build_section(section: Section, result: Result) -> None:
    summary = result.summary
    section.set_metadata("Prognosis", _format_methods(summary), ["roehrig", "libsvm"])
    for score in common.add_findings(section, summary, _build_finding):
        details = summary["scores"][score]
        section.add_heading(f"Predicting {score}")
        _add_models(section, common.select_score(result.models, score), score, summary["settings"])
        _add_predictors(section, common.select_score(result.predictors, score))
        if details["controls"]:
            section.add_text(
                "Controls train every model. A predictor that cannot tell them from patients is pulled towards "
                "their outcome, so its R² may be far below 0, even if it is related to the outcome among patients."
            )
        _add_predictions(section, common.select_score(result.predictions, score), score)
        _add_component_maps(section, common.select_score(result.components, score), score)
        if details["useful"]:
            model_path = section.output_directory / get_model_path(score)
            section.add_text(
                f"The model for new participants uses {format_list(details['predictors'])}. To apply "
                f"it, give {model_path} to “lesionflow predict”. It is for research use only."
            )
    common.add_exclusions(section, result.left_out)


def _build_finding(summary: Summary, score: str) -> common.Finding:
    details = summary["scores"][score]
    accuracy, p_value, gain = details["accuracy"], details["p_value"], details["gain_over_acute"]
    sample_text = common.format_sample(summary["settings"]["cohort"], details["patients"])
    r2_interval = format_interval(accuracy["r2_low"], accuracy["r2_high"])
    statistics = (
        f"R² = {format_number(accuracy['r2'])} ({r2_interval}), r = {format_number(accuracy['r'])}"
    )
    if not details["useful"]:
        text = f"No model predicted {score} {sample_text} better than chance."
        return text, [], [f"Do not use its predictions (held-out {statistics})."]
    predictors = format_list(details["predictors"])
    text = f"A model of {predictors} predicted {score} {sample_text}, with {statistics}."
    notes = [
        "These figures are from held-out participants, and a typical error is "
        f"{accuracy['mse'] ** 0.5:.3g}. Expect less at another site."
    ]
    warnings = []
    if p_value is None:
        warnings.append("It was not tested against permuted scores.")
    if gain and gain["gain_low"] > 0:
        notes.append(_format_gain_over_acute("better", gain))
    elif gain:
        comparison = "worse" if gain["gain_high"] < 0 else "not clearly better"
        warnings.append(_format_gain_over_acute(comparison, gain))
    if score == "z_difference":
        warnings.append(
            "The z difference contains the acute score, which predicts it by arithmetic alone."
        )
    if p_value is not None:
        notes.append(f"Against permuted scores, {format_p_value(p_value)}.")
    return text, notes, warnings


def _format_gain_over_acute(comparison: str, gain: Summary) -> str:
    interval = format_interval(gain["gain_low"], gain["gain_high"])
    return (
        f"It is {comparison} than the acute score alone "
        f"(R² differs by {format_number(gain['gain'])}, {interval})."
    )


def _add_models(section: Section, rows: pd.DataFrame, score: str, settings: Summary) -> None:
    figure, axes = create_subplots(height=compute_figure_height(len(rows)))
    names = rows["model"].replace("main", f"main ({settings['selection']})")
    axes.axvline(0, color=GUIDE_COLOUR, linestyle="--", linewidth=1)
    draw_dot_plot(axes, names, rows["r2"], rows["r2_low"], rows["r2_high"], rows["model"] == "main")
    axes.set_xlabel("R² in held-out participants")
    confidence_level = format_percent(1 - settings["alpha"])
    section.add_figure(
        figure,
        f"{score}-models",
        f"Each model, with its {confidence_level} interval. The main model was named in advance; picking the "
        "best here would flatter it.",
    )
    columns = {"Model": names}
    for key, title in (("r2", "R²"), ("r", "r"), ("mse", "MSE")):
        columns |= {
            title: format_numbers(rows[key]),
            f"{title}, interval": format_intervals(rows[f"{key}_low"], rows[f"{key}_high"]),
        }
    section.add_table("Accuracy of every model", columns, collapsed=True)


def _add_predictors(section: Section, rows: pd.DataFrame) -> None:
    columns = {
        "Predictor": rows["predictor"],
        "Chosen in folds": [f"{fraction:.0%}" for fraction in rows["chosen_share"]],
        "Corrected p, alone": format_probabilities(rows["p_corrected"]),
        "R² added to the others": format_numbers(rows["gain"]),
        "Interval": format_intervals(rows["gain_low"], rows["gain_high"]),
        "Its uncorrected p": format_probabilities(rows["gain_p"]),
    }
    section.add_table("What each predictor is worth", columns, rows["detected"])


def _add_predictions(section: Section, table: pd.DataFrame, score: str) -> None:
    figure, (left, right) = create_subplots(1, 2, height=3.2)
    draw_observed_vs_predicted(left, table["observed"], table["predicted"], score)
    draw_histogram(right, table["predicted"] - table["observed"])
    right.set_xlabel("Predicted minus observed")
    section.add_figure(
        figure,
        f"{score}-predictions",
        "A point per participant, and the spread of the errors.",
        private=True,
    )


def _add_component_maps(section: Section, rows: pd.DataFrame, score: str) -> None:
    for row in rows.nlargest(MAX_COMPONENT_MAPS, "r").itertuples():
        from lesionflow.report.plotting.brain_maps import load_volume, plot_slices

        name = f"{row.predictor}_{row.component}"
        section.add_figure(
            plot_slices(
                load_volume(section.output_directory / get_map_path(score, name)), "Weight", 0
            ),
            f"{score}-{name}",
            f"Component {row.component} of {row.predictor}, with {row.variance:.0%} of the lesions' variance. "
            f"Damage in red goes with higher {score}. It shows what a model sees, and is no test.",
        )


def _format_methods(summary: Summary) -> str:
    settings = summary["settings"]
    targets = [
        f"{TARGET_DESCRIPTIONS.get(name, name)} in {details['patients']} participants"
        for name, details in summary["scores"].items()
    ]
    acute_clause = ", with the acute score," if settings["acute"] else ""
    sentences = [
        f"Following Röhrig et al., we predicted {format_list(targets, 5)} from "
        f"{format_list(settings['predictors'], 20)}{acute_clause} by epsilon-support vector "
        f"regression (LIBSVM, RBF kernel, epsilon = {settings['epsilon']:g}), in "
        f"{format_count(settings['repeats'], 'repeat')} of nested cross-validation with "
        f"{settings['folds']} outer and {settings['inner_folds']} inner folds.",
        f"{_format_tuned_steps(settings)} were decided within training folds.",
        "Held-out predictions were averaged over repeats, and intervals came from resampling participants.",
    ]
    if settings["transform"] != "none":
        transform = settings["transform"].replace("_", " ")
        sentences.append(f"Amounts of damage entered by their {transform}.")
    if settings["controls"]:
        sentences.append("Controls trained every model and were not scored.")
    if settings["permutations"]:
        sentences.append(
            f"Each predictor was tested against {settings['permutations']:,} permutations, "
            "with a maximum statistic."
        )
    return " ".join(sentences)


def _format_tuned_steps(settings: Summary) -> str:
    steps = ["Scaling to 0–1"]
    if any(name.endswith("_components") for name in settings["predictors"]):
        steps.append("principal components and their selection")
    ranges = [
        f"{name} from 2^{settings[key]['from']} to 2^{settings[key]['to']}"
        for name, key in (("C", "log2_c"), ("gamma", "log2_gamma"))
    ]
    steps.append(" and ".join(ranges))
    if settings["selection"] == "forward":
        steps.append("and forward selection of predictors")
    return ", ".join(steps)
