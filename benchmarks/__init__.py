"""Measure the product. docs/benchmarks.md has the data, the methods and the figures."""
