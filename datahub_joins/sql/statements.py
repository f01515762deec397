"""The SQL of a join, for DuckDB."""

import glob
from collections.abc import Iterator

from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.sql.quoting import quote_name, quote_text
from datahub_joins.sql.steps import apply_steps, text_sql

Tables = tuple[TableProfile, TableProfile]

_INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}


def join_sql(spec: JoinSpec, tables: Tables, relations: tuple[str, str] | None = None) -> str:
    """An inner join."""
    left, right = relations or (tables[0].relation, tables[1].relation)
    if spec.via is None:
        return f"SELECT *\nFROM {left} AS l\nJOIN {right} AS r\n  ON {join_condition(spec, tables)}"
    return (
        f"SELECT l.*, r.*\nFROM {left} AS l\n"
        f"JOIN {via_relation(spec.via)} AS x\n  ON {via_condition(spec.left, tables[0], 'l', 'x.left')}\n"
        f"JOIN {right} AS r\n  ON {via_condition(spec.right, tables[1], 'r', 'x.right')}"
    )


def join_condition(spec: JoinSpec, tables: Tables, aliases: tuple[str, str] = ("l", "r")) -> str:
    texts = key_texts(spec.left, tables[0], aliases[0]), key_texts(spec.right, tables[1], aliases[1])
    comparisons = []
    for left, right, left_text, right_text in zip(
        spec.left.operands, spec.right.operands, *texts, strict=True
    ):
        types = {tables[0].column(left.column).column.type, tables[1].column(right.column).column.type}
        if not left.steps and not right.steps and (len(types) == 1 or types <= _INTEGERS):
            comparisons.append(
                f"{aliases[0]}.{quote_name(left.column)} = {aliases[1]}.{quote_name(right.column)}"
            )
        else:  # Left to itself, DuckDB would cast text to the other type: `007` would match 7, and `x` would fail.
            comparisons.append(f"{left_text} = {right_text}")
    return " AND ".join(comparisons)


def via_relation(via: str) -> str:
    return f"read_parquet({quote_text(glob.escape(via))}, hive_partitioning=false)"


def via_condition(side: KeyExpression, table: TableProfile, alias: str, prefix: str) -> str:
    """Ties one side to the columns `prefix_0`, … of the table that the join goes through."""
    return " AND ".join(f"{text} = {prefix}_{i}" for i, text in enumerate(key_texts(side, table, alias)))


def key_texts(side: KeyExpression, table: TableProfile, alias: str = "") -> Iterator[str]:
    for operand in side.operands:
        cell = f"{alias}.{quote_name(operand.column)}" if alias else quote_name(operand.column)
        yield apply_steps(text_sql(cell, table.column(operand.column).column), operand.steps)
