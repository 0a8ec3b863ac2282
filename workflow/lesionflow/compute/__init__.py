"""Using the machine: compiled code, threads and shards."""
