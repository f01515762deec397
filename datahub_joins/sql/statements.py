"""A query over a tree of joins, from their specifications. All the SQL that users get is written here."""

import glob
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.records.tables import InDatabase
from datahub_joins.sql.aliases import plain_names
from datahub_joins.sql.attachments import attachment
from datahub_joins.sql.engine_traits import DUCKDB, Engine, NoSql
from datahub_joins.sql.engines import engine_for
from datahub_joins.sql.expressions import text_of
from datahub_joins.sql.line_breaks import comment, listed
from datahub_joins.sql.query_tables import QueryTable, native_table, own_table
from datahub_joins.sql.quoting import quote_text
from datahub_joins.sql.sides import Side, comparison, item_names, join_tests

_LONGEST_ALIAS = 24


class Link(NamedTuple):
    """A join that adds a table to a query: its right one, unless it is `backward`."""

    spec: JoinSpec
    backward: bool = False
    start: int = 0
    """The position of the earlier table to which it is joined."""
    outer: bool = False
    """Whether it is a left join."""

    @property
    def sides(self) -> tuple[KeyExpression, KeyExpression]:
        return (self.spec.right, self.spec.left) if self.backward else (self.spec.left, self.spec.right)


Select = Callable[
    [Engine, Sequence[Link], Sequence[QueryTable], Sequence[str], Sequence[str]],
    tuple[list[str], dict[str, str]],
]
"""Takes what `from_clause` takes, and gives the lines from SELECT on and the crosswalks that they name."""


def all_columns(
    engine: Engine,
    links: Sequence[Link],
    tables: Sequence[QueryTable],
    sources: Sequence[str],
    aliases: Sequence[str],
) -> tuple[list[str], dict[str, str]]:
    lines, crosswalks = from_clause(engine, links, tables, sources, aliases)
    has_extras = any(link.spec.via or link.spec.left.is_list or link.spec.right.is_list for link in links)
    every = ", ".join(f"{alias}.*" for alias in aliases) if has_extras else "*"
    return [f"SELECT {every}", *lines], crosswalks


def join_sql(spec: JoinSpec, tables: tuple[TableProfile, TableProfile]) -> str:
    """The inner join over exactly what was measured."""
    sql = query_sql([Link(spec)], list(map(own_table, tables)))
    return sql.removeprefix(comment(_for_engine(engine_for(DUCKDB))))


def query_sql(
    links: Sequence[Link],
    tables: Sequence[QueryTable],
    dialect: str | None = None,
    select: Select = all_columns,
) -> str:
    """A join of all the tables, in which each link adds the next table.

    Where no right SQL exists, it is only comments, which give the reason and what to do. Without a `dialect`, it
    is for the database that holds all the tables, if there is one that can run it, and else for DuckDB.
    """
    home = common_database([table.profile for table in tables])
    if dialect is None and home and not any(link.spec.via for link in links):
        own = query_sql(links, tables, home.dialect, select)
        if not _is_only_comments(own) or not attachment(home).relation:
            return own
    engine = engine_for(dialect or DUCKDB)
    if home and engine.grammar == engine_for(home.dialect).grammar:  # MySQL's SQL would not run on MariaDB.
        engine = engine_for(home.dialect)
    if engine.dialect != DUCKDB or (home and dialect):
        tables = [_in_own_system(table, engine) for table in tables]
    try:
        if reason := next((table.no_sql_reason for table in tables if table.no_sql_reason), None):
            raise NoSql(reason)
        statement = _statement(engine, links, tables, select)
    except NoSql as reason:
        return comment(f"No {engine.title} SQL. {reason}").rstrip()
    remarks = "".join(map(comment, filter(None, dict.fromkeys(_remarks(engine, links, tables)))))
    attached = (table.profile.table.database for table in tables if table.relation)
    setups = dict.fromkeys(attachment(where).setup for where in attached if where)
    remarks += "".join(f"--   {' '.join(setup.split())}\n" for setup in setups if setup)
    unread = [link.spec.via for link in links if link.spec.via and not _file_relation(engine, link.spec.via)]
    if not unread:
        return remarks + statement
    loads = " and ".join(f"{via} as the table {_crosswalk_name(via)}" for via in unread)
    reason_ = f"{engine.title} cannot read a crosswalk from its file. Load {loads}, and then run this."
    return remarks + comment(reason_) + "\n".join(f"--   {line}" for line in statement.splitlines())


def terminated(sql: str) -> str:
    """With a semicolon, unless it is only comments."""
    return sql if _is_only_comments(sql) else f"{sql};"


def _is_only_comments(sql: str) -> bool:
    return all(line.startswith("--") for line in sql.splitlines())


