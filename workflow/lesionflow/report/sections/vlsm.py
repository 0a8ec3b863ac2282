"""The report section of VLSM and of SVR-LSM."""

import pandas as pd

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    format_count,
    format_list,
    format_numbers,
    format_percent,
    format_probabilities,
)
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import (
    MAX_PLOTTED_REGIONS,
    compute_figure_height,
    draw_dot_plot,
)
from lesionflow.report.plotting.style import create_subplots
from lesionflow.report.sections import common
from lesionflow.utils.typing import Summary

TEST_NAMES = {
    "t": "a pooled t-test",
    "regression": "linear regression",
    "welch": "Welch's t-test",
    "brunner_munzel": "the Brunner-Munzel test",
    "liebermeister": "the Liebermeister test",
}
CORRECTION_TEMPLATES = {
    "fwer": "family-wise, by the highest value in each of {permutations:,} permutations",
    "continuous_fwer": "by continuous FWER with v = {v}, from {permutations:,} permutations",
    "cluster": "by cluster extent (faces touching, formed at p < {cluster_p:g}), from {permutations:,} permutations",
    "fdr": "by the false discovery rate, on p-values from {permutations:,} permutations",
    "bonferroni": "by Bonferroni's method",
}


def build_section(section: Section, result: Result) -> None:
    summary, settings = result.summary, result.summary["settings"]
    if summary["method"] == "svr_lsm":
        name, statistic, references = "SVR-LSM", "Sum of dual coefficients", ["zhang", "libsvm"]
    else:
        name, references = "VLSM", ["bates"]
        statistic = "z" if settings["test"] == "liebermeister" else "t"
    is_voxel_level = settings["level"] == "voxel"
    section.set_metadata(f"{name} by {settings['level']}", _format_methods(summary), references)
    for score in common.add_findings(section, summary, _build_finding):
        section.add_heading(f"Where damage goes with worse {score}")
        common.add_brain_map(section, summary, score, "stat", statistic, 0)
        if is_voxel_level:
            _add_clusters(section, common.select_score(result.clusters, score))
        else:
            _add_regions(section, common.select_score(result.regions, score), score, statistic)
        if len(result.regions):
            label = f"{name}, peak" if is_voxel_level else name
            common.add_diagnostics(section, result, score, label, "stat")
    common.add_exclusions(section, result.left_out)


def _build_finding(summary: Summary, score: str) -> common.Finding:
    settings, details = summary["settings"], summary["scores"][score]
    if settings["level"] == "voxel":
        text = _format_voxel_association(score, settings["cohort"], details)
    else:
        text = common.format_association(score, settings["cohort"], details)
    notes: list[str] = []
    warnings: list[str] = []
    if "accuracy" in details:
        notes, warnings = common.format_accuracy_notes(details["accuracy"], "cross-validated")
    notes += _format_inference_notes(settings, details)
    if settings["correction"] == "bonferroni":
        warnings.append(
            "Bonferroni's method trusts textbook p-values far into their tails, which skewed scores break."
        )
    if settings["v"] > 1:
        warnings.append(
            f"Up to {settings['v'] - 1} false findings are expected even in pure noise."
        )
    return text, notes, warnings


def _format_voxel_association(score: str, cohort: str, details: Summary) -> str:
    significant_count = f"{details['significant']:,}" if details["significant"] else "none"
    location = f", in {format_list(details['detected'], 6)}" if details["detected"] else ""
    return (
        f"Damage in {significant_count} of {details['tested']:,} voxels showed an association with "
        f"worse {score} {common.format_sample(cohort, details['patients'])}{location}."
    )


def _format_inference_notes(settings: Summary, details: Summary) -> list[str]:
    alpha = format_percent(settings["alpha"])
    notes = [f"Errors are controlled at {alpha}, {_format_correction(settings)}."]
    if "accuracy" in details:
        notes.append(
            "Coefficients are tested relative to their spread, so the highest need not be detected."
        )
    if details["significant"]:
        notes.append("Such maps spread along the territories of arteries.")
    if settings["volume_correction"] == "none" and "lesion_volume" not in settings["covariates"]:
        total_damage_note = common.format_total_damage_note(details["total_damage_rho"])
        notes.append(f"{total_damage_note} This map is not corrected for that.")
    return notes + common.format_covariate_notes(settings["covariates"])


def _format_correction(settings: Summary) -> str:
    return CORRECTION_TEMPLATES[settings["correction"]].format(**settings)


def _add_clusters(section: Section, table: pd.DataFrame) -> None:
    if len(table):
        largest = table.head(15)
        columns = {
            "Cluster": largest["cluster"],
            "ml": format_numbers(largest["ml"], 3),
            "Peak": format_numbers(largest["peak"]),
            **{axis: format_numbers(largest[axis], 0) for axis in "xyz"},
            "Corrected p": format_probabilities(largest["p_corrected"]),
            "Regions": largest["regions"],
        }
        section.add_table(
            f"The largest of {format_count(len(table), 'cluster')}, with their peaks in mm", columns
        )


def _add_regions(section: Section, regions: pd.DataFrame, score: str, statistic: str) -> None:
    rows = regions.dropna(subset="stat").sort_values("stat", ascending=False)
    top = rows.head(MAX_PLOTTED_REGIONS)
    figure, axes = create_subplots(height=compute_figure_height(len(top)))
    draw_dot_plot(axes, top["region"], top["stat"], 0, top["stat"], top["detected"])
    axes.set_xlabel(statistic)
    section.add_figure(
        figure, f"{score}-values", "The highest statistics; filled points were detected."
    )
    columns = {
        "Region": rows["region"],
        "Lesioned in": format_numbers(rows["patients_lesioned"], 0),
        statistic: format_numbers(rows["stat"]),
        "Corrected p": format_probabilities(rows["p_corrected"]),
    }
    section.add_table("Every tested region", columns, rows["detected"], collapsed=True)


def _format_methods(summary: Summary) -> str:
    settings = summary["settings"]
    tested_units = (
        f"each {settings['level']} lesioned in at least {settings['min_patients']} "
        "participants and spared in as many"
    )
    if summary["method"] == "svr_lsm":
        kernel = (
            f"RBF kernel, gamma = {settings['gamma']:g}" if settings["gamma"] else "linear kernel"
        )
        text = (
            f"Standardised scores were regressed on {tested_units} by support vector regression "
            f"(Zhang et al., 2014; LIBSVM, {kernel}, "
            f"C = {settings['C']:g}, epsilon = {settings['epsilon']:g}). The back-projected dual "
            "coefficients were tested relative to their spread."
        )
    else:
        test_name = TEST_NAMES[settings["test"]]
        text = (
            f"Scores were related to damage in {tested_units} by {test_name} (Bates et al., 2003)."
        )
        cutoff = format_percent(settings["cutoff"]) if settings["cutoff"] else "its non-zero median"
        if settings["level"] == "region" and settings["test"] != "regression":
            text += f" A region counted as lesioned from {cutoff} damage."
    volume_correction, covariates = settings["volume_correction"], list(settings["covariates"])
    if volume_correction == "regress":
        covariates.append("lesion volume")
    if covariates:
        text += f" The analysis was adjusted for {format_list(covariates)} (Freedman-Lane)."
    if volume_correction == "dtlvc" or (
        summary["method"] == "svr_lsm" and volume_correction != "none"
    ):
        text += " Each lesion was scaled to unit length."
    return f"{text} One-sided tests were corrected at {settings['alpha']:g}, {_format_correction(settings)}."
