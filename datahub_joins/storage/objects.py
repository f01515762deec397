"""Listing and reading the objects of a cloud store.

obstore does the work, since it is the faster. On S3, boto3 takes the keys that obstore cannot spell.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import compress
from typing import Any, BinaryIO

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.records.tables import DataFile
from datahub_joins.storage.access import CHANGED, Access, NotThere
from datahub_joins.storage.buckets import Bucket, Location, bucket_of, locate
from datahub_joins.storage.extensions import split_extension
from datahub_joins.storage.latency import SMALL_BYTES, overlapped
from datahub_joins.storage.refusals import MISSING, ODD_KEY, refusal
from datahub_joins.storage.throttling import despite_throttling

MB = 1 << 20
_SHORTEST_RANGE = MB // 16
_LONGEST_RANGE = 16 * MB

_Entry = Mapping[str, Any]


def filesystem(uri: str, access: Access) -> tuple[Any, str]:
    at = locate(uri)
    with _causes(JoinsError, f"{uri} cannot be reached: "):
        bucket = bucket_of(at, access)
    from obstore.fsspec import FsspecStore

    return FsspecStore(bucket.protocol, **bucket.settings), f"{at.bucket}/{at.key}".rstrip("/")  # type: ignore[call-overload]


def list_files(uri: str, access: Access) -> list[DataFile]:
    at = locate(uri)
    base = uri.removesuffix(at.key).rstrip("/")
    with _causes(JoinsError, f"{uri} cannot be listed: "):
        bucket = bucket_of(at, access)
        found = _entries(bucket, at)
        if found is None:
            found = [(bucket.aws if at.is_odd and bucket.aws else bucket.store).head(at.key)]
    return [DataFile(f"{base}/{f['path']}", f["size"], _version(f)) for f in found]


@despite_throttling
def _entries(bucket: Bucket, at: Location) -> list[_Entry] | None:
    """The objects in a folder, or None if there is no such folder."""
    from obstore.exceptions import InvalidPathError

    # At a key's leading slash obstore does not fail: it drops the slash.
    if not (bucket.aws and (at.is_odd if at.key else bucket.aws.has_leading_slashes())):
        try:
            found = [entry for page in bucket.store.list(at.key or None, chunk_size=1000) for entry in page]
            return _without_markers(bucket, found, at.key) if found or not at.key else None
        except InvalidPathError:
            if not bucket.aws:
                raise
    exact: list[_Entry] = list(bucket.aws.entries(f"{at.key}/" if at.key else ""))
    return exact if exact or not at.key else None


def _without_markers(bucket: Bucket, entries: list[_Entry], root: str) -> list[_Entry]:
    """Consoles and Hadoop leave an empty object for each folder, and obstore drops its final slash."""
    folders = {root}
    for folder in {entry["path"].rpartition("/")[0] for entry in entries}:
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    files = [entry for entry in entries if entry["size"] or entry["path"] not in folders]

    def is_marker(key: str) -> bool:
        try:
            return bool(bucket.store.head(key)["size"])
        except Exception as error:
            return isinstance(error, FileNotFoundError)

    # Only a request tells an empty folder named `t.parquet` from an empty file.
    doubtful = [file["path"] for file in files if not file["size"] and split_extension(file["path"])[1]]
    markers = set(compress(doubtful, overlapped(is_marker, doubtful, remote=True)))
    return [file for file in files if file["size"] or file["path"] not in markers]


def read_whole(uri: str, access: Access) -> bytes:
    with _causes(UnreadableTable, ""):
        return bytes(_get(locate(uri), access)[1])


@despite_throttling
def _get(at: Location, access: Access, span: tuple[int, int] | None = None) -> tuple[str, memoryview]:
    """An object's version, and its bytes or a range of them."""
    bucket = bucket_of(at, access)
    if not at.is_odd:
        reply = bucket.store.get(at.key, options={"range": span} if span else None)
        return _version(reply.meta), memoryview(reply.bytes())
    if not bucket.aws:
        raise UnreadableTable(ODD_KEY)
    entry, content = bucket.aws.get(at.key, span)
    return _version(entry), memoryview(content)


def open_file(file: DataFile, access: Access) -> BinaryIO:
    return io.BufferedReader(_Object(file, access))


def read_range(file: DataFile, access: Access, start: int, length: int) -> memoryview:
    """Bytes of the listed version."""
    with _causes(UnreadableTable, ""):
        version, content = _get(locate(file.uri), access, (start, min(start + length, file.size)))
    if version != file.version:
        raise UnreadableTable(CHANGED)
    return content


class _Object(io.RawIOBase):
    """One version of an object, fetched by ranges that grow for as long as it is read in order."""

    def __init__(self, file: DataFile, access: Access) -> None:
        self._file, self._access = file, access
        self._position = self._start = 0
        self._fetched = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = (0, self._position, self._file.size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        end = self._start + len(self._fetched)
        if self._file.size <= SMALL_BYTES and not self._fetched:
            self._fetch(0, SMALL_BYTES)
        elif not self._start <= self._position < end:
            ahead = min(2 * len(self._fetched), _LONGEST_RANGE) if self._position == end else 0
            self._fetch(self._position, max(len(buffer), ahead, _SHORTEST_RANGE))
        data = self._fetched[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, start: int, length: int) -> None:
        self._start, self._fetched = start, read_range(self._file, self._access, start, length)


def _version(entry: _Entry) -> str:
    return (entry["e_tag"] or str(entry["last_modified"])).strip('"')


@contextmanager
def _causes(failure: type[JoinsError], prefix: str) -> Iterator[None]:
    try:
        yield
    except JoinsError:
        raise
    except Exception as error:
        cause = refusal(error)
        if cause == MISSING and failure is not UnreadableTable:
            raise NotThere(f"{prefix}it does not exist") from None
        unknown = f"the request failed ({type(error).__name__}); check the endpoint and the credentials"
        raise failure(prefix + (cause or unknown)) from None
