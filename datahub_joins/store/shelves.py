"""The store's SQLite file, and its shelves: named sets of values by key.

Every write is one transaction, so a killed run leaves the file whole.
"""

import logging
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeVar

import msgspec

from datahub_joins.errors import JoinsError
from datahub_joins.store.migration import migrate_from_1

FORMAT_VERSION = 2
_FILE = "store.sqlite"
_LOCK_WAIT_SECONDS = 120
_SCHEMA = """
CREATE TABLE IF NOT EXISTS profiles (
    name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, hashing TEXT NOT NULL, uri TEXT NOT NULL,
    profile BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS profiles_versions ON profiles (name, fingerprint, hashing);
CREATE INDEX IF NOT EXISTS profiles_places ON profiles (uri);
CREATE TABLE IF NOT EXISTS samples (name TEXT PRIMARY KEY, sample BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS joins (
    id TEXT PRIMARY KEY, left_table TEXT NOT NULL, right_table TEXT NOT NULL, record BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS joins_left ON joins (left_table);
CREATE INDEX IF NOT EXISTS joins_right ON joins (right_table);
CREATE TABLE IF NOT EXISTS decisions (id TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS shelves (shelf TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (shelf, key));
"""

Record = TypeVar("Record")
Opened = TypeVar("Opened", bound="Shelves")


class Shelves:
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

    def __enter__(self: Opened) -> Opened:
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
