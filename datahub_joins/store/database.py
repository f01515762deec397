"""The store's SQLite file. Every write is one transaction, so a killed run leaves it whole."""

import logging
import secrets
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import ORIGIN_ORDER, Decision, Join, NearMiss, Placement
from datahub_joins.records.levels import Baseline, Change
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.store.join_patterns import JoinPattern, PatternDecision, in_force, latest, rejects
from datahub_joins.store.migration import migrate_from_1

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 2
_FILE = "store.sqlite"
_LOCK_WAIT_SECONDS = 120
_SCHEMA = """
CREATE TABLE IF NOT EXISTS profiles (
    name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, hashing TEXT NOT NULL, uri TEXT NOT NULL,
    profile BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS profiles_versions ON profiles (name, fingerprint, hashing);
CREATE TABLE IF NOT EXISTS samples (name TEXT PRIMARY KEY, sample BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS joins (
    id TEXT PRIMARY KEY, left_table TEXT NOT NULL, right_table TEXT NOT NULL, record BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS joins_left ON joins (left_table);
CREATE INDEX IF NOT EXISTS joins_right ON joins (right_table);
CREATE TABLE IF NOT EXISTS decisions (id TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS shelves (shelf TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (shelf, key));
"""
_DROP_JOINS = "DELETE FROM joins WHERE left_table = :name OR right_table = :name"
_PUT_JOIN = "REPLACE INTO joins VALUES (?, ?, ?, ?)"
_LAST_JOINS = "SELECT value FROM shelves WHERE shelf = 'last-joins' AND key != ''"
_JOINS_BEFORE_CHANGE = f"{_LAST_JOINS} AND value IS NOT (SELECT record FROM joins WHERE id = key)"
_JOINS_AFTER_CHANGE = f"SELECT record FROM joins WHERE record IS NOT ({_LAST_JOINS} AND key = id)"

Record = TypeVar("Record")


