"""Label images and their names."""
