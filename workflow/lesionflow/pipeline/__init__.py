"""What a run consists of, which parts of it are current, and which files it may replace."""