def common_database(profiles: Sequence[TableProfile]) -> InDatabase | None:
    """Where the first table is, if one query there can read them all."""
    first, *others = (profile.table.database for profile in profiles)
    return first if first and all(other and other.server == first.server for other in others) else None


def _in_own_system(table: QueryTable, engine: Engine) -> QueryTable:
    where = table.profile.table.database
    return native_table(table.profile) if where and where.dialect == engine.dialect else table


def _remarks(engine: Engine, links: Sequence[Link], tables: Sequence[QueryTable]) -> Iterator[str]:
    yield _for_engine(engine)
    for link, added in zip(links, tables[1:], strict=True):
        for side, table in zip(link.sides, (tables[link.start], added), strict=True):
            yield from table.remarks(side)


def _for_engine(engine: Engine) -> str:
    return f"For {engine.title}{'' if engine.tested else ', where this SQL is untested'}."


def _statement(engine: Engine, links: Sequence[Link], tables: Sequence[QueryTable], select: Select) -> str:
    labels = ["/".join(table.name) or table.profile.name for table in tables]
    plain = plain_names(set(labels))
    names = [engine.name(plain[label]) for label in labels]
    aliases = list(names)
    for position, label in enumerate(labels):
        number = 1
        while aliases[position] in aliases[:position] or (number > 1 and aliases[position] in names):
            number += 1
            aliases[position] = engine.name(f"{plain[label]}_{number}")
    if len(tables) == 2 and (names[0] == names[1] or max(map(len, names)) > _LONGEST_ALIAS):
        aliases = ["l", "r"]
    definitions = {name: table.relation for name, table in zip(names, tables, strict=True) if table.relation}
    sources = [t.name_sql(engine) or name for name, t in zip(names, tables, strict=True)]
    lines, crosswalks = select(engine, links, tables, sources, aliases)
    return "\n".join([*with_clause(definitions | crosswalks), *lines])


def with_clause(relations: Mapping[str, str]) -> list[str]:
    """Names DuckDB's relations. No line if there are none."""
    named = ", ".join(f"{name} AS (\n  FROM {relation}\n)" for name, relation in relations.items())
    return [f"WITH {named}"] if named else []


def from_clause(
    engine: Engine,
    links: Sequence[Link],
    tables: Sequence[QueryTable],
    sources: Sequence[str],
    aliases: Sequence[str],
) -> tuple[list[str], dict[str, str]]:
    """The lines from FROM on, and the relation of each crosswalk that they name."""

    def named(position: int) -> str:
        source, alias = sources[position], aliases[position]
        return source if source == alias or source.endswith(f".{alias}") else f"{source} AS {alias}"

    item_aliases = item_names(engine)
    lines, crosswalks = [f"FROM {named(0)}"], {}
    for number, link in enumerate(links, 1):
        source, target = (
            Side(engine, key, tables[at], aliases[at], item_aliases)
            for at, key in zip((link.start, number), link.sides, strict=True)
        )
        lines += source.outer_unnests if link.outer else source.unnests
        joined = named(number)
        if target.unnests:
            joined = "(\n  " + "\n  ".join([joined, *target.unnests]) + "\n)"
        if not (via := link.spec.via):
            lines += _join(link, joined, join_tests(source, target))
            continue
        walk = engine.name(f"_crosswalk{f'_{number}' if len(links) > 1 else ''}")
        file = _file_relation(engine, via) or engine.name(_crosswalk_name(via))
        if engine.dialect == DUCKDB:
            crosswalks[walk] = file
        near, far = ("right", "left") if link.backward else ("left", "right")
        lines += _join(
            link, walk if walk in crosswalks else f"{file} AS {walk}", _crosswalk_tests(source, walk, near)
        )
        lines += _join(link, joined, _crosswalk_tests(target, walk, far))
    return lines, crosswalks


def _join(link: Link, table: str, tests: Sequence[str]) -> list[str]:
    return [f"{'LEFT JOIN' if link.outer else 'JOIN'} {table}", "  ON " + "\n  AND ".join(tests)]


def _crosswalk_tests(side: Side, walk: str, prefix: str) -> list[str]:
    engine = side.engine
    equal = [
        comparison(text_of(engine, cell), "=", f"{walk}.{engine.name(f'{prefix}_{position}')}")
        for position, cell in enumerate(side.values)
    ]
    return equal + side.filters


def _file_relation(engine: Engine, uri: str) -> str:
    """What reads a Parquet file, or "" if the engine cannot."""
    if engine.dialect == DUCKDB:
        return f"read_parquet({listed([quote_text(glob.escape(uri)), 'hive_partitioning=false'])})"
    template = "" if set(uri) & set("*?[{\\") else engine.functions.get("parquet", "")
    return template.format(name=engine.name(uri))


def _crosswalk_name(uri: str) -> str:
    stem = PurePosixPath(uri).stem
    return plain_names([stem])[stem]
