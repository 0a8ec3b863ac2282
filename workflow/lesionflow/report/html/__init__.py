"""The HTML page, and the section data that it is rendered from."""
