"""What the report and the exports show: joins with their tables, and SQL that holds no cell value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from datahub_joins.lake.relation import file_literal
from datahub_joins.records.joins import VISIBLE_GROWTH, Join, percent
from datahub_joins.records.profiles import TableProfile
from datahub_joins.sql.public_relations import public_relation
from datahub_joins.sql.statements import join_sql
from datahub_joins.store import Store
from datahub_joins.store.lookup import table_name
from datahub_joins.store.stored_profiles import StoredProfiles


@dataclass(frozen=True)
class Findings:
    tables: Mapping[str, TableProfile]
    joins: Sequence[Join]
    """Best first."""

    @classmethod
    def of(cls, store: Store, only: Sequence[str] = (), min_confidence: float = 0) -> "Findings":
        """Usable while the store is open. `only` keeps the joins that touch one of those tables."""
        tables = StoredProfiles(store)
        wanted = {table_name(name, tables) for name in only} or tables.keys()
        joins = [
            join
            for join in store.joins()
            if join.left.table in tables and join.right.table in tables
            if join.left.table in wanted or join.right.table in wanted
            if sureness(join) >= min_confidence
        ]
        return cls(tables, joins)

    def ends(self, join: Join) -> tuple[TableProfile, TableProfile]:
        return self.tables[join.left.table], self.tables[join.right.table]

    def joined_tables(self) -> list[TableProfile]:
        names = {key.table for join in self.joins for key in (join.left, join.right)}
        return [self.tables[name] for name in sorted(names)]

    def shareable_sql(self, join: Join) -> str:
        left, right = self.ends(join)
        keys = left, join.left.columns, right, join.right.columns
        relations = shareable_relation(left), shareable_relation(right)
        return join_sql(*keys, join.matching, crosswalk=join.crosswalk, relations=relations)


def shareable_relation(table: TableProfile) -> str:
    """What follows FROM, naming no partition: the name of a partition's folder is a cell value."""
    names_its_files = file_literal(table.table.uri)[:-1] in table.relation  # A clean copy does not.
    return public_relation(table) if names_its_files else table.relation


def sureness(join: Join) -> float:
    return join.confidence if join.origin == "inferred" else 1.0


def one_line(text: str) -> str:
    """For comments, which a line break in a name would end."""
    return " ".join(text.split())


def facts_of(join: Join) -> str:
    facts = [
        f"{'' if join.measured else 'an estimated '}{percent(join.match_rate)} of rows match",
        join.cardinality,
        *(mark for mark in (join.relation, join.matching) if mark != "exact"),
        f"confidence {join.confidence:.2f}" if join.origin == "inferred" else join.origin,
    ]
    if join.row_growth >= VISIBLE_GROWTH:
        facts.append(f"rows multiply by {join.row_growth:,.2f}")
    return ", ".join(facts)
