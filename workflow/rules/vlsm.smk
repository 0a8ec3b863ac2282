# VLSM and SVR-LSM. The functions are in lesionflow/methods/vlsm/mapping.py.


# Count the voxels that each pair of lesions shares, for the kernel of SVR-LSM.
use rule train_predictor as compute_lesion_gram with:
    output:
        "work/compute_lesion_gram/{task}.parquet",
    log:
        "logs/compute_lesion_gram/{task}.log",
    group:
        get_job_group("compute_lesion_gram")
    message:
        "Computing the lesion Gram matrix {params.description}"


# Compute the extreme statistics of one range of permutations.
use rule train_predictor as permute_lesion_maps with:
    input:
        gram=get_task_inputs("compute_lesion_gram"),
    output:
        "work/permute_lesion_maps/{task}.parquet",
    log:
        "logs/permute_lesion_maps/{task}.log",
    group:
        get_job_group("permute_lesion_maps")
    message:
        "Mapping {params.description}"


# Correct the observed map, and write it with its regions and clusters.
use rule summarise_msa as summarise_vlsm with:
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        permutations=get_task_inputs("permute_lesion_maps"),
    output:
        list_tables("regions", "left_out"),
    log:
        "logs/summarise_vlsm/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("vlsm"),


# The same for SVR-LSM, with its cross-validated predictions.
use rule summarise_msa as summarise_svr_lsm with:
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        gram=get_task_inputs("compute_lesion_gram"),
        permutations=get_task_inputs("permute_lesion_maps"),
    output:
        list_tables("regions", "predictions", "left_out"),
    log:
        "logs/summarise_svr_lsm/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("svr_lsm"),
