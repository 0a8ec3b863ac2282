checkpoint plan_tasks:
    """List the tasks of all analyses. Their number depends on the participants and regions read."""
    input:
        replan_if_stale,
        cohorts=expand("cohorts/{cohort}/cohort.json", cohort=COHORTS),
        damage=expand("cohorts/{cohort}/damage.parquet", cohort=COHORTS),
        participants=expand("cohorts/{cohort}/participants.parquet", cohort=COHORTS),
    output:
        "work/plan.json",
    log:
        "logs/plan_tasks.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(get_cohort_cost),
    params:
        analysis_set=to_json(CONFIG.analysis_set.to_dict),
        cohorts=to_json(lambda: list(CONFIG.cohorts)),
        key=to_json(WORKSPACE.get_plan_key),
    message:
        "Planning the analyses"
    shell:
        "{STEP:q} plan_tasks --log {log:q} --memory {resources.mem_mb} --analyses {params.analysis_set:q} "
        "--cohort_names {params.cohorts:q} --plan_key {params.key:q} --output {output:q}"
