"""Predictors that are retrained for each replicate and permutation, and the tables that need them."""
