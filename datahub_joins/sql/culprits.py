"""The queries that list what has broken a join: its orphans, its rows without a key, or its repeated keys."""

from collections.abc import Sequence
from functools import partial

from datahub_joins.records.levels import Flaw
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, Operand
from datahub_joins.sql.aliases import plain_names
from datahub_joins.sql.engine_traits import DUCKDB, Engine
from datahub_joins.sql.expressions import text_of
from datahub_joins.sql.figure_queries import null_word_tests
from datahub_joins.sql.line_breaks import comment
from datahub_joins.sql.query_tables import QueryTable, engine_table, own_table
from datahub_joins.sql.sides import Side, item_names, join_tests
from datahub_joins.sql.statements import Link, Select, from_clause, query_sql, terminated

_TITLES = {
    "orphans": "The rows that have no partner.",
    "keyless": "The rows that have no key.",
    "empty": "The rows that have no key.",
    "repeats": "The keys that repeat.",
    "left-repeats": "The keys that repeat.",
}


def culprits_sql(
    spec: JoinSpec, flaw: Flaw, tables: tuple[TableProfile, TableProfile], dialect: str | None
) -> str:
    """For DuckDB or the tables' own database, it reads exactly what was measured."""
    found = list(map(own_table, tables))
    if dialect not in (None, DUCKDB):
        names = plain_names({table.name for table in tables})
        found = [engine_table(table, (names[table.name],), assumed=True) for table in tables]
    return titled(flaw, query_sql([Link(spec)], found, dialect, select=culprits(flaw)))


def titled(flaw: Flaw, sql: str) -> str:
    return comment(_TITLES[flaw]) + terminated(sql)


def culprits(flaw: Flaw) -> Select:
    """For a query of one link."""
    return partial(_select, flaw)


def _select(
    flaw: Flaw,
    engine: Engine,
    links: Sequence[Link],
    tables: Sequence[QueryTable],
    sources: Sequence[str],
    aliases: Sequence[str],
) -> tuple[list[str], dict[str, str]]:
    spec = links[0].spec
    # `from_clause` names the items of lists in the same way, the left table's first.
    items = item_names(engine)
    sides = [
        Side(engine, *each, items) for each in zip((spec.left, spec.right), tables, aliases, strict=True)
    ]
    named = [
        from_clause(engine, [], [t], [s], [a])[0][0] for t, s, a in zip(tables, sources, aliases, strict=True)
    ]
    left, right = sides
    rows = f"SELECT {aliases[0]}.*"
    if flaw == "orphans":
        lines, crosswalks = from_clause(engine, [Link(spec, outer=True)], tables, sources, aliases)
        unmatched = f"{right.cell(Operand(spec.right.operands[0].column)).sql} IS NULL"
        return [rows, *lines, _where([unmatched, *_has_key(left, tables[0])])], crosswalks
    if flaw in ("keyless", "empty"):
        test = "\n  AND ".join(_has_key(left, tables[0]))
        return [rows, named[0], *left.outer_unnests, f"WHERE CASE WHEN {test}\n  THEN 0 ELSE 1 END = 1"], {}

    at = int(flaw == "repeats")
    side, other = sides[at], sides[1 - at]
    keys = [text_of(engine, cell) if cell.changes else cell.sql for cell in side.values]
    if side.key.period:  # A key may have many versions, but only one at a time.
        moments = [*(cell.sql for cell in other.values), *(other.cell(time).sql for time in other.key.times)]
        partners = " ".join(["SELECT count(*)", named[at], *side.unnests, _where(join_tests(left, right))])
        return [
            f"SELECT DISTINCT {', '.join(moments)}",
            named[1 - at],
            *other.unnests,
            f"WHERE ({partners}) > 1",
        ], {}
    listed = ", ".join(keys)
    return [
        f"SELECT {listed}, count(*) AS {engine.name('row_count')}",
        *(named[at], *side.unnests, _where(_has_key(side, tables[at]))),
        *(f"GROUP BY {listed}", "HAVING count(*) > 1"),
    ], {}


def _has_key(side: Side, table: QueryTable) -> list[str]:
    """The tests that a row passes if it counts in a join's figures."""
    cells = [*side.values, *([side.cell(side.key.moment)] if side.key.moment else [])]
    filled = [f"{text_of(side.engine, cell) if cell.derived else cell.sql} IS NOT NULL" for cell in cells]
    return list(dict.fromkeys([*filled, *side.filters, *null_word_tests(side, table.profile)]))


def _where(tests: Sequence[str]) -> str:
    return "WHERE " + "\n  AND ".join(tests)
