"""A query over a chain of joins, from their specifications. All the SQL that users get is written here."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.sql.aliases import plain_names
from datahub_joins.sql.engines import DUCKDB, Engine, engine_for
from datahub_joins.sql.expressions import NoSql, compared, text_of
from datahub_joins.sql.line_breaks import comment, listed
from datahub_joins.sql.query_tables import QueryTable, own_table
from datahub_joins.sql.quoting import quote_text

_LONGEST_ALIAS = 24
_LONGEST_COMPARISON = 80


class Link(NamedTuple):
    """A join in a chain. It leads from its left table to its right one, unless it is `backward`."""

    spec: JoinSpec
    backward: bool = False

    @property
    def sides(self) -> tuple[KeyExpression, KeyExpression]:
        return (self.spec.right, self.spec.left) if self.backward else (self.spec.left, self.spec.right)


def join_sql(spec: JoinSpec, tables: tuple[TableProfile, TableProfile]) -> str:
    """The inner join in DuckDB, over exactly what was measured."""
    return query_sql([Link(spec)], list(map(own_table, tables)))


def query_sql(links: Sequence[Link], tables: Sequence[QueryTable], dialect: str = DUCKDB) -> str:
    """An inner join of all the tables, in which each link leads to the next table.

    Where no right SQL exists, it is only comments, which give the reason and what to do.
    """
    engine = engine_for(dialect)
    try:
        if reason := next((table.no_sql_reason for table in tables if table.no_sql_reason), None):
            raise NoSql(reason)
        statement = _statement(engine, links, tables)
    except NoSql as reason:
        return comment(f"No {engine.title} SQL. {reason}").rstrip()
    remarks = "".join(map(comment, dict.fromkeys(_remarks(engine, links, tables))))
    unread = [link.spec.via for link in links if link.spec.via and not _file_relation(engine, link.spec.via)]
    if not unread:
        return remarks + statement
    loads = " and ".join(f"{via} as the table {_crosswalk_name(via)}" for via in unread)
    reason_ = f"{engine.title} cannot read a crosswalk from its file. Load {loads}, and then run this."
    return remarks + comment(reason_) + "\n".join(f"--   {line}" for line in statement.splitlines())


def terminated(sql: str) -> str:
    """With a semicolon, unless it is only comments."""
    return sql if all(line.startswith("--") for line in sql.splitlines()) else f"{sql};"


def _remarks(engine: Engine, links: Sequence[Link], tables: Sequence[QueryTable]) -> Iterator[str]:
    if engine.dialect != DUCKDB:
        yield f"For {engine.title}{'' if engine.tested else ', where this SQL is untested'}."
    for link, *ends in zip(links, tables, tables[1:], strict=False):
        for side, table in zip(link.sides, ends, strict=True):
            yield from table.remarks(side)


def _statement(engine: Engine, links: Sequence[Link], tables: Sequence[QueryTable]) -> str:
    labels = ["/".join(table.name) or table.profile.name for table in tables]
    plain = plain_names(set(labels))
    names = [engine.name(plain[label]) for label in labels]
    aliases = names
    if len(tables) == 2 and (names[0] == names[1] or max(map(len, names)) > _LONGEST_ALIAS):
        aliases = ["l", "r"]
    definitions = {name: table.relation for name, table in zip(names, tables, strict=True) if table.relation}
    sources = [".".join(map(engine.name, t.name)) or name for name, t in zip(names, tables, strict=True)]

    def named(position: int) -> str:
        source, alias = sources[position], aliases[position]
        return source if source == alias or source.endswith(f".{alias}") else f"{source} AS {alias}"

    lines = [f"FROM {named(0)}"]
    for number, link in enumerate(links):
        ends = list(zip(link.sides, tables[number:], aliases[number:], strict=False))
        cells = [[table.cell(engine, each, alias) for each in side.operands] for side, table, alias in ends]
        kept = [table.filters(engine, side, alias) for side, table, alias in ends]
        if not (via := link.spec.via):
            pairs = [compared(engine, *pair) for pair in zip(*cells, strict=True)]
            lines += _join(named(number + 1), pairs, kept[0] + kept[1])
            continue
        walk = engine.name(f"_crosswalk{f'_{number + 1}' if len(links) > 1 else ''}")
        source = _file_relation(engine, via) or engine.name(_crosswalk_name(via))
        if engine.dialect == DUCKDB:
            definitions[walk] = source
        joined = walk if engine.dialect == DUCKDB else f"{source} AS {walk}", named(number + 1)
        for target, key, tests, prefix in zip(
            joined, cells, kept, ("right", "left") if link.backward else ("left", "right"), strict=True
        ):
            columns = (f"{walk}.{engine.name(f'{prefix}_{i}')}" for i in range(len(key)))
            lines += _join(
                target, [(text_of(engine, c), x) for c, x in zip(key, columns, strict=True)], tests
            )
    every = ", ".join(f"{alias}.*" for alias in aliases) if any(link.spec.via for link in links) else "*"
    ctes = ", ".join(f"{name} AS (\n  FROM {relation}\n)" for name, relation in definitions.items())
    return "\n".join([*([f"WITH {ctes}"] if ctes else []), f"SELECT {every}", *lines])


def _join(table: str, pairs: Sequence[tuple[str, str]], tests: Sequence[str]) -> list[str]:
    equal = [f"{a} = {b}" if len(a + b) < _LONGEST_COMPARISON else f"{a}\n    = {b}" for a, b in pairs]
    return [f"JOIN {table}", "  ON " + "\n  AND ".join([*equal, *tests])]


def _file_relation(engine: Engine, uri: str) -> str:
    """What reads a Parquet file, or "" if the engine cannot."""
    if engine.dialect == DUCKDB:
        return f"read_parquet({listed([quote_text(glob.escape(uri)), 'hive_partitioning=false'])})"
    template = "" if set(uri) & set("*?[{\\") else engine.functions.get("parquet", "")
    return template.format(name=engine.name(uri))


def _crosswalk_name(uri: str) -> str:
    stem = PurePosixPath(uri).stem
    return plain_names([stem])[stem]
