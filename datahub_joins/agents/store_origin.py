"""Snapshots of a store, taken anew once another run has changed it."""

import os
import threading
from pathlib import Path

from datahub_joins.agents.known_tables import KnownTables
from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.errors import NOT_SCANNED
from datahub_joins.store import Store
from datahub_joins.store.join_patterns import in_force

_LAST_SCAN = "A scan is under way or has stopped early, so this answer is from the scan before it."


class _OpenStore(Store):
    def revision(self) -> tuple[int, int] | None:
        """It differs once another connection has written. None if the file is gone."""
        path = self._rows("PRAGMA database_list")[0][2]
        return (
            (os.stat(path).st_ino, self._rows("PRAGMA data_version")[0][0]) if os.path.exists(path) else None
        )


class StoreOrigin:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._store = _OpenStore(folder, create=False)
        self._revision: tuple[int, int] | None = None
        self._snapshot: Snapshot | None = None
        self._is_whole = False
        self._notes: list[str] = []

    def current(self) -> tuple[Snapshot, list[str]]:
        with self._lock:
            revision = self._store.revision()
            if not revision or (self._revision and revision[0] != self._revision[0]):
                replaced, self._store = self._store, _OpenStore(self._folder, create=False)
                replaced.close()
                revision, self._snapshot, self._is_whole = self._store.revision(), None, False
            if self._snapshot is None or revision != self._revision:
                self._snapshot, self._revision = self._read(), revision
            return self._snapshot, self._notes

    def _read(self) -> Snapshot:
        store, is_scanned = self._store, self._store.is_scanned()
        # A scan drops the joins of each table that it profiles, and puts the new ones back only at its end.
        if self._snapshot and self._is_whole and not is_scanned:
            self._notes = [_LAST_SCAN]
            return self._snapshot
        profiles = {profile.name: profile for profile in store.profiles()}
        # A review changes no table, and the tables' indexes take longest to build.
        earlier = self._snapshot.tables if self._snapshot else None
        tables = earlier if earlier and earlier.profiles == profiles else KnownTables(profiles)
        joins = [join for join in store.joins() if {join.left.table, join.right.table} <= profiles.keys()]
        self._is_whole, self._notes = is_scanned, [] if is_scanned else [NOT_SCANNED]
        patterns = in_force(store.patterns())
        return Snapshot(
            tables, joins, store.decisions(), store.near_misses(), store.placements(), patterns
        ).warm()
