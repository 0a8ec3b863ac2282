"""The report section of decoding."""

import numpy as np
import pandas as pd

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    format_count,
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
    draw_histogram,
)
from lesionflow.report.plotting.style import (
    GUIDE_COLOUR,
    HIGHLIGHT_COLOUR,
    SERIES_COLOURS,
    create_subplots,
    format_label,
)
from lesionflow.report.sections import common
from lesionflow.utils.typing import Summary

MAX_ROWS_PER_KIND = 5
BEST_FEATURE_NAMES = {
    "size": "lesion size",
    "brain": "the whole brain",
    "region": "the best region",
    "pair": "the best pair",
    "triple": "the best triple",
}
FEATURE_NAMES = {
    "brain": "the whole brain",
    "region": "each region",
    "pair": "all pairs of regions",
    "triple": "all triples",
}
VOXEL_MAP_TITLES = {
    "voxel_accuracy": "Balanced accuracy of each voxel",
    "voxel_accuracy_with_size": "Balanced accuracy of each voxel with lesion size",
}
CHANCE_ACCURACY = 0.5


def build_section(section: Section, result: Result) -> None:
    summary = result.summary
    section.set_metadata("Decoding", _format_methods(summary), ["smith", "libsvm"])
    for score in common.add_findings(section, summary, _build_finding):
        _add_score(section, result, score)
    common.add_exclusions(section, result.left_out)


def _add_score(section: Section, result: Result, score: str) -> None:
    summary = result.summary
    regions, contributions, orders, redundancy, combinations = (
        common.select_score(result.tables[key], score)
        for key in ("regions", "contributions", "orders", "redundancy", "combinations")
    )
    section.add_heading(f"What tells a deficit in {score}")
    _add_best_feature_sets(section, combinations)
    if regions["balanced_accuracy"].notna().any():
        _add_region_accuracies(section, regions, summary["scores"][score], score)
        title = "Balanced accuracy of each region"
        common.add_brain_map(section, summary, score, "balanced_accuracy", title, CHANCE_ACCURACY)
        common.add_untested_regions(section, regions)
    for map_name, title in VOXEL_MAP_TITLES.items():
        common.add_brain_map(section, summary, score, map_name, title, CHANCE_ACCURACY)
    if len(contributions):
        _add_contributions(section, contributions, summary["settings"]["alpha"], score)
        permuted_gains = common.select_score(result.draws["shuffled_gains"], score)
        _add_order_gains(section, orders, permuted_gains, score)
    if len(redundancy):
        _add_redundancy(section, redundancy, regions, score)


def _build_finding(summary: Summary, score: str) -> common.Finding:
    settings, details = summary["settings"], summary["scores"][score]
    best = details["best"]
    participants = format_count(details["patients"], "participant")
    sample_text = f"in cohort {settings['cohort']} ({details['with_deficit']} of {participants})"
    notes = [
        f"Balanced accuracy is 50% by chance. Above {details['threshold']:.0%} it is significant "
        f"at {format_percent(settings['alpha'])}, after correction for all that was tried."
    ]
    if details["p_value"] > settings["alpha"]:
        return f"Nothing decoded a deficit in {score} {sample_text} better than chance.", notes, []
    accuracies = [
        _format_best_accuracy(kind, best[kind])
        for kind in BEST_FEATURE_NAMES
        if kind in best and best[kind]["detected"]
    ]
    if not accuracies:
        return (
            f"A deficit in {score} {sample_text} was decoded only from single voxels, or together with lesion size.",
            notes,
            [],
        )
    if "region" in best:
        notes.append("The best of many is flattered by the choice.")
    if settings["with_size"] and "region" in best:
        regions_beyond_size = details["beyond_size"]
        notes.append(
            f"With lesion size, {format_list(regions_beyond_size)} did better than either alone."
            if regions_beyond_size
            else "No region with lesion size did clearly better than either alone."
        )
    return (
        f"A deficit in {score} {sample_text} was decoded with a balanced accuracy of {format_list(accuracies)}.",
        notes,
        [],
    )


