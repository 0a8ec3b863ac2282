rule generate_synthetic_cohort:
    """Write the masks or time series, atlas and participants table of a synthetic cohort."""
    input:
        rerun_if_stale(Workspace.get_synthetic_job),
    output:
        "synthetic/{cohort}/participants.tsv",
    log:
        "logs/generate_synthetic_cohort/{cohort}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_small_step_cost),
    params:
        record=get_record(Workspace.get_synthetic_job),
        recipe=to_json(WORKSPACE.get_recipe),
    message:
        "Generating synthetic cohort {wildcards.cohort}"
    shell:
        "{STEP:q} generate_synthetic_cohort --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --recipe {params.recipe:q} --output {output:q}"


rule fetch_atlas:
    """Download an atlas. The rule is local, because compute nodes are often offline."""
    input:
        rerun_if_stale(Workspace.get_fetch_job),
    output:
        multiext("work/fetched/{atlas}/dseg", ".nii.gz", ".tsv"),
    log:
        "logs/fetch_atlas/{atlas}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_small_step_cost),
    params:
        record=get_record(Workspace.get_fetch_job),
        source=to_json(lambda name: CONFIG.atlases[name].to_dict()),
    message:
        "Fetching atlas {wildcards.atlas}"
    shell:
        "{STEP:q} fetch_atlas --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --source {params.source:q} --output {output:q}"


rule build_atlas:
    """Read, combine and group the label images of a cohort's atlas."""
    input:
        rerun_if_stale(Workspace.get_atlas_job),
        generated=get_generated_files,
    output:
        "work/cohorts/{cohort}/atlas.parquet",
    log:
        "logs/build_atlas/{cohort}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_small_step_cost),
    params:
        record=get_record(Workspace.get_atlas_job),
        atlases=to_json(lambda cohort: WORKSPACE.get_request(cohort).to_dict()["atlases"]),
    message:
        "Building the atlas of cohort {wildcards.cohort}"
    shell:
        "{STEP:q} build_atlas --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --atlases {params.atlases:q} --output {output:q}"


rule read_lesion_masks:
    """Store all masks on one grid. The user's masks are not declared, to keep start-up fast."""
    input:
        rerun_if_stale(Workspace.get_lesions_job),
        normalised=get_normalised_files(".nii.gz"),
        atlas=get_atlas_store,
    output:
        "work/cohorts/{cohort}/lesions.parquet",
        "work/cohorts/{cohort}/masks.parquet",
    log:
        "logs/read_lesion_masks/{cohort}.log",
    localrule: True
    threads: 2
    resources:
        mem_mb=get_mem_mb(get_mask_reading_cost),
    params:
        record=get_record(Workspace.get_lesions_job),
        name=get_name,
        request=to_json(lambda cohort: WORKSPACE.get_request(cohort).to_dict()),
    message:
        "Reading the masks of cohort {wildcards.cohort}"
    shell:
        "{STEP:q} read_lesion_masks --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --name {params.name:q} --request {params.request:q} "
        "--atlas {input.atlas:q} --threads {threads}"


rule extract_timeseries:
    """Average one participant's 4-D image within each region, and remove confounds."""
    input:
        rerun_if_stale(Workspace.get_extraction_job),
        files=get_participant_files,
        atlas=get_atlas_store,
    output:
        "cohorts/{cohort}/series/{participant}.parquet",
    log:
        "logs/extract_timeseries/{cohort}/{participant}.log",
    group:
        get_job_group("extract_timeseries", get_extraction_cost)
    resources:
        mem_mb=get_mem_mb(get_extraction_cost),
        runtime=get_runtime(get_extraction_cost),
    params:
        record=get_record(Workspace.get_extraction_job),
        job=to_json(WORKSPACE.get_extraction_settings),
    message:
        "Extracting the series of {wildcards.participant} of cohort {wildcards.cohort}"
    shell:
        "{STEP:q} extract_timeseries --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --job {params.job:q} --atlas {input.atlas:q} "
        "--output {output:q}"


rule build_damage_table:
    """Compute each region's damage, and join it to the participants' scores."""
    input:
        rerun_if_stale(Workspace.get_cohort_job),
        tables=get_table_files,
        atlas=get_atlas_store,
        lesions=get_lesion_store,
        series=get_extracted_series,
    output:
        "cohorts/{cohort}/cohort.json",
        "cohorts/{cohort}/damage.parquet",
        report(
            "cohorts/{cohort}/damage.tsv",
            caption="../report/damage.rst",
            category="Cohorts",
            labels={"cohort": "{cohort}"},
        ),
        multiext("cohorts/{cohort}/participants", ".parquet", ".tsv"),
    log:
        "logs/build_damage_table/{cohort}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_cohort_cost),
    params:
        record=get_record(Workspace.get_cohort_job),
        name=get_name,
        request=to_json(lambda cohort: WORKSPACE.get_request(cohort).to_dict()),
    message:
        "Building the damage table of cohort {wildcards.cohort}"
    shell:
        "{STEP:q} build_damage_table --log {log:q} --memory {resources.mem_mb} "
        "--record {params.record:q} --name {params.name:q} --request {params.request:q} "
        "--atlas {input.atlas:q}"
