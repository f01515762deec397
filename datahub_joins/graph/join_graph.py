"""What the report and the exports show: joins with their tables, and SQL that names no partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from datahub_joins.records.joins import Join, Placement
from datahub_joins.records.profiles import TableProfile
from datahub_joins.sql.aliases import plain_names
from datahub_joins.sql.engine_traits import DUCKDB
from datahub_joins.sql.line_breaks import comment
from datahub_joins.sql.query_tables import QueryTable, engine_table, native_table, own_table, public_table
from datahub_joins.sql.statements import Link, query_sql
from datahub_joins.store import Store
from datahub_joins.store.lookup import table_name
from datahub_joins.store.stored_profiles import StoredProfiles


@dataclass(frozen=True)
class Findings:
    tables: Mapping[str, TableProfile]
    joins: Sequence[Join]
    """Best first."""
    dialect: str | None = None
    """That of the SQL, if the user chose one."""
    placements: Mapping[str, Placement] = field(default_factory=dict)

    @classmethod
    def of(
        cls, store: Store, only: Sequence[str] = (), min_confidence: float = 0, dialect: str | None = None
    ) -> "Findings":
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
        return cls(tables, joins, dialect, store.placements())

    def ends(self, join: Join) -> tuple[TableProfile, TableProfile]:
        return self.tables[join.left.table], self.tables[join.right.table]

    def joined_tables(self) -> list[TableProfile]:
        names = {key.table for join in self.joins for key in (join.left, join.right)}
        return [self.tables[name] for name in sorted(names)]

    @cached_property
    def names(self) -> dict[str, str]:
        """Each table's name in an engine and in dbt. It is the same whichever joins are wanted."""
        return plain_names(self.tables)

    def query_table(self, name: str, dialect: str | None, *, exact: bool = False) -> QueryTable:
        """In DuckDB, only an `exact` table may list its partitions, whose folders are named by cell values."""
        profile = self.tables[name]
        if dialect not in (None, DUCKDB):
            if profile.table.database and profile.table.database.dialect == dialect:
                return native_table(profile)
            return engine_table(profile, (self.names[name],), assumed=True)
        return own_table(profile) if exact or profile.repair else public_table(profile)

    def sql(self, join: Join, *, outer: bool = False, dialect: str | None = None) -> str:
        """An `outer` join keeps every left row. The only cell values are a derived key's prefix or type label."""
        if unknown := [key.table for key in (join.left, join.right) if key.table not in self.tables]:
            return comment(f"No SQL. The store has no profile of {unknown[0]}. Scan the lake.").rstrip()
        dialect = dialect or self.dialect
        tables = [self.query_table(key.table, dialect) for key in (join.left, join.right)]
        return query_sql([Link(join.spec, outer=outer)], tables, dialect)

    def translated(self) -> list[Join]:
        """A join of files keeps its own SQL for DuckDB, which is over exactly what was measured."""

        def is_ready(join: Join) -> bool:
            table = self.tables.get(join.left.table)
            return self.dialect == DUCKDB and not (table and table.table.database)

        return [join if is_ready(join) else replace(join, sql=self.sql(join)) for join in self.joins]


def sureness(join: Join) -> float:
    return join.confidence if join.origin == "inferred" else 1.0
