"""Builds the model that tells a column's name from a value. docs/names.md has the command and the credits."""
