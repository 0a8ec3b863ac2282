rule render_analysis_section:
    """Draw an analysis's figures, and write its part of the report."""
    input:
        rerun_if_stale(Workspace.get_analysis_section_job),
        summary="analyses/{analysis}/summary.json",
    output:
        "work/sections/analyses/{analysis}.json",
    log:
        "logs/render_analysis_section/{analysis}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_figure_cost),
    params:
        record=get_record(Workspace.get_analysis_section_job),
        name=get_name,
    message:
        "Drawing the figures of {wildcards.analysis}"
    shell:
        "{STEP:q} render_analysis_section --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --name {params.name:q} --output {output:q}"


rule render_cohort_section:
    """Draw a cohort's figures, and write its part of the report."""
    input:
        rerun_if_stale(Workspace.get_cohort_section_job),
        summary=ancient("cohorts/{cohort}/cohort.json"),
        figures=get_normalised_files(".png"),
    output:
        "work/sections/cohorts/{cohort}.json",
    log:
        "logs/render_cohort_section/{cohort}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_cohort_cost),
    params:
        record=get_record(Workspace.get_cohort_section_job),
        name=get_name,
    message:
        "Drawing the figures of cohort {wildcards.cohort}"
    shell:
        "{STEP:q} render_cohort_section --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --name {params.name:q} --output {output:q}"


rule render_report:
    """Assemble the sections into one self-contained page."""
    input:
        rerun_if_stale(Workspace.get_report_job),
        analyses=expand("work/sections/analyses/{analysis}.json", analysis=ANALYSES),
        cohorts=expand("work/sections/cohorts/{cohort}.json", cohort=COHORTS),
    output:
        report("report.html", caption="../report/report.rst", category="Report"),
    log:
        "logs/render_report.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_figure_cost),
    params:
        record=get_record(Workspace.get_report_job),
        heading=to_json(CONFIG.get_report_header),
    message:
        "Writing the report"
    shell:
        "{STEP:q} render_report --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --heading {params.heading:q} "
        "--sections {input:q} --output {output:q}"


rule require_analysis_file:
    """Make a map, a model or an optional table a valid target. Its summary rule writes it."""
    input:
        summary="analyses/{analysis}/summary.json",
    output:
        r"analyses/{analysis}/{file,.+\.(nii\.gz|parquet|tsv)}",
    log:
        "logs/require_analysis_file/{analysis}/{file}.log",
    localrule: True
    shell:
        "ls {output:q} > {log:q}"


ruleorder:
    summarise_msa
    > summarise_simulation
    > summarise_vlsm
    > summarise_svr_lsm
    > summarise_decoding
    > summarise_prognosis
    > summarise_anomaly
    > compare_cohorts
    > require_analysis_file
