"""A join's SQL as the catalog shows it: over URIs or mapped names, and naming no partition."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from datahub_joins.discover.sql import join_condition, join_sql
from datahub_joins.lake.relation import file_literal
from datahub_joins.lake.sql import quote_name, quote_text
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile

DUCKDB = "duckdb"
_SCANS = {"delta": "delta_scan", "iceberg": "iceberg_scan"}
# The rest of a path literal that names no folder or file: steps such as `/day=*` and `/*.parquet`.
_ONLY_WILDCARDS = re.compile(r"(/(\w+=|\[!\._\])?\*[\w.]*)*'")
_READERS = {"csv": "read_csv", "tsv": "read_csv", "jsonl": "read_json", "excel": "read_xlsx"}


def public_relation(profile: TableProfile) -> str:
    """What follows FROM in DuckDB. The profile's own may list partition folders or name a local copy."""
    table = profile.table
    if table.format in _SCANS:
        return _with_leaves(f"{_SCANS[table.format]}({quote_text(table.uri)})", profile)
    opening = file_literal(table.uri)[:-1]
    _, *mentions = profile.relation.split(opening)
    if len(mentions) == 1 and _ONLY_WILDCARDS.match(mentions[0]):
        return profile.relation
    below, options = "", ["all_varchar=true"] if table.format in ("csv", "tsv", "excel") else []
    if table.files[0].uri != table.uri:
        below = f"/**/*{PurePosixPath(table.files[0].uri).suffix}"
        partitioned = any(column.column.partition for column in profile.columns)
        options += ["union_by_name=true", f"hive_partitioning={str(partitioned).lower()}"]
        options += ["hive_types_autocast=false"] if partitioned else []
    options += [f"sheet={quote_text(value)}" for name, value in table.options if name == "sheet"]
    reader = _READERS.get(table.format, f"read_{table.format}")
    return _with_leaves(f"{reader}({', '.join([opening + quote_text(below)[1:], *options])})", profile)


def _with_leaves(relation: str, profile: TableProfile, columns: Sequence[str] | None = None) -> str:
    """Give the fields of structs the flat names that join conditions use."""
    leaves = [
        f"{'.'.join(map(quote_name, column.column.path))} AS {quote_name(column.name)}"
        for column in profile.columns
        if len(column.column.path) > 1 and (columns is None or column.name in columns)
    ]
    return f"(SELECT *, {', '.join(leaves)} FROM {relation})" if leaves else relation


def _relation(profile: TableProfile, columns: Sequence[str], sql_name: str, dialect: str) -> str:
    if sql_name:
        return _with_leaves(".".join(map(quote_name, sql_name.split("."))), profile, columns)
    if dialect != DUCKDB:
        return _with_leaves(quote_name(profile.table.uri), profile, columns)
    # Without files, the profile came from a record, and holds its public relation already.
    return public_relation(profile) if profile.table.files else profile.relation


def catalog_sql(
    join: Join, left: TableProfile, right: TableProfile, sql_names: tuple[str, str], dialect: str
) -> str:
    relations = (
        _relation(left, join.left.columns, sql_names[0], dialect),
        _relation(right, join.right.columns, sql_names[1], dialect),
    )
    keys = (left, join.left.columns, right, join.right.columns, join.matching)
    if join.matching == "fuzzy":
        return _translated(join_sql(*keys, crosswalk=join.crosswalk, relations=relations), dialect)
    # Translated clause by clause, to keep one on each line.
    first, second = (
        _translated(f"SELECT * FROM {relation} AS {alias}", dialect).removeprefix("SELECT * FROM ")
        for relation, alias in zip(relations, "lr", strict=True)
    )
    return f"SELECT *\nFROM {first}\nJOIN {second}\nON {_translated(join_condition(*keys), dialect)}"


def _translated(sql: str, dialect: str) -> str:
    if dialect == DUCKDB:
        return sql
    import sqlglot

    return sqlglot.transpile(sql, read=DUCKDB, write=dialect, unsupported_level=sqlglot.ErrorLevel.IGNORE)[0]


def check_dialect(dialect: str) -> str:
    """Raises ValueError, with the nearest name, for a dialect that sqlglot does not know."""
    if dialect != DUCKDB:
        import sqlglot

        sqlglot.Dialect.get_or_raise(dialect)
    return dialect
