"""List and open files. Cloud stores are in `objects`, which is imported on first use."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.records.tables import DataFile
from datahub_joins.storage.access import CHANGED, Access, NotThere, absolute, is_remote
from datahub_joins.storage.downloads import listed_ahead, open_copy
from datahub_joins.storage.refusals import refusal

if TYPE_CHECKING:
    import fsspec


def filesystem(uri: str, access: Access = Access()) -> tuple["fsspec.AbstractFileSystem", str]:
    """The fsspec filesystem that holds `uri`, and the path to give it."""
    uri = absolute(uri)
    if is_remote(uri):
        from datahub_joins.storage import objects

        return objects.filesystem(uri, access)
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
        from datahub_joins.storage import objects

        files = listed_ahead(uri) or objects.list_files(uri, access)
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


def path_below(folder: str, uri: str) -> str | None:
    """The way from `folder` down to `uri`, however each is spelled or linked. None if there is no such way."""
    for spell in (absolute, _resolved):
        above, below = (spell(each).rstrip("/") + "/" for each in (folder, uri))
        if below.startswith(above):
            return below[len(above) : -1]
    return None


def _resolved(uri: str) -> str:
    if not is_remote(uri):
        return absolute(os.path.realpath(absolute(uri)))
    if uri.startswith("iceberg://"):
        return uri
    from datahub_joins.storage.buckets import locate

    at = locate(uri)
    return f"{at.kind}://{at.account}@{at.bucket}/{at.key}"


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
        from datahub_joins.storage import objects

        with open_copy(file, access) or objects.open_file(file, access) as remote:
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


@contextmanager
def reaching(failure: str, location: str) -> Iterator[None]:
    """For our own files. A cloud store's errors are not OSErrors, and their messages can hold signed URLs."""
    try:
        yield
    except JoinsError:
        raise
    except Exception as error:
        cause = (refusal(error) or type(error).__name__) if is_remote(location) else error
        raise JoinsError(f"{failure} {location}: {cause}") from None
