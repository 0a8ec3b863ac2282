"""Result files: their paths, formats and records."""
