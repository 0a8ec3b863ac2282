"""Mass-univariate maps (VLSM) and SVR-LSM, by voxel or by region."""
