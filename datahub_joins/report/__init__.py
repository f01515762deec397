"""Joins outside the catalog: the HTML report, the exports, and chains of joins."""
