"""The likeliest trees of joins that connect some tables."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from datahub_joins.errors import JoinsError
from datahub_joins.graph.hops import cost_of, crossing_cost, parent_of
from datahub_joins.graph.separation import Separation
from datahub_joins.graph.steiner import Edge, Node, TreeSearch
from datahub_joins.records.joins import Join, Placement

if TYPE_CHECKING:
    from datahub_joins.graph.surroundings import Surroundings

_SMALL_GRAPH = 60
"""Up to this many connected tables are all searched."""
_NAMED_CROSSING_COST = 0.5
"""Two children of a table that the user has named are a common thing to ask for."""


class Router:
    def __init__(self, joins: Sequence[Join], placements: Mapping[str, Placement]) -> None:
        self._separation = Separation(placements, joins)
        self._partners: dict[str, dict[str, list[Join]]] = defaultdict(dict)
        for join in joins:
            a, b = join.left.table, join.right.table
            if a != b:
                self._partners[b][a] = self._partners[a].setdefault(b, [])
                self._partners[a][b].append(join)
        self._crossing_cost = cache(
            lambda table: crossing_cost(table, itertools.chain(*self._partners[table].values()))
        )

    @cached_property
    def surroundings(self) -> "Surroundings":
        from datahub_joins.graph.surroundings import Surroundings  # SciPy takes long to import.

        return Surroundings(self._partners, self._crossing_cost)

    def between(self, a: str, b: str, avoided: Collection[str] = ()) -> list[Join]:
        """Best first."""
        joins = (join for join in self._partners.get(a, {}).get(b, ()) if join.id not in avoided)
        return sorted(joins, key=lambda join: (cost_of(join), join.id))

    def trees(
        self, named: Sequence[str], via: Sequence[str | Join], avoid: Sequence[str | Join]
    ) -> list[list[Join]]:
        """Best first, with the best join of each two tables. Raises JoinsError if there is none."""
        forced = {frozenset(_tables_of(each)): each for each in via if isinstance(each, Join)}
        inner = [
            table for table in dict.fromkeys(itertools.chain(*map(_tables_of, via))) if table not in named
        ]
        wanted = [*named, *inner]
        self._check(wanted)
        closed = {each for each in avoid if isinstance(each, str)}
        closed.update(*map(self._separation.elsewhere, wanted))
        avoided = {each.id: each for each in avoid if isinstance(each, Join)}
        tables = self._connected(named[0], closed)
        if len(tables) > _SMALL_GRAPH:
            pairs = (_tables_of(join) for join in avoided.values())
            cut = [(a, b) for a, b in pairs if a != b and not self.between(a, b, avoided)]
            tables = self.surroundings.of(wanted, closed, cut)
        # The order decides between equally cheap trees, so it must not depend on the order of the arguments.
        order = sorted(tables.union(wanted))
        numbers = {table: number for number, table in enumerate(order)}
        joins = [
            forced.get(frozenset((a, b))) or best[0]
            for a, b in itertools.combinations(order, 2)
            if b in self._partners[a] and (best := self.between(a, b, avoided))
        ]
        edges = [
            Edge((numbers[j.left.table], numbers[j.right.table]), cost_of(j), numbers.get(parent_of(j) or ""))
            for j in joins
        ]
        found = TreeSearch([self._node(table, order, named) for table in order], edges).cheapest(
            sorted(numbers[table] for table in named),
            [numbers[table] for table in inner],
            [number for number, join in enumerate(joins) if join in forced.values()],
        )
        if not found:
            raise JoinsError(self._why_not(named, bool(via or avoid)))
        return [[joins[edge] for edge in tree] for tree in found]

    def _node(self, table: str, tables: Sequence[str], named: Collection[str]) -> Node:
        barred = sum(
            1 << number
            for number, other in enumerate(tables)
            if self._separation.reason(table, other)
            or (self._separation.are_copies(table, other) and not (table in named and other in named))
        )
        return (
            Node(0, _NAMED_CROSSING_COST, barred)
            if table in named
            else Node(1, self._crossing_cost(table), barred)
        )

    def _connected(self, start: str, closed: Collection[str], most: float = _SMALL_GRAPH) -> set[str]:
        """It stops once it has more than `most`."""
        reached, queue = {start}, [start]
        for table in queue:
            for other in self._partners[table]:
                if other not in reached and other not in closed:
                    reached.add(other)
                    queue.append(other)
                    if len(reached) > most:
                        return reached
        return reached

    def _check(self, tables: Sequence[str]) -> None:
        for a, b in itertools.combinations(tables, 2):
            if reason := self._separation.reason(a, b):
                raise JoinsError(f"{reason} To join them all the same, record the join with `review add`.")
        if alone := next((table for table in tables if table not in self._partners), None):
            raise JoinsError(_no_route(tables, f": {alone} has no joins"))

    def _why_not(self, named: Sequence[str], is_narrowed: bool) -> str:
        reached = self._connected(named[0], (), len(self._partners))
        if cut_off := [table for table in named if table not in reached]:
            return _no_route([named[0], *cut_off])
        if is_narrowed:
            return f"No route joins {', '.join(named)} by way of all of `via` and none of `avoid`."
        return _no_route(named, " within one environment and layer")


def _tables_of(part: str | Join) -> tuple[str, ...]:
    return (part,) if isinstance(part, str) else (part.left.table, part.right.table)


def _no_route(tables: Iterable[str], why: str = "") -> str:
    first, *others = tables
    return (
        f"No chain of suggested joins leads from {first} to {' and '.join(others)}{why}. "
        "`review add` records a join that you know of."
    )
