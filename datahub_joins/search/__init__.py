"""Rank the lake's keys for one key."""
