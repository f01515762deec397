"""Bring the store's profiles up to date with a listing of the lake."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.budget import Resources
from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake import Access, drop_copies, grown_relation
from datahub_joins.lake.copies import copy_path, is_whole
from datahub_joins.lake.relation import file_literal
from datahub_joins.pipeline.planning import Step, plan_reading
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.growth import grown_columns
from datahub_joins.profile.profiler import fingerprint_of, profile_tables
from datahub_joins.profile.reading import KeepColumn
from datahub_joins.progress import Progress, silent
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing, Skipped
from datahub_joins.store import Store
from datahub_joins.workers import map_tables

Profiled = tuple[TableProfile, bytes | None]
"""With its sample, unless the stored one stays."""

_OVER_BUDGET = "it waits for a later run, as this one's byte budget is used up"


@dataclass(frozen=True)
class ProfileRun:
    profiled: tuple[str, ...]
    unchanged: tuple[str, ...]
    removed: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    waiting: tuple[str, ...]
    """Changed tables that a later run will read. Until then their last profile and figures serve."""
    resources: Resources
    """What is left of the budget, for measuring."""
    _profiles: Mapping[str, TableProfile]

    def profiles(self) -> list[TableProfile]:
        """The profile of every table that could be read, by name."""
        return [self._profiles[name] for name in sorted(self._profiles)]


def profile_lake(
    store: Store,
    listing: Listing,
    *,
    access: Access = Access(),
    keep_column: KeepColumn | None = None,
    known: Mapping[str, TableProfile] | None = None,
    resources: Resources | None = None,
    progress: Progress = silent,
) -> ProfileRun:
    """Profile new and changed tables, and forget the others that are gone or unreadable.

    `known` holds profiles from the catalog, which serve for unchanged tables that the store lacks.
    """
    with store.locked():
        return _update_profiles(
            store, listing, access, keep_column, known, resources or Resources(), progress
        )


def _update_profiles(
    store: Store,
    listing: Listing,
    access: Access,
    keep_column: KeepColumn | None,
    known: Mapping[str, TableProfile] | None,
    resources: Resources,
    progress: Progress,
) -> ProfileRun:
    copies = store.folder / "copies"
    stored = {profile.name: profile for profile in store.profiles()}
    usable = {name: profile for name, profile in stored.items() if not _has_lost_its_copy(profile, copies)}
    steps = plan_reading(listing, usable, resources, keep_column, known)
    unchanged = {
        s.table.name: replace(s.earlier, table=s.table)
        for s in steps
        if s.earlier and s.action == "unchanged"
    }
    # Without its files, a table that waits is not measured against data that its profile does not describe.
    waiting = {
        s.table.name: replace(s.earlier, table=replace(s.table, files=()))
        for s in steps
        if s.earlier and s.action == "wait"
    }
    skipped = [
        *listing.skipped,
        *(Skipped(s.table.name, _OVER_BUDGET) for s in steps if s.action == "wait" and not s.earlier),
    ]
    due = [
        Step(s.table, s.action, s.bytes, None, s.growth)
        for s in steps
        if s.action not in ("unchanged", "wait")
    ]
    work = functools.partial(
        _profile, access=access, copies=copies, keep=keep_column, largest=resources.largest_table
    )
    profiled: dict[str, TableProfile] = {}
    done = 0
    for group, results in map_tables(
        work, due, [(step.bytes, step.table.format) for step in due], resources.scheduler
    ):
        fresh = [result for result in results if not isinstance(result, Skipped)]
        if any(profile.hashing != hashing() for profile, _ in fresh):
            raise JoinsError(
                "The cluster's workers hash values differently. Install this machine's DuckDB on them."
            )
        store.put_profiles(fresh)
        profiled |= {profile.name: profile for profile, _ in fresh}
        skipped += [result for result in results if isinstance(result, Skipped)]
        done += len(group)
        progress("Profiling", done, len(due))
    current = unchanged | waiting | profiled
    store.forget_tables(
        n
        for n, old in stored.items()
        if n not in profiled and (n not in current or old.fingerprint != current[n].fingerprint)
    )
    drop_copies(copies, [*listing.tables, *(stored[name].table for name in waiting.keys() & stored.keys())])
    removed = stored.keys() - current.keys() - {entry.table for entry in skipped}
    skipped.sort(key=lambda entry: entry.table)
    return ProfileRun(
        tuple(sorted(profiled)),
        tuple(unchanged),
        tuple(sorted(removed)),
        tuple(skipped),
        tuple(waiting),
        resources,
        current,
    )


def _has_lost_its_copy(profile: TableProfile, copies: Path) -> bool:
    """Whether the table's SQL reads a clean copy that was deleted, damaged, or moved with the store."""
    if not profile.repair:
        return False
    copy = copy_path(copies, profile.table, [column.name for column in profile.columns])
    return file_literal(copy.as_posix()) not in profile.relation or not is_whole(copy)


def _profile(
    steps: Sequence[Step], access: Access, copies: Path, keep: KeepColumn | None, largest: int
) -> list[Profiled | Skipped]:
    grown = {step.table.name: profile for step in steps if (profile := _grown(step, access, keep))}
    results = profile_tables(
        [step.table for step in steps if step.table.name not in grown], access, copies, keep, largest
    )
    whole = [r if isinstance(r, Skipped) else (r[0], _serialised(r[1])) for r in results]
    return [*whole, *((profile, None) for profile in grown.values())]


def _grown(step: Step, access: Access, keep: KeepColumn | None) -> TableProfile | None:
    """None where the table must be read whole after all."""
    if step.growth is None:
        return None
    earlier, table = step.growth.earlier, step.table
    styles = {table.name: [column.spelling.style for column in earlier.columns]}
    (result,) = profile_tables([step.growth.added], access, None, keep, styles=styles)
    if isinstance(result, Skipped) or not (columns := grown_columns(earlier, result[0])):
        return None
    try:
        relation = grown_relation(table, earlier.table, earlier.relation, access)
    except UnreadableTable:
        return None
    if relation is None or result[0].excluded != earlier.excluded:
        return None
    return replace(
        earlier,
        table=table,
        fingerprint=fingerprint_of(table, earlier.excluded),
        rows=earlier.rows + result[0].rows,
        columns=columns,
        relation=relation,
        profiled_at=result[0].profiled_at,
        notes=(*earlier.notes, *(f"in its new files, {note}" for note in result[0].notes)),
        parts=len(table.files),
    )


def _serialised(sample: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, sample.schema) as writer:
        writer.write_table(sample)
    return sink.getvalue().to_pybytes()
