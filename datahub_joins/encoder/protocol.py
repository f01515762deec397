"""What the rest of the product needs of an encoder."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    @property
    def version(self) -> str:
        """Names the weights. Vectors of different versions cannot be compared."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of unit length for each text, in order."""
