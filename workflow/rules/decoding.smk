# Decoding. The functions are in lesionflow/methods/decoding/.


# Compute a Gram matrix per region, from which those of combinations are summed.
use rule train_predictor as compute_region_grams with:
    output:
        "work/compute_region_grams/{task}.parquet",
    log:
        "logs/compute_region_grams/{task}.log",
    group:
        get_job_group("compute_region_grams")
    message:
        "Computing the region Gram matrices {params.description}"


# Cross-validate classifiers on one chunk of region combinations.
use rule train_predictor as decode_regions with:
    input:
        grams=get_task_inputs("compute_region_grams"),
    output:
        "work/decode_regions/{task}.parquet",
    log:
        "logs/decode_regions/{task}.log",
    group:
        get_job_group("decode_regions")
    message:
        "Decoding regions in {params.description}"


# Cross-validate a classifier for each single voxel.
use rule train_predictor as decode_voxels with:
    output:
        "work/decode_voxels/{task}.parquet",
    log:
        "logs/decode_voxels/{task}.log",
    group:
        get_job_group("decode_voxels")
    message:
        "Decoding voxels in {params.description}"


# Test the accuracies, and compute each region's contribution.
use rule summarise_msa as summarise_decoding with:
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        grams=get_task_inputs("compute_region_grams"),
        accuracies=get_task_inputs("decode_regions", "decode_voxels"),
    output:
        list_tables("regions", "combinations", "left_out"),
    log:
        "logs/summarise_decoding/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("decoding"),
