"""Decoding a deficit from voxels, regions and their combinations (Smith et al. 2013)."""
