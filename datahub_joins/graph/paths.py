"""The best chain of joins between two tables, as one query."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.errors import JoinsError
from datahub_joins.graph.join_graph import Findings, sureness
from datahub_joins.records.joins import Join, percent
from datahub_joins.records.key_wording import key_in_words, side_in_words
from datahub_joins.records.specs import Key, KeyExpression
from datahub_joins.sql.engine_traits import DUCKDB
from datahub_joins.sql.statements import Link, query_sql
from datahub_joins.store.lookup import table_name

# In hops. Rows that only have a key in common, as a customer and a supplier of one country do, say less
# than rows tied by a longer chain of references, and the less the more rows have that key.
_DOUBT_COST = 3
_ORPHAN_COST = 2
_SHARED_COST = 1
_CROSSING_COST = 3


class Hop(Struct, frozen=True):
    """One join, in the direction of travel. The figures are those of its two whole tables."""

    source: Key
    target: Key
    match_rate: float
    row_growth: float
    join: Join

    @property
    def link(self) -> Link:
        return Link(self.join.spec, backward=self.source != self.join.left)

    def __str__(self) -> str:
        return " → ".join(map(key_in_words, self.link.sides))


class Chain(Struct, frozen=True):
    steps: tuple[Hop, ...]
    sql: str
    warnings: tuple[str, ...]


def best_chain(findings: Findings, start: str, end: str) -> Chain:
    start, end = table_name(start, findings.tables), table_name(end, findings.tables)
    if start == end:
        raise JoinsError(f"A path needs two tables, but both names mean {start}.")
    leaving: dict[str, list[Hop]] = defaultdict(list)
    for join in findings.joins:
        for step in _both_ways(join):
            leaving[step.source.table].append(step)
    steps = _cheapest(leaving, start, end)
    if not steps:
        alone = [table for table in (start, end) if not leaving[table]]
        raise JoinsError(
            f"No chain of suggested joins leads from {start} to {end}"
            f"{f': {alone[0]} has no joins' if alone else ''}. `review add` records a join that you know of."
        )
    if findings.dialect not in (None, DUCKDB):
        steps = tuple(replace(step, join=replace(step.join, sql=findings.sql(step.join))) for step in steps)
    return Chain(steps, _query(findings, steps), tuple(_warnings(steps, leaving)))


def _both_ways(join: Join) -> tuple[Hop, Hop]:
    seen = join.evidence
    back = seen.right_match_rate, seen.joined_rows / max(seen.right_matched, 1)
    return Hop(join.left, join.right, join.match_rate, join.row_growth, join), Hop(
        join.right, join.left, *back, join
    )


def _fans(step: Hop) -> tuple[bool, bool]:
    """Whether many rows lead to one, and whether one row leads to many."""
    left, right = (word == "many" for word in step.join.cardinality.split("-to-"))
    return (left, right) if step.source == step.join.left else (right, left)


def _cost(step: Hop, narrowed: bool) -> float:
    join = step.join
    narrows, widens = _fans(step)
    matched = max(way.match_rate for way in _both_ways(join))
    return (
        1
        - _DOUBT_COST * math.log(max(sureness(join), 0.01))
        - _ORPHAN_COST * math.log(max(matched, 0.001))
        + _SHARED_COST * (join.relation == "shared")
        + (_CROSSING_COST + math.log(max(step.row_growth, 1))) * (widens and (narrows or narrowed))
    )


def _cheapest(leaving: dict[str, list[Hop]], start: str, end: str) -> tuple[Hop, ...]:
    """Dijkstra's search. A state is a table, and whether the last fan on the way there was many-to-one."""
    order = itertools.count()
    queue: list[tuple[float, int, str, bool, tuple[Hop, ...]]] = [(0, next(order), start, False, ())]
    settled = set()
    while queue:
        cost, _, table, narrowed, steps = heapq.heappop(queue)
        if table == end:
            return steps
        if (table, narrowed) in settled:
            continue
        settled.add((table, narrowed))
        visited = {table, *(step.source.table for step in steps)}
        for step in leaving[table]:
            if step.target.table not in visited:
                narrows, widens = _fans(step)
                state = step.target.table, narrows or (narrowed and not widens)
                heapq.heappush(queue, (cost + _cost(step, narrowed), next(order), *state, (*steps, step)))
    return ()


def _query(findings: Findings, steps: Sequence[Hop]) -> str:
    route = [steps[0].source.table, *(step.target.table for step in steps)]
    tables = [findings.query_table(table, findings.dialect, exact=True) for table in route]
    return query_sql(
        [step.link._replace(start=at) for at, step in enumerate(steps)], tables, findings.dialect
    )


def _warnings(steps: Sequence[Hop], leaving: dict[str, list[Hop]]) -> list[str]:
    warnings = []
    for step in steps:
        source, target = step.source.table, step.target.table
        near = step.link.sides[0]
        # An estimate cannot tell how long the lists are.
        if near.is_list and (_fans(step)[1] or not step.join.measured):
            warnings.append(
                f"Rows multiply: a row of {source} comes once for {side_in_words(near)} that matches. "
                f"Sums over {source} and the tables before it will be inflated."
            )
        elif _fans(step)[1]:
            warnings.append(
                f"Rows multiply: a matched row of {source} meets {step.row_growth:,.2f} rows of {target} on "
                f"average. Aggregate {target} first, or sums over the tables before it will be inflated."
            )
        if _leaves_rows_out(near):
            warnings.append(f"Rows drop out: only some rows take part in {key_in_words(near)}.")
        if step.match_rate < 1:
            warnings.append(
                f"Rows drop out: {percent(1 - step.match_rate)} of the rows of {source} with a complete key "
                f"have no partner in {target}."
            )
        if step.join.matching == "fuzzy":
            warnings.append(f"{source} and {target} match by a crosswalk of similar keys. Look it over.")
        if not step.join.measured:
            warnings.append(f"The figures of {source} and {target} are estimates.")
        for other in leaving[source]:
            if other.target.table == target and other.join.id != step.join.id:
                warnings.append(f"These tables also join as {other}.")
    return warnings


def _leaves_rows_out(side: KeyExpression) -> bool:
    """Whether it takes one type or one version of the rows. The match rate counts only those."""
    rewrites = (rewrite.name for operand in side.operands for rewrite in operand.rewrites)
    return side.condition is not None or "with-prefix" in rewrites
