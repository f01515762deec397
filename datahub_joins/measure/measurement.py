"""The counts behind a join's figures."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.records.specs import Key

KeyPair = tuple[Key, Key]


class Side(Struct, frozen=True, array_like=True):
    rows: int
    """Rows whose key is complete."""
    keys: int
    matched: int
    most: int
    """The most rows that one matched key has."""

    @property
    def match_rate(self) -> float:
        return self.matched / max(self.rows, 1)


class Measurement(Struct, frozen=True, array_like=True):
    left: Side
    right: Side
    joined_rows: int
    shared_keys: int
    exact: bool
    measured_at: float | None
    """None for an estimate."""
    paired_rows: int = 0
    """The size of the intersection of the two sides as multisets."""

    def reversed(self) -> "Measurement":
        return replace(self, left=self.right, right=self.left)


Measurer = Callable[[Sequence[KeyPair]], Mapping[KeyPair, Measurement]]
"""Measures what it can. The rest gets estimates."""
