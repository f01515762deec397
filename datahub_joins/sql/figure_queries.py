"""Queries that count a join's figures, in SQL that every engine takes. Each gives one row of counts, and no key.

They start from a query for each side's keys, with the columns `key_0`, … and `is_real`, which is 0 for a word for
null. To count rows, they need `row_id` too, and for a join within a period `time_0` and `time_1`.
"""

from collections.abc import Iterator, Sequence

from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.specs import STEPS, JoinSpec, Operand, Step
from datahub_joins.sql.engine_traits import Engine
from datahub_joins.sql.equality import filters
from datahub_joins.sql.query_tables import QueryTable
from datahub_joins.sql.sides import Side, compared_pairs, period_bounds, period_operators

# One grouping of both sides takes the place of a join, for which an engine may have no quick plan.
_KEY_FIGURES = """
    SELECT sum(l), count(nullif(l, 0)), count(CASE WHEN l = 1 THEN 1 END),
        sum(r), count(nullif(r, 0)), count(CASE WHEN r = 1 THEN 1 END),
        count(CASE WHEN (l_all > l AND r_all > 0) OR (r_all > r AND l > 0) THEN 1 END),
        sum(CASE WHEN r > 0 THEN l END), sum(CASE WHEN l > 0 THEN r END), sum(l * r), count(nullif(l * r, 0)),
        sum(CASE WHEN l < r THEN l ELSE r END), max(CASE WHEN r > 0 THEN l END), max(CASE WHEN l > 0 THEN r END)
    FROM (
        SELECT sum(l) AS l, sum(l_all) AS l_all, sum(r) AS r, sum(r_all) AS r_all
        FROM (
            SELECT {keys}, is_real AS l, 1 AS l_all, 0 AS r, 0 AS r_all FROM ({left}) AS left_keys
            UNION ALL SELECT {keys}, 0, 0, is_real, 1 FROM ({right}) AS right_keys
        ) AS all_keys WHERE {complete} GROUP BY {keys}
    ) AS counted"""
_ROW_FIGURES = """
    WITH l_all AS ({left}), r_all AS ({right}), {l_parts}, {r_parts}
    SELECT * FROM ({l_sizes}) AS l_sizes CROSS JOIN ({r_sizes}) AS r_sizes
    CROSS JOIN ({l_partners}) AS l_partners CROSS JOIN ({r_partners}) AS r_partners
    CROSS JOIN (
        SELECT count(*) AS shared_keys
        FROM (SELECT DISTINCT {l_keys} FROM l_groups AS l JOIN r_groups AS r ON {meet}) AS shared) AS shared_keys
    CROSS JOIN (
        SELECT count(*) AS null_words
        FROM (
            SELECT 1 AS one
            FROM (
                SELECT {keys}, is_real, 0 AS side FROM l_all
                UNION ALL SELECT {keys}, is_real, 1 FROM r_all) AS all_keys
            WHERE {complete} GROUP BY {keys}
            HAVING min(is_real) = 0 AND min(side) < max(side)) AS words) AS null_words"""
_PARTS = """
    {own}_rows AS (SELECT * FROM {own}_all WHERE is_real = 1 AND {complete}),
    {own}_groups AS (SELECT {columns}, count(*) AS n FROM {own}_rows GROUP BY {columns})"""
_SIZES = """
    SELECT (SELECT count(DISTINCT row_id) FROM {own}_rows) AS {own}_size, count(*) AS {own}_keys
    FROM (SELECT DISTINCT {versions} FROM {own}_groups) AS versions"""
_PARTNERS = """
    SELECT count(*) AS {own}_matched, max(n) AS {other}_most, sum(n) AS {own}_joined
    FROM (
        SELECT sum({other}.n) AS n FROM {own}_rows AS {own} JOIN {other}_groups AS {other} ON {meet}
        GROUP BY {own}.row_id) AS partners"""


def null_word_steps(column: ColumnProfile, operand: Operand) -> tuple[Step, ...]:
    """The steps that would show the words for null which the operand's own steps may leave in."""
    if not column.spelling.null_words or operand.steps == column.spelling.steps:
        return ()
    return tuple(step for step in column.spelling.steps if step in STEPS[: STEPS.index("lower")])


def counts_rows(spec: JoinSpec) -> bool:
    """Whether counts of keys cannot give the figures, since a row has many keys or its time matters."""
    return any(side.is_list or side.times for side in (spec.left, spec.right))


