"""The lake's profiles as arrays and inverted indexes."""
