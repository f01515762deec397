"""Read the columns that measuring needs of a table, once however often they are counted."""

import math
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from datahub_joins.errors import UnreadableTable
from datahub_joins.measure.readings import Reading
from datahub_joins.records.tables import Table
from datahub_joins.sources.interface import Source

Shares = dict[Reading, float | None]
"""The share that was read of each table that was opened, or None if that failed or the table has changed."""

_SPOOL_FORMAT = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class TableRead(NamedTuple):
    table: Table
    reading: Reading
    columns: list[str]
    rows: int | None
    """How many the table must have, if that is known."""
    spool: Path | None
    """A file that keeps the cells for counting them again."""

    @property
    def is_spooled(self) -> bool:
        return bool(self.spool and self.spool.exists())

    def batches(self, source: Source, shares: Shares) -> Iterator[pa.RecordBatch]:
        """They count only if `shares` has a share for this reading afterwards."""
        if not shares.get(self.reading, 1):
            return
        if self.is_spooled:
            with pa.OSFile(str(self.spool)) as file:
                yield from pa.ipc.open_stream(file)
            return
        try:
            shares[self.reading] = yield from self._from_source(source)
        except UnreadableTable:
            shares[self.reading] = None

    def _from_source(self, source: Source) -> Generator[pa.RecordBatch, None, float | None]:
        reader = source.open(self.table, math.ceil(self.reading.share * source.cost(self.table)))
        rows, spool = 0, None
        for batch in reader.batches(self.columns, grouped=True):
            rows += batch.num_rows
            if self.spool:
                spool = spool or pa.ipc.new_stream(str(self.spool), batch.schema, options=_SPOOL_FORMAT)
                spool.write(batch)
            yield batch
        if spool:
            spool.close()
        return reader.share if self.reading.share < 1 or self.rows in (None, rows) else None
