"""Publishing an analysis, and verifying a published one."""
