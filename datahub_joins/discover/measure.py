"""Measure joins on the data. Each table is read once, for all its keys; one query then joins their counts."""

import functools
import glob
import hashlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access, open_table
from datahub_joins.profile.engine import engine
from datahub_joins.profile.values import cell_hashes, key_hashes
from datahub_joins.profile.workers import map_tables
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import Key
from datahub_joins.records.profiles import TableProfile

KeyPair = tuple[Key, Key]

_COUNTS = pa.schema({"key": pa.int32(), "h": pa.uint64(), "n": pa.int64()})
_ROW_GROUP = 1 << 19
# Joined in this order, each pair costs its smaller side. The planner might join all keys on their hashes first.
_JOIN = """
    SELECT pair, sum(a.n)::BIGINT, sum(b.n)::BIGINT, sum(a.n::HUGEINT * b.n)::DOUBLE, count(*), max(a.n), max(b.n),
        sum(least(a.n, b.n))::BIGINT
    FROM counts a JOIN pairs ON a.key = small JOIN counts b ON b.key = large AND b.h = a.h GROUP BY pair"""


class Side(Struct, frozen=True, array_like=True):
    rows: int
    """Rows whose key is complete."""
    keys: int
    matched: int
    most: int
    """The most rows that one matched key has."""


class Measurement(Struct, frozen=True, array_like=True):
    left: Side
    right: Side
    joined_rows: int
    shared_keys: int
    exact: bool
    measured_at: float | None
    """None for an estimate."""
    paired_rows: int = 0
    """The size of the intersection of the two sides as multisets."""

    def reversed(self) -> "Measurement":
        return replace(self, left=self.right, right=self.left)


class _Form(NamedTuple):
    """A key, as its files spell it or made canonical."""

    key: Key
    canonical: bool


def cache_key(pair: KeyPair, profiles: Mapping[str, TableProfile]) -> str:
    sides = [(profiles[key.table].fingerprint, key.columns) for key in pair]
    return hashlib.blake2b(repr(sides).encode(), digest_size=12).hexdigest()


def measure(
    pairs: Sequence[KeyPair],
    profiles: Mapping[str, TableProfile],
    access: Access,
    progress: Progress = silent,
) -> dict[KeyPair, Measurement]:
    """Pairs with a table that cannot be read now are left out."""
    pairs = [pair for pair in pairs if all(profiles[key.table].table.files for key in pair)]
    if not pairs:
        return {}
    numbers: dict[_Form, int] = {}

    def number(key: Key, canonical: bool) -> int:
        form = _Form(key, canonical or not _respelled(key, profiles))
        return numbers.setdefault(form, len(numbers))

    numbered = [
        tuple((number(left, form), number(right, form)) for form in (True, False)) for left, right in pairs
    ]
    wanted: dict[str, dict[_Form, int]] = defaultdict(dict)
    for form, key_number in numbers.items():
        wanted[form.key.table][form] = key_number
    jobs = [(_for_reading(profiles[table]), forms) for table, forms in wanted.items()]
    unreadable: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="datahub-joins-") as folder:
        work = functools.partial(_count_keys, access=access, folder=folder)
        done = 0
        for group, failed in map_tables(work, jobs, [profile.table.size for profile, _ in jobs]):
            unreadable |= failed
            done += len(group)
            progress("Measuring", done, len(jobs))
        figures = _join_counts(Path(folder), sorted({pair for both in numbered for pair in both}))
    return {
        pair: _choose(figures[canonical], figures[exact], _null_words_meet(pair, profiles))
        for pair, (canonical, exact) in zip(pairs, numbered, strict=True)
        if unreadable.isdisjoint(key.table for key in pair)
    }


def _respelled(key: Key, profiles: Mapping[str, TableProfile]) -> bool:
    spellings = (profiles[key.table].column(name).spelling for name in key.columns)
    return any(s.null_words or s.rewritten for s in spellings)


def _null_words_meet(pair: KeyPair, profiles: Mapping[str, TableProfile]) -> bool:
    left, right = (
        [profiles[key.table].column(name).spelling.null_words for name in key.columns] for key in pair
    )
    return any(a and b for a, b in zip(left, right, strict=True))


