"""The checks that precede every job."""
