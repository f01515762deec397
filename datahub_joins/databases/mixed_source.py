"""Files and databases as one source."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from datahub_joins.databases.database_source import DatabaseSource
from datahub_joins.databases.urls import is_database_url
from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake.file_source import FileSource
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing, Skipped, Table
from datahub_joins.sources.interface import Reader, Wanted, all_wanted

_FAIR_BYTES = 4 << 20
"""A sample of a database's table is drawn by rows or by small blocks, so this much comes from all over it."""


@dataclass(frozen=True)
class MixedSource:
    files: FileSource
    databases: DatabaseSource

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers get only the files. Databases are read by this process, which keeps its passwords to itself."""
        return FileSource, (self.files.access, self.files.copies, self.files.encoding)

    def tables(self, location: str, wanted: Wanted = all_wanted) -> Listing:
        if is_database_url(location):
            return self.databases.tables(location, "", lambda found: wanted(found.name))
        listing = self.files.tables(location, wanted)
        tables, skipped = list(listing.tables), list(listing.skipped)
        for file in listing.databases:
            prefix = "" if file.uri == location else f"{file.name}/"
            try:
                inside = self.databases.tables(
                    file.uri,
                    file.format,
                    lambda found: wanted(prefix + found.name),  # noqa: B023
                )
            except UnreadableTable as error:
                if not prefix:
                    raise
                skipped.append(Skipped.by(file.name, error))
                continue
            tables += [replace(table, name=prefix + table.name) for table in inside.tables]
            skipped += [replace(entry, table=prefix + entry.table) for entry in inside.skipped]
        return Listing(tuple(tables), tuple(skipped))

    def covers(self, location: str, other: str) -> bool:
        if is_database_url(location) or is_database_url(other):
            return f"{other}/".startswith(f"{location}/")
        return self.files.covers(location, other)

    def table_at(self, location: str) -> Table:
        if is_database_url(location):
            raise JoinsError("Scan the database first, and then name its table as `joins` shows it.")
        return self.files.table_at(location)

    def open(self, table: Table, most_bytes: int | None = None) -> Reader:
        return (self.databases if table.database else self.files).open(table, most_bytes)

    def reading_ahead(self, tables: Sequence[Table], *, all_columns: bool) -> AbstractContextManager[None]:
        return self.files.reading_ahead(
            [each for each in tables if not each.database], all_columns=all_columns
        )

    def cost(self, table: Table, columns: Collection[str] | None = None) -> int:
        return table.size if table.database else self.files.cost(table, columns)

    def least_fair_share(self, table: Table) -> float:
        return min(_FAIR_BYTES / table.size, 1) if table.database else self.files.least_fair_share(table)

    def is_gone(self, uri: str) -> bool:
        return not is_database_url(uri) and self.files.is_gone(uri)

    def why_unlisted(self, table: Table) -> str | None:
        return self.databases.why_unlisted(table) if table.database else None

    def can_query(self, profile: TableProfile) -> bool:
        return self.files.can_query(profile)

    def release_others(self, tables: Iterable[Table]) -> None:
        self.files.release_others(tables)
