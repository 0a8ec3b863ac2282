"""Functional anomaly mapping (Gholipour et al.)."""
