"""Measure joins on the data. Each table is read once, for all its keys; one query then joins their counts."""

import functools
import glob
import hashlib
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from operator import add
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.budget import Resources
from datahub_joins.lake import Access
from datahub_joins.measure.key_counts import Form, Job, count_keys, job_for, number_of
from datahub_joins.profile.engine import engine
from datahub_joins.profile.hash_counts import hash_ranges
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import Key
from datahub_joins.records.profiles import TableProfile
from datahub_joins.scratch import scratch_folder
from datahub_joins.workers import map_tables

KeyPair = tuple[Key, Key]

_ROWS_A_PASS = 4_000_000
"""As many as can be grouped within DuckDB's memory limit."""
_COUNT = """
    CREATE OR REPLACE TEMP TABLE counts AS
    SELECT key, h, sum(n)::BIGINT AS n FROM parts WHERE h BETWEEN {low} AND {high} GROUP BY key, h"""
_MERGES: tuple[Callable[[int, int], int], ...] = (add, add, add, add, max, max, add)
"""How each figure of _JOIN adds up over passes."""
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

    @property
    def match_rate(self) -> float:
        return self.matched / max(self.rows, 1)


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


Measurer = Callable[[Sequence[KeyPair]], Mapping[KeyPair, Measurement]]
"""Measures what it can. The rest gets estimates."""


def cache_key(pair: KeyPair, profiles: Mapping[str, TableProfile]) -> str:
    sides = [(profiles[key.table].fingerprint, profiles[key.table].hashing, key.columns) for key in pair]
    return hashlib.blake2b(repr(sides).encode(), digest_size=12).hexdigest()


def measure(
    pairs: Sequence[KeyPair],
    profiles: Mapping[str, TableProfile],
    access: Access,
    resources: Resources | None = None,
    keep: Path | None = None,
    progress: Progress = silent,
) -> dict[KeyPair, Measurement]:
    """Pairs are left out if a table is sampled, out of reach or past the budget. `keep` is a folder for counts."""
    resources = resources or Resources()
    readable = {name for name, profile in profiles.items() if profile.table.files and profile.share_read == 1}
    pairs = [pair for pair in pairs if readable.issuperset(key.table for key in pair)]
    wanted: dict[str, dict[Form, int]] = defaultdict(dict)

    @functools.cache
    def number(key: Key, canonical: bool) -> int:
        form = key.columns, canonical or not _respelled(key, profiles)
        return wanted[key.table].setdefault(form, number_of(profiles[key.table], form))

    numbered = {
        pair: [(number(pair[0], form), number(pair[1], form)) for form in (True, False)] for pair in pairs
    }
    keep = None if resources.scheduler else keep
    jobs = _affordable(
        pairs, {table: job_for(profiles[table], forms, keep) for table, forms in wanted.items()}, resources
    )
    counted = {job.profile.name for job in jobs}
    resources.unread |= wanted.keys() - counted
    if not jobs:
        return {}
    with scratch_folder() as folder:
        work = functools.partial(count_keys, access=access, scratch=None if resources.scheduler else folder)
        paths, done = [], 0
        loads = [(job.profile.table.size, job.profile.table.format) for job in jobs]
        for group, (files, unreadable) in map_tables(work, jobs, loads, resources.scheduler):
            paths += [file if isinstance(file, Path) else _saved(file, folder) for file in files]
            counted -= unreadable
            resources.unread |= unreadable
            done += len(group)
            progress("Measuring", done, len(jobs))
        numbered = {
            pair: both for pair, both in numbered.items() if counted.issuperset(key.table for key in pair)
        }
        figures = _join_counts(paths, sorted({numbers for both in numbered.values() for numbers in both}))
    return {
        pair: _choose(figures[canonical], figures[exact], _null_words_meet(pair, profiles))
        for pair, (canonical, exact) in numbered.items()
    }


def _affordable(pairs: Sequence[KeyPair], jobs: Mapping[str, Job], resources: Resources) -> list[Job]:
    chosen: set[str] = set()
    for pair in pairs:
        more = {key.table for key in pair} - chosen
        if resources.take(sum(jobs[table].profile.table.size for table in more)):
            chosen |= more
    return [jobs[table] for table in sorted(chosen)]


def _saved(content: bytes, folder: Path) -> Path:
    path = folder / f"{uuid.uuid4().hex}.parquet"
    path.write_bytes(content)
    return path


def _respelled(key: Key, profiles: Mapping[str, TableProfile]) -> bool:
    spellings = (profiles[key.table].column(name).spelling for name in key.columns)
    return any(s.null_words or s.rewritten for s in spellings)


def _null_words_meet(pair: KeyPair, profiles: Mapping[str, TableProfile]) -> bool:
    left, right = (
        [profiles[key.table].column(name).spelling.null_words for name in key.columns] for key in pair
    )
    return any(a and b for a, b in zip(left, right, strict=True))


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


def _join_counts(paths: list[Path], pairs: list[tuple[int, int]]) -> dict[tuple[int, int], Measurement]:
    sizes: dict[int, tuple[int, int]] = defaultdict(lambda: (0, 0))
    joined: dict[int, tuple[int, ...]] = {}
    ordered: list[tuple[int, int]] = []
    with engine() as db:
        db.read_parquet([glob.escape(str(path)) for path in paths], hive_partitioning=False).create_view(
            "parts"
        )
        db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        for low, high in hash_ranges(db.sql("SELECT count(*) FROM parts").fetchall()[0][0], _ROWS_A_PASS):
            db.execute(_COUNT.format(low=low, high=high))
            for key, rows, keys in db.sql(
                "SELECT key, sum(n)::BIGINT, count(*) FROM counts GROUP BY key"
            ).fetchall():
                sizes[key] = (sizes[key][0] + rows, sizes[key][1] + keys)
            ordered = ordered or [(a, b) if sizes[a][1] <= sizes[b][1] else (b, a) for a, b in pairs]
            small, large = np.array(ordered, np.int64).reshape(-1, 2).T
            db.register("pairs", pa.table({"pair": np.arange(len(pairs)), "small": small, "large": large}))
            for pair, *counted in db.sql(_JOIN).fetchall():
                figures = zip(_MERGES, joined.get(pair, (0,) * 7), counted, strict=True)
                joined[pair] = tuple(merge(before, int(more)) for merge, before, more in figures)
    now = time.time()
    measurements = {}
    for i, (a, b) in enumerate(ordered):
        a_matched, b_matched, rows, shared, a_most, b_most, paired = joined.get(i, (0,) * 7)
        sides = Side(*sizes[a], a_matched, a_most), Side(*sizes[b], b_matched, b_most)
        found = Measurement(*sides, rows, shared, False, now, paired)
        measurements[pairs[i]] = found if (a, b) == pairs[i] else found.reversed()
    return measurements
