"""Bring the store's profiles up to date with a listing of the lake."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa

from datahub_joins.lake import Access, drop_copies
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.tables import KeepColumn, fingerprint_of, profile_tables
from datahub_joins.profile.workers import map_tables
from datahub_joins.progress import Progress, silent
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing, Skipped, Table
from datahub_joins.store import Store


@dataclass(frozen=True)
class ProfileRun:
    profiled: tuple[str, ...]
    unchanged: tuple[str, ...]
    removed: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    _profiles: Mapping[str, TableProfile]

    def profiles(self) -> list[TableProfile]:
        """The profile of every table that could be read, by name."""
        return [self._profiles[name] for name in sorted(self._profiles)]


def profile_lake(
    store: Store,
    listing: Listing,
    *,
    access: Access | None = None,
    keep_column: KeepColumn | None = None,
    known: Mapping[str, TableProfile] | None = None,
    progress: Progress = silent,
) -> ProfileRun:
    """Profile new and changed tables, and forget the others that are gone or unreadable.

    `known` holds profiles from the catalog, which serve for unchanged tables that the store lacks.
    """
    stored = {profile.name: profile for profile in store.profiles()}
    current: dict[str, TableProfile] = {}
    for table in listing.tables:
        for profile in (stored.get(table.name), (known or {}).get(table.name)):
            if profile and _is_current(profile, table, keep_column):
                current[table.name] = msgspec.structs.replace(profile, table=table)
                break
    unchanged = tuple(current)
    stale = [table for table in listing.tables if table.name not in current]
    skipped = list(listing.skipped)
    profiled: list[str] = []
    work = functools.partial(
        _profile, access=access or Access(), copies=store.folder / "copies", keep=keep_column
    )
    done = 0
    for group, results in map_tables(work, stale, [table.size for table in stale]):
        fresh = [result for result in results if not isinstance(result, Skipped)]
        store.put_profiles(fresh)
        current |= {profile.name: profile for profile, _ in fresh}
        profiled += [profile.name for profile, _ in fresh]
        skipped += [result for result in results if isinstance(result, Skipped)]
        done += len(group)
        progress("Profiling", done, len(stale))
    outdated = {
        name
        for name, old in stored.items()
        if name not in current or old.fingerprint != current[name].fingerprint
    }
    store.forget_tables(outdated - set(profiled))
    store.forget_joins_of(outdated)
    drop_copies(store.folder / "copies", listing.tables)
    removed = stored.keys() - current.keys() - {entry.table for entry in skipped}
    skipped.sort(key=lambda entry: entry.table)
    return ProfileRun(tuple(sorted(profiled)), unchanged, tuple(sorted(removed)), tuple(skipped), current)


def _is_current(profile: TableProfile, table: Table, keep_column: KeepColumn | None) -> bool:
    names = [*(column.name for column in profile.columns), *profile.excluded]
    excluded = [name for name in names if not keep_column(table.name, name)] if keep_column else []
    return profile.hashing == hashing() and profile.fingerprint == fingerprint_of(table, excluded)


def _profile(
    tables: list[Table], access: Access, copies: Path, keep: KeepColumn | None
) -> list[tuple[TableProfile, bytes] | Skipped]:
    results = profile_tables(tables, access, copies, keep)
    return [
        result if isinstance(result, Skipped) else (result[0], _serialised(result[1])) for result in results
    ]


def _serialised(sample: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, sample.schema) as writer:
        writer.write_table(sample)
    return sink.getvalue().to_pybytes()