class Store:
    """A folder that only its owner can read, since it holds samples of the data."""

    def __init__(self, folder: str | Path, *, create: bool = True) -> None:
        self.folder = Path(folder).expanduser().resolve()
        path = self.folder / _FILE
        if not create and not path.exists():
            raise JoinsError(
                f"There is no store in {folder}. Run `datahub-joins scan LAKE` first, or pass --store."
            )
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, check_same_thread=False)
        with self._transaction():
            version = self._format()
            if version == 0:
                self._db.executescript(
                    f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
                )
            elif version == 1:
                self._db.execute("BEGIN IMMEDIATE")
                if self._format() == 1:  # Another run may have migrated it while this one waited.
                    migrate_from_1(self._db, self.folder)
                    self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            elif version != FORMAT_VERSION:
                raise JoinsError(
                    f"The store in {folder} has format {version}, and this release reads format "
                    f"{FORMAT_VERSION}. Upgrade datahub-joins, or use another --store."
                )

    def _format(self) -> int:
        return self._db.execute("PRAGMA user_version").fetchone()[0]

    @staticmethod
    def exists(folder: str | PathLike[str]) -> bool:
        return (Path(folder).expanduser() / _FILE).exists()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db:
                yield self._db
        except sqlite3.DatabaseError as error:
            if type(error) is sqlite3.DatabaseError:  # A full disk or a lock raises a subclass.
                raise self._damaged() from error
            raise JoinsError(f"The store in {self.folder} cannot be used: {error}.") from error

    def _damaged(self) -> JoinsError:
        return JoinsError(
            f"The store in {self.folder} is damaged. Delete its file {_FILE} and scan again. "
            "Review decisions that never reached a catalog are lost with it."
        )

    def _decode(self, blob: bytes, kind: type[Record]) -> Record:
        try:
            return msgspec.msgpack.decode(blob, type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self._damaged() from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Runs that profile or discover take turns. Each first removes what a killed one left behind."""
        from filelock import FileLock, Timeout

        from datahub_joins.scratch import remove_abandoned

        lock = FileLock(self.folder / "run.lock", mode=0o600)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            logging.getLogger("datahub_joins").warning(
                "The store in %s is in use by another run. Waiting for it.", self.folder
            )
            lock.acquire()
        try:
            for parent in (Path(tempfile.gettempdir()), self.folder, *self.folder.glob("[!.]*/")):
                remove_abandoned(parent)
            yield
        finally:
            lock.release()

    def _rows(self, query: str, *parameters: str) -> list[tuple]:
        with self._transaction() as db:
            return db.execute(query, parameters).fetchall()

    def _records(self, kind: type[Record], query: str, *parameters: str) -> Iterator[Record]:
        """Decoded one at a time, so that the rows of a large lake are never all in memory."""
        with self._transaction() as db:
            for (blob,) in db.execute(query, parameters):
                yield self._decode(blob, kind)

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
        return _best_first(join for join in self._decided_joins(query) if join.origin != "inferred")

    def changed_joins(self) -> tuple[Iterator[Join], Iterator[Join]]:
        """The joins whose records differ between the last run that finished and now: as they were, and as they are."""
        if not self.get("last-joins", [""]):
            return iter(()), iter(())
        return self._decided_joins(_JOINS_BEFORE_CHANGE), self._decided_joins(_JOINS_AFTER_CHANGE)

    def _decided_joins(self, query: str) -> Iterator[Join]:
        return _decided(self._records(Join, query), self.decisions(), in_force(self.patterns()))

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

    def shelves(self, prefix: str) -> list[str]:
        query = "SELECT DISTINCT shelf FROM shelves WHERE shelf GLOB ? ORDER BY shelf"
        return [shelf for (shelf,) in self._rows(query, f"{prefix}*")]

    def keys(self, shelf: str) -> set[str]:
        return {key for (key,) in self._rows("SELECT key FROM shelves WHERE shelf = ?", shelf)}

    def count(self, shelf: str) -> int:
        return self._rows("SELECT count(*) FROM shelves WHERE shelf = ?", shelf)[0][0]

    def trim(self, shelf: str, most: int) -> None:
        """Keep only the values that were put last."""
        oldest = "SELECT rowid FROM shelves WHERE shelf = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?"
        with self._transaction() as db:
            db.execute(f"DELETE FROM shelves WHERE rowid IN ({oldest})", (shelf, most))

    def remove(self, shelf: str, keys: Iterable[str]) -> None:
        with self._transaction() as db:
            db.executemany("DELETE FROM shelves WHERE shelf = ? AND key = ?", ((shelf, key) for key in keys))

    def get(self, shelf: str, keys: Iterable[str] | None = None) -> dict[str, bytes]:
        """Values by key; the whole shelf when no keys are given."""
        query = "SELECT key, value FROM shelves WHERE shelf = ?"
        if keys is None:
            return dict(self._rows(query, shelf))
        wanted = msgspec.json.encode(list(keys)).decode()
        return dict(self._rows(f"{query} AND key IN (SELECT value FROM json_each(?))", shelf, wanted))

    def put(self, shelf: str, values: Mapping[str, bytes], *, replace_all: bool = False) -> None:
        with self._transaction() as db:
            if replace_all:
                db.execute("DELETE FROM shelves WHERE shelf = ?", (shelf,))
            db.executemany(
                "REPLACE INTO shelves VALUES (?, ?, ?)", ((shelf, *item) for item in values.items())
            )


def _has_last_joins(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM shelves WHERE shelf = 'last-joins'").fetchone() is not None


def _keep_last_joins(db: sqlite3.Connection) -> None:
    """Before a run first changes the joins, it copies them to a shelf. The empty key shows that this is done."""
    if not _has_last_joins(db):
        db.execute("INSERT OR IGNORE INTO shelves SELECT 'last-joins', id, record FROM joins")
        db.execute("INSERT OR IGNORE INTO shelves VALUES ('last-joins', '', x'')")


def _join_row(join: Join) -> tuple[str, str, str, bytes]:
    return join.id, join.left.table, join.right.table, msgspec.msgpack.encode(join)


def apply_decisions(
    joins: Iterable[Join], decisions: Iterable[Decision], patterns: Collection[JoinPattern] = ()
) -> list[Join]:
    """Drop the rejected joins, mark the accepted and declared ones, and sort best first."""
    return _best_first(_decided(joins, decisions, patterns))


def _decided(
    joins: Iterable[Join], decisions: Iterable[Decision], patterns: Collection[JoinPattern]
) -> Iterator[Join]:
    verdicts = {decision.id: decision.verdict for decision in decisions}
    for join in joins:
        verdict = verdicts.get(join.id)
        if verdict != "rejected" and (verdict or not rejects(patterns, join)):
            yield msgspec.structs.replace(join, origin=verdict) if verdict else join


def _best_first(joins: Iterable[Join]) -> list[Join]:
    return sorted(
        joins,
        key=lambda j: (
            ORIGIN_ORDER[j.origin],
            -j.evidence.standing,
            j.repeated,
            -j.confidence,
            -j.match_rate,
            j.left,
            j.right,
            j.id,
        ),
    )
