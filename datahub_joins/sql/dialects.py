"""A join's SQL as the catalog shows it: over URIs or mapped names, in the configured dialect."""

from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec
from datahub_joins.sql.aliases import plain_names
from datahub_joins.sql.attachments import attachment
from datahub_joins.sql.engine_traits import DUCKDB
from datahub_joins.sql.engines import engine_for
from datahub_joins.sql.query_tables import QueryTable, engine_table, public_table
from datahub_joins.sql.statements import Link, Select, all_columns, common_database, query_sql

__all__ = ["DUCKDB", "catalog_sql", "check_dialect"]


def catalog_sql(
    join: Join | JoinSpec,
    left: TableProfile,
    right: TableProfile,
    sql_names: tuple[str, str],
    dialect: str,
    *,
    outer: bool = False,
    select: Select = all_columns,
) -> str:
    """A join inside one database is in its own dialect. So is one with a database that DuckDB cannot read.

    An `outer` join keeps every row of the left table.
    """
    spec = join.spec if isinstance(join, Join) else join
    links = [Link(spec, outer=outer)]
    if common_database([left, right]) and not spec.via:
        return query_sql(links, [public_table(left), public_table(right)], None, select)
    if engine_for(dialect).dialect == DUCKDB:
        databases = filter(None, (left.table.database, right.table.database))
        dialect = next((where.dialect for where in databases if not attachment(where).relation), dialect)

    def table(profile: TableProfile, sql_name: str) -> QueryTable:
        if sql_name:
            return engine_table(profile, tuple(sql_name.split(".")))
        if engine_for(dialect).dialect == DUCKDB:
            return public_table(profile)
        return engine_table(profile, (plain_names({left.name, right.name})[profile.name],), assumed=True)

    return query_sql(links, [table(left, sql_names[0]), table(right, sql_names[1])], dialect, select)


def check_dialect(dialect: str) -> str:
    """Raises ValueError, with the nearest name, for a dialect that sqlglot does not know."""
    engine_for(dialect)
    return dialect
