"""One query over several tables, with its warnings and the other routes that it could have taken."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.graph.hops import Hop
from datahub_joins.graph.join_graph import Findings
from datahub_joins.graph.pitfalls import pitfalls
from datahub_joins.graph.routing import Request, Router
from datahub_joins.graph.row_flow import RowFlow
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
        _ = self._findings.names, self._router.surroundings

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
        request = self.request(tables, via, avoid)
        trees = self._router.trees(request)
        steps = trees[0]
        sources = [findings.query_table(table, dialect, exact=exact) for table in tables_of(steps)]
        routes = (
            *self._other_joins(steps, request),
            *(_route(trees[:count]) for count in range(2, len(trees) + 1)),
        )
        warnings = [*pitfalls(steps, request.tables, left), *(f"{route}." for route in routes)]
        if dialect not in (None, DUCKDB):
            steps = tuple(
                replace(s, join=replace(s.join, sql=findings.sql(s.join, dialect=dialect))) for s in steps
            )
        return Chain(steps, query_sql(links_of(steps, left), sources, dialect), tuple(warnings), routes)

    def request(self, tables: Sequence[str], via: Sequence[str], avoid: Sequence[str]) -> Request:
        """From the names as a user types them."""
        known = self._findings.tables
        through, around = (
            [self._joins.get(each) or table_name(each, known) for each in given] for given in (via, avoid)
        )
        return Request.of([table_name(table, known) for table in tables], through, around)

    def _other_joins(self, steps: Sequence[Hop], request: Request) -> Iterator[Route]:
        """The routes over the same tables that differ in one join, as by the payer in place of the buyer."""
        taken = [step.join for step in steps]
        for step in (step for step in steps if step.join not in request.via_joins):
            for join in self._router.between(step.source.table, step.target.table, request):
                if join not in taken:
                    ids = tuple(join.id if each is step else each.join.id for each in steps)
                    kept = (each.join.id for each in steps if each is not step and _ends(each) == _ends(step))
                    words = f"These tables also join as {Hop.of(join, join.left.table != step.source.table)}"
                    yield Route(tables_of(steps), ids, (*kept, join.id), words)


def _ends(step: Hop) -> set[str]:
    return {step.source.table, step.target.table}


def tables_of(steps: Sequence[Hop]) -> tuple[str, ...]:
    return steps[0].source.table, *(step.target.table for step in steps)


def links_of(steps: Sequence[Hop], left: bool) -> list[Link]:
    tables = tables_of(steps)
    return [Link(step.join.spec, step.backward, tables.index(step.source.table), left) for step in steps]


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
