"""The kernel predictor of Ofir-Geva et al. (2022)."""
