"""Lesion masks and scans."""