def _format_best_accuracy(kind: str, feature_set: Summary) -> str:
    text = f"{feature_set['balanced_accuracy']:.0%} from {BEST_FEATURE_NAMES[kind]}"
    if kind == "size" or feature_set["features"] == "whole brain":
        return text
    return f"{text} ({feature_set['features']})"


def _add_best_feature_sets(section: Section, table: pd.DataFrame) -> None:
    rows = (
        table.sort_values("balanced_accuracy", ascending=False, kind="stable")
        .groupby("kind")
        .head(MAX_ROWS_PER_KIND)
    )
    rows = rows.sort_values(
        "kind", key=lambda kinds: kinds.map(list(BEST_FEATURE_NAMES).index), kind="stable"
    )
    columns = {
        "Features": rows["features"]
        + np.where(rows["with_size"] & (rows["kind"] != "size"), ", with size", ""),
        "Balanced accuracy (%)": format_numbers(100 * rows["balanced_accuracy"], 1),
        "Accuracy (%)": format_numbers(100 * rows["accuracy"], 1),
        "Corrected p": format_probabilities(rows["p_corrected"]),
        "Gain over its best part": format_numbers(100 * rows["gain"], 1),
        "Its corrected p": format_probabilities(rows["p_gain"]),
    }
    section.add_table(
        f"The best of each kind, among {len(table):,} sets of features", columns, rows["detected"]
    )


def _add_region_accuracies(
    section: Section, regions: pd.DataFrame, details: Summary, score: str
) -> None:
    top = regions.dropna(subset="balanced_accuracy").nlargest(
        MAX_PLOTTED_REGIONS, "balanced_accuracy"
    )
    figure, axes = create_subplots(height=compute_figure_height(len(top)))
    values = 100 * top["balanced_accuracy"]
    draw_dot_plot(axes, top["region"], values, 50, values, top["detected"])
    if top["balanced_with_size"].notna().any():
        axes.scatter(
            100 * top["balanced_with_size"],
            range(len(top)),
            marker="|",
            color=SERIES_COLOURS[0],
            label="With lesion size",
        )
    axes.axvline(
        100 * details["best"]["size"]["balanced_accuracy"],
        color=SERIES_COLOURS[0],
        linestyle=":",
        linewidth=1,
        label="Lesion size alone",
    )
    axes.axvline(
        100 * details["threshold"],
        color=GUIDE_COLOUR,
        linestyle="--",
        linewidth=1,
        label="Corrected threshold",
    )
    axes.set_xlabel("Balanced accuracy (%)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    section.add_figure(
        figure, f"{score}-regions", "Each region alone; filled points were detected."
    )


def _add_contributions(section: Section, table: pd.DataFrame, alpha: float, score: str) -> None:
    rows = table[(table["order"] == table["order"].max()) & ~table["with_size"]].nlargest(
        MAX_PLOTTED_REGIONS, "ucp"
    )
    figure, axes_pair = create_subplots(1, 2, height=compute_figure_height(len(rows)), sharey=True)
    for axes, key in zip(axes_pair, ("ucp", "aci"), strict=True):
        draw_dot_plot(
            axes, rows["region"], 100 * rows[key], 0, 100 * rows[key], rows[f"p_{key}"] <= alpha
        )
        axes.set_xlabel(f"{key.upper()} (percentage points)")
    section.add_figure(
        figure,
        f"{score}-contributions",
        f"In combinations of {rows['order'].max()}: what a region adds to others (UCP), and what "
        "others add to it (ACI). Filled points are significant after correction.",
    )


