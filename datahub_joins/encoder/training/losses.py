"""The contrastive losses. Each is a mean over its batch, and all vectors have unit length."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def key_loss(keys: Tensor, descriptions: Tensor, own: Tensor, temperature: float) -> Tensor:
    """Equation 5: each key against its `own` row of the descriptions, and all the other rows."""
    return cross_entropy(keys @ descriptions.T / temperature, own)


def centroid_loss(keys: Tensor, layers: Sequence[tuple[Tensor, Tensor]], temperature: float) -> Tensor:
    """Equation 6. A layer is its centroids, and the centroid of each key's description."""
    return torch.stack([key_loss(keys, centroids, own, temperature) for centroids, own in layers]).mean()


def cell_loss(cells: Tensor, copies: Tensor, temperature: float) -> Tensor:
    """Each cell against its own copy and the other cells' copies, and the reverse."""
    own = torch.arange(len(cells), device=cells.device)
    return (key_loss(cells, copies, own, temperature) + key_loss(copies, cells, own, temperature)) / 2
