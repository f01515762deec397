"""Self-supervised training of the encoder's adapter."""
