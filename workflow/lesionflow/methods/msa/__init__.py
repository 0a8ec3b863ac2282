"""Multi-perturbation Shapley analysis (Ofir-Geva et al. 2022)."""
