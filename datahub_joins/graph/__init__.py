"""Tables and joins as a graph, and paths through it."""
