"""A reader for each file format. Each gives a `Part`: one file's fields and rows."""
