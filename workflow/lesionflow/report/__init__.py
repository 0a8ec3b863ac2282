"""Figures and HTML, rendered from result files only."""
