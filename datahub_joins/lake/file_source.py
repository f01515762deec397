"""Files, on a disk or in a cloud store, as a source of tables."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from datahub_joins.lake.clean_copies import copy_path, drop_copies, is_whole
from datahub_joins.lake.formats.encodings import Encodings, with_encoding
from datahub_joins.lake.listing import find_tables, table_at
from datahub_joins.lake.path_patterns import is_hidden
from datahub_joins.lake.reader import open_table
from datahub_joins.lake.relation import may_have_glob
from datahub_joins.lake.sampling import SampledReader, least_fair_share
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import DataFile, Listing, Table
from datahub_joins.sources.interface import Reader, Wanted, all_wanted
from datahub_joins.sql.file_literals import file_literal
from datahub_joins.storage.access import Access, is_remote
from datahub_joins.storage.downloads import reading_ahead
from datahub_joins.storage.files import is_gone, path_below
from datahub_joins.storage.latency import SMALL_BYTES

_BY_COLUMN = "parquet", "delta", "iceberg"
"""The formats in which some columns can be read without the others."""


@dataclass(frozen=True)
class FileSource:
    access: Access = Access()
    copies: Path | None = None
    """The folder for clean copies of the tables that DuckDB cannot read as they are."""

    encoding: Encodings = None
    """For `table_at`. A listing gets its encodings once its tables have their full names."""

    def tables(self, location: str, wanted: Wanted = all_wanted) -> Listing:
        return find_tables(location, self.access, wanted)

    def covers(self, location: str, other: str) -> bool:
        path = path_below(location, other)
        return path is not None and not is_hidden(path)

    def table_at(self, location: str) -> Table:
        return with_encoding(table_at(location, self.access, name=location), self.encoding)

    def open(self, table: Table, most_bytes: int | None = None) -> Reader:
        if most_bytes is not None and self.cost(table) > most_bytes:
            return SampledReader(table, self.access, most_bytes / table.size)
        return open_table(table, self.access, copies=self.copies)

    def reading_ahead(self, tables: Sequence[Table], *, all_columns: bool) -> AbstractContextManager[None]:
        # delta-rs fetches the files itself, where the log does more than list them.
        remote = [
            each for each in tables if is_remote(each.uri) and not (each.format == "delta" and each.options)
        ]
        reads = [_requests(table, all_columns) for table in remote]
        return reading_ahead(reads, self.access) if reads else nullcontext()

    def cost(self, table: Table, columns: Collection[str] | None = None) -> int:
        if columns is None or table.options or table.format not in _BY_COLUMN:
            return table.size
        return open_table(table, self.access).column_bytes(columns)

    def least_fair_share(self, table: Table) -> float:
        return least_fair_share(table, self.access)

    def is_gone(self, uri: str) -> bool:
        return is_gone(uri, self.access)

    def why_unlisted(self, table: Table) -> str | None:
        return None

    def can_query(self, profile: TableProfile) -> bool:
        """False if it reads a clean copy that was deleted, damaged, or moved with the store."""
        if not profile.repair or not self.copies or profile.share_read < 1:
            return True
        copy = copy_path(self.copies, profile.table, [column.name for column in profile.columns])
        return file_literal(copy.as_posix()) in profile.relation and is_whole(copy)

    def release_others(self, tables: Iterable[Table]) -> None:
        if self.copies:
            drop_copies(self.copies, tables)


def _requests(table: Table, all_columns: bool) -> list[DataFile | str]:
    """The files that are read whole. With all columns comes the table's SQL, for which its folder is listed."""
    whole = all_columns or table.format not in (*_BY_COLUMN, "orc")
    files: list[DataFile | str] = [file for file in table.files if whole or file.size <= SMALL_BYTES]
    return files + [table.uri] * (all_columns and may_have_glob(table))
