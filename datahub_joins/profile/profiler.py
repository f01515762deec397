"""Profile tables: read each once, count its values, and summarise them all together."""

import itertools
import math
import time
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from datahub_joins.budget import TABLE_BYTES
from datahub_joins.errors import UnreadableTable
from datahub_joins.profile.canonical import spelling_of
from datahub_joins.profile.derived.deriving import Derived, derive, worth_keeping
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.name_words import names_identifier
from datahub_joins.profile.reading import KeepColumn, Read, read_table
from datahub_joins.profile.roles import average_length, could_be_key, vocabulary_of
from datahub_joins.profile.sketches import DERIVED_BYTES, OWN_BYTES, within_room
from datahub_joins.profile.statistics import STATISTICS, kinds_of, statistics_of
from datahub_joins.profile.summary import Summary, summaries
from datahub_joins.profile.tally import Tally
from datahub_joins.profile.unique_keys import Keys, holding, unique_keys
from datahub_joins.records.profiles import ColumnProfile, Range, Spelling, Style, TableProfile
from datahub_joins.records.tables import Column, Skipped, Table
from datahub_joins.scratch import scratch_folder
from datahub_joins.sources.arrow_text import as_text
from datahub_joins.sources.interface import Source
from datahub_joins.store.cache import cache_key

_SAMPLE_ROWS = 256
_SHORT_KEY = 24
_SAMPLE_SHARE = 0.25


def fingerprint_of(table: Table, excluded: Sequence[str], sampled_to: int | None) -> str:
    """A profile's cache key. `sampled_to` is the byte budget of a table that is sampled."""
    return cache_key(hashing(), table.uri, table.fingerprint, sorted(excluded), sampled_to)


def profile_table(
    source: Source, table: Table, keep_column: KeepColumn | None = None, most_bytes: int = TABLE_BYTES
) -> tuple[TableProfile, pa.Table]:
    """One table's profile and sample. Raises UnreadableTable."""
    (result,) = profile_tables(source, [table], keep_column, most_bytes)
    if isinstance(result, Skipped):
        raise UnreadableTable(result.cause)
    return result


def profile_tables(
    source: Source,
    tables: Sequence[Table],
    keep_column: KeepColumn | None = None,
    most_bytes: int = TABLE_BYTES,
) -> list[tuple[TableProfile, pa.Table] | Skipped]:
    """Each table's profile and sample, or why it has none. Together they should fit in memory, unless it is one."""
    results: list[tuple[TableProfile, pa.Table] | Skipped] = []
    reads: list[Read] = []
    with scratch_folder() as scratch:
        for table in tables:
            try:
                by_column = source.cost(table) > most_bytes and source.cost(table, ()) < most_bytes
                room = int(_SAMPLE_SHARE * most_bytes) if by_column else most_bytes
                reads.append(read_table(source, table, scratch, keep_column, room))
            except UnreadableTable as error:
                results.append(Skipped.by(table.name, error))
        samples = [_sample(read) for read in reads]
        columns = iter(_column_profiles(reads, samples))
        profiled = []
        for read, sample in zip(reads, samples, strict=True):
            try:
                own = list(itertools.islice(columns, len(read.columns)))
                profiled.append((_table_profile(source, read, own, most_bytes), read.held, sample))
            except UnreadableTable as error:
                results.append(Skipped.by(read.table.name, error))
        derived = _derived_columns([each for each in profiled if each[0].rows], scratch)
    for profile, _, sample in profiled:
        try:
            profile = replace(
                profile, derived=within_room(worth_keeping(derived[profile.name], profile), DERIVED_BYTES)
            )
            whole = _with_whole_keys(source, profile, most_bytes) if profile.share_read < 1 else profile
            results.append((whole, sample))
        except UnreadableTable as error:
            results.append(Skipped.by(profile.name, error))
    return results


def _derived_columns(
    tables: Sequence[tuple[TableProfile, pa.Table, pa.Table]], scratch: Path
) -> dict[str, list[tuple[Derived, ColumnProfile]]]:
    """Each derived key is profiled as a table of one column."""
    try:
        keys, reads = derive(tables), []
    except (duckdb.Error, pa.ArrowException):
        # The tables share a query. One whose odd cells fail it loses only its own derived keys.
        each = (_derived_columns([table], scratch) for table in (tables if len(tables) > 1 else ()))
        return defaultdict(list, ChainMap(*map(dict, each)))
    for key in keys:
        tally, rows = Tally(scratch, key.name), pa.table({key.name: key.texts})
        tally.add(key.texts)
        column = Column(key.name, (key.name,))
        reads.append(Read(tables[0][0].table, [column], [tally.finish()], len(rows), rows, "", [], (), 1))
    by_table = defaultdict(list)
    for key, profile in zip(
        keys, _column_profiles(reads, list(map(_sample, reads))) if reads else (), strict=True
    ):
        by_table[key.table].append((key, profile))
    return by_table


