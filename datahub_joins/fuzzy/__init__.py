"""Joins between keys that are spelled differently: the row matcher, and discovery and search on top of it."""
