"""The sparse predictor: an average over small networks of regions."""
