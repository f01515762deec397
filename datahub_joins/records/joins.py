"""Joins, their evidence, and people's decisions about them."""

from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import force_setattr

from datahub_joins.records.key_wording import side_in_words
from datahub_joins.records.specs import JoinSpec, Key, join_id, spec_of

Relation = Literal["reference", "shared"]
Matching = Literal["exact", "canonical", "fuzzy"]
Cardinality = Literal["one-to-one", "many-to-one", "one-to-many", "many-to-many"]
Origin = Literal["inferred", "declared", "accepted"]
Ruling = Literal["accepted", "rejected", "declared"]
AnyDecision = TypeVar("AnyDecision", bound="Decision")

ORIGIN_ORDER: dict[Origin, int] = {"accepted": 0, "declared": 1, "inferred": 2}
MIN_CONFIDENCE = 0.5
VISIBLE_GROWTH = 1.005
"""The least row growth that shows in a figure of three digits."""
MUCH_USED = 3
"""A join that this many queries use is listed before the others."""
_NOTABLE_LOSS = 0.01


def percent(share: float) -> str:
    """Never rounds to all or nothing."""
    return f"{min(max(share, 0.01), 0.99):.0%}" if 0 < share < 1 else f"{share:.0%}"


def derivation_of(spec: JoinSpec) -> str:
    """What a derived join compares, in words. Empty for a join of plain columns."""
    return f"{side_in_words(spec.left)} = {side_in_words(spec.right)}" if spec.is_derived else ""


def as_decided(spec: JoinSpec) -> JoinSpec | None:
    """What a decision keeps of a derived join: all but the steps, which each run chooses anew."""
    return JoinSpec(spec.left.without_steps(), spec.right.without_steps()) if spec.is_derived else None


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
    queries: int = 0
    """How many queries and views use the join. One that the catalog has seen run counts once for each run."""
    left_keyless: int | None = None
    """Left rows that take no part: their key is incomplete, or they fail the join's condition. None if unknown."""
    right_keyless: int | None = None
    sampled: bool = False
    """A table was profiled from a sample, so the keyless rows are estimated even if the join is measured."""
    left_guessed: int | None = None
    """Of a fuzzy join's matched left rows, those whose partner is spelled differently."""

    @property
    def standing(self) -> int:
        """What usage adds to the join's rank. A query or two may be strays."""
        return self.queries if self.queries >= MUCH_USED else 0

    @property
    def right_match_rate(self) -> float:
        return self.right_matched / max(self.right_rows, 1)


def usage_in_words(seen: Evidence) -> str:
    """Such as "used in 212 queries, but loses 12% of rows". Empty if no query uses the join."""
    if not seen.queries:
        return ""
    lost, growth = (
        1 - seen.left_matched / max(seen.left_rows, 1),
        seen.joined_rows / max(seen.left_matched, 1),
    )
    flaws = [f"loses {percent(lost)} of rows"] * (lost >= _NOTABLE_LOSS)
    flaws += [f"multiplies rows {growth:.3g} times"] * (growth >= VISIBLE_GROWTH)
    used = f"used in {seen.queries:,} {'query' if seen.queries == 1 else 'queries'}"
    return f"{used}, but {' and '.join(flaws)}" if flaws else used


class Join(Struct, frozen=True, gc=False):
    id: str
    left: Key
    """All the columns that the join reads. Those of a derived join need not pair up with the right ones."""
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
    spec: JoinSpec
    origin: Origin = "inferred"
    crosswalk: str | None = None
    """A fuzzy join's `spec.via`."""
    repeated: bool = False
    """The same join of a copy or a yearly file of one of the tables is listed too, and comes first."""
    derivation: str = ""
    """What a derived join compares, in words. It always follows from `spec`."""
    usage: str = ""
    """How much it is used, in words. It always follows from `evidence`."""

    def __post_init__(self) -> None:
        force_setattr(self, "derivation", derivation_of(self.spec))
        force_setattr(self, "usage", usage_in_words(self.evidence))


class NearMiss(Struct, frozen=True, gc=False, array_like=True):
    """A join that a scan considered and turned down."""

    left: Key
    right: Key
    confidence: float
    match_rate: float
    objection: str


class QueryCounts(Struct, frozen=True):
    """How many different statements were given to a discovery, and how many of them it could not use in full."""

    read: int = 0
    unparsed: int = 0
    unsaid: int = 0
    """Those with a join whose steps cannot be said, or whose literal may single out a row."""
    ambiguous: int = 0
    """Those with a name that fits several tables."""

    def shortfall(self) -> str:
        """A sentence on what was skipped. Empty if nothing was."""
        counts = {
            "could not be parsed": self.unparsed,
            "had a join that cannot be expressed": self.unsaid,
            "had a name that fits several tables": self.ambiguous,
        }
        parts = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
        return parts and f"Of {self.read:,} SQL statements, {parts}."


class Placement(Struct, frozen=True, gc=False, array_like=True):
    """Where a table stands among the lake's copies and environments. The numbers are only for comparing."""

    family: int
    """Equal for the copies of one table."""
    zone: int
    """Equal for the tables of one folder, layer and environment."""
    environments: tuple[int, ...]
    """One for each way in which the lake is divided. It is negative where the table serves all."""


class Discovery(Struct, frozen=True):
    """What one look at a whole lake finds."""

    joins: list[Join]
    near_misses: list[NearMiss]
    unread: frozenset[str] = frozenset()
    """The tables whose rows were wanted, but were out of reach, unreadable or past the budget."""
    crosswalks: dict[str, str] = {}
    """By file name, the cache key of the matches that each fuzzy join's crosswalk holds."""
    labels: list[tuple[Key, Key]] = []
    """The references that people have written and that the data bears out, each with the child first."""
    query_counts: QueryCounts = QueryCounts()
    placements: dict[str, Placement] = {}
    """By table. Empty if the lake has neither copies nor environments."""


class Decision(Struct, frozen=True, gc=False):
    """A verdict on a join. One that is accepted or declared is listed even if discovery misses it."""

    left: Key
    right: Key
    verdict: Ruling
    decided_at: float
    spec: JoinSpec | None = None
    """Set for a derived join, which its columns alone do not define."""

    @classmethod
    def on(cls: type[AnyDecision], spec: JoinSpec, verdict: Ruling, decided_at: float) -> AnyDecision:
        return cls(spec.left.key, spec.right.key, verdict, decided_at, as_decided(spec))

    @property
    def subject(self) -> JoinSpec:
        return self.spec or spec_of((self.left, self.right))

    @property
    def id(self) -> str:
        return self.spec.id if self.spec else join_id(self.left, self.right)
