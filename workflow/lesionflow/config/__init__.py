"""The config file, read and validated."""
