"""The SQL of a join, for DuckDB."""

import glob
from collections.abc import Sequence

from datahub_joins.profile.canonical import canonical_sql, text_sql
from datahub_joins.records.joins import Matching
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.sql.quoting import quote_name, quote_text


def join_condition(
    left: TableProfile,
    left_columns: Sequence[str],
    right: TableProfile,
    right_columns: Sequence[str],
    matching: Matching,
    aliases: tuple[str, str] = ("l", "r"),
) -> str:
    pairs = zip(map(left.column, left_columns), map(right.column, right_columns), strict=True)
    return " AND ".join(_equal(a, b, matching, aliases) for a, b in pairs)


def join_sql(
    left: TableProfile,
    left_columns: Sequence[str],
    right: TableProfile,
    right_columns: Sequence[str],
    matching: Matching,
    *,
    crosswalk: str | None = None,
    relations: tuple[str, str] | None = None,
) -> str:
    """An inner join. A fuzzy one goes through its crosswalk, which holds the canonical text of both keys."""
    left_from, right_from = relations or (left.relation, right.relation)
    start = f"SELECT *\nFROM {left_from} AS l\n"
    if crosswalk is None:
        condition = join_condition(left, left_columns, right, right_columns, matching)
        return f"{start}JOIN {right_from} AS r\n  ON {condition}"
    return (
        f"SELECT l.*, r.*\nFROM {left_from} AS l\n"
        f"JOIN {crosswalk_relation(crosswalk)} AS x\n  ON {crosswalk_condition(left, left_columns, 'l', 'x', 'left')}\n"
        f"JOIN {right_from} AS r\n  ON {crosswalk_condition(right, right_columns, 'r', 'x', 'right')}"
    )


def crosswalk_relation(crosswalk: str) -> str:
    return f"read_parquet({quote_text(glob.escape(crosswalk))}, hive_partitioning=false)"


def crosswalk_condition(
    table: TableProfile, columns: Sequence[str], alias: str, crosswalk: str, side: str
) -> str:
    """Ties a table to the `left` or the `right` side of the crosswalk with that alias."""
    return " AND ".join(
        f"{canonical_sql(f'{alias}.{quote_name(name)}', table.column(name))} = {crosswalk}.{side}_{i}"
        for i, name in enumerate(columns)
    )


def _equal(left: ColumnProfile, right: ColumnProfile, matching: Matching, aliases: tuple[str, str]) -> str:
    a, b = f"{aliases[0]}.{quote_name(left.name)}", f"{aliases[1]}.{quote_name(right.name)}"
    if matching != "exact":
        return f"{canonical_sql(a, left)} = {canonical_sql(b, right)}"
    types = {left.column.type, right.column.type}
    if len(types) == 1 or types <= {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}:
        return f"{a} = {b}"
    # Left to itself, DuckDB would cast the text to the other type: `007` would match 7, and `x` would fail.
    return f"{text_sql(a, left)} = {text_sql(b, right)}"
