"""One query over several tables, with its warnings and the other routes that it could have taken."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.errors import JoinsError
from datahub_joins.graph.hops import Hop
from datahub_joins.graph.join_graph import Findings
from datahub_joins.graph.pitfalls import pitfalls
from datahub_joins.graph.routing import Router
from datahub_joins.graph.row_flow import RowFlow
from datahub_joins.records.joins import Join
from datahub_joins.sql.engine_traits import DUCKDB
from datahub_joins.sql.statements import Link, query_sql
from datahub_joins.store.lookup import table_name
from datahub_joins.wording import title_of


class Route(Struct, frozen=True):
    """Another way to join the same tables."""

    tables: tuple[str, ...]
    joins: tuple[str, ...]
    """Their ids."""
    via: tuple[str, ...]
    """What to add to the request's `via` in order to take it."""
    difference: str
    """In words."""

    def __str__(self) -> str:
        options = [("--via", each) for each in self.via]
        return f"{self.difference}. To take it, add {' '.join(map(shlex.join, options))}"


class Chain(Struct, frozen=True):
    steps: tuple[Hop, ...]
    """Each starts at the first table or at an earlier step's target."""
    sql: str
    warnings: tuple[str, ...]
    routes: tuple[Route, ...] = ()
    rows: RowFlow | None = None
    """Set on request."""


class Planner:
    """Indexes the joins once, for any number of queries."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._joins = {join.id: join for join in findings.joins}
        self._router = Router(findings.joins, findings.placements)

    def warm(self) -> None:
        """Do now what the first query over a large graph would do."""
        _ = (
            self._findings.names,
            any(join.left.table != join.right.table for join in self._joins.values())
            and self._router.surroundings,
        )

    def chain(
        self,
        tables: Sequence[str],
        *,
        via: Sequence[str] = (),
        avoid: Sequence[str] = (),
        left: bool = False,
        dialect: str | None = None,
        exact: bool = True,
    ) -> Chain:
        """`via` and `avoid` hold tables and the ids of joins. Only `exact` SQL may name a partition's folder."""
        findings, dialect = self._findings, dialect or self._findings.dialect
        named = [table_name(table, findings.tables) for table in tables]
        through, around = (
            [self._joins.get(each) or table_name(each, findings.tables) for each in given]
            for given in (via, avoid)
        )
        _check(named, through, around)
        trees = [_in_order(tree, named) for tree in self._router.trees(named, through, around)]
        steps = trees[0]
        if dialect not in (None, DUCKDB):
            steps = tuple(
                replace(s, join=replace(s.join, sql=findings.sql(s.join, dialect=dialect))) for s in steps
            )
        sql = query_sql(
            links_of(steps, left),
            [findings.query_table(table, dialect, exact=exact) for table in tables_of(steps)],
            dialect,
        )
        fixed, avoided = (
            [each.id for each in given if isinstance(each, Join)] for given in (through, around)
        )
        routes = (
            *self._other_joins(steps, fixed, avoided),
            *(_route(trees[:count]) for count in range(2, len(trees) + 1)),
        )
        warnings = [*pitfalls(steps, named, left), *(f"{route}." for route in routes)]
        return Chain(steps, sql, tuple(warnings), routes)

    def _other_joins(
        self, steps: Sequence[Hop], fixed: Sequence[str], avoided: Sequence[str]
    ) -> Iterator[Route]:
        """The routes over the same tables that differ in one join, as by the payer in place of the buyer."""
        for step in (step for step in steps if step.join.id not in fixed):
            for join in self._router.between(step.source.table, step.target.table, [*avoided, step.join.id]):
                ids = tuple(join.id if each is step else each.join.id for each in steps)
                words = f"These tables also join as {Hop.of(join, join.left.table != step.source.table)}"
                yield Route(tables_of(steps), ids, (join.id,), words)


def tables_of(steps: Sequence[Hop]) -> tuple[str, ...]:
    return steps[0].source.table, *(step.target.table for step in steps)


def links_of(steps: Sequence[Hop], left: bool) -> list[Link]:
    tables = tables_of(steps)
    return [Link(step.join.spec, step.backward, tables.index(step.source.table), left) for step in steps]


def _check(named: Sequence[str], via: Sequence[str | Join], avoid: Sequence[str | Join]) -> None:
    if twice := next((table for table in named if named.count(table) > 1), None):
        raise JoinsError(f"A path takes each table once, but both names mean {twice}.")
    if len(named) < 2:
        raise JoinsError("A path needs at least two tables.")
    joins = [each for each in via if isinstance(each, Join)]
    pairs = {frozenset((join.left.table, join.right.table)) for join in joins}
    if len(pairs) < len(set(joins)) or any(len(pair) == 1 for pair in pairs):
        raise JoinsError(
            "A path takes each table once, so it can take neither a self-join nor two joins of one pair."
        )
    for each in avoid:
        if each in (*named, *via) or any(each in pair for pair in pairs):
            raise JoinsError(f"{each if isinstance(each, str) else each.id} is both wanted and avoided.")


def _in_order(joins: Sequence[Join], named: Sequence[str]) -> tuple[Hop, ...]:
    """From the first table outwards: the way to the second, then to the third, and so on."""
    ways: dict[str, tuple[Hop, ...]] = {named[0]: ()}
    for _ in joins:
        for join in joins:
            if (backward := join.right.table in ways) != (join.left.table in ways):
                hop = Hop.of(join, backward)
                ways[hop.target.table] = (*ways[hop.source.table], hop)
    return tuple({hop.target.table: hop for table in named for hop in ways[table]}.values())


def _route(trees: Sequence[Sequence[Hop]]) -> Route:
    """The last of the trees, which are in order of cost."""
    *better, tables = map(tables_of, trees)
    added, dropped = ([t for t in a if t not in b] for a, b in ((tables, better[0]), (better[0], tables)))
    *others, ids = ([step.join.id for step in tree] for tree in trees)
    new = [title_of(step.join.spec) for step in trees[-1] if step.join.id not in others[0]]
    words = f"through {' and '.join(added)}" if added else f"by {' and '.join(new)}"
    words += f", without {' and '.join(dropped)}" * bool(dropped)
    # Tables are easier to type than ids, but a better route may go through them too.
    via = added
    if any(set(each).issuperset(added) for each in better):
        via = [id_ for id_ in ids if not all(id_ in each for each in others)]
    return Route(tables, tuple(ids), tuple(via), f"Another route goes {words}")
