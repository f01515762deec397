"""A join's SQL as the catalog shows it: over URIs or mapped names, in the configured dialect."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.sql.public_relations import public_relation, with_leaves
from datahub_joins.sql.quoting import quote_name
from datahub_joins.sql.statements import join_condition, join_sql

DUCKDB = "duckdb"


def catalog_sql(
    join: Join, left: TableProfile, right: TableProfile, sql_names: tuple[str, str], dialect: str
) -> str:
    relations = (
        _relation(left, join.left.columns, sql_names[0], dialect),
        _relation(right, join.right.columns, sql_names[1], dialect),
    )
    left, right = _as_read(left, sql_names[0], dialect), _as_read(right, sql_names[1], dialect)
    keys = (left, join.left.columns, right, join.right.columns, join.matching)
    columns = [*map(left.column, join.left.columns), *map(right.column, join.right.columns)]
    remarks = "".join(f"-- {remark}\n" for remark in _remarks(join, columns)) if dialect != DUCKDB else ""
    if join.matching == "fuzzy":
        return remarks + _translated(join_sql(*keys, crosswalk=join.crosswalk, relations=relations), dialect)
    # Translated clause by clause, to keep one on each line.
    first, second = (
        _translated(f"SELECT * FROM {relation} AS {alias}", dialect).removeprefix("SELECT * FROM ")
        for relation, alias in zip(relations, "lr", strict=True)
    )
    return f"{remarks}SELECT *\nFROM {first}\nJOIN {second}\nON {_translated(join_condition(*keys), dialect)}"


def _relation(profile: TableProfile, columns: Sequence[str], sql_name: str, dialect: str) -> str:
    if sql_name:
        return with_leaves(".".join(map(quote_name, sql_name.split("."))), profile, columns)
    if dialect != DUCKDB:
        return with_leaves(quote_name(profile.table.uri), profile, columns)
    return public_relation(profile)


def _as_read(profile: TableProfile, sql_name: str, dialect: str) -> TableProfile:
    """What we read as text, another reader may give a type. A column of unknown type gets a cast."""
    format_ = profile.table.format
    if not sql_name and dialect == DUCKDB and format_ in ("csv", "tsv", "excel", "parquet"):
        return profile
    textual = format_ in ("csv", "tsv", "excel", "json", "jsonl")
    columns = (
        replace(c, column=replace(c.column, type="UNKNOWN")) if textual or c.column.partition else c
        for c in profile.columns
    )
    return replace(profile, columns=tuple(columns))


def _remarks(join: Join, columns: Sequence[ColumnProfile]) -> Iterator[str]:
    """What has no translation that every engine would run alike."""
    if join.matching == "fuzzy":
        yield "Put a table over the crosswalk's Parquet file in place of READ_PARQUET."
    if join.matching != "exact" and any(column.spelling.dates for column in columns):
        yield "Dates are parsed and spelled as in DuckDB. Adapt that to your engine."
    if join.matching != "exact" and any(column.spelling.accents for column in columns):
        yield "Put your engine's Unicode normalisation in place of NFC_NORMALIZE."


def _translated(sql: str, dialect: str) -> str:
    if dialect == DUCKDB:
        return sql
    import sqlglot
    from sqlglot import exp
    from sqlglot.dialects import Athena, Hive, Presto

    # sqlglot passes these two on as DuckDB spells them.
    tree = sqlglot.parse_one(sql, read=DUCKDB)
    if isinstance(sqlglot.Dialect.get_or_raise(dialect), Athena | Hive | Presto):
        for call in tree.find_all(exp.RegexpReplace):
            groups = re.sub(r"\\(\d)", r"$\1", call.args["replacement"].name)
            call.set("replacement", exp.Literal.string(groups))
    for match in list(tree.find_all(exp.RegexpFullMatch)):
        whole = exp.Literal.string(f"^({match.expression.name})$")
        match.replace(exp.RegexpLike(this=match.this, expression=whole))
    return tree.sql(dialect, unsupported_level=sqlglot.ErrorLevel.IGNORE)


def check_dialect(dialect: str) -> str:
    """Raises ValueError, with the nearest name, for a dialect that sqlglot does not know."""
    if dialect != DUCKDB:
        import sqlglot

        sqlglot.Dialect.get_or_raise(dialect)
    return dialect
