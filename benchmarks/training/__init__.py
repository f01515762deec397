"""Rebuild the shipped models of fuzzy joins."""
