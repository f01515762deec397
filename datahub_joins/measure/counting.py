"""Count the figures of many join specifications: read each table for all its keys, then join the counts."""

import contextlib
import functools
import itertools
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from datahub_joins.measure.in_database import DatabaseMeasurer
from datahub_joins.measure.key_counts import ENTRY_BYTES, Form, Job, count_keys, form_of, read_counts
from datahub_joins.measure.measurement import Measurement, Overlap
from datahub_joins.measure.readings import Reading
from datahub_joins.measure.row_counts import count_rows
from datahub_joins.measure.scaling import scaled
from datahub_joins.measure.table_reads import Shares, TableRead
from datahub_joins.profile.engine import engine
from datahub_joins.profile.hash_counts import Counts, counted, hash_ranges
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.sql.engine_traits import NoSql
from datahub_joins.sql.figure_queries import counts_rows
from datahub_joins.sql.statements import common_database
from datahub_joins.workers import map_tables
from datahub_joins.workspace import Workspace

Counted = TypeVar("Counted", Form, KeyExpression)

_ROWS_A_PASS = 4_000_000
_NOTHING: Counts = np.zeros(0, np.uint64), np.zeros(0, np.int64)


class Counting:
    """Works in `folder`. The tables in `asked_again` are spooled there, for later calls about the same columns."""

    def __init__(
        self,
        workspace: Workspace,
        profiles: Mapping[str, TableProfile],
        folder: Path,
        asked_again: Collection[str] = (),
    ) -> None:
        self._workspace, self._profiles, self._folder = workspace, profiles, folder
        self._spooled = () if workspace.scheduler else asked_again
        self._spools: dict[tuple, Path] = defaultdict(lambda: folder / f"{uuid.uuid4().hex}.arrow")
        self._shares: Shares = {}
        self._in_database = DatabaseMeasurer(workspace)

    @property
    def unreadable(self) -> set[str]:
        return {
            reading.table for reading, share in self._shares.items() if not share
        } | self._in_database.unread

    def __call__(self, specs: Mapping[JoinSpec, tuple[Reading, Reading]]) -> dict[JoinSpec, Measurement]:
        """Leaves out the joins of unreadable tables."""
        inside = self._inside_databases(specs)
        by_rows = {spec: both for spec, both in specs.items() if spec not in inside and counts_rows(spec)}
        by_keys = {spec: both for spec, both in specs.items() if spec not in inside and spec not in by_rows}
        found = {spec: measurement for spec, measurement in inside.items() if measurement}
        return found | self._by_keys(by_keys) | (self._by_rows(by_rows) if by_rows else {})

    def _inside_databases(
        self, specs: Mapping[JoinSpec, tuple[Reading, Reading]]
    ) -> dict[JoinSpec, Measurement | None]:
        """Leaves out the joins across sources, and those with a step that their database lacks."""
        found = {}
        for done, (spec, readings) in enumerate(specs.items(), 1):
            tables = self._profiles[spec.left.table], self._profiles[spec.right.table]
            if common_database(tables):
                with contextlib.suppress(NoSql):
                    found[spec] = self._in_database(spec, tables, readings)
                self._workspace.progress("Measuring", done, len(specs))
        return found

    def _by_rows(self, specs: Mapping[JoinSpec, tuple[Reading, Reading]]) -> dict[JoinSpec, Measurement]:
        """A sample would not do for these, so those of a table that is over the budget are left to estimates."""
        by_tables, sides = defaultdict(list), defaultdict(set)
        for spec, (first, second) in specs.items():
            if not (first.over_budget or second.over_budget):
                by_tables[first, second].append(spec)
                sides[first].add(spec.left)
                sides[second].add(spec.right)
        reads = {
            side: self._table_read(reading, together, "rows")
            for reading, own in sides.items()
            for together in self._read_together(reading, own)
            for side in together
        }
        source = self._workspace.source
        measurements: dict[JoinSpec, Measurement] = {}
        with engine() as db:
            for (first, second), own in by_tables.items():
                tables = self._profiles[first.table], self._profiles[second.table]
                found = count_rows(db, own, tables, lambda side: reads[side].batches(source, self._shares))
                if self._shares[first] and self._shares[second]:
                    measurements |= found
        return measurements

    def _read_together(self, reading: Reading, keys: Iterable[Counted]) -> Iterable[list[Counted]]:
        """A file is read once for all its keys. A database groups each key alone, and so sends few rows."""
        together = defaultdict(list)
        for key in keys:
            together[self._part(reading, key)].append(key)
        return together.values()

    def _part(self, reading: Reading, key: Form | KeyExpression) -> frozenset[str]:
        return frozenset(key.columns if self._profiles[reading.table].table.database else ())

    def _table_read(self, reading: Reading, keys: Sequence[Counted], purpose: str | None) -> TableRead:
        """Reads with the same `purpose` share a spool, whose columns are those of the first."""
        profile = self._profiles[reading.table]
        columns = sorted({name for key in keys for name in key.columns})
        spool = self._spools[reading, self._part(reading, keys[0]), purpose] if purpose else None
        return TableRead(profile.table, reading, columns, _expected_rows(profile), spool)

    def _by_keys(self, specs: Mapping[JoinSpec, tuple[Reading, Reading]]) -> dict[JoinSpec, Measurement]:
        numbers = itertools.count(step=2)  # The odd number after a form's counts its words for null.
        forms: dict[Reading, dict[Form, int]] = defaultdict(lambda: defaultdict(numbers.__next__))
        pairs = {}
        for spec, (first, second) in specs.items():
            left, right = ((side, self._profiles[side.table]) for side in (spec.left, spec.right))
            pairs[spec] = forms[first][form_of(*left, *right)], forms[second][form_of(*right, *left)]
        found, singles = _joined(self._read(forms), set(pairs.values())) if pairs else ({}, {})
        measurements = {}
        for spec, (a, b) in pairs.items():
            first, second = specs[spec]
            if (ours := self._shares[first]) and (theirs := self._shares[second]):
                measurement = replace(found[a, b], steps=(spec.left.steps, spec.right.steps))
                if first.over_budget or second.over_budget:
                    measurement = scaled(measurement, (ours, theirs), (singles[a], singles[b]))
                measurements[spec] = measurement
        return measurements

    def _read(self, forms: Mapping[Reading, Mapping[Form, int]]) -> list[Path]:
        workspace, jobs = self._workspace, []
        for reading in sorted(forms):
            for together in self._read_together(reading, forms[reading]):
                read = self._table_read(reading, together, "keys" if reading.table in self._spooled else None)
                jobs.append(Job(read, {form: forms[reading][form] for form in together}))
        scratch = None if workspace.scheduler else self._folder
        work = functools.partial(count_keys, source=workspace.source, scratch=scratch)
        loads = [
            (int(read.reading.share * workspace.source.cost(read.table)), read.table.format)
            for read, _ in jobs
        ]
        paths, done = [], 0
        for group, (file, shares) in map_tables(work, jobs, loads, workspace.scheduler):
            paths.append(file if isinstance(file, Path) else self._folder / f"{uuid.uuid4().hex}.arrow")
            if isinstance(file, bytes):
                paths[-1].write_bytes(file)
            self._shares |= {each: share for each, share in shares.items() if self._shares.get(each, 1)}
            done += len(group)
            workspace.progress("Measuring", done, len(jobs))
        return paths


