"""One run of a `lake-joins` recipe."""
