"""Reading and validation of the user's input files."""
