"""Canonical values, FREYJA's features, sketches, unique keys and row samples."""
