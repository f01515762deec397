"""The counts behind a join's figures, and the one computation that gives them."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.profile.hash_counts import Counts
from datahub_joins.records.specs import JoinSpec, Key, KeySteps

KeyPair = tuple[Key, Key]


class Side(Struct, frozen=True, gc=False, array_like=True):
    rows: int
    """Rows whose key is complete."""
    keys: int
    matched: int
    """Rows that have a partner."""
    most: int
    """The most rows that one matched key has."""
    guessed: int | None = None
    """Of the left rows that a crosswalk matches, those whose partner is spelled differently."""

    @property
    def match_rate(self) -> float:
        return self.matched / max(self.rows, 1)


class Measurement(Struct, frozen=True, gc=False, array_like=True):
    left: Side
    right: Side
    joined_rows: int
    shared_keys: int
    steps: tuple[KeySteps, KeySteps] | None
    """Those that the counts are true for. None stands for all that make the values canonical."""
    measured_at: float | None
    """None for an estimate."""
    paired_rows: int = 0
    """The size of the intersection of the two sides as multisets."""
    matches_nulls: bool = False
    """Whether these steps let a word for null match."""
    spec: JoinSpec | None = None
    """Set for a derived join, whose keys' columns do not say what was compared. The cache does not hold it."""

    @property
    def growth(self) -> float:
        """How many times more rows the join has than its larger side has matched. Over 1 only for many-to-many."""
        return max(self.joined_rows / max(self.left.matched, self.right.matched, 1), 1)

    def reversed(self) -> "Measurement":
        steps, spec = self.steps and self.steps[::-1], self.spec and JoinSpec(self.spec.right, self.spec.left)
        return replace(self, left=self.right, right=self.left, steps=steps, spec=spec)

    def of(self, spec: JoinSpec) -> "Measurement":
        """These figures as those of a specification, whose steps they settle."""
        return replace(self, spec=spec.with_steps(self.steps)) if spec.is_derived and self.steps else self


Measurer = Callable[[Sequence[KeyPair]], Mapping[KeyPair, Measurement]]
"""Measures what it can. The rest gets estimates."""


class Overlap(NamedTuple):
    """What two sides have in common. Those of disjoint sets of keys can be merged."""

    left_matched: int = 0
    right_matched: int = 0
    joined_rows: int = 0
    shared_keys: int = 0
    paired_rows: int = 0
    left_most: int = 0
    right_most: int = 0

    @classmethod
    def of(cls, left: Counts, right: Counts) -> "Overlap":
        """Takes time for the smaller side only."""
        flipped = len(left[0]) > len(right[0])
        (few, few_rows), (many, many_rows) = (right, left) if flipped else (left, right)
        at = many.searchsorted(few)
        found = many.take(at, mode="clip") == few
        a, b = few_rows[found], many_rows[at[found]]
        if not len(a):
            return cls()
        a, b = (b, a) if flipped else (a, b)
        joined = a.astype(np.float64) @ b  # The products could overflow an integer.
        return cls(*map(int, (a.sum(), b.sum(), joined, len(a), np.minimum(a, b).sum(), a.max(), b.max())))

    def merged(self, other: "Overlap") -> "Overlap":
        sums = map(sum, zip(self[:-2], other[:-2], strict=True))
        return Overlap(*sums, *map(max, self[-2:], other[-2:]))

    def measurement(self, left: tuple[int, int], right: tuple[int, int]) -> Measurement:
        """`left` and `right` are the rows and the distinct keys of each side."""
        return Measurement(
            Side(*left, self.left_matched, self.left_most),
            Side(*right, self.right_matched, self.right_most),
            *(self.joined_rows, self.shared_keys),
            steps=None,
            measured_at=time.time(),
            paired_rows=self.paired_rows,
        )
