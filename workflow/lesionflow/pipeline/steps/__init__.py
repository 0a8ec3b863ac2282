"""One module per rule. Each has a `run` function that reads and writes result files."""
