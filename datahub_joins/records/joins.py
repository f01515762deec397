"""Joins, their evidence, and people's decisions about them."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct

Relation = Literal["reference", "shared"]
Matching = Literal["exact", "canonical", "fuzzy"]
Cardinality = Literal["one-to-one", "many-to-one", "one-to-many", "many-to-many"]
Origin = Literal["inferred", "declared", "accepted"]

ORIGIN_ORDER: dict[Origin, int] = {"accepted": 0, "declared": 1, "inferred": 2}
MIN_CONFIDENCE = 0.5
VISIBLE_GROWTH = 1.005
"""The least row growth that shows in a figure of three digits."""


class Key(Struct, frozen=True, gc=False, order=True):
    table: str
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.table} ({', '.join(self.columns)})"


def join_id(left: Key, right: Key) -> str:
    """The same for both directions and for every order of the column pairs."""
    forward = (left.table, right.table, sorted(zip(left.columns, right.columns, strict=True)))
    backward = (right.table, left.table, sorted(zip(right.columns, left.columns, strict=True)))
    return hashlib.blake2b(msgspec.json.encode(min(forward, backward)), digest_size=10).hexdigest()


def percent(share: float) -> str:
    """Never rounds to all or nothing."""
    return f"{min(max(share, 0.01), 0.99):.0%}" if 0 < share < 1 else f"{share:.0%}"


class Evidence(Struct, frozen=True, gc=False):
    """The counts behind a join's figures. They are estimates where the join is not `measured`."""

    left_rows: int
    """Left rows whose key is complete."""
    left_matched: int
    right_rows: int
    right_matched: int
    joined_rows: int
    shared_keys: int
    """Distinct keys that both sides hold."""
    measured_at: float | None = None
    reasons: tuple[str, ...] = ()
    """Why it was suggested, in plain sentences that name columns but no value."""

    @property
    def right_match_rate(self) -> float:
        return self.right_matched / max(self.right_rows, 1)


class Join(Struct, frozen=True, gc=False):
    id: str
    left: Key
    right: Key
    relation: Relation
    matching: Matching
    confidence: float
    match_rate: float
    measured: bool
    cardinality: Cardinality
    row_growth: float
    sql: str
    evidence: Evidence
    origin: Origin = "inferred"
    crosswalk: str | None = None
    """A fuzzy join's Parquet file of matched keys, with columns `left_0`, … and `right_0`, …."""
    repeated: bool = False
    """The same join of a copy or a yearly file of one of the tables is listed too, and comes first."""


class NearMiss(Struct, frozen=True, gc=False, array_like=True):
    """A join that a scan weighed and turned down."""

    left: Key
    right: Key
    confidence: float
    match_rate: float
    objection: str


class Decision(Struct, frozen=True, gc=False):
    """A verdict on a join. One that is accepted or declared is listed even if discovery misses it."""

    left: Key
    right: Key
    verdict: Literal["accepted", "rejected", "declared"]
    decided_at: float

    @property
    def id(self) -> str:
        return join_id(self.left, self.right)
