"""Where files are, and how to list and open them. Cloud stores are in `cloud`, imported on first use."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.records.tables import DataFile

if TYPE_CHECKING:
    import fsspec

CHANGED = "it changed while it was being read; the next run will read it again"


class NotThere(JoinsError):
    """The store answers, and has nothing at that place."""


@dataclass(frozen=True)
class Access:
    """Options for each kind of store (`s3`, `gs`, `az`, `iceberg`). They hold secrets: never store them."""

    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)


def is_remote(uri: str) -> bool:
    return "://" in uri and not uri.startswith("file://")


def absolute(uri: str) -> str:
    """An absolute path, or a URI without a final slash."""
    uri = os.fspath(uri)
    if is_remote(uri):
        return uri.rstrip("/")
    path = uri.removeprefix("file:") if uri.startswith("file:/") else os.path.expanduser(uri)
    return os.path.abspath("/" + path.lstrip("/") if path.startswith("//") else path).replace(os.sep, "/")


def filesystem(uri: str, access: Access = Access()) -> tuple["fsspec.AbstractFileSystem", str]:
    """The fsspec filesystem that holds `uri`, and the path to give it."""
    uri = absolute(uri)
    if is_remote(uri):
        from datahub_joins.storage import objects as cloud

        return cloud.filesystem(uri, access)
    from fsspec.implementations.local import LocalFileSystem

    return LocalFileSystem(), uri


def list_files(
    uri: str, access: Access = Access(), *, denied: Callable[[str], None] | None = None
) -> list[DataFile]:
    """The file at `uri`, or every file under it, in order.

    A local folder that cannot be listed is given to `denied`; without it, that is an error.
    """
    uri = absolute(uri)
    if is_remote(uri):
        from datahub_joins.storage import objects as cloud

        files = cloud.list_files(uri, access)
    else:
        try:
            status = os.stat(uri)
            folder = stat.S_ISDIR(status.st_mode)
            files = list(_walk(uri, frozenset(), denied)) if folder else [_local_file(uri, status)]
        except (FileNotFoundError, NotADirectoryError):
            raise NotThere(f"{uri} does not exist") from None
        except OSError as error:
            raise JoinsError(f"{error.filename} cannot be listed: {error.strerror}") from None
    return sorted(files, key=lambda file: file.uri)


def files_if_any(uri: str, access: Access) -> list[DataFile]:
    try:
        return list_files(uri, access)
    except NotThere:
        return []


def is_gone(uri: str, access: Access) -> bool:
    """Whether the store says that no data is there. A store that does not answer says no such thing."""
    try:
        files = files_if_any(uri, access)
    except JoinsError:
        return False
    # A job that deletes a table's parts often leaves its `_SUCCESS` and checksums.
    return all(
        file.uri != uri and file.uri.rpartition("/")[2].startswith(("_SUCCESS", ".")) for file in files
    )


def _walk(folder: str, above: frozenset[str], denied: Callable[[str], None] | None) -> Iterator[DataFile]:
    real = os.path.realpath(folder)
    if real in above:  # A link back to a folder above.
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            path = f"{folder.rstrip('/')}/{entry.name}"
            try:
                if entry.is_file():
                    yield _local_file(path, entry.stat())
                elif entry.is_dir() and not entry.name.startswith("."):
                    yield from _walk(path, above | {real}, denied)
            except FileNotFoundError:
                continue  # Removed since the folder was listed.
            except OSError:
                if denied is None:
                    raise
                denied(path)


def _local_file(path: str, status: os.stat_result) -> DataFile:
    """Archives and `cp -p` set the modification time, but no program can set the inode's change time.

    The inode's number is left out, since it differs between machines that mount the same folder.
    """
    modified, changed = status.st_mtime_ns, status.st_ctime_ns
    # On Windows, `st_ctime` is the time of creation.
    version = str(modified) if changed == modified or os.name == "nt" else f"{modified}-{changed}"
    return DataFile(path, status.st_size, version)


@contextmanager
def open_file(file: DataFile, access: Access) -> Iterator[BinaryIO]:
    """Open the listed version of a file. If it changes, that is reported in place of any other fault."""
    if is_remote(file.uri):
        from datahub_joins.storage import objects as cloud

        with cloud.open_file(file, access) as remote:
            yield remote
        return
    try:
        stream = open(file.uri, "rb")  # noqa: SIM115
    except FileNotFoundError:
        raise UnreadableTable("it was removed after it was listed") from None
    except OSError as error:
        raise UnreadableTable(f"it cannot be opened: {error.strerror}") from None

    def check() -> None:
        if _local_file(file.uri, os.fstat(stream.fileno())) != file:
            raise UnreadableTable(CHANGED) from None

    with stream:
        check()
        try:
            yield stream
        except Exception:
            check()
            raise
        check()
