"""A run over a lake: what the source, the transformer and the commands all call."""
