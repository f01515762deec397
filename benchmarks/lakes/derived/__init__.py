"""The lakes, rewrites and spellings of benchmarks/derived_keys.py."""
