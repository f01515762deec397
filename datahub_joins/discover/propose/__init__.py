"""Propose candidate joins, without comparing all pairs. Each kind of join has a module."""
