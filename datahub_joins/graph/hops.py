"""A join in the direction in which a query takes it, and how unlikely it is to be the one that is meant."""

import math
import statistics
from collections.abc import Iterable

from msgspec import Struct

from datahub_joins.graph.join_graph import sureness
from datahub_joins.records.joins import Join
from datahub_joins.records.key_wording import key_in_words
from datahub_joins.records.specs import Key, KeyExpression
from datahub_joins.wording import JoinWords

# Costs are in tables: each one that the user did not name costs 1. They add up as the logarithms of chances do.
CROSSING_COST = 3.0
"""Of pairing rows that only have a key in common, as a customer and a supplier of one country do."""
_DOUBT_COST = 3.0
_ORPHAN_COST = 2.0
_SHARED_COST = 1.0
_HINT_COST = 0.25
"""What decides between joins that are otherwise alike."""


class Hop(Struct, frozen=True):
    """The figures are those of its two whole tables."""

    source: Key
    target: Key
    match_rate: float
    row_growth: float
    join: Join

    @classmethod
    def of(cls, join: Join, backward: bool = False) -> "Hop":
        if not backward:
            return cls(join.left, join.right, join.match_rate, join.row_growth, join)
        seen = join.evidence
        growth = seen.joined_rows / max(seen.right_matched, 1)
        return cls(join.right, join.left, seen.right_match_rate, growth, join)

    @property
    def backward(self) -> bool:
        return self.source != self.join.left

    @property
    def sides(self) -> tuple[KeyExpression, KeyExpression]:
        spec = self.join.spec
        return (spec.right, spec.left) if self.backward else (spec.left, spec.right)

    @property
    def words(self) -> JoinWords:
        return JoinWords(self.join, self.join.spec, from_right=self.backward)

    @property
    def narrows(self) -> bool:
        """Whether several rows of the source lead to one of the target."""
        return self.join.cardinality.split("-to-")[self.backward] == "many"

    @property
    def widens(self) -> bool:
        """Whether a row of the source comes out several times. An estimate cannot tell how long lists are."""
        many = self.join.cardinality.split("-to-")[not self.backward] == "many"
        return many or (self.sides[0].is_list and not self.join.measured)

    @property
    def rows(self) -> tuple[int, int, int]:
        """How many rows of the source have a partner, how many have a key but none, and how many have no key."""
        seen = self.join.evidence
        if self.backward:
            return seen.right_matched, seen.right_rows - seen.right_matched, seen.right_keyless or 0
        return seen.left_matched, seen.left_rows - seen.left_matched, seen.left_keyless or 0

    def __str__(self) -> str:
        return " → ".join(map(key_in_words, self.sides))


def parent_of(join: Join) -> str | None:
    """The table whose rows the other's belong to, if there is one."""
    if join.relation == "reference" or join.cardinality == "many-to-one":
        return join.right.table
    return join.left.table if join.cardinality == "one-to-many" else None


def cost_of(join: Join) -> float:
    """The same in both directions, so that the tree does not depend on which table comes first."""
    seen = join.evidence
    cost = _DOUBT_COST * _surprise(sureness(join))
    cost += _ORPHAN_COST * _surprise(max(join.match_rate, seen.right_match_rate))
    cost += _SHARED_COST * (join.relation == "shared")
    if join.relation == "shared" and join.cardinality == "many-to-many":
        cost += CROSSING_COST + math.log(
            max(seen.joined_rows / max(seen.left_matched, seen.right_matched, 1), 1)
        )
    keyed = seen.left_rows / max(seen.left_rows + (seen.left_keyless or 0), 1)
    # A column that is not named as its parent's key has a role of its own, as `related_item_id` has.
    has_role = [name.lower() for name in join.left.columns] != [name.lower() for name in join.right.columns]
    hints = join.repeated + has_role + (not seen.standing) + (1 - keyed) + (1 - seen.right_match_rate) / 2
    return cost + _HINT_COST * hints


def crossing_cost(table: str, joins: Iterable[Join]) -> float:
    """Two rows that share a parent have the less in common, the more rows a parent has."""
    fans = [
        join.evidence.joined_rows / max(join.evidence.shared_keys, 1)
        for join in joins
        if parent_of(join) == table
    ]
    return CROSSING_COST + math.log(max(statistics.median(fans or [1]), 1))


def _surprise(chance: float) -> float:
    return -math.log(min(max(chance, 0.001), 1))
