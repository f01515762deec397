"""Read a table once: tally each column, and hold rows from all over it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from datahub_joins.profile.read_ahead import for_each_batch, is_worth_threads
from datahub_joins.profile.tally import Tallied, Tally
from datahub_joins.records.tables import Column, Repair, Table
from datahub_joins.sources.arrow_text import decoded
from datahub_joins.sources.interface import Source

KeepColumn = Callable[[str, str], bool]
"""Given a table's name and a column's, says whether the column may be read."""

_HELD_BYTES = 96 << 20
_TALLIED_BYTES = 256 << 20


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
    source: Source, table: Table, scratch: Path, keep_column: KeepColumn | None, most_bytes: int
) -> Read:
    """A table that costs over `most_bytes` is sampled. Raises UnreadableTable."""
    reader = source.open(table, most_bytes)
    kept = [c for c in reader.columns if keep_column is None or keep_column(table.name, c.name)]
    excluded = tuple(c.name for c in reader.columns if c not in kept) if keep_column else ()
    if not kept:
        return Read(table, [], [], 0, pa.table({}), "", [], excluded, 1.0)
    tallies, held = [Tally(scratch, column.name) for column in kept], _HeldRows()
    tallied = _tally(held.passing(reader.batches([column.name for column in kept], encoded=True)), tallies)
    notes = [f"column {c.name} {tally.doubt}" for c, tally in zip(kept, tallies, strict=True) if tally.doubt]
    relation = reader.relation
    notes += reader.notes
    if reader.share < 1:
        notes.append(f"it is over the byte budget, so only {held.rows:,} rows were profiled")
    return Read(
        table, kept, tallied, held.rows, held.table(), relation, notes, excluded, reader.share, reader.repair
    )


def _tally(batches: Iterable[pa.RecordBatch], tallies: Sequence[Tally]) -> list[Tallied | None]:
    """The columns of a large batch are counted side by side."""
    each: Callable[..., Iterator] = map

    def count(batch: pa.RecordBatch) -> None:
        nonlocal each
        if sum(tally.held_bytes for tally in tallies) > _TALLIED_BYTES:
            even = _TALLIED_BYTES / 2 / len(tallies)
            list(each(Tally.digest, [tally for tally in tallies if tally.held_bytes > even]))
        each = pool.map if is_worth_threads(batch) else each
        list(each(Tally.add, tallies, batch.columns))

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for_each_batch(batches, count, threads=1)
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
            batch = pa.concat_batches([batch[: self._run]])  # A bare slice would keep the whole batch alive.
        self._parts.append(decoded(batch))
        self._bytes += self._parts[-1].get_total_buffer_size()

    def table(self) -> pa.Table:
        return pa.Table.from_batches(self._parts) if self._parts else pa.table({})
