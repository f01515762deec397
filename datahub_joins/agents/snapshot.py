"""All that the tools know of a lake at one moment, indexed so that no answer walks the whole of it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeVar

from rapidfuzz import fuzz, process

from datahub_joins.errors import JoinsError
from datahub_joins.graph.join_graph import Findings
from datahub_joins.graph.paths import Planner
from datahub_joins.pipeline.remarks import Places
from datahub_joins.records.joins import Decision, Join, NearMiss, Placement
from datahub_joins.records.profiles import TableProfile
from datahub_joins.sql.query_tables import QueryTable, engine_table
from datahub_joins.usage.table_names import TableNames, parts_of, parts_of_path

_SUGGESTIONS = 5
_LEAST_LIKENESS = 65
_LONGEST_NAME = 1000
_DATASET_URN = "urn:li:dataset:("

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
    tables: Mapping[str, TableProfile]
    joins: Sequence[Join]
    """Best first, and only those between the tables."""
    decisions: Sequence[Decision] = ()
    near_misses: Sequence[NearMiss] = ()
    placements: Mapping[str, Placement] = field(default_factory=dict)
    urns: Mapping[str, str] = field(default_factory=dict)
    sql_names: Mapping[str, str] = field(default_factory=dict)
    """The names that a recipe's `sql_tables` gives the tables in a query engine."""
    sealed: frozenset[str] = frozenset()
    """The tables whose records cannot be opened, and of which only the columns' names are known."""

    def warm(self) -> Snapshot:
        """Build now what the first answers would wait for."""
        _ = (
            self.places,
            self.join_ids,
            self._by_urn,
            self._names,
            self._last_parts,
            self._of_table,
            self._of_pair,
        )
        self.planner.warm()
        return self

    @cached_property
    def findings(self) -> Findings:
        return _MappedFindings(self.tables, self.joins, placements=self.placements, sql_names=self.sql_names)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.findings)

    @cached_property
    def places(self) -> Places | None:
        opened = [profile for name, profile in self.tables.items() if name not in self.sealed]
        return Places(opened) if opened else None

    def sql(self, join: Join, dialect: str | None) -> str:
        """It names no partition. Without the tables' profiles, it is what the catalog shows."""
        if self.sealed & {join.left.table, join.right.table}:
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
    def _of_pair(self) -> dict[frozenset[str], list[object]]:
        found = defaultdict(list)
        for each in (*self.joins, *self.decisions, *self.near_misses):
            found[frozenset((each.left.table, each.right.table))].append(each)  # type: ignore[attr-defined]
        return found  # type: ignore[return-value]

    def table(self, given: str) -> str:
        """The table with this name, URN, location, or name in SQL. The error says which ones come close."""
        given = given.strip()[:_LONGEST_NAME]
        if exact := given if given in self.tables else self._by_urn.get(given):
            return exact
        name = given
        if given.startswith(_DATASET_URN) and not self.urns:  # A store knows only the name inside a URN.
            name = given.partition(",")[2].rpartition(",")[0]
        return self.table_in_sql(parts_of_path(name.translate(str.maketrans("", "", '"`[]'))), given)

    def table_in_sql(self, parts: tuple[str, ...], label: str) -> str:
        fitting, _ = self._names.fitting(parts)
        if len(fitting) == 1 and not (self.urns and label.startswith(_DATASET_URN)):
            return next(iter(fitting))
        if len(fitting) > 1:
            raise JoinsError(
                f"{len(fitting):,} tables fit {label}. Name one in full, such as {_listed(fitting)}."
            )
        close = process.extract(
            parts[-1] if parts else "", self._last_parts, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS
        )
        if names := [name for _, _, name in close]:
            raise JoinsError(f"No scanned table is named {label}. Did you mean {' or '.join(names)}?")
        examples = f" Tables have names such as {_listed(self.tables)}." if self.tables else ""
        raise JoinsError(f"No scanned table is named {label}.{examples}")

    @cached_property
    def _by_urn(self) -> dict[str, str]:
        return {urn: name for name, urn in self.urns.items()}

    @cached_property
    def _last_parts(self) -> dict[str, str]:
        return {name: name.rpartition("/")[2].casefold() for name in self.tables}

    @cached_property
    def _names(self) -> TableNames[str]:
        def spellings(profile: TableProfile) -> Iterable[str]:
            where, name = profile.table.database, profile.name
            place = parts_of_path(where.server) + where.name if where else parts_of_path(profile.table.uri)
            # Our own SQL calls a table by its plain name, and may read a clean copy of it.
            plain = self.findings.names[name]
            own = name, "/".join(place), self.sql_names.get(name, ""), plain * (plain not in parts_of(name))
            copies = re.findall(r"([^/']+)\.parquet'", profile.relation) if profile.repair else ()
            return filter(None, (*own, *copies))

        return TableNames((each, name) for name, table in self.tables.items() for each in spellings(table))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)[:_SUGGESTIONS])
