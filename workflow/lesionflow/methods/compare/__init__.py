"""Comparisons between two cohorts."""
