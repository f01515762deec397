"""Read a table as Arrow batches."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.sql import quote_name, quote_text
from datahub_joins.lake.stores import Access
from datahub_joins.records.tables import Column, Table

_connection = duckdb.connect(config={"threads": 1})


class TableReader:
    notes: tuple[str, ...] = ()

    def __init__(self, table: Table) -> None:
        path = quote_text(glob.escape(table.uri))
        text = table.format != "parquet"
        self.relation = f"read_csv({path}, header=true, all_varchar=true)" if text else f"read_parquet({path})"
        try:
            described = _connection.execute(f"DESCRIBE FROM {self.relation}").fetchall()
        except duckdb.Error:
            raise UnreadableTable("it cannot be parsed") from None
        self.columns = tuple(Column(row[0], (row[0],), row[1]) for row in described)

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        query = f"SELECT {', '.join(map(quote_name, names))} FROM {self.relation}"
        try:
            yield from _connection.cursor().execute(query).to_arrow_reader(500_000)
        except (duckdb.Error, OSError):
            raise UnreadableTable("it cannot be parsed") from None


def open_table(table: Table, access: Access = Access(), *, copies: Path | None = None) -> TableReader:
    return TableReader(table)
