"""The report section of a cohort: lesion overlap, coverage and quality control."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lesionflow.core.cohort import NO_ROW, Cohort
from lesionflow.core.spatial import Lesions
from lesionflow.core.timeseries import CohortSeries
from lesionflow.report.html.formatting import (
    format_count,
    format_list,
    format_number,
    format_numbers,
)
from lesionflow.report.html.hints import SettingHint
from lesionflow.report.html.section import Section
from lesionflow.report.plotting.charts import compute_figure_height
from lesionflow.report.plotting.style import NEUTRAL_COLOUR, create_subplots, format_label
from lesionflow.storage.paths import get_cohort_directory, get_normalised_path

MAX_COVERAGE_BARS = 40
MAX_REGISTRATION_IMAGES = 6


def build_cohort_section(name: str, cohort: Cohort, min_group_size: int = 0) -> dict[str, Any]:
    """Save the figures under the working directory, and return the section's data."""
    section = Section(f"Cohort {name}", get_cohort_directory(name), min_group_size)
    participant_count, region_count = cohort.damage.shape
    if cohort.series:
        region_count = len(cohort.series.regions)
    section.set_metadata(
        f"{format_count(participant_count, 'participant')} with data, {format_count(region_count, 'region')}",
        _format_methods(cohort),
    )
    if cohort.series:
        _add_series(section, name, cohort.series)
    if cohort.ground_truth_regions:
        _add_ground_truth(section, name, cohort)
    if cohort.lesions:
        _add_overlap(section, cohort.lesions)
    _add_coverage(section, cohort.damage)
    if cohort.atlas and cohort.atlas.corrections:
        _add_label_corrections(section, name, cohort.atlas.corrections)
    if cohort.quality is not None:
        _add_quality_control(section, name, cohort.quality)
    return section.data


def _add_label_corrections(
    section: Section, name: str, corrections: Sequence[Sequence[str]]
) -> None:
    old_labels, new_labels, sides = zip(*corrections, strict=True)
    section.add_finding(
        f"In the atlas of cohort {name}, {format_count(len(corrections), 'label')} lay "
        "on the side opposite to their name.",
        ["Sides were taken from the coordinates, and the labels renamed."],
    )
    columns = {"In the table": old_labels, "Lies on the": sides, "Here": new_labels}
    section.add_table("Renamed labels", columns, collapsed=True)


def _add_overlap(section: Section, lesions: Lesions) -> None:
    from lesionflow.report.plotting.brain_maps import plot_slices

    overlap = lesions.grid.reshape_to_volume(lesions.count_overlap())
    overlap[overlap < section.min_group_size] = 0
    caption = "Where the lesions are. Nothing can be found where few participants have one."
    if section.min_group_size:
        caption += f" Voxels lesioned in fewer than {section.min_group_size} are not shown."
    if overlap.any():
        figure = plot_slices((lesions.grid, overlap), "Participants with a lesion")
        section.add_figure(figure, "overlap", caption)


def _add_coverage(section: Section, damage: pd.DataFrame) -> None:
    plotted_damage = damage.loc[:, (damage > 0).sum() >= section.min_group_size]
    subject = (
        "the most damaged regions" if plotted_damage.shape[1] > MAX_COVERAGE_BARS else "each region"
    )
    caption = f"Coverage of {subject}."
    if plotted_damage.shape[1] < damage.shape[1]:
        caption += (
            f" Regions damaged in fewer than {section.min_group_size} participants are not shown."
        )
    if plotted_damage.shape[1]:
        section.add_figure(_plot_coverage(plotted_damage), "coverage", caption)


def _add_ground_truth(section: Section, name: str, cohort: Cohort) -> None:
    from lesionflow.report.plotting.brain_maps import plot_slices

    assert cohort.atlas
    ground_truth = cohort.atlas.create_region_map(
        cohort.ground_truth_regions, np.ones(len(cohort.ground_truth_regions))
    )
    cause = (
        "patients have a raised amplitude on their own side, in"
        if cohort.series
        else "its scores were made from age and from damage to"
    )
    section.data["planted"] = {name: list(cohort.ground_truth_regions)}
    section.add_finding(
        f"The truth in cohort {name}: {cause} {format_list(cohort.ground_truth_regions)}.",
        ["Noise was added. Compare each analysis with this."],
        first=True,
    )
    volume = (ground_truth.grid, ground_truth.volume)
    section.add_figure(
        plot_slices(volume, "", centre=0, outline=volume), "planted", "The planted network."
    )


def _add_series(section: Section, name: str, series: CohortSeries) -> None:
    min_length, max_length, notes = (
        min(series.lengths),
        max(series.lengths),
        series.list_unusable_regions(),
    )
    text = f"Every participant has {min_length} volumes."
    if max_length > min_length:
        text += f" Series of up to {max_length} volumes were cut to that length."
    section.add_text(text)
    if notes:
        section.add_finding(
            f"In cohort {name}, a region is constant or missing for {format_count(len(notes), 'participant')}.",
            ["It has no value in their maps, and is not tested in their group."],
        )
    columns = {
        "Id": series.ids,
        "Volumes": list(map(str, series.lengths)),
        "Constant or missing": [notes.get(participant_id, "") for participant_id in series.ids],
    }
    section.add_table(
        "Every series",
        columns,
        [participant_id in notes for participant_id in series.ids],
        collapsed=True,
        private=True,
    )


