"""The query that counts the rows of a tree of joins, from the same text as the query that users get."""

from collections.abc import Sequence

from datahub_joins.sql.engine_traits import Engine
from datahub_joins.sql.query_tables import QueryTable
from datahub_joins.sql.statements import Link, from_clause, with_clause

WEIGHT, ROW_ID = "rows_alike", "row_of_table"


def flow_sql(
    engine: Engine, links: Sequence[Link], tables: Sequence[QueryTable], sources: Sequence[str]
) -> str:
    """Gives the rows of the join, and how many of the first table's meet a row of the last. Raises NoSql.

    Each source has the column WEIGHT, for how many rows each of its own stands for, and the first has ROW_ID too.
    """
    aliases = [f"t{number}" for number in range(len(links) + 1)]
    lines, crosswalks = from_clause(engine, links, tables, sources, aliases)
    product = " * ".join(f"coalesce({alias}.{WEIGHT}, 1)" for alias in aliases)
    return "\n".join(
        [
            *with_clause(crosswalks),
            "SELECT sum(joined), sum(CASE WHEN partners > 0 THEN own END) FROM (",
            f"SELECT sum({product}) AS joined, max(t0.{WEIGHT}) AS own, count({aliases[-1]}.{WEIGHT}) AS partners",
            *lines,
            f"GROUP BY t0.{ROW_ID}) AS by_row",
        ]
    )
