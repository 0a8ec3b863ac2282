"""One module per method, whose `build_section` fills a report section from a result."""
