"""Which rows a fuzzy join pairs."""
