"""Resting-state time series."""
