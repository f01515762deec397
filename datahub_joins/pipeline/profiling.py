"""Bring the store's profiles up to date with a listing of the lake."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.budget import Budget
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.foreign_keys import forget_dropped_keys
from datahub_joins.pipeline.lean_profiles import LeanProfiles
from datahub_joins.pipeline.planning import PlannedRead, plan_reading
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.profiler import profile_tables
from datahub_joins.profile.reading import KeepColumn
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing, Skipped, Table
from datahub_joins.sources.interface import Source
from datahub_joins.workers import map_tables
from datahub_joins.workspace import Workspace

_OVER_BUDGET = "it waits for a later run, as this one's byte budget is used up"


@dataclass(frozen=True)
class ProfileRun:
    profiled: tuple[str, ...]
    unchanged: tuple[str, ...]
    removed: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    waiting: tuple[str, ...]
    """Changed or unavailable tables that a later run will read. Until then their last profile and figures serve."""
    budget: Budget
    """What is left of it, for measuring."""
    _profiles: Mapping[str, TableProfile]

    def profiles(self) -> list[TableProfile]:
        """The profile of every table that could be read, by name. Only the store has their `words`."""
        return [self._profiles[name] for name in sorted(self._profiles)]


def profile_lake(
    workspace: Workspace,
    listing: Listing,
    *,
    keep_column: KeepColumn | None = None,
    known: Mapping[str, TableProfile] | None = None,
) -> ProfileRun:
    """Profile new and changed tables, and forget the others that are gone or unreadable.

    `known` holds profiles from the catalog, which serve for unchanged tables that the store lacks.
    """
    store, lean = workspace.store, LeanProfiles()
    with store.locked():
        stored = {profile.name: lean(profile) for profile in store.each_profile()}
        plan = plan_reading(workspace.source, listing, stored, workspace.budget, keep_column, known)
        reusable = [(read.action, read.table, read.earlier) for read in plan if read.earlier]
        unchanged = {t.name: replace(old, table=t) for action, t, old in reusable if action == "unchanged"}
        # A table that waits is not measured against data that its profile does not describe.
        waiting = {
            t.name: replace(old, table=t.out_of_reach()) for action, t, old in reusable if action == "wait"
        }
        due = [read for read in plan if read.action in ("read", "sample")]
        profiled, unreadable = _read(workspace, due, keep_column, lean)

        unavailable = [entry for entry in (*listing.skipped, *unreadable) if entry.is_kept]
        for name, old in stored.items() if unavailable else ():
            if (
                name not in unchanged
                and name not in profiled
                and _still_serves(old, unavailable, keep_column)
            ):
                waiting[name] = replace(old, table=old.table.out_of_reach())

        current = unchanged | waiting | profiled
        forget_dropped_keys(store, stored.values(), current.values())
        store.forget_tables(
            name
            for name, old in stored.items()
            if name not in profiled and (name not in current or old.fingerprint != current[name].fingerprint)
        )
        workspace.cache.drop_other_tables({profile.fingerprint for profile in current.values()})
        outdated = [stored[name].table for name in waiting.keys() & stored.keys()]
        workspace.source.release_others([*listing.tables, *outdated])

    new = (read.table.name for read in plan if read.action == "wait" and not read.earlier)
    skipped = [*listing.skipped, *(Skipped(name, _OVER_BUDGET) for name in new), *unreadable]
    return ProfileRun(
        profiled=tuple(sorted(profiled)),
        unchanged=tuple(unchanged),
        removed=tuple(sorted(stored.keys() - current.keys() - {entry.table for entry in skipped})),
        skipped=tuple(sorted(skipped, key=lambda entry: entry.table)),
        waiting=tuple(waiting),
        budget=workspace.budget,
        _profiles=current,
    )


def _still_serves(old: TableProfile, unavailable: Sequence[Skipped], keep_column: KeepColumn | None) -> bool:
    """Not if it holds a column that may no longer be read."""
    allowed = keep_column is None or all(keep_column(old.name, column.name) for column in old.columns)
    return allowed and any(entry.covers(old.name) for entry in unavailable)


def _read(
    workspace: Workspace, due: Sequence[PlannedRead], keep_column: KeepColumn | None, lean: LeanProfiles
) -> tuple[dict[str, TableProfile], list[Skipped]]:
    """Each group of tables is stored as it ends, so a run that is stopped keeps its work."""
    work = functools.partial(
        _profile, source=workspace.source, keep_column=keep_column, most_bytes=workspace.budget.largest_table
    )
    loads = [(read.bytes, read.table.format) for read in due]
    profiled: dict[str, TableProfile] = {}
    unreadable: list[Skipped] = []
    for _, results in map_tables(work, [read.table for read in due], loads, workspace.scheduler):
        fresh = [result for result in results if not isinstance(result, Skipped)]
        if any(profile.hashing != hashing() for profile, _ in fresh):
            raise JoinsError(
                "The cluster's workers hash values differently. Install this machine's DuckDB on them."
            )
        workspace.store.put_profiles(fresh)
        profiled |= {profile.name: lean(profile) for profile, _ in fresh}
        unreadable += [result for result in results if isinstance(result, Skipped)]
        workspace.progress("Profiling", len(profiled) + len(unreadable), len(due))
    return profiled, unreadable


def _profile(
    tables: Sequence[Table], source: Source, keep_column: KeepColumn | None, most_bytes: int
) -> list[tuple[TableProfile, bytes] | Skipped]:
    whole = [table for table in tables if source.cost(table) <= most_bytes]
    with source.reading_ahead(whole, all_columns=keep_column is None):
        results = profile_tables(source, tables, keep_column, most_bytes)
    return [each if isinstance(each, Skipped) else (each[0], _serialised(each[1])) for each in results]


def _serialised(sample: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, sample.schema) as writer:
        writer.write_table(sample)
    return sink.getvalue().to_pybytes()
