"""Profile tables: read each once, count its values, and let one query summarise them all."""

import hashlib
import itertools
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.budget import TABLE_BYTES
from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access, open_table
from datahub_joins.profile.canonical import spelling_of
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.reading import KeepColumn, Read, read_table
from datahub_joins.profile.statistics import STATISTICS, kinds_of, statistics_of
from datahub_joins.profile.styles import serial_dates
from datahub_joins.profile.summary import summarise
from datahub_joins.profile.unique_keys import Keys, holding, unique_keys
from datahub_joins.records.profiles import ColumnProfile, LocalFacts, Spelling, Style, TableProfile
from datahub_joins.records.tables import Column, Skipped, Table
from datahub_joins.scratch import scratch_folder
from datahub_joins.sources.arrow_text import as_text

_SAMPLE_ROWS = 256
_WORD = 64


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
    reads: list[Read] = []
    with scratch_folder() as scratch:
        for table in tables:
            known = (styles or {}).get(table.name, ())
            try:
                reads.append(read_table(table, access, copies, scratch, keep_column, largest, known))
            except UnreadableTable as error:
                results.append(Skipped(table.name, str(error)))
    samples = [_sample(read) for read in reads]
    columns = iter(_column_profiles(reads, samples))
    for read, sample in zip(reads, samples, strict=True):
        try:
            results.append(
                (_table_profile(read, tuple(itertools.islice(columns, len(read.columns))), access), sample)
            )
        except UnreadableTable as error:
            results.append(Skipped(read.table.name, str(error)))
    return results


def _table_profile(read: Read, columns: tuple[ColumnProfile, ...], access: Access) -> TableProfile:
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
        repair=read.repair,
    )


def _sample(read: Read) -> pa.Table:
    names = [column.name for column in read.columns]
    if read.rows == 0:
        return pa.table({name: pa.array([], pa.string()) for name in names})
    held = read.held
    if held.num_rows > _SAMPLE_ROWS:
        rows, parts = np.linspace(0, held.num_rows - 1, _SAMPLE_ROWS).astype(np.int64), []
        for batch in held.to_batches():  # Taken from the whole table, they would cost a copy of it.
            parts.append(batch.take(rows[(rows >= 0) & (rows < batch.num_rows)]))
            rows -= batch.num_rows
        held = pa.Table.from_batches(parts)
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


def _column_profiles(reads: Sequence[Read], samples: Sequence[pa.Table]) -> list[ColumnProfile]:
    """Of all the tables' columns in turn."""
    columns = [column for read in reads for column in read.columns]
    tallies = {i: tallied for i, tallied in enumerate(t for read in reads for t in read.tallies) if tallied}
    summary = summarise(tallies)
    rows = np.array([read.rows for read in reads for _ in read.columns], np.float64)
    ascending = np.concatenate([np.zeros(0), *map(_ascending, samples)])
    summarised = summary.columns["col"].to_numpy()
    statistics = statistics_of(summary, rows[summarised], ascending[summarised])
    kinds = kinds_of(summary.columns)
    wanted = ["filled", "cardinality", "steps", "first_word", "last_word", "frequent", "low", "high", "mean"]
    facts = summary.columns.select(wanted).to_pylist()
    row_of = {column: row for row, column in enumerate(summarised.tolist())}
    nothing = np.array([name == "incompleteness" for name in STATISTICS], np.float32).tobytes()

    def column_profile(number: int, column: Column) -> ColumnProfile:
        if (row := row_of.get(number)) is None:
            return ColumnProfile(column, "empty", Spelling(), 0, 0, nothing, b"")
        fact, kind = facts[row], kinds[row]
        frequent = tuple(value[:_WORD] for value in fact["frequent"] or ())
        local = LocalFacts(
            (fact["first_word"] or "")[:_WORD],
            (fact["last_word"] or "")[:_WORD],
            frequent,
            *((fact["low"], fact["high"], fact["mean"]) if kind == "integer" else ()),
        )
        spelling = spelling_of(tallies[number].style, fact["steps"])
        stats, sketch = statistics[row].tobytes(), summary.sketches[row]
        return ColumnProfile(
            column, kind, spelling, fact["filled"], fact["cardinality"], stats, sketch, local
        )

    return list(itertools.starmap(column_profile, enumerate(columns)))


def _keys(read: Read, columns: Sequence[ColumnProfile], access: Access) -> tuple[tuple[str, ...], ...]:
    def verify(keys: Keys) -> Keys:
        names = list(dict.fromkeys(itertools.chain(*keys)))
        if read.share < 1:
            return keys
        return holding(keys, open_table(read.table, access).batches(names, encoded=True), read.rows)

    return unique_keys(columns, read.rows, read.held, verify) if read.rows else ()