def key_figures_sql(left: str, right: str, width: int) -> str:
    """Gives each side's rows, keys, and keys of one row; the words for null that match; and then an `Overlap`."""
    keys = _numbered("key", width)
    return _KEY_FIGURES.format(left=left, right=right, keys=", ".join(keys), complete=_complete(keys))


def row_figures_sql(spec: JoinSpec, left: str, right: str, width: int) -> str:
    """Gives each side's rows and keys; each side's matched rows, their most partners and all their partners; the
    shared keys; and the words for null that match.

    A row with a list is matched if one of its items is. Each version of a key counts as a key.
    """
    keys, sides = _numbered("key", width), [("l", "r", spec.left), ("r", "l", spec.right)]
    tests = [f"l.{key} = r.{key}" for key in keys]
    for own, other, side in sides:
        for time, operator in (
            zip(_numbered("time", 2), period_operators(side.period), strict=True) if side.period else ()
        ):
            tests.append(f"({other}.{time} {operator} {own}.{time} OR {own}.{time} IS NULL)")
    parts = {"meet": " AND ".join(tests), "keys": ", ".join(keys), "complete": _complete(keys)}
    parts["l_keys"] = ", ".join(f"l.{key}" for key in keys)
    for own, other, side in sides:
        columns = keys + _numbered("time", 2 if side.times else 0)
        complete, versions = _complete(columns if side.moment else keys), columns if side.period else keys
        parts[f"{own}_parts"] = _PARTS.format(own=own, complete=complete, columns=", ".join(columns))
        parts[f"{own}_sizes"] = _SIZES.format(own=own, versions=", ".join(versions))
        parts[f"{own}_partners"] = _PARTNERS.format(own=own, other=other, meet=parts["meet"])
    return _ROW_FIGURES.format(left=left, right=right, **parts)


def database_figures_sql(
    engine: Engine, spec: JoinSpec, tables: tuple[TableProfile, TableProfile], relations: Sequence[str]
) -> str:
    """For the database of both tables, from the expressions of the join's own SQL. Raises NoSql."""
    left, right = (
        Side(
            engine,
            key,
            QueryTable(table, nested=True, is_native=True),
            "t",
            (f"items_{number}" for number in range(len(key.operands))),
        )
        for key, table in zip((spec.left, spec.right), tables, strict=True)
    )
    pairs = compared_pairs(left, right)
    times = [(time, _unless(is_open, limit)) for time, _, limit, is_open in period_bounds(left, right)]
    times += [(_unless(is_open, limit), time) for time, _, limit, is_open in period_bounds(right, left)]
    queries = []
    for at, (side, table, relation) in enumerate(zip((left, right), tables, relations, strict=True)):
        values = [f"{pair[at]} AS key_{number}" for number, pair in enumerate(pairs)]
        values += [f"{pair[at]} AS time_{number}" for number, pair in enumerate(times)]
        is_real = " AND ".join(null_word_tests(side, table))
        values.append(f"CASE WHEN {is_real} THEN 1 ELSE 0 END AS is_real" if is_real else "1 AS is_real")
        if counts_rows(spec):
            tops = dict.fromkeys(
                engine.stated_name(table.column(name).column.path[0]) for name in side.key.columns
            )
            relation = f"(SELECT {engine.call('row number')} AS row_of_table, {', '.join(tops)} FROM {relation} AS t)"
            values.append("t.row_of_table AS row_id")
        where = f"WHERE {' AND '.join(side.filters)}" if side.filters else ""
        queries.append(f"SELECT {', '.join(values)} FROM {relation} AS t {' '.join(side.unnests)} {where}")
    if counts_rows(spec):
        return row_figures_sql(spec, queries[0], queries[1], len(pairs))
    return key_figures_sql(queries[0], queries[1], len(pairs))


def null_word_tests(side: Side, table: TableProfile) -> Iterator[str]:
    for operand in side.key.operands:
        if steps := null_word_steps(table.values_of(operand), operand):
            yield from filters(side.engine, side.cell(Operand(operand.column, steps, operand.path)))


def _unless(test: str, value: str) -> str:
    return f"CASE WHEN {test} THEN NULL ELSE {value} END"


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{number}" for number in range(count)]


def _complete(columns: Sequence[str]) -> str:
    return " AND ".join(f"{column} IS NOT NULL" for column in columns)
