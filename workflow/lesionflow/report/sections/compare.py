"""The report section of a comparison between two cohorts."""

import pandas as pd

from lesionflow.core.result import Result
from lesionflow.report.html.formatting import (
    format_intervals,
    format_list,
    format_numbers,
    format_probabilities,
)
from lesionflow.report.html.section import Section

FAMILY_CAPTIONS = {
    "demographics": "Demographics: median (quartiles), or counts",
    "any damage": "Participants with any damage in each region",
    "extent": "Damage in percent among those who have some: median (quartiles)",
}


def build_section(section: Section, result: Result) -> None:
    settings = result.summary["settings"]
    cohort_names, groups = settings["cohorts"], result.groups
    methods = [_add_localization(section, result.localization, cohort_names)]
    if len(groups):
        _add_group_differences(section, groups, cohort_names)
        methods.append(
            "The cohorts were compared by chi-square tests (categories, and any damage in a region) "
            "and Mann-Whitney tests (numbers, and the extent of damage among those with some). Each "
            f"family was corrected by the smallest p-value in {settings['permutations']:,} permutations."
        )
    section.set_metadata(
        f"Comparison of cohorts {format_list(cohort_names)}",
        " ".join(methods).strip(),
        ["ofir-geva"],
    )


def _add_group_differences(section: Section, groups: pd.DataFrame, cohort_names: list[str]) -> None:
    differing = groups[groups["differs"]].groupby("family", sort=False)["variable"]
    differences = "; ".join(f"{family} ({format_list(rows, 8)})" for family, rows in differing)
    tested_families = format_list(groups["family"].unique())
    section.add_finding(
        f"Cohorts {format_list(cohort_names)} differ in {differences}."
        if differences
        else f"No difference in {tested_families} was found between cohorts {format_list(cohort_names)}.",
        ["Different lesions can give different results for the same brain organisation."],
    )
    for family, rows in groups.groupby("family", sort=False):
        columns = {
            "": rows["variable"],
            f"Cohort {cohort_names[0]}": rows["first"],
            f"Cohort {cohort_names[1]}": rows["second"],
            "p": format_probabilities(rows["p_value"]),
            "Corrected": format_probabilities(rows["q_value"]),
        }
        section.add_table(
            FAMILY_CAPTIONS[str(family)], columns, rows["differs"], collapsed=len(rows) > 10
        )


def _add_localization(section: Section, table: pd.DataFrame, cohort_names: list[str]) -> str:
    """Add the comparison of localization indices, and return its methods text, if any."""
    if table.empty:
        section.add_text("The cohorts share no kernel Shapley analysis, so no index is compared.")
        return ""
    differing = table.loc[table["differs"], "score"].unique()
    cohorts_text = f"cohorts {format_list(cohort_names)}"
    section.add_finding(
        f"The localization of {format_list(differing)} differs between {cohorts_text}."
        if len(differing)
        else f"No difference in localization was found between {cohorts_text}.",
        ["Each index was first reduced by what permuted scores give on that cohort's lesions."],
    )
    columns = {
        "Score": table["score"],
        "Depth": table["depth"],
        f"Index, {cohort_names[0]}": format_numbers(table["index_first"], 3),
        f"Index, {cohort_names[1]}": format_numbers(table["index_second"], 3),
        "Difference in excess": format_numbers(table["difference"], 3),
        "Interval": format_intervals(table["ci_low"], table["ci_high"], 3),
        "q (FDR)": format_probabilities(table["q_value"]),
    }
    section.add_table(
        "Localization, and its excess over permuted scores", columns, table["differs"]
    )
    return (
        "Localization indices were compared on their excess over the median of permuted scores, by "
        "a two-sided z-test. Each cohort's error was the larger of its resampling standard error "
        "and its standard deviation under permutation."
    )
