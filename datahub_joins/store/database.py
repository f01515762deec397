"""The records that a store holds."""

import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from datahub_joins.records.joins import Decision, Join, NearMiss, Placement
from datahub_joins.records.levels import Baseline, Change
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.store.decided_joins import apply_decisions, best_first, decided
from datahub_joins.store.join_patterns import PatternDecision, in_force, latest
from datahub_joins.store.shelves import Shelves

if TYPE_CHECKING:
    import pyarrow as pa

_DROP_JOINS = "DELETE FROM joins WHERE left_table = :name OR right_table = :name"
_PUT_JOIN = "REPLACE INTO joins VALUES (?, ?, ?, ?)"
_LAST_JOINS = "SELECT value FROM shelves WHERE shelf = 'last-joins' AND key != ''"
_JOINS_BEFORE_CHANGE = f"{_LAST_JOINS} AND value IS NOT (SELECT record FROM joins WHERE id = key)"
_JOINS_AFTER_CHANGE = f"SELECT record FROM joins WHERE record IS NOT ({_LAST_JOINS} AND key = id)"


class Store(Shelves):
    """What a lake's runs and reviews have produced: profiles, samples, joins, decisions and baselines."""

    def models_location(self, configured: str | None = None) -> str:
        """The folder or URI of retrained models."""
        return configured or str(self.folder / "models")

    def secret(self) -> str:
        """This store's own secret, for runs that publish to no server."""
        with self._transaction() as db:
            db.execute(
                "INSERT OR IGNORE INTO shelves VALUES ('settings', 'secret', ?)", (secrets.token_bytes(32),)
            )
        return self.get("settings", ["secret"])["secret"].hex()

    def fingerprints(self) -> dict[str, tuple[str, str]]:
        """Each profiled table's fingerprint and hashing."""
        return {row[0]: row[1:] for row in self._rows("SELECT name, fingerprint, hashing FROM profiles")}

    def profiles(self) -> list[TableProfile]:
        return list(self.each_profile())

    def each_profile(self) -> Iterator[TableProfile]:
        return self._records(TableProfile, "SELECT profile FROM profiles ORDER BY name")

    def profile(self, name: str) -> TableProfile | None:
        rows = self._rows("SELECT profile FROM profiles WHERE name = ?", name)
        return self._decode(rows[0][0], TableProfile) if rows else None

    def sample(self, name: str) -> "pa.Table | None":
        """Rows spread evenly over the table, as text; all of them if the table is small."""
        import pyarrow as pa

        rows = self._rows("SELECT sample FROM samples WHERE name = ?", name)
        try:
            return pa.ipc.open_stream(rows[0][0]).read_all() if rows else None
        except (OSError, pa.ArrowException) as error:
            raise self._damaged() from error

    def table_at(self, uri: str) -> str | None:
        rows = self._rows("SELECT name FROM profiles WHERE uri = ?", uri)
        return rows[0][0] if len(rows) == 1 else None

    def put_profiles(self, profiled: Iterable[tuple[TableProfile, bytes]]) -> None:
        """Keep profiles, each with its sample as an Arrow IPC stream, and drop the joins that they outdate."""
        with self._transaction() as db:
            _keep_last_joins(db)
            for profile, sample in profiled:
                row = (profile.name, profile.fingerprint, profile.hashing, profile.table.uri)
                db.execute(
                    "REPLACE INTO profiles VALUES (?, ?, ?, ?, ?)", (*row, msgspec.msgpack.encode(profile))
                )
                db.execute(_DROP_JOINS, {"name": profile.name})
                db.execute("DELETE FROM shelves WHERE shelf = 'settings' AND key = 'scanned'")
                db.execute("REPLACE INTO samples VALUES (?, ?)", (profile.name, sample))

    def forget_tables(self, names: Iterable[str]) -> None:
        """Drop these tables' profiles, samples and joins. Decisions stay."""
        rows = [{"name": name} for name in names]
        with self._transaction() as db:
            if rows:
                _keep_last_joins(db)
            db.executemany("DELETE FROM profiles WHERE name = :name", rows)
            db.executemany("DELETE FROM samples WHERE name = :name", rows)
            db.executemany(_DROP_JOINS, rows)

    def joins(self, table: str | None = None, *, rejected_too: bool = False) -> list[Join]:
        """The suggested joins as the decisions leave them, best first."""
        if table is None:
            joins = self._records(Join, "SELECT record FROM joins")
        else:
            query = "SELECT record FROM joins WHERE left_table = ? OR right_table = ?"
            joins = self._records(Join, query, table, table)
        decisions = [d for d in self.decisions() if d.verdict != "rejected" or not rejected_too]
        patterns = [] if rejected_too else in_force(self.patterns())
        return apply_decisions(joins, decisions, patterns)

    def replace_joins(self, joins: Iterable[Join]) -> None:
        with self._transaction() as db:
            _keep_last_joins(db)
            db.execute("DELETE FROM joins")
            db.executemany(_PUT_JOIN, map(_join_row, joins))
            db.execute("REPLACE INTO shelves VALUES ('settings', 'scanned', x'')")

    def is_scanned(self) -> bool:
        """False if a table has been profiled since joins were last looked for."""
        return bool(self.get("settings", ["scanned"]))

    def put_join(self, join: Join) -> None:
        with self._transaction() as db:
            db.execute(_PUT_JOIN, row := _join_row(join))
            if _has_last_joins(db):
                db.execute("REPLACE INTO shelves VALUES ('last-joins', ?, ?)", (join.id, row[-1]))

    def last_watched_joins(self) -> list[Join]:
        """The accepted and declared joins as the last run that finished left them, whatever has been tried since."""
        query = _LAST_JOINS if self.get("last-joins", [""]) else "SELECT record FROM joins"
        return best_first(join for join in self._decided_joins(query) if join.origin != "inferred")

    def changed_joins(self) -> tuple[Iterator[Join], Iterator[Join]]:
        """The joins whose records differ between the last run that finished and now: as they were, and as they are."""
        if not self.get("last-joins", [""]):
            return iter(()), iter(())
        return self._decided_joins(_JOINS_BEFORE_CHANGE), self._decided_joins(_JOINS_AFTER_CHANGE)

    def _decided_joins(self, query: str) -> Iterator[Join]:
        return decided(self._records(Join, query), self.decisions(), in_force(self.patterns()))

    def finish_scan(self, changes: list[Change], baselines: Iterable[Baseline]) -> None:
        """From here on, the next run is compared with today's joins. These are all the baselines that stay."""
        rows = [("baselines", each.id, msgspec.msgpack.encode(each)) for each in baselines]
        rows.append(("settings", "changes", msgspec.msgpack.encode(changes)))
        with self._transaction() as db:
            db.execute("DELETE FROM shelves WHERE shelf IN ('last-joins', 'baselines')")
            db.executemany("REPLACE INTO shelves VALUES (?, ?, ?)", rows)

    def changes(self) -> list[Change]:
        blob = self.get("settings", ["changes"]).get("changes")
        return self._decode(blob, list[Change]) if blob else []

    def baselines(self) -> dict[str, Baseline]:
        """Those on record. `store.baselines.current_baselines` allows for the decisions made since."""
        return {id_: self._decode(blob, Baseline) for id_, blob in self.get("baselines").items()}

    def put_baselines(self, baselines: Iterable[Baseline]) -> None:
        self.put("baselines", {each.id: msgspec.msgpack.encode(each) for each in baselines})

    def copy_to(self, folder: Path) -> None:
        """Make a store there with this one's profiles, joins, decisions and cache."""
        with Store(folder) as copy, self._transaction() as db:
            db.backup(copy._db)

    def near_misses(self, tables: Collection[str] = ()) -> list[NearMiss]:
        """All, or those between these tables, likeliest first."""
        stored = self.get("near-misses", [min(tables)] if tables else None).values()
        misses = [miss for blob in stored for miss in self._decode(blob, list[NearMiss])]
        wanted = (m for m in misses if not tables or {m.left.table, m.right.table} == set(tables))
        return sorted(wanted, key=lambda miss: -miss.confidence)

    def replace_near_misses(self, misses: Iterable[NearMiss]) -> None:
        by_table = defaultdict(list)
        for miss in misses:
            by_table[min(miss.left.table, miss.right.table)].append(miss)
        encoded = {table: msgspec.msgpack.encode(own) for table, own in by_table.items()}
        self.put("near-misses", encoded, replace_all=True)

    def labels(self) -> list[tuple[Key, Key]]:
        """The references that the last scan found in queries and tests."""
        blob = self.get("settings", ["labels"]).get("labels")
        return self._decode(blob, list[tuple[Key, Key]]) if blob else []

    def replace_labels(self, labels: list[tuple[Key, Key]]) -> None:
        self.put("settings", {"labels": msgspec.msgpack.encode(labels)})

    def placements(self) -> dict[str, Placement]:
        blob = self.get("settings", ["placements"]).get("placements")
        return self._decode(blob, dict[str, Placement]) if blob else {}

    def replace_placements(self, placements: Mapping[str, Placement]) -> None:
        self.put("settings", {"placements": msgspec.msgpack.encode(placements)})

    def decisions(self) -> list[Decision]:
        rows = self._rows("SELECT record FROM decisions ORDER BY id")
        return [self._decode(blob, Decision) for (blob,) in rows]

    def put_decisions(self, decisions: Iterable[Decision]) -> None:
        with self._transaction() as db:
            db.executemany(
                "REPLACE INTO decisions VALUES (?, ?)", ((d.id, msgspec.msgpack.encode(d)) for d in decisions)
            )

    def forget_decisions(self, ids: Iterable[str]) -> None:
        with self._transaction() as db:
            db.executemany("DELETE FROM decisions WHERE id = ?", ((id_,) for id_ in ids))

    def patterns(self) -> list[PatternDecision]:
        return latest(self._decode(blob, PatternDecision) for blob in self.get("patterns").values())

    def put_patterns(self, decisions: Iterable[PatternDecision]) -> None:
        self.put("patterns", {each.pattern.id: msgspec.msgpack.encode(each) for each in decisions})


def _has_last_joins(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM shelves WHERE shelf = 'last-joins'").fetchone() is not None


def _keep_last_joins(db: sqlite3.Connection) -> None:
    """Before a run first changes the joins, it copies them to a shelf. The empty key shows that this is done."""
    if not _has_last_joins(db):
        db.execute("INSERT OR IGNORE INTO shelves SELECT 'last-joins', id, record FROM joins")
        db.execute("INSERT OR IGNORE INTO shelves VALUES ('last-joins', '', x'')")


def _join_row(join: Join) -> tuple[str, str, str, bytes]:
    return join.id, join.left.table, join.right.table, msgspec.msgpack.encode(join)
