# Prognosis. The functions are in lesionflow/methods/prognosis/.


# Count the voxels that each pair of lesions shares, for the principal components.
use rule train_predictor as count_shared_voxels with:
    output:
        "work/count_shared_voxels/{task}.parquet",
    log:
        "logs/count_shared_voxels/{task}.log",
    group:
        get_job_group("count_shared_voxels")
    message:
        "Counting shared voxels {params.description}"


# Select and fit the models in a range of outer folds.
use rule train_predictor as fit_outer_folds with:
    input:
        products=get_task_inputs("count_shared_voxels"),
    output:
        "work/fit_outer_folds/{task}.parquet",
    log:
        "logs/fit_outer_folds/{task}.log",
    group:
        get_job_group("fit_outer_folds")
    message:
        "Fitting {params.description}"


# Cross-validate each predictor alone on permuted targets.
use rule train_predictor as permute_predictors with:
    input:
        products=get_task_inputs("count_shared_voxels"),
    output:
        "work/permute_predictors/{task}.parquet",
    log:
        "logs/permute_predictors/{task}.log",
    group:
        get_job_group("permute_predictors")
    message:
        "Testing the predictors on {params.description}"


# Fit the model for new participants on the whole sample.
use rule train_predictor as fit_final_model with:
    input:
        products=get_task_inputs("count_shared_voxels"),
    output:
        "work/fit_final_model/{task}.parquet",
    log:
        "logs/fit_final_model/{task}.log",
    group:
        get_job_group("fit_final_model")
    message:
        "Fitting the final model {params.description}"


# Compute the accuracy, and save the model.
use rule summarise_msa as summarise_prognosis with:
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        folds=get_task_inputs("fit_outer_folds"),
        permutations=get_task_inputs("permute_predictors"),
        model=get_task_inputs("fit_final_model"),
    output:
        list_tables("models", "predictors", "components", "predictions", "left_out"),
    log:
        "logs/summarise_prognosis/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("prognosis"),
