"""PolyJoin's multi-key encoder and its training. Only some modules here import torch."""
