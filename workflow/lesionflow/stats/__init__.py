"""Statistical routines that do not depend on lesion data: resampling, corrections and SVMs."""
