"""Propose, rank, measure and select joins; answer searches."""
