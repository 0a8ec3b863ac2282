scheduler: greedy  # the default solves an integer program before each job
rerun-incomplete: true
quiet: [host, reason]
cores: all
