"""Count the rows of each value of a table's keys, as hashes in Parquet files."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from datahub_joins.errors import UnreadableTable
from datahub_joins.profile.cell_hashes import cell_hashes, key_hashes
from datahub_joins.profile.hash_counts import counted
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.sources.interface import Source

Form = tuple[tuple[str, ...], bool]
"""A key's columns, and whether their text is made canonical first."""

_COUNTS = pa.schema({"key": pa.int64(), "h": pa.uint64(), "n": pa.int64()})
_ROW_GROUP = 1 << 19
_CELLS_AT_ONCE = 200_000


class Job(NamedTuple):
    """The keys to count in one table, each with the number that its counts get."""

    profile: TableProfile
    forms: dict[Form, int]

    @classmethod
    def of(cls, profile: TableProfile, forms: dict[Form, int]) -> "Job":
        """With only what a worker process needs of the profile."""
        used = {name for names, _ in forms for name in names}
        columns = (replace(c, sketch=b"", stats=b"", words=None) for c in profile.columns if c.name in used)
        return cls(replace(profile, columns=tuple(columns)), forms)


def count_keys(jobs: Sequence[Job], source: Source, scratch: Path | None) -> tuple[Path | bytes, set[str]]:
    """A file of counts, and the tables that could not be read.

    Without `scratch`, as on another machine, the file comes back as bytes.
    """
    sink = scratch / f"{uuid.uuid4().hex}.parquet" if scratch else pa.BufferOutputStream()
    unreadable = set()
    pending: list[tuple[Job, pa.RecordBatch]] = []
    cells = 0
    with pq.ParquetWriter(sink, _COUNTS, use_dictionary=["key", "n"], compression="none") as writer:
        for job in jobs:
            rows = 0
            try:
                for batch in source.open(job.profile.table).batches([c.name for c in job.profile.columns]):
                    rows += batch.num_rows
                    cells += batch.num_rows * batch.num_columns
                    pending.append((job, batch))
                    if cells >= _CELLS_AT_ONCE:
                        writer.write_table(_counts(pending), _ROW_GROUP)
                        pending, cells = [], 0
            except UnreadableTable:
                rows = -1
            if rows != job.profile.rows:
                unreadable.add(job.profile.name)
        if pending:
            writer.write_table(_counts(pending), _ROW_GROUP)
    return sink if isinstance(sink, Path) else sink.getvalue().to_pybytes(), unreadable


def _counts(pieces: Sequence[tuple[Job, pa.RecordBatch]]) -> pa.Table:
    """Small tables share one query, which takes longer to start than to run."""
    columns: list[ColumnProfile] = [column for job, _ in pieces for column in job.profile.columns]
    hashed = cell_hashes([cells for _, batch in pieces for cells in batch.columns], columns)
    batches = []
    for job, _ in pieces:
        cells = {column.name: next(hashed) for column in job.profile.columns}
        for (names, canonical), number in job.forms.items():
            hashes, counts = counted(key_hashes([cells[name][canonical] for name in names]))
            batches.append(pa.record_batch([np.full(len(hashes), number), hashes, counts], schema=_COUNTS))
    return pa.Table.from_batches(batches, _COUNTS)
