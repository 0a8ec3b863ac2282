# Functional anomaly mapping. The functions are in lesionflow/methods/anomaly/.


# Compute the inner products of all participants' time series.
use rule train_predictor as compute_timeseries_gram with:
    output:
        "work/compute_timeseries_gram/{task}.parquet",
    log:
        "logs/compute_timeseries_gram/{task}.log",
    group:
        get_job_group("compute_timeseries_gram")
    message:
        "Computing the time series Gram matrix {params.description}"


# Contrast each participant with the controls.
use rule train_predictor as compute_individual_maps with:
    input:
        gram=get_task_inputs("compute_timeseries_gram"),
    output:
        "work/compute_individual_maps/{task}.parquet",
    log:
        "logs/compute_individual_maps/{task}.log",
    group:
        get_job_group("compute_individual_maps")
    message:
        "Computing the individual maps {params.description}"


# Compute one group's map for a range of permutations.
use rule train_predictor as permute_group_maps with:
    input:
        gram=get_task_inputs("compute_timeseries_gram"),
        maps=get_task_inputs("compute_individual_maps"),
    output:
        "work/permute_group_maps/{task}.parquet",
    log:
        "logs/permute_group_maps/{task}.log",
    group:
        get_job_group("permute_group_maps")
    message:
        "Computing group maps of {params.description}"


# Classify a column of the participants table from the individual maps.
use rule train_predictor as classify_maps with:
    input:
        maps=get_task_inputs("compute_individual_maps"),
    output:
        "work/classify_maps/{task}.parquet",
    log:
        "logs/classify_maps/{task}.log",
    group:
        get_job_group("classify_maps")
    message:
        "Classifying the maps {params.description}"


# Test the group maps, and write the individual ones.
use rule summarise_msa as summarise_anomaly with:
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        maps=get_task_inputs("compute_individual_maps"),
        permutations=get_task_inputs("permute_group_maps"),
        classifications=get_task_inputs("classify_maps"),
    output:
        list_tables(
            "regions",
            "individual",
            "normal_range",
            "top_regions",
            "importance",
            "projection",
            "left_out",
        ),
    log:
        "logs/summarise_anomaly/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("anomaly"),
