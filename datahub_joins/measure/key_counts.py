"""Count the rows of each value of a table's keys, as hashes in Parquet files.

A table of many files keeps its counts in the store, so that only the files that it gains are read again.
"""

import hashlib
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access, is_splittable, open_table
from datahub_joins.profile.cell_hashes import cell_hashes, key_hashes
from datahub_joins.profile.hash_counts import counted
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.tables import DataFile
from datahub_joins.scratch import scratch_folder

Form = tuple[tuple[str, ...], bool]
"""A key's columns, and whether their text is made canonical first."""

_COUNTS = pa.schema({"key": pa.int64(), "h": pa.uint64(), "n": pa.int64()})
_ROW_GROUP = 1 << 19
_CELLS_AT_ONCE = 200_000
_FORMAT = 1


class _Segment(msgspec.Struct, frozen=True):
    """What a kept file covers."""

    files: frozenset[DataFile]
    keys: frozenset[int]
    rows: int


@dataclass(frozen=True)
class Job:
    profile: TableProfile
    """With only the files that are still to be read, and the rows that they should hold."""
    forms: dict[Form, int]
    folder: Path | None = None
    """Where the counts are kept, if they are."""
    kept: list[Path] = field(default_factory=list)


class _Piece(NamedTuple):
    job: Job
    columns: list[ColumnProfile]
    batch: pa.RecordBatch


def number_of(profile: TableProfile, form: Form) -> int:
    """Equal in every run for as long as the hashes are."""
    columns, canonical = form
    spellings = [profile.column(name).spelling for name in columns] if canonical else None
    digest = hashlib.blake2b(msgspec.msgpack.encode((profile.name, columns, spellings)), digest_size=7)
    return int.from_bytes(digest.digest(), "big")


def folder_name(profile: TableProfile) -> str:
    """Changes when the table is profiled whole again, which is when its counts start afresh."""
    state = (_FORMAT, profile.name, profile.hashing, profile.bytes_read_whole)
    return hashlib.blake2b(repr(state).encode(), digest_size=10).hexdigest()


def job_for(profile: TableProfile, forms: dict[Form, int], keep: Path | None) -> Job:
    lean = replace(
        profile, columns=tuple(replace(c, sketch=b"", stats=b"", local=None) for c in profile.columns)
    )
    if keep is None or len(profile.table.files) < 2 or not is_splittable(profile.table):
        return Job(lean, forms)
    folder = keep / folder_name(profile)
    unread, rows, kept = set(profile.table.files), profile.rows, []
    for path in sorted(folder.glob("*.parquet")):
        if path.stem != _checksum(path):  # A damaged file is counted again.
            continue
        segment = msgspec.msgpack.decode(pq.read_metadata(path).metadata[b"segment"], type=_Segment)
        if segment.files <= unread and segment.keys.issuperset(forms.values()):
            unread -= segment.files
            rows -= segment.rows
            kept.append(path)
    table = replace(profile.table, files=tuple(file for file in profile.table.files if file in unread))
    return Job(replace(lean, table=table, rows=rows), forms, folder, kept)


def count_keys(
    jobs: Sequence[Job], access: Access, scratch: Path | None
) -> tuple[list[Path | bytes], set[str]]:
    """The files of counts, and the tables that could not be read.

    Without `scratch`, as on another machine, the counts come back as bytes.
    """
    files: list[Path | bytes] = [path for job in jobs for path in job.kept]
    unreadable: set[str] = set()
    for job in jobs:
        if job.folder and job.profile.table.files:
            unreadable |= _keep(job, job.folder, access, files)
    sink = scratch / f"{uuid.uuid4().hex}.parquet" if scratch else pa.BufferOutputStream()
    unreadable |= _write([job for job in jobs if not job.folder], access, sink, _COUNTS)
    return [*files, sink if isinstance(sink, Path) else sink.getvalue().to_pybytes()], unreadable


def _keep(job: Job, folder: Path, access: Access, files: list[Path | bytes]) -> set[str]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for outdated in set(folder.glob("*.parquet")) - set(job.kept):
        outdated.unlink(missing_ok=True)
    segment = _Segment(frozenset(job.profile.table.files), frozenset(job.forms.values()), job.profile.rows)
    schema = _COUNTS.with_metadata({"segment": msgspec.msgpack.encode(segment)})
    with scratch_folder(folder.parent) as scratch:
        draft = scratch / "counts.parquet"
        draft.touch(mode=0o600)
        if not (unreadable := _write([job], access, draft, schema)):
            files.append(draft.replace(folder / f"{_checksum(draft)}.parquet"))
    return unreadable


def _checksum(path: Path) -> str:
    with pa.memory_map(str(path)) as file:
        return f"{zlib.crc32(file.read_buffer()):08x}"


def _write(jobs: Sequence[Job], access: Access, sink: Path | pa.NativeFile, schema: pa.Schema) -> set[str]:
    unreadable = set()
    pending: list[_Piece] = []
    cells = 0
    with pq.ParquetWriter(sink, schema, use_dictionary=["key", "n"], compression="none") as writer:
        for job in jobs:
            columns = [c for c in job.profile.columns if any(c.name in names for names, _ in job.forms)]
            rows = 0
            try:
                for batch in open_table(job.profile.table, access).batches(
                    [column.name for column in columns]
                ):
                    rows += batch.num_rows
                    cells += batch.num_rows * len(columns)
                    pending.append(_Piece(job, columns, batch))
                    if cells >= _CELLS_AT_ONCE:
                        writer.write_table(_counts(pending, schema), _ROW_GROUP)
                        pending, cells = [], 0
            except UnreadableTable:
                rows = -1
            if rows != job.profile.rows:
                unreadable.add(job.profile.name)
        if pending:
            writer.write_table(_counts(pending, schema), _ROW_GROUP)
    return unreadable


def _counts(pieces: Sequence[_Piece], schema: pa.Schema) -> pa.Table:
    """Small tables share one query, which takes longer to start than to run."""
    hashed = cell_hashes(
        [cells for piece in pieces for cells in piece.batch.columns],
        [column for piece in pieces for column in piece.columns],
    )
    batches = []
    for job, columns, _ in pieces:
        cells = {column.name: next(hashed) for column in columns}
        for (names, canonical), number in job.forms.items():
            hashes, counts = counted(key_hashes([cells[name][canonical] for name in names]))
            batches.append(pa.record_batch([np.full(len(hashes), number), hashes, counts], schema=schema))
    return pa.Table.from_batches(batches, schema)
