"""The report section of a simulation sweep."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    format_intervals,
    format_list,
    format_number,
    format_numbers,
    format_probabilities,
)
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.style import GUIDE_COLOUR, create_subplots, format_label

MEASURE_TITLES = {"auc": "AUC", "sensitivity": "Sensitivity", "specificity": "Specificity"}
FACTOR_TITLES = {
    "depth": "Depth",
    "noise": "Noise (share of variance)",
    "patients": "Participants",
    "network_size": "True regions",
}


def build_section(section: Section, result: Result) -> None:
    summary, cells = result.summary, result.cells
    section.set_metadata(
        "Simulation of planted networks", _format_methods(summary["settings"]), ["ofir-geva"]
    )
    for cohort in cells["cohort"].unique():
        _add_finding(section, result, cohort)
    if len(result.overall):
        section.add_table(
            "Accuracy over all planted networks, with intervals",
            _format_accuracy_columns(result.overall, ["cohort", "patients", "analysis"]),
        )
        _add_accuracy_figures(section, result)
    null_cells = cells[cells["network_size"] == 0]
    if len(null_cells):
        columns = {
            _format_column_title(key): null_cells[key]
            for key in ("cohort", "patients", "analysis", "rule", "noise")
        }
        section.add_table(
            "Runs with a finding when no region is true",
            columns | {"Runs (%)": _format_measure(null_cells, "any_finding")},
        )
    keys = ["cohort", "patients", "analysis", "rule", "network_size", "noise"]
    section.add_table("Every cell", _format_accuracy_columns(cells, keys), collapsed=True)
    if len(result.comparisons):
        _add_comparisons(section, result.comparisons)
    if len(result.calibration):
        caption = (
            "Calibration: of the regions given each inclusion probability, the share that was true."
        )
        section.add_figure(_plot_calibration(result.calibration), "calibration", caption)


def _add_finding(section: Section, result: Result, cohort: str) -> None:
    def select_largest_sample(table: pd.DataFrame) -> pd.DataFrame:
        rows = table[table["cohort"] == cohort]
        return rows[rows["patients"] == rows["patients"].max()]

    overall = select_largest_sample(result.overall)
    null_cells = select_largest_sample(result.cells[result.cells["rule"] == "none"])
    notes = [
        f"The recommended depth for {recommendation['analysis']} is {recommendation['depth']} "
        f"(AUC {format_number(recommendation['auc'])})."
        for recommendation in result.summary["recommended"]
        if recommendation["cohort"] == cohort
    ]
    inflated_analyses = null_cells.loc[null_cells["any_finding_low"] > 0.05, "analysis"]
    warnings = []
    if len(inflated_analyses):
        warnings.append(
            f"In pure noise, over 5% of runs had a finding with {format_list(inflated_analyses)}."
        )
    text = f"No network was planted in cohort {cohort}, so only false findings were measured."
    if len(overall):
        best = overall.loc[overall["auc"].idxmax()]
        text = (
            f"On the lesions of cohort {cohort}, {best['analysis']} ranked regions "
            f"best (AUC {format_number(best['auc'])}). It found "
            f"{best['sensitivity']:.0%} of true regions, and {best['fdr']:.0%} of its findings were false."
        )
    section.add_finding(
        text, [*notes, "Real scores may follow other rules than those simulated."], warnings
    )


def _format_measure(table: pd.DataFrame, measure: str) -> list[str]:
    """Return "mean (low to high)" for each row, or a dash where the measure is undefined."""
    scale, decimals = (1, 3) if measure in ("auc", "localization") else (100, 1)
    mean, low, high = (scale * table[measure + suffix] for suffix in ("", "_low", "_high"))
    pairs = zip(format_numbers(mean, decimals), format_intervals(low, high, decimals), strict=True)
    return [value if value == interval else f"{value} ({interval})" for value, interval in pairs]


def _format_column_title(key: str) -> str:
    return "Participants" if key == "patients" else key.replace("_", " ").capitalize()


def _format_accuracy_columns(table: pd.DataFrame, keys: list[str]) -> dict[str, Any]:
    titles = {
        "auc": "AUC",
        "sensitivity": "Sensitivity (%)",
        "specificity": "Specificity (%)",
        "fdr": "FDR (%)",
    }
    columns = {
        _format_column_title(key): table[key]
        for key in keys
        if key == "analysis" or table[key].nunique() > 1
    }
    return (
        columns
        | {title: _format_measure(table, key) for key, title in titles.items()}
        | {"Localization": format_numbers(table["localization"])}
    )


def _add_accuracy_figures(section: Section, result: Result) -> None:
    analyses = pd.DataFrame(result.summary["analyses"]).T
    models = result.models[result.models["network_size"] > 0].join(analyses, on="analysis")
    for cohort, rows in models.groupby("cohort", sort=False):
        largest_sample = rows[rows["patients"] == rows["patients"].max()]
        # Except in the figure by depth, each family is plotted at its best depth only.
        mean_auc = largest_sample.groupby(["family", "analysis"])["auc"].mean()
        best_analyses = mean_auc.groupby("family").idxmax().str[1]
        for factor, title in FACTOR_TITLES.items():
            plotted = rows if factor == "patients" else largest_sample
            if factor == "depth":
                plotted = plotted[plotted["analysis"] != plotted["family"]].astype({"depth": str})
            else:
                plotted = plotted[plotted["analysis"].isin(best_analyses)]
            if plotted[factor].nunique() > 1:
                figure = _plot_accuracy(
                    plotted, factor, "family" if factor == "depth" else "analysis"
                )
                caption = f"Cohort {cohort}: accuracy by {title.lower()}, with two standard errors over models."
                section.add_figure(figure, f"{cohort}-{factor}", caption)


def _plot_accuracy(models: pd.DataFrame, factor: str, line_key: str) -> Figure:
    figure, axes_row = create_subplots(1, 3, height=2.7)
    for axes, (measure, title) in zip(axes_row, MEASURE_TITLES.items(), strict=True):
        for _, rows in models.groupby(line_key, sort=False):
            model_means = rows.groupby([factor, "model"], sort=factor != "depth")[measure].mean()
            by_level = model_means.groupby(factor, sort=False)
            means, errors = by_level.mean(), 2 * by_level.sem()
            axes.errorbar(means.index, means, errors, marker="o", markersize=3, capsize=2)
        axes.set(xlabel=FACTOR_TITLES[factor], title=title)
    axes_row[0].legend(
        axes_row[0].containers, map(format_label, models[line_key].unique()), fontsize=7
    )
    return figure


def _plot_calibration(table: pd.DataFrame) -> Figure:
    figure, axes = create_subplots(height=2.8)
    axes.plot([0, 1], [0, 1], color=GUIDE_COLOUR, linestyle="--", linewidth=1)
    lines = [
        axes.plot(rows["stated"], rows["true"], marker="o")[0]
        for _, rows in table.groupby("analysis", sort=False)
    ]
    axes.legend(lines, map(format_label, table["analysis"].unique()))
    axes.set(xlabel="Inclusion probability", ylabel="Share that was true")
    return figure


def _add_comparisons(section: Section, table: pd.DataFrame) -> None:
    columns = {
        "First": table["cohort"] + ": " + table["analysis"],
        "Second": table["other_cohort"] + ": " + table["other_analysis"],
        "Difference in AUC": format_numbers(table["auc_difference"], 3),
        "Interval": format_intervals(table["ci_low"], table["ci_high"], 3),
        "q (FDR)": format_probabilities(table["q_value"]),
    }
    section.add_table("Paired comparisons", columns, table["differs"], collapsed=True)


def _format_methods(settings: Mapping[str, Any]) -> str:
    return (
        f"Following Ofir-Geva et al. (2022), {settings['models']} random networks of "
        f"{format_list(settings['network_size'])} regions were "
        "planted on the real lesions. Scores followed their activity by each rule "
        f"({format_list(settings['rule'])}), with Gaussian "
        f"noise making up {format_list(f'{fraction:.0%}' for fraction in settings['noise'])} of "
        "the variance. Intervals and paired "
        "comparisons came from a bootstrap over networks, with the Benjamini-Hochberg procedure."
    )
