"""The report section of anomaly mapping."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_numbers,
    format_p_value,
    format_percent,
    format_probabilities,
)
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import (
    MAX_PLOTTED_REGIONS,
    compute_figure_height,
    draw_dot_plot,
)
from lesionflow.report.plotting.style import SERIES_COLOURS, create_subplots, format_label
from lesionflow.report.sections import common
from lesionflow.utils.typing import Summary

MAX_GROUP_REGIONS = 20
MAX_PLOTTED_PARTICIPANTS = 80
CONTRAST_TITLES = {"z_group": "z of the group map", "z_individual": "z of individual maps"}
LIMITATION_NOTE = (
    "Resting series are not aligned in time between participants, so these maps show "
    "differences of amplitude, and hardly of timing or connectivity."
)


def build_section(section: Section, result: Result) -> None:
    summary = result.summary
    section.set_metadata(
        "Functional anomaly mapping", _format_methods(summary), ["gholipour", "libsvm"]
    )
    _add_group_finding(section, summary)
    for name, details in summary["classifications"].items():
        _add_classification_finding(section, name, details)
    for name, rows in result.regions.groupby("group", sort=False):
        _add_group(section, summary, str(name), rows)
    section.add_heading("Individual maps")
    if len(result.top_regions):
        _add_top_regions(section, result.top_regions, summary["settings"]["top"])
    _add_individual_deviations(section, result.individual)
    for name, details in summary["classifications"].items():
        _add_classification(section, result, name, details)
    common.add_exclusions(section, result.left_out)


def _add_group_finding(section: Section, summary: Summary) -> None:
    settings = summary["settings"]
    sentences = [
        _format_group_result(name, details, summary["controls"])
        for name, details in summary["groups"].items()
    ]
    if section.min_group_size:
        sentences.append(f"Groups of fewer than {section.min_group_size} are not shown.")
    warnings = []
    if settings["v"] > 1:
        warnings.append(f"Up to {settings['v'] - 1} false regions are expected even in pure noise.")
    if summary["standardised"]:
        warnings.append(
            "The series were standardised in each region, which removes what this method "
            "measures. Export them without that."
        )
    error_note = (
        f"Errors are controlled at {format_percent(settings['alpha'])} over regions and groups."
    )
    section.add_finding(" ".join(sentences), [error_note, LIMITATION_NOTE], warnings)


def _format_group_result(name: str, details: Summary, control_count: int) -> str:
    subject = f"Group {name} ({format_count(details['patients'], 'patient')})"
    if details["detected"] is None:
        return f"{subject} is too small for a group map."
    regions = format_list(details["detected"], 8) or "no region"
    return f"{subject} differed from {control_count} controls in {regions}."


def _add_classification_finding(section: Section, name: str, details: Summary) -> None:
    auc, classes = details["auc"], format_list(details["classes"])
    verb = "told" if details["detected"] else "did not tell"
    note = (
        f"In held-out halves, the median accuracy was {details['accuracy']['median']:.0%} "
        f"(balanced, {details['balanced_accuracy']['median']:.0%}) and the AUC "
        f"{format_number(auc['median'])} (quartiles {format_interval(auc['low'], auc['high'])}); "
        f"{format_p_value(details['p_value'])}."
    )
    section.add_finding(
        f"Patients' maps {verb} their {name} ({classes}) better than chance.", [note]
    )


def _add_group(section: Section, summary: Summary, name: str, regions: pd.DataFrame) -> None:
    section.add_heading(f"Group {name} against controls")
    rows = regions.dropna(subset="z_group")
    max_abs_z = rows[list(CONTRAST_TITLES)].abs().max(axis=1)
    rows = rows.iloc[np.argsort(-max_abs_z, kind="stable")]
    top = rows.head(MAX_GROUP_REGIONS)
    figure, axes_pair = create_subplots(
        1, 2, height=compute_figure_height(len(top)), sharex=True, sharey=True
    )
    for axes, (key, title) in zip(axes_pair, CONTRAST_TITLES.items(), strict=True):
        draw_dot_plot(axes, top["region"], top[key], 0, top[key], top["detected"])
        axes.set_xlabel(title)
    section.add_figure(
        figure,
        f"{name}-group",
        "The regions that stand out most from permuted labels. Filled points were detected, by "
        "either contrast. On the right, a positive z is a raised amplitude.",
    )
    common.add_brain_map(section, summary, name, "z", CONTRAST_TITLES["z_individual"], 0)
    columns = {"Region": rows["region"], "Anomaly": format_numbers(rows["anomaly"])}
    columns |= {title: format_numbers(rows[key]) for key, title in CONTRAST_TITLES.items()}
    columns["Corrected p"] = format_probabilities(rows["p_corrected"])
    section.add_table("Every region", columns, rows["detected"], collapsed=True)
    if len(untested := regions.loc[regions["z_group"].isna(), "region"]):
        section.add_text(
            f"Not tested, because a participant's series is constant or missing there: "
            f"{format_list(untested, 200)}."
        )


def _plot_heat_map(table: pd.DataFrame, colour_bar_label: str, **colour_scale: Any) -> Figure:
    figure, axes = create_subplots(height=2.2 + 0.14 * len(table))
    image = axes.imshow(table, aspect="auto", interpolation="nearest", **colour_scale)
    figure.colorbar(image, label=colour_bar_label, fraction=0.03)
    axes.set_yticks(range(len(table)), map(format_label, table.index), fontsize=7)
    axes.set_xticks(
        range(table.shape[1]), [format_label(name, 24) for name in table], rotation=90, fontsize=7
    )
    return figure


def _add_top_regions(section: Section, rows: pd.DataFrame, top_fraction: float) -> None:
    subgroup_suffixes = (", " + rows["subgroup"]).replace(", all", "")
    names = rows["group"] + subgroup_suffixes + " (" + rows["people"].astype(str) + ")"
    table = rows.assign(name=names).pivot(index="name", columns="region", values="share")
    is_plotted = rows["region"].isin(table.max().nlargest(MAX_PLOTTED_REGIONS).index)
    regions = rows.loc[is_plotted, "region"].unique()  # in the result's order, which `pivot` loses
    section.add_figure(
        _plot_heat_map(100 * table[regions], "Participants (%)", cmap="magma_r", vmin=0, vmax=100),
        "top-regions",
        f"How many have a region among their highest {format_percent(top_fraction)}. Some regions are high in "
        "every participant, so compare with the controls' row.",
    )


def _add_individual_deviations(section: Section, rows: pd.DataFrame) -> None:
    rows = rows.sort_values("group", kind="stable").assign(
        name=rows["participant_id"] + ", " + rows["group"]
    )
    table = rows.pivot(index="name", columns="region", values="deviation").loc[
        rows["name"].unique(), rows["region"].unique()
    ]
    is_top_participant = table.index.isin(
        table.abs().max(axis=1).nlargest(MAX_PLOTTED_PARTICIPANTS).index
    )
    is_top_region = table.columns.isin((table**2).mean().nlargest(MAX_PLOTTED_REGIONS).index)
    section.add_figure(
        _plot_heat_map(
            table.loc[is_top_participant, is_top_region],
            "t against controls",
            cmap="RdBu_r",
            vmin=-6,
            vmax=6,
        ),
        "individual",
        "The most deviant participants and regions against the normal range: red is a raised "
        "amplitude, and blue a reduced one. "
        "Controls are read against the other controls. This is no test: one value in twenty passes ±2 by chance.",
        private=True,
    )


def _add_classification(section: Section, result: Result, name: str, details: Summary) -> None:
    section.add_heading(f"Telling {name} from patients' maps")
    top = result.importance.query("column == @name").nlargest(10, "importance")
    figure, axes = create_subplots(height=compute_figure_height(len(top)))
    draw_dot_plot(axes, top["region"], top["importance"], 0, top["importance"], [False] * len(top))
    axes.set_xlabel("Size of the mean SVM weight")
    caution = "" if details["detected"] else " As it did no better than chance, they may be noise."
    section.add_figure(
        figure, f"{name}-importance", f"The regions that the classifier used most.{caution}"
    )
    section.add_figure(
        _plot_components(result.projection.query("column == @name"), details["variance"]),
        f"{name}-components",
        "A point per participant, on the principal components of the maps.",
        private=True,
    )


def _plot_components(projection: pd.DataFrame, variance_fractions: list[float]) -> Figure:
    figure, axes = create_subplots(height=4)
    for index, (class_name, points) in enumerate(projection.groupby("class")):
        axes.scatter(
            points["first"],
            points["second"],
            s=18,
            color=SERIES_COLOURS[index % len(SERIES_COLOURS)],
            label=f" {format_label(str(class_name))}",  # the legend would skip a leading "_"
        )
    x_label, y_label = (
        f"Component {index + 1} ({fraction:.0%})"
        for index, fraction in enumerate(variance_fractions)
    )
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.legend()
    return figure


def _format_methods(summary: Summary) -> str:
    settings = summary["settings"]
    text = (
        f"Following Gholipour et al., the series of {summary['regions']} regions "
        f"({summary['volumes']} volumes) were centred, scaled from 0 to 1 "
        f"within each {settings['scaling']}, flattened, and contrasted with those of "
        f"{summary['controls']} controls by linear epsilon-support "
        f"vector regression (LIBSVM, C = {settings['C']:g}, epsilon = {settings['epsilon']:g}, in place of "
        "MATLAB's ISDA solver and outlier fraction). A region's anomaly was its mean "
        "absolute weight, scaled from 0 to 1. Each control was scored against the others, to "
        "give a normal range. Each group's map, and the group difference in individual maps made "
        "without labels, were taken as log weights relative to their median, and tested together "
        "in both directions against "
        f"{settings['permutations']:,} label permutations, by continuous FWER "
        f"(v = {settings['v']}, alpha = {settings['alpha']:g}, divided among the groups)."
    )
    if not summary["classifications"]:
        return text
    return text + (
        " Patients were classified from their maps by a class-weighted linear SVM (C = 1) on "
        f"{settings['splits']:,} stratified half splits, "
        f"and the mean AUC was tested against {settings['split_permutations']:,} permutations."
    )
