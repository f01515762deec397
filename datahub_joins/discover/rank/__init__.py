"""Give each candidate join a probability."""