def _expected_rows(profile: TableProfile) -> int | None:
    """Another count shows that a file has changed. A database in use always has, and is measured as it is now."""
    return profile.rows if profile.share_read == 1 and not profile.table.database else None


def _joined(
    paths: Sequence[Path], pairs: Collection[tuple[int, int]]
) -> tuple[dict[tuple[int, int], Measurement], dict[int, int]]:
    """The measurement of each pair of forms, and how many keys of each form have one row."""
    sizes: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(3, np.int64))
    overlaps: dict[tuple[int, int], Overlap] = {}
    nulls_meet = set()
    for counts in _passes(paths):
        for form, (_, rows) in counts.items():
            sizes[form] += rows.sum(), len(rows), np.count_nonzero(rows == 1)
        for a, b in pairs:
            overlap = Overlap.of(counts.get(a, _NOTHING), counts.get(b, _NOTHING))
            overlaps[a, b] = overlaps[a, b].merged(overlap) if (a, b) in overlaps else overlap
            for x, y in ((a + 1, b + 1), (a + 1, b), (a, b + 1)):
                if x in counts and y in counts and Overlap.of(counts[x], counts[y]).shared_keys:
                    nulls_meet.add((a, b))
    found = {
        (a, b): replace(
            overlap.measurement(sizes[a][:2].tolist(), sizes[b][:2].tolist()),
            matches_nulls=(a, b) in nulls_meet,
        )
        for (a, b), overlap in overlaps.items()
    }
    return found, {form: int(size[2]) for form, size in sizes.items()}


def _passes(paths: Sequence[Path]) -> Iterator[dict[int, Counts]]:
    """The counts of every form, for one range of hashes at a time."""
    for low, high in hash_ranges(sum(path.stat().st_size for path in paths) // ENTRY_BYTES, _ROWS_A_PASS):
        runs: dict[int, list[Counts]] = defaultdict(list)
        for path in paths:
            for form, (hashes, rows) in read_counts(path):
                part = slice(
                    hashes.searchsorted(np.uint64(low)), hashes.searchsorted(np.uint64(high), "right")
                )
                runs[form].append((hashes[part].copy(), rows[part].copy()))
        yield {
            form: counted(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]
            for form, parts in runs.items()
        }
