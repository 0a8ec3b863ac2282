"""Prediction of individual outcomes (Röhrig et al.)."""
