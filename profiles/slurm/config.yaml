# lesionflow run CONFIG --profile slurm [--account A] [--partition P]
# An option on the command line overrides its entry here.
executor: slurm
jobs: 100
cores: 4  # the most for one job, or for one group of small jobs
local-cores: 2
retries: 2  # each with more memory and time
latency-wait: 60
keep-going: true
slurm-status-command: squeue  # with sacct, the workflow waits for ever on a cancelled job
scheduler: greedy
rerun-incomplete: true
quiet: [host, reason]
