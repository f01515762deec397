"""Read a table once: tally each column, and hold rows from all over it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.lake import Access, TableReader, assumed_relation, is_splittable, open_table
from datahub_joins.profile.tally import Tallied, Tally
from datahub_joins.records.profiles import Style
from datahub_joins.records.tables import Column, Repair, Table
from datahub_joins.sources.arrow_text import decoded

KeepColumn = Callable[[str, str], bool]
"""Given a table's name and a column's, says whether the column may be read."""

_HELD_BYTES = 96 << 20
_TALLIED_BYTES = 256 << 20
_THREADED_CELLS = 200_000


@dataclass(frozen=True)
class Read:
    table: Table
    columns: list[Column]
    tallies: list[Tallied | None]
    rows: int
    held: pa.Table
    """All the rows, or runs of neighbours, which refute most false keys."""
    relation: str
    notes: list[str]
    excluded: tuple[str, ...]
    share: float
    repair: Repair | None = None


def read_table(
    table: Table,
    access: Access,
    copies: Path | None,
    scratch: Path,
    keep_column: KeepColumn | None,
    largest: int,
    styles: Sequence[Style],
) -> Read:
    """A table of over `largest` bytes is sampled. Raises UnreadableTable."""
    files = table
    if table.size > largest and is_splittable(table):
        files = replace(table, files=table.files[:: math.ceil(table.size / largest)])
    reader = open_table(files, access, copies=copies)
    kept = [c for c in reader.columns if keep_column is None or keep_column(table.name, c.name)]
    excluded = tuple(c.name for c in reader.columns if c not in kept) if keep_column else ()
    if not kept:
        return Read(table, [], [], 0, pa.table({}), "", [], excluded, 1.0)
    tallies = [Tally(scratch, styles[i] if i < len(styles) else None) for i in range(len(kept))]
    batches = reader.batches([column.name for column in kept], encoded=True)
    sampled = table.size > largest
    held = _HeldRows()
    tallied = _tally(
        held.passing(_first(batches, reader, largest, files.size) if sampled else batches), tallies
    )
    notes = [f"column {c.name} {tally.doubt}" for c, tally in zip(kept, tallies, strict=True) if tally.doubt]
    if sampled:
        relation = assumed_relation(table, access, like=table.files[:1])
        notes.append(
            f"it is over the byte budget, so only {held.rows:,} rows were read and its figures are estimates"
        )
    else:
        relation = reader.relation
        notes += reader.notes
    share = min(largest, files.size) / table.size if sampled else 1.0
    repair = None if sampled else reader.repair
    return Read(table, kept, tallied, held.rows, held.table(), relation, notes, excluded, share, repair)


def _first(
    batches: Iterable[pa.RecordBatch], reader: TableReader, most: int, size: int
) -> Iterator[pa.RecordBatch]:
    """Stop at the budget's share of the rows. Text takes about as many bytes in memory as in its file."""
    stated, done = reader.stated_rows, 0.0
    wanted = min(most / size, 1) * (stated or size)
    for batch in batches:
        step = batch.num_rows if stated else max(batch.nbytes, 1)
        yield batch[: math.ceil((wanted - done) / step * batch.num_rows)]
        done += step
        if done >= wanted:
            return


def _tally(batches: Iterable[pa.RecordBatch], tallies: Sequence[Tally]) -> list[Tallied | None]:
    """The columns of a large batch are counted on other threads, while this one reads the next."""
    each: Callable[..., Iterator] = map
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        counting: Iterator[None] = iter(())
        for batch in batches:
            list(counting)
            if sum(tally.held_bytes for tally in tallies) > _TALLIED_BYTES:
                even = _TALLIED_BYTES / 2 / len(tallies)
                list(each(Tally.digest, [tally for tally in tallies if tally.held_bytes > even]))
            if batch.num_rows * len(tallies) >= _THREADED_CELLS and pa.cpu_count() > 1:
                each = pool.map
            counting = each(Tally.add, tallies, batch.columns)
        list(counting)
        return list(each(Tally.finish, tallies))


class _HeldRows:
    def __init__(self) -> None:
        self.rows = 0
        self._parts: list[pa.RecordBatch] = []
        self._bytes = 0
        self._run: int | None = None

    def passing(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            self.rows += batch.num_rows
            self._hold(batch)
            if len(self._parts) > 1 and self._bytes > _HELD_BYTES:
                parts, self._parts, self._bytes = self._parts, [], 0
                self._run = sum(part.num_rows for part in parts) // (2 * len(parts))
                for part in parts:
                    self._hold(part)
            yield batch

    def _hold(self, batch: pa.RecordBatch) -> None:
        if self._run is not None and batch.num_rows > self._run:
            batch = batch.take(np.arange(self._run))  # A slice would keep the whole batch alive.
        self._parts.append(decoded(batch))
        self._bytes += self._parts[-1].get_total_buffer_size()

    def table(self) -> pa.Table:
        return pa.Table.from_batches(self._parts) if self._parts else pa.table({})
