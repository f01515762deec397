"""Find tables that an earlier run listed as they are now, each where it was, without listing its lake."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import msgspec

from datahub_joins.databases.database_source import DatabaseSource
from datahub_joins.databases.file_connections import FILE_CONNECTIONS
from datahub_joins.errors import JoinsError
from datahub_joins.lake import find_tables, table_at
from datahub_joins.records.tables import Skipped, Table
from datahub_joins.storage.access import Access
from datahub_joins.storage.files import is_gone

_THREADS = 16


def list_again(tables: Iterable[Table], access: Access) -> dict[str, Table | Skipped | None]:
    """By name: the table now, or why it cannot be read, or None if it is gone."""
    in_files: list[Table] = []
    by_database: dict[str, list[Table]] = defaultdict(list)
    for table in tables:
        (by_database[table.database.url] if table.database else in_files).append(table)
    with ThreadPoolExecutor(_THREADS) as pool:
        listed = pool.map(partial(_in_files, access=access), in_files)
        found = {old.name: new for old, new in zip(in_files, listed, strict=True)}
    with_views = replace(access, usual_login=replace(access.usual_login, views=True))
    with closing(DatabaseSource(with_views)) as source:
        for own in by_database.values():
            found.update(_in_database(source, own, access))
    return found


def _in_files(old: Table, access: Access) -> Table | Skipped | None:
    try:
        if old.format != "excel":
            with suppress(JoinsError):  # The listing below gives the cause as a scan does.
                return _named_as(old, table_at(old.uri, access, format=old.format))
        listing = find_tables(old.uri, access)
    except (JoinsError, OSError) as error:
        return None if is_gone(old.uri, access) else Skipped(old.name, str(error).rstrip("."))
    # The sheets of a workbook share its URI.
    if same := [new for new in listing.tables if (new.uri, new.options) == (old.uri, old.options)]:
        return _named_as(old, same[0])
    return Skipped(old.name, listing.skipped[0].cause) if listing.skipped else None


def _in_database(
    source: DatabaseSource, tables: list[Table], access: Access
) -> Iterator[tuple[str, Table | Skipped | None]]:
    where, uris = tables[0].database, {table.uri for table in tables}
    assert where
    try:
        listed = source.tables(where.url, where.dialect, lambda found: found.uri in uris).tables
    except JoinsError as error:
        gone = where.dialect in FILE_CONNECTIONS and is_gone(where.url, access)
        yield from ((old.name, None if gone else Skipped(old.name, str(error))) for old in tables)
        return
    by_uri = {table.uri: table for table in listed}
    for old in tables:
        if old.uri in by_uri:
            yield old.name, _named_as(old, by_uri[old.uri])
        else:
            yield old.name, Skipped(old.name, cause) if (cause := source.why_unlisted(old)) else None


def _named_as(old: Table, new: Table) -> Table:
    """With what the user's settings gave it."""
    settings = {name: getattr(old, name) for name in ("name", "encoding", "public_names", "environment")}
    return msgspec.structs.replace(new, **settings)
