"""The likeliest trees of joins that connect some tables."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from datahub_joins.errors import JoinsError
from datahub_joins.graph.hops import Hop, cost_of, crossing_cost, parent_of
from datahub_joins.graph.separation import Separation
from datahub_joins.graph.steiner import MOST_TREES, Edge, Node, TreeSearch
from datahub_joins.records.joins import Join, Placement

if TYPE_CHECKING:
    from datahub_joins.graph.surroundings import Surroundings

_SMALL_GRAPH = 60
"""Up to this many connected tables are all searched."""
_NAMED_CROSSING_COST = 0.5
"""Two children of a table that the user has named are a common thing to ask for."""


class NoRoute(JoinsError):
    """The joins do not connect the tables."""


class Request(NamedTuple):
    tables: tuple[str, ...]
    """Each once, in the user's order."""
    again: tuple[str, ...]
    """Those that were named more than once, for their other roles."""
    inner: tuple[str, ...]
    """The other tables to pass through."""
    via_joins: tuple[Join, ...]
    closed: frozenset[str]
    avoided_joins: tuple[Join, ...]

    @classmethod
    def of(
        cls, named: Sequence[str], via: Sequence[str | Join] = (), avoid: Sequence[str | Join] = ()
    ) -> "Request":
        if len(named) < 2:
            raise JoinsError("A path needs at least two tables.")
        counts = Counter(named)
        passed = [table for each in via for table in ([each] if isinstance(each, str) else _ends(each))]
        for each in avoid:
            if each in (*named, *via, *passed):
                raise JoinsError(f"{each if isinstance(each, str) else each.id} is both wanted and avoided.")
        return cls(
            tuple(counts),
            tuple((counts - Counter(set(named))).elements()),
            tuple(table for table in dict.fromkeys(passed) if table not in counts),
            tuple(each for each in via if isinstance(each, Join)),
            frozenset(each for each in avoid if isinstance(each, str)),
            tuple(each for each in avoid if isinstance(each, Join)),
        )

    def preference(self, join: Join) -> tuple:
        """Lowest for the join to take."""
        return (*self.via_joins, join).index(join), cost_of(join), join.id