def _with_whole_keys(source: Source, sampled: TableProfile, most_bytes: int) -> TableProfile:
    """Where columns can be read apart, spend the rest of the budget on profiling the likely keys whole."""
    table, room = sampled.table, (1 - _SAMPLE_SHARE) * most_bytes
    likely = [column.name for column in sampled.columns if could_be_key(column)]
    short = [name for name in likely if average_length(sampled.column(name)) <= _SHORT_KEY]
    tiers = likely, short, list(filter(names_identifier, likely))
    if not (names := next((tier for tier in tiers if tier and source.cost(table, tier) <= room), None)):
        return sampled
    whole, _ = profile_table(source, table, lambda _, name: name in names, source.cost(table))
    if whole.repair:  # Its copy has only these columns.
        return sampled
    return replace(
        whole,
        fingerprint=sampled.fingerprint,
        columns=tuple(whole.column(c.name) if c.name in names else c for c in sampled.columns),
        notes=(*whole.notes, "it is over the byte budget, so only its likely keys were profiled whole"),
        excluded=sampled.excluded,
        derived=tuple({column.id: column for column in (*sampled.derived, *whole.derived)}.values()),
    )


def _table_profile(
    source: Source, read: Read, columns: Sequence[ColumnProfile], most_bytes: int
) -> TableProfile:
    return TableProfile(
        table=read.table,
        fingerprint=fingerprint_of(
            read.table, read.excluded, most_bytes if source.cost(read.table) > most_bytes else None
        ),
        hashing=hashing(),
        rows=read.rows,
        columns=within_room(columns, OWN_BYTES),
        keys=_keys(source, read, columns),
        relation=read.relation,
        profiled_at=time.time(),
        notes=tuple(read.notes),
        excluded=read.excluded,
        share_read=read.share,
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
    (batch,) = held.combine_chunks().to_batches()
    return pa.Table.from_arrays(list(map(as_text, batch.columns)), names)


def _ascending(sample: pa.Table) -> np.ndarray:
    """For each column, the share of neighbouring sample rows that are in order, with shorter texts first."""
    if sample.num_rows < 2:
        return np.ones(sample.num_columns)
    cells = pa.concat_arrays(sample.to_batches()[0].columns).fill_null("")
    longer = np.diff(pc.binary_length(cells).to_numpy())
    later = pc.less_equal(cells[:-1], cells[1:]).to_numpy(zero_copy_only=False)
    in_order = np.append((longer > 0) | ((longer == 0) & later), False)
    return in_order.reshape(sample.num_columns, -1)[:, :-1].mean(axis=1)


def _column_profiles(reads: Sequence[Read], samples: Sequence[pa.Table]) -> list[ColumnProfile]:
    """Of all the tables' columns in turn."""
    columns = [column for read in reads for column in read.columns]
    tallies = {at: tallied for at, tallied in enumerate(t for read in reads for t in read.tallies) if tallied}
    rows = np.array([read.rows for read in reads for _ in read.columns], np.float64)
    ascending = np.concatenate([np.zeros(0), *map(_ascending, samples)])
    found: dict[int, ColumnProfile] = {}
    waiting = iter(tallies)
    for summary in summaries(list(tallies.values())):
        own = list(itertools.islice(waiting, len(summary.words)))
        statistics = statistics_of(summary, rows[own], ascending[own])
        profiles = _summarised([(columns[at], tallies[at].style) for at in own], summary, statistics)
        found.update(zip(own, profiles, strict=True))
    nothing = np.array([name == "incompleteness" for name in STATISTICS], np.float32).tobytes()
    return [
        found.get(at) or ColumnProfile(column, "empty", Spelling(), 0, 0, nothing, b"")
        for at, column in enumerate(columns)
    ]


def _summarised(
    columns: Sequence[tuple[Column, Style]], summary: Summary, statistics: np.ndarray
) -> Iterator[ColumnProfile]:
    kinds = kinds_of(summary.figures)
    steps, filled, distinct, low, high, mean = (
        summary.figures[name].tolist() for name in ("steps", "filled", "cardinality", "low", "high", "mean")
    )
    for at, (column, style) in enumerate(columns):
        kind, words = "decimal" if style == "rounded" else kinds[at], summary.words[at]
        profile = ColumnProfile(
            column,
            kind,
            spelling_of(style, steps[at]),
            filled[at],
            distinct[at],
            statistics[at].tobytes(),
            summary.sketches[at],
            vocabulary=vocabulary_of(words.frequent) if kind == "text" else None,
            words=words,
        )
        # The ends of a range are cell values, so only a possible key has one.
        if kind == "integer" and not math.isnan(low[at]) and could_be_key(profile):
            profile = replace(profile, range=Range(low[at], high[at], mean[at]))
        yield profile


def _keys(source: Source, read: Read, columns: Sequence[ColumnProfile]) -> tuple[tuple[str, ...], ...]:
    def verify(keys: Keys) -> Keys:
        names = list(dict.fromkeys(itertools.chain(*keys)))
        if read.share < 1:
            return keys
        return holding(keys, source.open(read.table).batches(names, encoded=True), read.rows)

    return unique_keys(columns, read.rows, read.held, verify) if read.rows else ()
