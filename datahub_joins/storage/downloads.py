"""Local copies of a cloud store's objects, which last for one run.

A request takes far longer than reading a small file. So the objects that a piece of work will read whole are
requested together, and each is fetched once for listing, profiling and measuring, in whichever process.
"""

import functools
import hashlib
import os
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from datahub_joins.records.tables import DataFile
from datahub_joins.storage.access import Access, is_remote
from datahub_joins.storage.latency import PARALLEL_REQUESTS, SMALL_BYTES

Item = TypeVar("Item")
Result = TypeVar("Result")

_RANGE_BYTES = 8 << 20
_KEPT_BYTES = 4 << 30
_PASSING_BYTES = 256 << 20
"""Once the folder is full, one piece of work may still fetch this much, which is deleted after it."""


class _Folder(NamedTuple):
    path: Path
    floor: int
    """The disk's free bytes at which the folder is full. Processes thus share one limit without talking."""

    def room(self) -> int:
        return shutil.disk_usage(self.path).free - self.floor

    def copy_of(self, file: DataFile) -> Path:
        return self.path / hashlib.sha256(repr((file.uri, file.size, file.version)).encode()).hexdigest()


class _Run:
    """What the threads of this process share, for as long as any of them is in `keeping_downloads`."""

    def __init__(self) -> None:
        self.lock, self.users, self.cleanup = threading.Lock(), 0, ExitStack()
        self.folder: _Folder | None = None
        self.asked: dict[DataFile | str, Future[Any]] = {}
        """The downloads, and the listings of folders, that were requested ahead."""

    def open_folder(self) -> _Folder | None:
        with self.lock:
            if self.users and not self.folder:
                from datahub_joins.scratch import scratch_folder

                path = self.cleanup.enter_context(scratch_folder())
                free = shutil.disk_usage(path).free
                self.folder = _Folder(path, free - min(free // 4, _KEPT_BYTES))
            return self.folder


_run = _Run()


@contextmanager
def keeping_downloads(folder: _Folder | None = None) -> Iterator[None]:
    """Copies stay until the outermost of these ends. A worker is given the `folder` of the run that it serves."""
    with _run.lock:
        _run.users += 1
        _run.folder = _run.folder or (folder if folder and os.access(folder.path, os.W_OK) else None)
    try:
        yield
    finally:
        with _run.lock:
            _run.users -= 1
            if not _run.users:
                _run.folder = None
                _run.cleanup.close()


def sharing_downloads(work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """The same work, for another process. On this machine, it uses this run's copies and adds to them."""
    return functools.partial(_serve, _run.open_folder(), work)


def _serve(folder: _Folder | None, work: Callable[[Item], Result], item: Item) -> Result:
    with keeping_downloads(folder):
        return work(item)


@contextmanager
def reading_ahead(reads: Iterable[Sequence[DataFile | str]], access: Access) -> Iterator[None]:
    """Request objects and the listings of folders, in order. Each table's come together, or not at all."""
    from datahub_joins.storage import objects

    with keeping_downloads(), ExitStack() as cleanup:
        folder, pool = _run.open_folder(), ThreadPoolExecutor(PARALLEL_REQUESTS)
        assert folder
        room = max(folder.room(), 0)
        try:
            for table in reads:
                due = [each for each in table if each not in _run.asked and not _is_copied(each, folder)]
                size = sum(each.size for each in due if isinstance(each, DataFile))
                if size > room + _PASSING_BYTES:
                    continue
                room -= size
                for each in due:
                    cleanup.callback(_run.asked.pop, each, None)
                    if isinstance(each, str):
                        _run.asked[each] = pool.submit(objects.list_files, each, access)
                        continue
                    _run.asked[each] = _request(each, access, folder, pool)
                    if room < 0:
                        cleanup.callback(folder.copy_of(each).unlink, missing_ok=True)
            yield
        finally:
            pool.shutdown(cancel_futures=True)


def _is_copied(wanted: DataFile | str, folder: _Folder) -> bool:
    return isinstance(wanted, DataFile) and (not wanted.size or folder.copy_of(wanted).exists())


def _request(file: DataFile, access: Access, folder: _Folder, pool: ThreadPoolExecutor) -> Future[None]:
    """A large object comes in several ranges at once. The task that waits for the others is queued after them."""
    draft = folder.path / uuid.uuid4().hex
    starts = range(_RANGE_BYTES, file.size, _RANGE_BYTES)
    rest = [pool.submit(_write_range, file, access, draft, start) for start in starts]
    return pool.submit(_download, file, access, draft, folder.copy_of(file), rest)


def _download(
    file: DataFile, access: Access, draft: Path, copy: Path, rest: Sequence[Future[None]] = ()
) -> None:
    with suppress(OSError):  # Without a copy, as on a full disk, the object is read from its store.
        _write_range(file, access, draft, 0)
        for each in rest:
            each.result()
        os.replace(draft, copy)


def _write_range(file: DataFile, access: Access, draft: Path, start: int) -> None:
    from datahub_joins.storage.objects import read_range

    content = read_range(file, access, start, _RANGE_BYTES)
    with open(draft, "r+b", opener=lambda path, flags: os.open(path, flags | os.O_CREAT, 0o600)) as stream:
        stream.seek(start)
        stream.write(content)


def open_copy(file: DataFile, access: Access) -> BinaryIO | None:
    """None if the object has no copy. Raises UnreadableTable if the store refused it."""
    if not (folder := _run.open_folder()):
        return None
    if download := _run.asked.get(file):
        with suppress(CancelledError):  # The thread that asked for it has stopped.
            download.result()
    elif file.size <= SMALL_BYTES and not _is_copied(file, folder) and folder.room() > 0:
        _download(file, access, folder.path / uuid.uuid4().hex, folder.copy_of(file))
    with suppress(FileNotFoundError):
        return folder.copy_of(file).open("rb")
    return None


def read_once(uri: str, access: Access) -> bytes:
    """An object that is never rewritten, so that its name is enough to know its copy by."""
    from datahub_joins.storage.objects import read_whole

    if not (folder := _run.open_folder()):
        return read_whole(uri, access)
    copy, draft = folder.copy_of(DataFile(uri, 0, "")), folder.path / uuid.uuid4().hex
    with suppress(FileNotFoundError):
        return copy.read_bytes()
    content = read_whole(uri, access)
    if len(content) < folder.room():
        with suppress(OSError):
            draft.touch(0o600)
            draft.write_bytes(content)
            os.replace(draft, copy)
    return content


def is_at_hand(file: DataFile) -> bool:
    """Whether opening the file makes no new request."""
    folder = _run.folder
    return not is_remote(file.uri) or file in _run.asked or bool(folder and _is_copied(file, folder))


def listed_ahead(uri: str) -> list[DataFile] | None:
    listing = _run.asked.get(uri)
    return listing.result() if listing else None
