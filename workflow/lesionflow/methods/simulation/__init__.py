"""Simulated scores from ground-truth networks on real lesions, to measure detection accuracy."""
