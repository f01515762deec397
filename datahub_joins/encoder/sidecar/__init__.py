"""The encoder behind HTTP, and its client."""
