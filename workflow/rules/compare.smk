# Comparison of two cohorts. It has no tasks; the code is in lesionflow/methods/compare/.


# Compare the cohorts' columns and damage, and the localization of their Shapley analyses.
use rule summarise_msa as compare_cohorts with:
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        summaries=get_dependency_summaries,
    output:
        list_tables("groups", "localization"),
    log:
        "logs/compare_cohorts/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("compare"),
