rule normalise_lesion:
    """Register one participant's scan to the template, and transform the mask with it."""
    input:
        rerun_if_stale(Workspace.get_normalisation_job),
        files=get_participant_files,
    output:
        mask="cohorts/{cohort}/normalised/{participant}.nii.gz",
        fit="cohorts/{cohort}/normalised/{participant}.json",
        scan="work/normalised/{cohort}/{participant}.nii.gz",
    log:
        "logs/normalise_lesion/{cohort}/{participant}.log",
    resources:
        mem_mb=get_mem_mb(get_normalisation_cost),
        runtime=get_runtime(get_normalisation_cost),
    params:
        record=get_record(Workspace.get_normalisation_job),
        settings=to_json(WORKSPACE.get_normalisation_settings),
    message:
        "Normalising {wildcards.participant} of cohort {wildcards.cohort}"
    shell:
        "{STEP:q} normalise_lesion --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --settings {params.settings:q} --mask {output.mask:q} "
        "--fit {output.fit:q} --scan {output.scan:q}"


rule plot_registration:
    """Draw the normalised scan and lesion under the template's edges."""
    input:
        rerun_if_stale(Workspace.get_registration_figure_job),
        mask="cohorts/{cohort}/normalised/{participant}.nii.gz",
        scan="work/normalised/{cohort}/{participant}.nii.gz",
    output:
        "cohorts/{cohort}/normalised/{participant}.png",
    log:
        "logs/plot_registration/{cohort}/{participant}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_figure_cost),
    params:
        record=get_record(Workspace.get_registration_figure_job),
        settings=to_json(WORKSPACE.get_normalisation_settings),
    message:
        "Plotting the registration of {wildcards.participant} of cohort {wildcards.cohort}"
    shell:
        "{STEP:q} plot_registration --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --settings {params.settings:q} --mask {input.mask:q} "
        "--scan {input.scan:q} --output {output:q}"
