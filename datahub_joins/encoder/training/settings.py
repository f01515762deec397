"""What a training run can vary. This imports nothing heavy, so that the command's help can show it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Section 5.1 of the PolyJoin paper.
    epochs: int = 20
    learning_rate: float = 1e-5
    temperature: float = 0.05
    momentum: float = 0.9
    descriptions_per_key: int = 512
    """J of equation 5: a key's own description, and the negatives."""
    layers: int = 3
    clustering_iterations: int = 200
    max_key_columns: int = 4
    key_weight: float = 1.0
    centroid_weight: float = 1.0

    # What the paper does not have, or does not say.
    cell_weight: float = 1.0
    """The weight of the loss that draws a cell to its noisy copy."""
    hard_negatives: bool = True
    """Whether a cell's negatives are those that look most like it, or any of its column's."""
    blend: float = 0.5
    """The share of the change that is kept. With all of it, the backbone forgets what it knows of names."""
    keys_per_epoch: int | None = None
    """None: one for each table, as in the paper, and no fewer than J."""
    keys_per_step: int = 16
    cells_per_step: int = 96
    rank: int = 16
    seed: int = 0