def _add_order_gains(
    section: Section, table: pd.DataFrame, permuted_gains: pd.DataFrame, score: str
) -> None:
    rows = table[~table["with_size"]]
    figure, (accuracy_axes, *gain_axes) = create_subplots(1, len(rows), height=2.6)
    for with_size, curve in table.groupby("with_size"):
        accuracy_axes.plot(
            curve["order"],
            100 * curve["balanced_accuracy"],
            "o-",
            label="With size" if with_size else "Without",
        )
    accuracy_axes.set(
        xticks=rows["order"], xlabel="Regions combined", ylabel="Mean balanced accuracy (%)"
    )
    accuracy_axes.legend()
    for axes, row in zip(gain_axes, rows[1:].itertuples(), strict=True):
        is_selected = (permuted_gains["order"] == row.order) & ~permuted_gains["with_size"]
        draw_histogram(axes, 100 * permuted_gains.loc[is_selected, "gain"])
        axes.axvline(100 * row.gain, color=HIGHLIGHT_COLOUR)
        axes.set(
            xlabel=f"Adjusted gain from {row.order - 1} to {row.order}",
            title=format_p_value(row.p_gain),
        )
    section.add_figure(
        figure,
        f"{score}-orders",
        "The gain from a further region, adjusted for the regions' size and the groups' "
        "difference in damage, against permuted labels.",
    )


def _add_redundancy(
    section: Section, table: pd.DataFrame, regions: pd.DataFrame, score: str
) -> None:
    names = pd.Index(table["region"].unique())
    row_indices = names.get_indexer(table["region"])
    column_indices = names.get_indexer(table["other"])
    figure, axes_pair = create_subplots(1, 2, height=4, sharey=True)
    for axes, key, title, factor in zip(
        axes_pair,
        ("correlation", "redundancy"),
        ("Mean correlation", "Identical (%)"),
        (1, 100),
        strict=True,
    ):
        matrix = np.zeros((len(names),) * 2)
        matrix[row_indices, column_indices] = matrix[column_indices, row_indices] = (
            factor * table[key]
        )
        figure.colorbar(axes.imshow(matrix, cmap="viridis"), label=title, shrink=0.7)
        axes.set(xticks=[], yticks=[])
    if len(names) <= MAX_PLOTTED_REGIONS:
        axes_pair[0].set_yticks(
            range(len(names)), [format_label(name, 24) for name in names], fontsize=6
        )
    between_regions = table[table["region"] != table["other"]]
    section.add_figure(
        figure,
        f"{score}-redundancy",
        "Pairs of voxels, by region. Between regions their mean correlation is "
        f"{format_number(between_regions['correlation'].mean())}, and "
        f"{format_number(100 * between_regions['redundancy'].mean(), 3)}% are identical. Within a region, "
        f"distinct patterns number {regions['distinct_voxels'].mean():.1%} of its lesioned voxels.",
    )


def _format_methods(summary: Summary) -> str:
    settings, scores = summary["settings"], summary["scores"]
    details = next(iter(scores.values()))
    features = ["lesion size"]
    if "voxels" in (settings["features"] or []):
        features.append("single voxels")
    features += [name for kind, name in FEATURE_NAMES.items() if kind in details["best"]]
    cutoff, costs = settings["cutoff"], settings["C"]
    cutoff_clause = "" if cutoff is None else f" (a score of {cutoff:g} or worse)"
    first_score_clause = " for the first" if len(scores) > 1 else ""
    size_clause = ", each with and without lesion size," if settings["with_size"] else ""
    cost_clause = f"C = {costs[0]:g}" if len(costs) == 1 else "C chosen in inner folds"
    kernel = settings["kernel"].replace("rbf", "RBF")
    text = (
        f"Following Smith et al. (2013), a deficit in {format_list(scores, 5)}{cutoff_clause}, "
        f"present in {details['with_deficit']} of {details['patients']} "
        f"participants{first_score_clause}, was classified from {format_list(features)}"
        f"{size_clause} by class-weighted support vector machines (LIBSVM, {kernel} kernel, "
        f"{cost_clause}). Balanced accuracy was averaged over "
        f"{format_count(settings['repeats'], 'repeat')} of stratified {settings['folds']}-fold "
        "cross-validation, and compared with the highest accuracy over all features in each of "
        f"{settings['permutations']:,} label permutations (alpha = {settings['alpha']:g})."
    )
    if "pair" in details["best"]:
        text += (
            " Unique combinatorial performance, average combinatorial improvement and adjusted "
            "gains were tested against the same permutations, with maximum statistics."
        )
    return text
