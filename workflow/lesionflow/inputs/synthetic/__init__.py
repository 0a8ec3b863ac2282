"""Synthetic cohorts with a known ground truth."""
