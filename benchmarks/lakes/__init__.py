"""The lakes and texts that the benchmarks build."""