class Router:
    def __init__(self, joins: Sequence[Join], placements: Mapping[str, Placement]) -> None:
        self._separation = Separation(placements, joins)
        self._partners: dict[str, dict[str, list[Join]]] = defaultdict(dict)
        for join in joins:
            a, b = _ends(join)
            self._partners[b][a] = self._partners[a].setdefault(b, [])
            self._partners[a][b].append(join)
        self._partners = dict(self._partners)
        self._crossing_cost = cache(
            lambda table: crossing_cost(table, itertools.chain(*self._partners[table].values()))
        )

    @cached_property
    def surroundings(self) -> "Surroundings":
        from datahub_joins.graph.surroundings import Surroundings  # SciPy takes long to import.

        return Surroundings(self._partners, self._crossing_cost)

    def between(self, a: str, b: str, request: Request) -> list[Join]:
        """Best first."""
        joins = (join for join in self._partners[a].get(b, ()) if join not in request.avoided_joins)
        return sorted(joins, key=request.preference)

    def trees(self, request: Request) -> list[tuple[Hop, ...]]:
        """Best first, with the best join of each two tables. Raises JoinsError if there is none."""
        wanted = [*request.tables, *request.inner]
        for a, b in itertools.combinations(wanted, 2):
            if reason := self._separation.reason(a, b):
                raise JoinsError(f"{reason} To join them all the same, record the join with `review add`.")
        if alone := [table for table in wanted if table not in self._partners]:
            raise _no_route(wanted, f": {alone[0]} has no joins")
        found = self._search(request) if len(request.tables) > 1 else self._ways_out(request)
        trees = [self._with_other_roles(_in_order(tree, request.tables), request) for tree in found]
        if trees and not any(trees):
            raise JoinsError(
                f"Two names mean {request.again[0]}, which has no further join with these tables."
            )
        trees = [tree for tree in trees if tree and {hop.join for hop in tree}.issuperset(request.via_joins)]
        if not trees:
            raise self._why_not(request)
        return trees[:MOST_TREES]

    def _ways_out(self, request: Request) -> list[list[Join]]:
        """From a table towards itself in another role: no join, for a self-join, or one to a table that leads back."""
        if request.inner:
            return self._search(request._replace(tables=request.tables + request.inner, inner=()))
        (table,) = request.tables
        partners = self._partners[table].keys() - request.closed - {table}
        roles = (self.between(table, partner, request) for partner in partners)
        firsts = sorted((joins[0] for joins in roles if len(joins) > 1), key=request.preference)
        return [[], *([join] for join in firsts)]

    def _search(self, request: Request) -> list[list[Join]]:
        # The order decides between equally cheap trees, so it must not depend on the order of the arguments.
        tables = sorted(self._candidates(request))
        numbers = {table: number for number, table in enumerate(tables)}
        joins = [
            best[0]
            for a, b in itertools.combinations(tables, 2)
            if b in self._partners[a] and (best := self.between(a, b, request))
        ]
        edges = [
            Edge((numbers[j.left.table], numbers[j.right.table]), cost_of(j), numbers.get(parent_of(j) or ""))
            for j in joins
        ]
        found = TreeSearch([self._node(table, tables, request.tables) for table in tables], edges).cheapest(
            sorted(numbers[table] for table in request.tables),
            [numbers[table] for table in request.inner],
            [number for number, join in enumerate(joins) if join in request.via_joins],
        )
        return [[joins[edge] for edge in tree] for tree in found]

    def _candidates(self, request: Request) -> set[str]:
        wanted = [*request.tables, *request.inner]
        closed = request.closed.union(*map(self._separation.elsewhere, wanted))
        if len(tables := self._connected(wanted[0], closed, _SMALL_GRAPH)) <= _SMALL_GRAPH:
            return tables.union(wanted)
        cut = [(a, b) for a, b in map(_ends, request.avoided_joins) if not self.between(a, b, request)]
        return self.surroundings.of(sorted(request.tables), request.inner, closed, cut)

    def _node(self, table: str, tables: Sequence[str], named: Collection[str]) -> Node:
        barred = sum(
            1 << number
            for number, other in enumerate(tables if self._separation.concerns(table) else ())
            if self._separation.reason(table, other)
            or (self._separation.are_copies(table, other) and not (table in named and other in named))
        )
        if table in named:
            return Node(0, _NAMED_CROSSING_COST, barred)
        return Node(1, self._crossing_cost(table), barred)

    def _with_other_roles(self, hops: tuple[Hop, ...], request: Request) -> tuple[Hop, ...]:
        """A table that is named again gets the best join that the tree has not taken. Empty if there is none."""
        tables = dict.fromkeys([request.tables[0], *(hop.target.table for hop in hops)])
        for table in request.again:
            taken = [hop.join for hop in hops]
            free = [j for other in tables for j in self.between(other, table, request) if j not in taken]
            if not free:
                return ()
            # Its other role is most likely beside its first, as a flight's destination is beside its origin.
            pairs = [set(_ends(join)) for join in taken]
            join = min(
                free, key=lambda j: (j not in request.via_joins, set(_ends(j)) not in pairs, cost_of(j))
            )
            hops = (*hops, Hop.of(join, backward=join.right.table != table))
        return hops

    def _connected(self, start: str, closed: Collection[str], most: int) -> set[str]:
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

    def _why_not(self, request: Request) -> JoinsError:
        first, *others = request.tables
        reached = self._connected(first, (), len(self._partners))
        if cut_off := [table for table in others if table not in reached]:
            return _no_route([first, *cut_off])
        if request.inner or request.via_joins or request.closed or request.avoided_joins:
            names = " and ".join(request.tables)
            return JoinsError(
                f"No route joins {names} through all that it must take and none that it must avoid."
            )
        return _no_route(request.tables, " within one environment and layer")


def _ends(join: Join) -> tuple[str, str]:
    return join.left.table, join.right.table


def _in_order(joins: Sequence[Join], named: Sequence[str]) -> tuple[Hop, ...]:
    """From the first table outwards: the way to the second, then to the third, and so on."""
    ways: dict[str, tuple[Hop, ...]] = {named[0]: ()}
    for _ in joins:
        for join in joins:
            if (backward := join.right.table in ways) != (join.left.table in ways):
                hop = Hop.of(join, backward)
                ways[hop.target.table] = (*ways[hop.source.table], hop)
    return tuple({hop.target.table: hop for table in (*named, *ways) for hop in ways[table]}.values())


def _no_route(tables: Sequence[str], why: str = "") -> NoRoute:
    return NoRoute(
        f"No chain of suggested joins leads from {tables[0]} to {' and '.join(tables[1:]) or 'itself'}{why}. "
        "`review add` records a join that you know of."
    )
