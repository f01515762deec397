"""Count the rows of each value of a table's keys, as hashes in Arrow files."""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from datahub_joins.measure.table_reads import Shares, TableRead
from datahub_joins.profile.cell_hashes import MISSING, cell_hashes, evaluated, mix
from datahub_joins.profile.derived.evaluation import glued, meets
from datahub_joins.profile.hash_counts import Counts, counted
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.specs import Condition, JoinSpec, KeyExpression
from datahub_joins.sources.interface import Source
from datahub_joins.sql.expressions import ZONED
from datahub_joins.sql.figure_queries import counts_rows, null_word_steps
from datahub_joins.sql.steps import apply_steps, comparable
from datahub_joins.sql.transforms import path_sql, value_sql

ENTRY_BYTES = 16
_COUNTS = pa.schema({"h": pa.uint64(), "n": pa.int64()})
_CELLS_AT_ONCE = 200_000

Cell = tuple[str, str]
"""A column's name, and a DuckDB expression of its text, `raw`."""


class Form(NamedTuple):
    """One side of a join, as it is counted."""

    cells: tuple[Cell, ...]
    null_tests: tuple[tuple[int, str], ...]
    """A cell's position, and an expression that is NULL for the words for null that its steps leave in."""
    condition: Condition | None
    glue: str | None

    @property
    def tested(self) -> list[Cell]:
        return [(self.cells[at][0], test) for at, test in self.null_tests]

    @property
    def columns(self) -> tuple[str, ...]:
        return *(name for name, _ in self.cells), *([self.condition.column] if self.condition else [])


def form_of(
    side: KeyExpression, table: TableProfile, other: KeyExpression, other_table: TableProfile
) -> Form:
    """Two rows get the same hash exactly if the join's SQL pairs them.

    Where the join is counted by rows, the expressions take the values that `unnested` has taken out of the cells.
    """
    cells, null_tests, is_unnested = [], [], counts_rows(JoinSpec(side, other))
    whole = side.glue is None and other.glue is None
    for at, (ours, theirs) in enumerate(zip(side.operands, itertools.cycle(other.operands))):
        column, other_column = table.values_of(ours), other_table.values_of(theirs)
        as_stored = whole and not (ours.steps or theirs.steps or ours.transforms or theirs.transforms)
        by_value = as_stored and comparable(column.column.type, other_column.column.type)
        raw = "raw" if is_unnested or not ours.path else path_sql("raw", ours.path)
        # The SQL writes a zoned time in UTC, without the mark that ends its text here.
        text = "regexp_replace(raw, '[+]00$', '')" if column.column.type in ZONED else raw
        cells.append((ours.column, _by_value(column, other_column) if by_value else value_sql(text, ours)))
        if cleaning := null_word_steps(column, ours):
            null_tests.append((at, apply_steps(raw, cleaning)))
    return Form(tuple(cells), tuple(null_tests), side.condition, side.glue)


def _by_value(column: ColumnProfile, other: ColumnProfile) -> str:
    types = {column.column.type, other.column.type}
    if not types.isdisjoint({"FLOAT", "DOUBLE"}):
        return "CAST(CAST(raw AS DOUBLE) + 0 AS VARCHAR)"  # Adding zero turns -0.0 into 0.0.
    if len(types) == 1 or all("INT" in kind for kind in types):
        return "raw"
    return apply_steps("raw", ["year-first-date" if column.kind == "date" else "trailing-zeros"])


class Job(NamedTuple):
    """The forms to count in one table, each with its number. Its words for null are counted under the next one."""

    read: TableRead
    forms: dict[Form, int]


Piece = tuple[Job, pa.RecordBatch]


def count_keys(jobs: Sequence[Job], source: Source, scratch: Path | None) -> tuple[Path | bytes, Shares]:
    """A file of counts, and how much was read of each table.

    Without `scratch`, as on another machine, the file comes back as bytes.
    """
    path = scratch and scratch / f"{uuid.uuid4().hex}.arrow"
    memory = pa.BufferOutputStream()
    shares: Shares = {}
    whole = [read.table for read, _ in jobs if read.reading.share == 1 and not read.is_spooled]
    with (
        source.reading_ahead(whole, all_columns=False),
        pa.ipc.new_file(str(path) if path else memory, _COUNTS) as writer,
    ):
        for pieces in _gathered(jobs, source, shares):
            for form, counts in _counts(pieces):
                writer.write_batch(pa.record_batch(list(counts), schema=_COUNTS), {"form": str(form)})
    return path or memory.getvalue().to_pybytes(), shares


def read_counts(path: Path) -> Iterator[tuple[int, Counts]]:
    """The counts of each form, by its number. Those of a long table come in several runs."""
    with pa.memory_map(str(path)) as file:
        reader = pa.ipc.open_file(file)
        for batch, metadata in map(reader.get_batch_with_custom_metadata, range(reader.num_record_batches)):
            yield int(metadata["form"]), (batch["h"].to_numpy(), batch["n"].to_numpy())


def _gathered(jobs: Sequence[Job], source: Source, shares: Shares) -> Iterator[list[Piece]]:
    """Small tables share one query, which takes longer to start than to run."""
    pending: list[Piece] = []
    cells = 0
    for job in jobs:
        for batch in job.read.batches(source, shares):
            cells += batch.num_rows * batch.num_columns
            pending.append((job, batch))
            if cells >= _CELLS_AT_ONCE:
                yield pending
                pending, cells = [], 0
    if pending:
        yield pending


def _counts(pieces: Sequence[Piece]) -> Iterator[tuple[int, Counts]]:
    wanted = [list({cell for form in job.forms for cell in (*form.cells, *form.tested)}) for job, _ in pieces]
    hashed = cell_hashes([(batch, cells) for (_, batch), cells in zip(pieces, wanted, strict=True)])
    wholes = _glued_hashes(pieces)
    for (job, batch), hashes in zip(pieces, hashed, strict=True):
        for form, number in job.forms.items():
            kept = np.logical_and.reduce([hashes[cell] != MISSING for cell in form.cells])
            if form.condition:
                kept &= meets(batch, form.condition)
            parts = {number: kept}
            if form.null_tests:
                real = np.logical_and.reduce([hashes[cell] != MISSING for cell in form.tested])
                parts = {number: kept & real, number + 1: kept & ~real}
            keys = mix([hashes[cell] for cell in form.cells]) if form.glue is None else next(wholes)
            yield from ((part, counted(keys[rows])) for part, rows in parts.items())


def _glued_hashes(pieces: Sequence[Piece]) -> Iterator[np.ndarray]:
    """For each form with glue in turn, each row's hash of its parts put together."""
    forms = [(batch, form) for job, batch in pieces for form in job.forms if form.glue is not None]
    parts = iter(evaluated([(batch[name], value) for batch, form in forms for name, value in form.cells]))
    wholes = [whole for _, form in forms for whole in glued([next(parts) for _ in form.cells], form.glue)]
    for hashes in cell_hashes([(pa.record_batch({"key": whole}), [("key", "raw")]) for whole in wholes]):
        yield hashes["key", "raw"]
