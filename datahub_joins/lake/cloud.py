"""Listing and reading the objects of a cloud store."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake.buckets import bucket_of, locate
from datahub_joins.lake.limits import MB
from datahub_joins.lake.stores import CHANGED, Access, NotThere
from datahub_joins.records.tables import DataFile

_SHORTEST_RANGE = MB // 16
_LONGEST_RANGE = 16 * MB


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
        store = bucket_of(at, access).store
        found = [entry for page in store.list(at.key or None, chunk_size=1000) for entry in page]
        # Consoles and Hadoop leave an empty object for each folder.
        folders = {entry["path"].rpartition("/")[0] for entry in found} | {at.key}
        files = [entry for entry in found if entry["size"] or entry["path"] not in folders]
        if at.key and not found:
            files = [store.head(at.key)]
    return [DataFile(f"{base}/{f['path']}", f["size"], _version(f)) for f in files]


def read_whole(uri: str, access: Access) -> bytes:
    at = locate(uri)
    with _causes(UnreadableTable, ""):
        return bytes(bucket_of(at, access).store.get(at.key).bytes())


def open_file(file: DataFile, access: Access) -> BinaryIO:
    return io.BufferedReader(_Object(file, access))


class _Object(io.RawIOBase):
    """One version of an object, fetched by ranges that grow for as long as it is read in order."""

    def __init__(self, file: DataFile, access: Access) -> None:
        self._file, self._access, self._at = file, access, locate(file.uri)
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
        if self._file.size <= MB and not self._fetched:
            self._fetch(0, MB)
        elif not self._start <= self._position < end:
            ahead = min(2 * len(self._fetched), _LONGEST_RANGE) if self._position == end else 0
            self._fetch(self._position, max(len(buffer), ahead, _SHORTEST_RANGE))
        data = self._fetched[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, start: int, length: int) -> None:
        with _causes(UnreadableTable, ""):
            span = (start, min(start + length, self._file.size))
            reply = bucket_of(self._at, self._access).store.get(self._at.key, options={"range": span})
            if _version(reply.meta) != self._file.version:
                raise UnreadableTable(CHANGED)
            self._start, self._fetched = start, memoryview(reply.bytes())


def _version(entry: Mapping[str, Any]) -> str:
    return (entry["e_tag"] or str(entry["last_modified"])).strip('"')


@contextmanager
def _causes(failure: type[JoinsError], prefix: str) -> Iterator[None]:
    """The libraries' own messages can hold signed URLs, so only the kind of fault is passed on."""
    try:
        yield
    except JoinsError:
        raise
    except Exception as error:
        status = re.search(r"status code: (\d{3})", str(error))
        code = status[1] if status else ""
        if isinstance(error, FileNotFoundError) or code == "404":
            if failure is not UnreadableTable:
                raise NotThere(f"{prefix}it does not exist") from None
            cause = "a file is missing"
        elif type(error).__name__ in ("PermissionDeniedError", "UnauthenticatedError") or code in (
            "401",
            "403",
        ):
            cause = "access is denied; check the credentials and their permissions"
        elif code in ("429", "503"):
            cause = f"the store kept throttling requests (HTTP {code})"
        elif code == "416":
            cause = CHANGED
        elif code:
            cause = f"the store answered HTTP {code}"
        else:
            cause = f"the request failed ({type(error).__name__}); check the endpoint and the credentials"
        raise failure(prefix + cause) from None
