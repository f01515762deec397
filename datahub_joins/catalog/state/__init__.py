"""The records that we keep in the catalog, so that a run needs no store."""
