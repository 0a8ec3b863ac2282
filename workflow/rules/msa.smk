# Multi-perturbation Shapley analysis. The functions are in lesionflow/methods/msa/: the first five in
# kernel/tasks.py, the sparse predictor's in sparse/fit.py, and the other two in retrained/tasks.py.


rule train_predictor:
    """Store the kernel predictor's training data, and its leave-one-out operator."""
    output:
        "work/train_predictor/{task}.parquet",
    log:
        "logs/train_predictor/{task}.log",
    group:
        get_job_group("train_predictor")
    threads: get_threads
    resources:
        mem_mb=get_mem_mb(),
        runtime=get_runtime(),
    params:
        description=describe_task,
    message:
        "Training the predictor {params.description}"
    shell:
        TASK_COMMAND


rule predict_coalitions:
    """Sum the kernel weights over one chunk of coalitions of one perturbation depth."""
    input:
        predictor=get_task_inputs("train_predictor"),
    output:
        "work/predict_coalitions/{task}.parquet",
    log:
        "logs/predict_coalitions/{task}.log",
    group:
        get_job_group("predict_coalitions")
    threads: get_threads
    resources:
        mem_mb=get_mem_mb(),
        runtime=get_runtime(),
    params:
        description=describe_task,
    message:
        "Predicting {params.description}"
    shell:
        TASK_COMMAND


rule aggregate_shapley:
    """Combine the coalition chunks into the Shapley operator of each depth."""
    input:
        shards=get_task_inputs("predict_coalitions"),
    output:
        "work/aggregate_shapley/{task}.parquet",
    log:
        "logs/aggregate_shapley/{task}.log",
    localrule: True
    resources:
        mem_mb=get_mem_mb(),
    params:
        description=describe_task,
    message:
        "Aggregating Shapley values up to {params.description}"
    shell:
        TASK_COMMAND


rule bootstrap_shapley:
    """Compute the Shapley operator for one range of bootstrap or jackknife replicates."""
    input:
        predictor=get_task_inputs("train_predictor"),
    output:
        "work/bootstrap_shapley/{task}.parquet",
    log:
        "logs/bootstrap_shapley/{task}.log",
    group:
        get_job_group("bootstrap_shapley")
    threads: get_threads
    resources:
        mem_mb=get_mem_mb(),
        runtime=get_runtime(),
    params:
        description=describe_task,
    message:
        "Bootstrapping {params.description}"
    shell:
        TASK_COMMAND


# Estimate the Shapley operator from random orderings, in place of a bounded depth.
use rule train_predictor as sample_orderings with:
    input:
        predictor=get_task_inputs("train_predictor"),
    output:
        "work/sample_orderings/{task}.parquet",
    log:
        "logs/sample_orderings/{task}.log",
    group:
        get_job_group("sample_orderings")
    message:
        "Sampling orderings in {params.description}"


# Sample networks of regions by MCMC, for a batch of scores.
use rule train_predictor as fit_sparse_predictor with:
    output:
        "work/fit_sparse_predictor/{task}.parquet",
    log:
        "logs/fit_sparse_predictor/{task}.log",
    group:
        get_job_group("fit_sparse_predictor")
    message:
        "Fitting the sparse predictor {params.description}"


# Retrain an SVM or scikit-learn predictor on replicates or permutations.
use rule train_predictor as refit_predictor with:
    output:
        "work/refit_predictor/{task}.parquet",
    log:
        "logs/refit_predictor/{task}.log",
    group:
        get_job_group("refit_predictor")
    message:
        "Refitting the predictor on {params.description}"


# Predict a range of participants, each from a model trained on the others.
use rule train_predictor as cross_validate_predictor with:
    output:
        "work/cross_validate_predictor/{task}.parquet",
    log:
        "logs/cross_validate_predictor/{task}.log",
    group:
        get_job_group("cross_validate_predictor")
    message:
        "Cross-validating {params.description}"


rule summarise_msa:
    """Compute the region statistics from the task results, and write the tables and maps."""
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        predictor=get_task_inputs("train_predictor"),
        shapley=get_task_inputs("aggregate_shapley", "sample_orderings"),
        replicates=get_task_inputs("bootstrap_shapley"),
        networks=get_task_inputs("fit_sparse_predictor"),
        refits=get_task_inputs("refit_predictor", "cross_validate_predictor"),
    output:
        list_tables("regions", "predictions", "pairs", "left_out"),
    log:
        "logs/summarise_msa/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("msa"),
    threads: get_threads
    resources:
        mem_mb=get_mem_mb(),
        runtime=get_runtime(),
    params:
        record=get_record(Workspace.get_analysis_job),
    message:
        "Summarising {wildcards.analysis}"
    shell:
        SUMMARY_COMMAND
