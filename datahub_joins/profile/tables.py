"""Profile tables: read each once, count its values, and let one query summarise them all."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import jellyfish
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access, TableReader, assumed_relation, is_splittable, open_table
from datahub_joins.lake.text import as_text
from datahub_joins.profile.canonical import spelling_of
from datahub_joins.profile.counts import Summary, ValueCounts
from datahub_joins.profile.engine import engine, hashing
from datahub_joins.profile.keys import Keys, unique_keys
from datahub_joins.profile.resources import TABLE_BYTES
from datahub_joins.profile.statistics import STATISTICS, kinds_of, statistics_of
from datahub_joins.profile.styles import serial_dates, style_of
from datahub_joins.profile.values import cell_hashes, key_hashes
from datahub_joins.records.profiles import ColumnProfile, LocalFacts, Spelling, Style, TableProfile
from datahub_joins.records.tables import Column, Skipped, Table

KeepColumn = Callable[[str, str], bool]
"""Given a table's name and a column's, says whether the column may be read."""

_SAMPLE_ROWS = 256
_HELD_BYTES = 96 << 20
_VERIFIED_ROWS = 24_000_000
_THREADED_ROWS = 100_000
_WORD = 64


@dataclass
class _Read:
    """A table that has been read, and whose value counts wait for the query."""

    table: Table
    columns: list[Column]
    first_id: int
    rows: int = 0
    styles: dict[int, Style] = field(default_factory=dict)
    held: list[pa.RecordBatch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    relation: str = ""
    excluded: tuple[str, ...] = ()
    share: float = 1.0


def fingerprint_of(table: Table, excluded: Sequence[str]) -> str:
    return hashlib.blake2b(repr((table.fingerprint, sorted(excluded))).encode(), digest_size=12).hexdigest()


def profile_table(
    table: Table, access: Access | None = None, copies: Path | None = None
) -> tuple[TableProfile, pa.Table]:
    """One table's profile and sample."""
    (result,) = profile_tables([table], access or Access(), copies)
    if isinstance(result, Skipped):
        raise UnreadableTable(f"{table.name}: {result.cause}")
    return result


def profile_tables(
    tables: Sequence[Table],
    access: Access,
    copies: Path | None,
    keep_column: KeepColumn | None = None,
    largest: int = TABLE_BYTES,
    styles: Mapping[str, Sequence[Style]] | None = None,
) -> list[tuple[TableProfile, pa.Table] | Skipped]:
    """Each table's profile and sample, or why it has none. Together they should fit in memory, unless it is one.

    A table of over `largest` bytes is sampled. `styles` has those of the tables whose earlier files settled them.
    """
    results: list[tuple[TableProfile, pa.Table] | Skipped] = []
    reads: list[_Read] = []
    next_id = 0
    with engine() as db:
        counts = ValueCounts(db)
        for table in tables:
            try:
                reader = open_table(_some_files(table, largest), access, copies=copies)
                kept = [c for c in reader.columns if keep_column is None or keep_column(table.name, c.name)]
                read = _Read(table, kept, next_id, styles=dict(enumerate((styles or {}).get(table.name, ()))))
                read.excluded = tuple(c.name for c in reader.columns if c not in kept) if keep_column else ()
                next_id += len(kept)
                if kept and table.size <= largest:
                    _read_all(read, reader, counts)
                elif kept:
                    _read_some(read, reader, counts, largest, access)
                reads.append(read)
            except UnreadableTable as error:
                results.append(Skipped(table.name, str(error)))
        summary = counts.summarise()

    samples = [_sample(read) for read in reads]
    for read, sample, columns in zip(
        reads, samples, _column_profiles(summary, reads, samples, next_id), strict=True
    ):
        try:
            results.append((_table_profile(read, columns, access), sample))
        except UnreadableTable as error:
            results.append(Skipped(read.table.name, str(error)))
    return results


def _some_files(table: Table, largest: int) -> Table:
    if table.size <= largest or not is_splittable(table):
        return table
    return replace(table, files=table.files[:: math.ceil(table.size / largest)])


def _read_all(read: _Read, reader: TableReader, counts: ValueCounts) -> None:
    for batch in reader.batches([column.name for column in read.columns]):
        _count(read, batch, counts)
    read.relation = reader.relation
    read.notes += reader.notes


def _read_some(read: _Read, reader: TableReader, counts: ValueCounts, most: int, access: Access) -> None:
    """Stop at the budget's share of the rows. Text takes about as many bytes in memory as in its file."""
    files_read = _some_files(read.table, most).size
    stated, done = reader.stated_rows, 0.0
    wanted = min(most / files_read, 1) * (stated or files_read)
    for batch in reader.batches([column.name for column in read.columns]):
        size = batch.num_rows if stated else max(batch.nbytes, 1)
        _count(read, batch[: math.ceil((wanted - done) / size * batch.num_rows)], counts)
        done += size
        if done >= wanted:
            break
    read.share = min(most, files_read) / read.table.size
    read.relation = assumed_relation(read.table, access, like=read.table.files[:1])
    read.notes.append(
        f"it is over the byte budget, so only {read.rows:,} rows were read and its figures are estimates"
    )


def _table_profile(read: _Read, columns: tuple[ColumnProfile, ...], access: Access) -> TableProfile:
    return TableProfile(
        table=read.table,
        fingerprint=fingerprint_of(read.table, read.excluded),
        hashing=hashing(),
        rows=read.rows,
        columns=columns,
        keys=_keys(read, columns, access),
        relation=read.relation,
        profiled_at=time.time(),
        notes=(*read.notes, *filter(None, map(serial_dates, columns))),
        excluded=read.excluded,
        share_read=read.share,
        parts=len(read.table.files),
        bytes_read_whole=read.table.size,
    )


