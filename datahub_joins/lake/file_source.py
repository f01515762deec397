"""Files, on a disk or in a cloud store, as a source of tables."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.lake.copies import copy_path, drop_copies, is_whole
from datahub_joins.lake.formats.encodings import Encodings, with_encoding, with_encodings
from datahub_joins.lake.listing import find_tables, table_at
from datahub_joins.lake.reader import is_splittable, open_table
from datahub_joins.lake.relation import NeedsCopy, failing_relation
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing, Table
from datahub_joins.sources.interface import Reader
from datahub_joins.sql.file_literals import file_literal
from datahub_joins.storage.access import Access
from datahub_joins.storage.files import is_gone


@dataclass(frozen=True)
class FileSource:
    access: Access = Access()
    copies: Path | None = None
    """The folder for clean copies of the tables that DuckDB cannot read as they are."""

    encoding: Encodings = None

    def tables(self, location: str) -> Listing:
        return with_encodings(find_tables(location, self.access), self.encoding)

    def table_at(self, location: str) -> Table:
        return with_encoding(table_at(location, self.access, name=location), self.encoding)

    def open(self, table: Table, most_bytes: int | None = None) -> Reader:
        if most_bytes is not None and self.cost(table) > most_bytes:
            return _SampledReader(table, self.access, most_bytes)
        return open_table(table, self.access, copies=self.copies)

    def cost(self, table: Table) -> int:
        return table.size

    def is_gone(self, uri: str) -> bool:
        return is_gone(uri, self.access)

    def can_query(self, profile: TableProfile) -> bool:
        """False if it reads a clean copy that was deleted, damaged, or moved with the store."""
        if not profile.repair or not self.copies:
            return True
        copy = copy_path(self.copies, profile.table, [column.name for column in profile.columns])
        return file_literal(copy.as_posix()) in profile.relation and is_whole(copy)

    def release_others(self, tables: Iterable[Table]) -> None:
        if self.copies:
            drop_copies(self.copies, tables)


class _SampledReader:
    """The start of some of a table's files."""

    repair = None
    notes = ()

    def __init__(self, table: Table, access: Access, most_bytes: int) -> None:
        self._table, self._access = table, access
        every = math.ceil(table.size / most_bytes) if is_splittable(table) else 1
        self._files = replace(table, files=table.files[::every])
        self._reader = open_table(self._files, access)
        self.columns = self._reader.columns
        self.share = min(most_bytes, self._files.size) / table.size

    def batches(self, names: Sequence[str], *, encoded: bool = False) -> Iterator[pa.RecordBatch]:
        """Text takes about as many bytes in memory as in its file."""
        stated, done = self._reader.stated_rows, 0.0
        wanted = self.share * self._table.size / self._files.size * (stated or self._files.size)
        for batch in self._reader.batches(names, encoded=encoded):
            step = batch.num_rows if stated else max(batch.nbytes, 1)
            yield batch[: math.ceil((wanted - done) / step * batch.num_rows)]
            done += step
            if done >= wanted:
                return

    @property
    def relation(self) -> str:
        """Assumes that all files are like the start of the first. No copy is written, so the SQL may have to fail."""
        first = open_table(replace(self._table, files=self._table.files[:1]), self._access)
        try:
            call, filled = first.call_for(self._table)
            return call.over(filled, self._access)
        except NeedsCopy as reason:
            return failing_relation(reason)
