"""A cohort's settings, participants and files, joined by id."""
