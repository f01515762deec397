"""Queries that are written from joins, checked, or read for theirs."""
