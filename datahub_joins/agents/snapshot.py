"""All that the tools know of a lake at one moment, indexed so that no answer walks the whole of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeVar

from datahub_joins.agents.known_tables import KnownTables
from datahub_joins.graph.join_graph import Findings
from datahub_joins.graph.paths import Planner
from datahub_joins.records.joins import Decision, Join, NearMiss, Placement
from datahub_joins.sql.query_tables import QueryTable, engine_table
from datahub_joins.store.join_patterns import JoinPattern

Paired = TypeVar("Paired", Join, Decision, NearMiss)


class Origin(Protocol):
    """A store or a catalog."""

    def current(self) -> tuple[Snapshot, list[str]]:
        """The latest snapshot, and sentences on why it may be out of date."""
        ...


@dataclass(frozen=True)
class _MappedFindings(Findings):
    sql_names: Mapping[str, str] = field(default_factory=dict)

    def query_table(self, name: str, dialect: str | None, *, exact: bool = False) -> QueryTable:
        if sql_name := self.sql_names.get(name):
            return engine_table(self.tables[name], tuple(sql_name.split(".")))
        return super().query_table(name, dialect, exact=exact)


@dataclass(frozen=True, repr=False)
class Snapshot:
    tables: KnownTables
    joins: Sequence[Join]
    """Best first, and only those between the tables."""
    decisions: Sequence[Decision] = ()
    near_misses: Sequence[NearMiss] = ()
    placements: Mapping[str, Placement] = field(default_factory=dict)
    patterns: Sequence[JoinPattern] = ()
    """Those that reject joins now."""

    def warm(self) -> Snapshot:
        """Build now what the first answers would wait for."""
        _ = self.join_ids, self._of_table, self._of_pair
        self.tables.warm()
        self.planner.warm()
        return self

    @cached_property
    def findings(self) -> Findings:
        return _MappedFindings(
            self.tables.profiles, self.joins, None, self.placements, sql_names=self.tables.sql_names
        )

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.findings)

    def sql(self, join: Join, dialect: str | None) -> str:
        """It names no partition. Without the tables' profiles, it is what the catalog shows."""
        if self.tables.sealed & {join.left.table, join.right.table}:
            return join.sql
        return self.findings.sql(join, dialect=dialect)

    @cached_property
    def join_ids(self) -> set[str]:
        return {join.id for join in self.joins}

    def joins_of(self, table: str) -> list[Join]:
        return self._of_table.get(table, [])

    def between(self, kind: type[Paired], one: str, other: str) -> list[Paired]:
        return [each for each in self._of_pair.get(frozenset((one, other)), ()) if isinstance(each, kind)]

    @cached_property
    def _of_table(self) -> dict[str, list[Join]]:
        joins = defaultdict(list)
        for join in self.joins:
            for table in {join.left.table, join.right.table}:
                joins[table].append(join)
        return joins

    @cached_property
    def _of_pair(self) -> dict[frozenset[str], list[Join | Decision | NearMiss]]:
        found = defaultdict(list)
        records: list[Join | Decision | NearMiss] = [*self.joins, *self.decisions, *self.near_misses]
        for each in records:
            found[frozenset((each.left.table, each.right.table))].append(each)
        return found
