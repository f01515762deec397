"""Crosswalks: the Parquet files of matched keys that fuzzy joins go through. They hold cell values."""

import contextlib
import hashlib
import re
import time
from collections.abc import Collection, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from datahub_joins.matching.row_matcher import Cells, Match
from datahub_joins.records.profiles import TableProfile
from datahub_joins.scratch import replacing
from datahub_joins.storage.access import Access
from datahub_joins.storage.files import filesystem, reaching

_FORMAT = "1"
_NAME = re.compile(r"crosswalk-[0-9a-f]{12}-[0-9a-f]{12}-[0-9a-f]{20}\.parquet")


def mark_of(profile: TableProfile) -> str:
    """A short hash that stands for the table in a crosswalk's name."""
    return hashlib.blake2b(f"{profile.table.uri}\0{profile.name}".encode(), digest_size=6).hexdigest()


def marks_in(name: str) -> list[str]:
    """The marks of the two tables that a crosswalk joins."""
    return name.split("-")[1:3]


def _parquet(matches: Mapping[Cells, Match], cache_key: str) -> bytes:
    keys = sorted(matches)
    sides = {"left": keys, "right": [matches[key].right for key in keys]}
    columns: dict[str, list] = {
        f"{side}_{at}": [key[at] for key in sides[side]] for side in sides for at in range(len(keys[0]))
    }
    columns["score"] = [matches[key].score for key in keys]
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, metadata={"datahub_joins_crosswalk": _FORMAT, "cache_key": cache_key}), sink
    )
    return sink.getvalue().to_pybytes()


class Crosswalks:
    """A folder or URI that several lakes may share: a file's name says which two tables it is for."""

    def __init__(self, location: str, access: Access, *, read_only: bool = False) -> None:
        self._read_only = read_only
        self._files, self._path = filesystem(location, access)
        self._local = isinstance(self._files, LocalFileSystem)
        self._location = (self._path if self._local else location).rstrip("/")

    @staticmethod
    def name(left: TableProfile, right: TableProfile, join_id: str) -> str:
        return f"crosswalk-{mark_of(left)}-{mark_of(right)}-{join_id}.parquet"

    def uri(self, name: str) -> str:
        return f"{self._location}/{name}"

    def names(self) -> set[str]:
        paths = []
        with (
            reaching("Crosswalks cannot be listed in", self._location),
            contextlib.suppress(FileNotFoundError),
        ):
            paths = self._files.ls(self._path, detail=False, refresh=True)
        return set(filter(_NAME.fullmatch, (path.rpartition("/")[2] for path in paths)))

    def holds(self, name: str, cache_key: str) -> bool:
        """Whether the file is there, whole, and was written from the matches with this key."""
        with (
            reaching("Crosswalks cannot be read from", self._location),
            contextlib.suppress(FileNotFoundError, pa.ArrowException),
        ):
            content = pa.BufferReader(self._files.cat_file(f"{self._path}/{name}"))
            return (pq.read_schema(content).metadata or {}).get(b"cache_key") == cache_key.encode()
        return False

    def write(self, name: str, matches: Mapping[Cells, Match], cache_key: str = "") -> None:
        """A reader sees the old file or the new one. Only the owner can read a local one."""
        if self._read_only:
            return
        content = _parquet(matches, cache_key)
        with reaching("Crosswalks cannot be written to", self._location):
            if self._local:
                with replacing(Path(self._path, name)) as draft:
                    draft.write_bytes(content)
            else:
                self._files.pipe_file(f"{self._path}/{name}", content)

    def older_than(self, seconds: float) -> set[str]:
        old = set()
        for name in self.names():
            with contextlib.suppress(FileNotFoundError):
                if time.time() - self._files.modified(f"{self._path}/{name}").timestamp() > seconds:
                    old.add(name)
        return old

    def remove(self, names: Collection[str]) -> None:
        for name in () if self._read_only else names:
            with (
                reaching("Crosswalks cannot be deleted from", self._location),
                contextlib.suppress(FileNotFoundError),
            ):
                self._files.rm_file(f"{self._path}/{name}")


def read_crosswalk(uri: str, access: Access) -> dict[Cells, Match]:
    files, path = filesystem(uri, access)
    with reaching("A crosswalk cannot be read from", uri):
        table = pq.read_table(pa.BufferReader(files.cat_file(path)))
    left, right = (
        zip(*(table[name].to_pylist() for name in table.column_names if name.startswith(side)), strict=True)
        for side in ("left_", "right_")
    )
    return dict(zip(left, map(Match, right, table["score"].to_pylist()), strict=True))
