"""Participants tables and damage tables."""
