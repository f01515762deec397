"""Measure joins on the data. Each table is read once, for all its keys; one query then joins their counts."""

import functools
import glob
import itertools
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import add
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.measure.key_counts import Form, Job, count_keys
from datahub_joins.measure.measurement import KeyPair, Measurement, Side
from datahub_joins.profile.engine import engine
from datahub_joins.profile.hash_counts import hash_ranges
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.scratch import scratch_folder
from datahub_joins.store.cache import Stage
from datahub_joins.workers import map_tables
from datahub_joins.workspace import Workspace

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


MEASUREMENTS: Stage[Measurement] = Stage("measurements", 1, Measurement, shareable=True)


class CachedMeasurer:
    """A `Measurer` of these tables. It leaves out the pairs with a table that is sampled or `unread`."""

    def __init__(self, workspace: Workspace, profiles: Iterable[TableProfile]) -> None:
        self._workspace = workspace
        self._profiles = {profile.name: profile for profile in profiles}
        self.unread: set[str] = set()
        """The tables that were wanted, but are out of reach, unreadable or past the budget."""

    def __call__(self, pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
        tables = {pair: [self._profiles[key.table] for key in pair] for pair in pairs}
        keys = {
            (left, right): MEASUREMENTS.key(
                [table.fingerprint for table in both], left.columns, right.columns
            )
            for (left, right), both in tables.items()
            if all(table.share_read == 1 for table in both)
        }
        return self._workspace.cache.fetch(MEASUREMENTS, keys, self._measure)

    def _measure(self, pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
        pairs = self._affordable(pairs)
        forms: dict[str, dict[Form, int]] = defaultdict(dict)
        numbers = itertools.count()

        @functools.cache
        def number(key: Key, canonical: bool) -> int:
            form = key.columns, canonical or not _respelled(key, self._profiles)
            return forms[key.table].setdefault(form, next(numbers))

        numbered = {pair: [(number(pair[0], c), number(pair[1], c)) for c in (True, False)] for pair in pairs}
        if not numbered:
            return {}
        with scratch_folder() as folder:
            paths = self._count(
                [Job.of(self._profiles[table], forms[table]) for table in sorted(forms)], folder
            )
            figures = _join_counts(paths, sorted({each for both in numbered.values() for each in both}))
        return {
            pair: _choose(figures[canonical], figures[exact], _null_words_meet(pair, self._profiles))
            for pair, (canonical, exact) in numbered.items()
            if self.unread.isdisjoint(key.table for key in pair)
        }

    def _affordable(self, pairs: Sequence[KeyPair]) -> list[KeyPair]:
        """Each table is paid for once, by the first pair that needs it."""
        source, budget = self._workspace.source, self._workspace.budget
        paid: set[str] = set()
        for pair in pairs:
            due = [self._profiles[name].table for name in {key.table for key in pair} - paid]
            if all(table.in_reach for table in due) and budget.take(sum(map(source.cost, due))):
                paid.update(table.name for table in due)
        self.unread |= {key.table for pair in pairs for key in pair} - paid
        return [pair for pair in pairs if paid.issuperset(key.table for key in pair)]

    def _count(self, jobs: Sequence[Job], folder: Path) -> list[Path]:
        source, scheduler = self._workspace.source, self._workspace.scheduler
        work = functools.partial(count_keys, source=source, scratch=None if scheduler else folder)
        loads = [(source.cost(job.profile.table), job.profile.table.format) for job in jobs]
        paths, done = [], 0
        for group, (file, unreadable) in map_tables(work, jobs, loads, scheduler):
            paths.append(file if isinstance(file, Path) else _saved(file, folder))
            self.unread |= unreadable
            done += len(group)
            self._workspace.progress("Measuring", done, len(jobs))
        return paths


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