def _plot_coverage(damage: pd.DataFrame) -> Figure:
    damaged_counts = (
        (damage > 0).sum().sort_values(ascending=False, kind="stable").head(MAX_COVERAGE_BARS)
    )
    figure, (left, right) = create_subplots(
        1, 2, height=compute_figure_height(len(damaged_counts)) * 0.85, sharey=True
    )
    positions = np.arange(len(damaged_counts))
    left.barh(positions, damaged_counts, color=NEUTRAL_COLOUR)
    median_damage = damage.where(damage > 0).median()[damaged_counts.index].fillna(0)
    right.barh(positions, 100 * median_damage, color=NEUTRAL_COLOUR)
    left.set_yticks(positions, [format_label(region) for region in damaged_counts.index])
    left.set(xlabel="Participants with any damage", ylim=(len(positions) - 0.4, -0.6))
    right.set_xlabel("Their median damage (%)")
    return figure


def _add_quality_control(section: Section, name: str, quality: pd.DataFrame) -> None:
    section.add_heading("Quality control")
    analysed = quality[~quality["left_out"]]
    if len(analysed) >= max(1, section.min_group_size):
        section.add_text(_format_mask_statistics(section, analysed))
    flagged = quality[quality["flags"] != ""]
    _add_flagged_masks(section, name, flagged[flagged["left_out"]], "left out", SettingHint.ADMIT)
    _add_flagged_masks(
        section, name, flagged[~flagged["left_out"]], "flagged for inspection", SettingHint.EXCLUDE
    )
    section.add_table("Every mask", _format_quality_columns(quality), collapsed=True, private=True)
    if "fit" in quality:
        _add_worst_registrations(section, name, quality["fit"])


def _add_flagged_masks(
    section: Section, name: str, masks: pd.DataFrame, outcome: str, hint: SettingHint
) -> None:
    if masks.empty:
        return
    flag_counts = masks["flags"].str.split("; ").explode().value_counts()
    flag_list = format_list(f"{flag} ({count})" for flag, count in flag_counts.items())
    section.add_finding(
        f"Cohort {name} has {format_count(len(masks), 'mask')} {outcome}.",
        [hint.value],
        [f"{flag_list.capitalize()}."],
    )
    columns = _format_quality_columns(masks)
    section.add_table(f"Masks {outcome}", columns, collapsed=len(masks) > 20, private=True)


def _add_worst_registrations(section: Section, name: str, fits: pd.Series) -> None:
    for participant_id, fit in fits.sort_values().head(MAX_REGISTRATION_IMAGES).items():
        path = get_normalised_path(name, str(participant_id), ".png")
        caption = (
            f"{participant_id}, fit {format_number(fit)}: template edges in yellow, lesion in red."
        )
        section.add_image(path, caption, private=True)


def _format_mask_statistics(section: Section, quality: pd.DataFrame) -> str:
    low, median, high = quality["lesion_volume"].quantile([0.25, 0.5, 0.75])
    side_counts = quality["lesion_side"].value_counts()
    sides = format_list(
        f"{section.format_group_size(count)} {side}" for side, count in side_counts.items()
    )
    return (
        f"The median lesion is {format_number(median, 1)} ml "
        f"(quartiles {format_number(low, 1)} and {format_number(high, 1)}). By side: {sides}. "
        f"{format_count(int(quality['resampled'].sum()), 'mask')} had to be resampled, and "
        f"{quality['cut_at'].count()} had graded values and were cut."
    )


def _format_quality_columns(quality: pd.DataFrame) -> dict[str, list[str]]:
    columns = {
        "Id": list(quality.index),
        "ml": format_numbers(quality["lesion_volume"], 1),
        "Side": list(quality["lesion_side"]),
    }
    optional_columns = {  # key: (title, scale factor, decimals)
        "outside_atlas": ("Outside atlas (%)", 100, 0),
        "volume_change": ("Resampling (%)", 100, 1),
        "cut_at": ("Cut at", 1, 1),
        "fit": ("Fit", 1, 2),
    }
    for key, (title, factor, decimals) in optional_columns.items():
        if key in quality and quality[key].fillna(0).any():
            columns[title] = format_numbers(factor * quality[key], decimals)
    return columns | {"Flags": list(quality["flags"])}


def _format_methods(cohort: Cohort) -> str:
    excluded_count = sum(reason != NO_ROW for reason in cohort.excluded.values())
    sentences = []
    if excluded_count:
        sentences.append(
            f"The cohort's criteria left out {format_count(excluded_count, 'participant')}."
        )
    if cohort.quality is None or cohort.lesions is None:
        return " ".join(sentences)
    if "fit" in cohort.quality:
        sentences.append("Lesion masks were brought to standard space with ANTs.")
    voxel_size = " × ".join(f"{step:g}" for step in cohort.lesions.grid.spacing)
    sentences.append(
        f"The {len(cohort.damage)} masks were placed on a {voxel_size} mm grid through "
        "their affines, by nearest neighbour."
    )
    if cohort.atlas:
        sentences.append("A region's damage was the share of its voxels within the lesion.")
    return " ".join(sentences)
