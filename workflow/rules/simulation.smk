# Ground-truth simulation. `bootstrap_depth_layer` is in lesionflow/methods/msa/kernel/tasks.py, and
# `simulate_grid_cell` in lesionflow/methods/simulation/cells.py.


# Compute one depth's part of the kernel's replicates, which all deeper analyses share.
use rule train_predictor as bootstrap_depth_layer with:
    input:
        predictor=get_task_inputs("train_predictor"),
    output:
        "work/bootstrap_depth_layer/{task}.parquet",
    log:
        "logs/bootstrap_depth_layer/{task}.log",
    group:
        get_job_group("bootstrap_depth_layer")
    message:
        "Bootstrapping the layer of {params.description}"


rule simulate_grid_cell:
    """Simulate a range of ground-truth models of one grid cell, and score one method on them."""
    input:
        layers=get_task_inputs("bootstrap_depth_layer"),
        gram=get_task_inputs("compute_lesion_gram"),
    output:
        "work/simulate_grid_cell/{task}.parquet",
    log:
        "logs/simulate_grid_cell/{task}.log",
    group:
        get_job_group("simulate_grid_cell")
    threads: get_threads
    resources:
        mem_mb=get_mem_mb(),
        runtime=get_runtime(),
    params:
        description=describe_task,
    message:
        "Simulating {params.description}"
    shell:
        TASK_COMMAND


# Compute each cell's error rates, and compare the methods.
use rule summarise_msa as summarise_simulation with:
    input:
        rerun_if_stale(Workspace.get_analysis_job),
        cells=get_task_inputs("simulate_grid_cell"),
    output:
        list_tables("cells", "overall", "models", "comparisons", "calibration"),
    log:
        "logs/summarise_simulation/{analysis}.log",
    wildcard_constraints:
        analysis=match_analyses("simulation"),
