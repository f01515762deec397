"""Pair the values of two keys that spell the same things differently."""
