"""Sample selection, region screening and voxel operations that several methods share."""
