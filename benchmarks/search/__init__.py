"""Which tables a search ranks first, and what the encoder adds."""