def _value_counts(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    values, frequencies = pc.value_counts(cells.drop_null() if cells.null_count else cells).flatten()
    return as_text(values), frequencies


def _count(read: _Read, batch: pa.RecordBatch, counts: ValueCounts) -> None:
    if batch.num_rows >= _THREADED_ROWS and pa.cpu_count() > 1:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            counted = list(pool.map(_value_counts, batch.columns))
    else:
        counted = list(map(_value_counts, batch.columns))
    for position, (texts, frequencies) in enumerate(counted):
        if len(texts) == 0:
            continue
        if position not in read.styles:
            read.styles[position], doubt = style_of(texts)
            if doubt:
                read.notes.append(f"column {read.columns[position].name} {doubt}")
        counts.add(read.first_id + position, read.styles[position], texts, frequencies)
    read.rows += batch.num_rows
    read.held.append(batch)
    # Runs of neighbouring rows from all over the table refute most false keys.
    if len(read.held) > 1 and sum(part.nbytes for part in read.held) > _HELD_BYTES:
        run = sum(part.num_rows for part in read.held) // (2 * len(read.held))
        read.held = [part.take(np.arange(min(run, part.num_rows))) for part in read.held]


def _sample(read: _Read) -> pa.Table:
    names = [column.name for column in read.columns]
    if read.rows == 0:
        return pa.table({name: pa.array([], pa.string()) for name in names})
    held = pa.Table.from_batches(read.held)
    if held.num_rows > _SAMPLE_ROWS:
        held = held.take(np.linspace(0, held.num_rows - 1, _SAMPLE_ROWS).astype(np.int64))
    return pa.table([as_text(column.combine_chunks()) for column in held.columns], names=names)


def _ascending(sample: pa.Table) -> np.ndarray:
    """For each column, the share of neighbouring sample rows that are in order, with shorter texts first."""
    if sample.num_rows < 2:
        return np.ones(sample.num_columns)
    cells = pa.concat_arrays([column.combine_chunks() for column in sample.columns]).fill_null("")
    longer = np.diff(pc.binary_length(cells).to_numpy())
    later = pc.less_equal(cells[:-1], cells[1:]).to_numpy(zero_copy_only=False)
    in_order = np.append((longer > 0) | ((longer == 0) & later), False)
    return in_order.reshape(sample.num_columns, -1)[:, :-1].mean(axis=1)


def _column_profiles(
    summary: Summary, reads: Sequence[_Read], samples: Sequence[pa.Table], ids: int
) -> list[tuple[ColumnProfile, ...]]:
    rows, ascending = np.zeros(ids), np.zeros(ids)
    for read, sample in zip(reads, samples, strict=True):
        own = slice(read.first_id, read.first_id + len(read.columns))
        rows[own], ascending[own] = read.rows, _ascending(sample)
    summarised = summary.columns["col"].to_numpy()
    statistics = statistics_of(summary, rows[summarised], ascending[summarised])
    kinds = kinds_of(summary.columns)
    wanted = ["filled", "cardinality", "steps", "first_word", "last_word", "frequent", "low", "high", "mean"]
    facts = summary.columns.select(wanted).to_pylist()
    row_of = {column: row for row, column in enumerate(summarised.tolist())}
    nothing = np.array([name == "incompleteness" for name in STATISTICS], np.float32).tobytes()

    def column_profile(read: _Read, position: int) -> ColumnProfile:
        column, row = read.columns[position], row_of.get(read.first_id + position)
        if row is None:
            return ColumnProfile(column, "empty", Spelling(), 0, 0, nothing, b"")
        fact, kind = facts[row], kinds[row]
        frequent = tuple(value[:_WORD] for value in fact["frequent"] or ())
        local = LocalFacts(
            (fact["first_word"] or "")[:_WORD],
            (fact["last_word"] or "")[:_WORD],
            frequent,
            tuple(map(jellyfish.soundex, frequent)) if kind == "text" else (),
            *((fact["low"], fact["high"], fact["mean"]) if kind == "integer" else ()),
        )
        spelling = spelling_of(read.styles[position], fact["steps"])
        stats, sketch = statistics[row].tobytes(), summary.sketches[row]
        return ColumnProfile(
            column, kind, spelling, fact["filled"], fact["cardinality"], stats, sketch, local
        )

    return [tuple(column_profile(read, position) for position in range(len(read.columns))) for read in reads]


def _keys(read: _Read, columns: Sequence[ColumnProfile], access: Access) -> tuple[tuple[str, ...], ...]:
    def verify(keys: Keys) -> Keys:
        if read.share < 1:
            return keys
        members = [column for column in columns if any(column.name in key for key in keys)]
        # Past what fits in memory, the rows of a share of the keys are compared. Measuring a join is exact.
        cut = np.uint64(min(_VERIFIED_ROWS / (read.rows * len(keys)), 1) * (2**64 - 2**11))
        found: list[list[np.ndarray]] = [[] for _ in keys]
        for batch in open_table(read.table, access).batches([column.name for column in members]):
            cells = cell_hashes(batch, members)
            for key, parts in zip(keys, found, strict=True):
                hashes = key_hashes([cells[name, True] for name in key])
                parts.append(hashes[hashes <= cut])
        return [
            key
            for key, parts in zip(keys, found, strict=True)
            if np.diff(np.sort(np.concatenate(parts))).all()
        ]

    return unique_keys(columns, read.rows, pa.Table.from_batches(read.held), verify) if read.rows else ()
