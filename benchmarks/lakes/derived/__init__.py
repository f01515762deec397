"""The lakes, rewrites and spellings of python -m benchmarks joins derived_keys."""
