"""The sections of each Shapley predictor."""