def _for_reading(profile: TableProfile) -> TableProfile:
    """Without what a worker does not need, which is most of its bytes."""
    columns = tuple(replace(column, sketch=b"", stats=b"", local=None) for column in profile.columns)
    return replace(profile, columns=columns)


def _choose(canonical: Measurement, exact: Measurement, null_words_meet: bool) -> Measurement:
    """Plain equality, unless it loses matches or lets null words match each other.

    Where ids differ only in case, folding them would multiply rows, so a unique key stays exact.
    """
    if (exact.left.matched, exact.joined_rows) == (canonical.left.matched, canonical.joined_rows):
        return replace(canonical, exact=not null_words_meet or exact.shared_keys == canonical.shared_keys)
    folding_merges_ids = exact.right.most == 1 < canonical.right.most
    if null_words_meet or not folding_merges_ids or exact.left.matched < 0.9 * canonical.left.matched:
        return canonical
    left, right = (
        replace(exact.left, rows=canonical.left.rows),
        replace(exact.right, rows=canonical.right.rows),
    )
    return replace(exact, left=left, right=right, exact=True)


def _count_keys(jobs: list[tuple[TableProfile, dict[_Form, int]]], access: Access, folder: str) -> set[str]:
    """Write each key's hashes and their counts to a file. Returns the tables that could not be read."""
    unreadable = set()
    path = Path(folder) / f"{min(jobs[0][1].values())}.parquet"
    pending: list[pa.RecordBatch] = []
    with pq.ParquetWriter(path, _COUNTS, use_dictionary=["key", "n"], compression="none") as writer:
        for profile, forms in jobs:
            columns = [c for c in profile.columns if any(c.name in form.key.columns for form in forms)]
            rows = 0
            try:
                for batch in open_table(profile.table, access).batches([column.name for column in columns]):
                    rows += batch.num_rows
                    cells = cell_hashes(batch, columns)
                    for (key, canonical), number in forms.items():
                        hashes = key_hashes([cells[name, canonical] for name in key.columns])
                        hashes, counts = np.unique(hashes, return_counts=True)
                        keys = np.full(len(hashes), number, np.int32)
                        pending.append(pa.record_batch([keys, hashes, counts], schema=_COUNTS))
                    if sum(map(len, pending)) >= _ROW_GROUP:
                        writer.write_table(pa.Table.from_batches(pending), _ROW_GROUP)
                        pending = []
            except UnreadableTable:
                unreadable.add(profile.name)
            if rows != profile.rows:
                unreadable.add(profile.name)
        writer.write_table(pa.Table.from_batches(pending, _COUNTS))
    return unreadable


def _join_counts(folder: Path, pairs: list[tuple[int, int]]) -> dict[tuple[int, int], Measurement]:
    with engine() as db:
        db.read_parquet([glob.escape(str(path)) for path in folder.iterdir()]).create_view("parts")
        db.execute(
            "CREATE TEMP TABLE counts AS SELECT key, h, sum(n)::BIGINT AS n FROM parts GROUP BY key, h"
        )
        sizes = defaultdict(
            lambda: (0, 0),
            {
                row[0]: row[1:]
                for row in db.sql("SELECT key, sum(n), count(*) FROM counts GROUP BY key").fetchall()
            },
        )
        ordered = [(a, b) if sizes[a][1] <= sizes[b][1] else (b, a) for a, b in pairs]
        small, large = np.array(ordered, np.int32).T
        db.register("pairs", pa.table({"pair": np.arange(len(pairs)), "small": small, "large": large}))
        db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        joined = {row[0]: row[1:] for row in db.sql(_JOIN).fetchall()}
    now = time.time()
    measurements = {}
    for i, (a, b) in enumerate(ordered):
        a_matched, b_matched, rows, shared, a_most, b_most, paired = joined.get(i, (0,) * 7)
        sides = Side(*sizes[a], a_matched, a_most), Side(*sizes[b], b_matched, b_most)
        found = Measurement(*sides, int(rows), shared, False, now, paired)
        measurements[pairs[i]] = found if (a, b) == pairs[i] else found.reversed()
    return measurements
