"""Temporary folders and half-written files. They can hold cell values, so a later run removes what a kill left."""

import contextlib
import functools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

_PREFIX = ".datahub-joins-scratch-"


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder, by default in the system's temporary one. A lock beside it shows that it is in use."""
    parent = parent or Path(tempfile.gettempdir())
    _remove_abandoned_once(parent)
    folder = parent / f"{_PREFIX}{uuid.uuid4().hex}"
    with _owning(folder):
        folder.mkdir(mode=0o700)
        yield folder


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file's new content. Readers see the old file or the new one, which only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        draft = folder / path.name
        draft.touch(mode=0o600)
        yield draft
        os.replace(draft, path)


def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders whose process has ended. The system releases a dead process's locks."""
    for folder in parent.glob(f"{_PREFIX}*[0-9a-f]"):
        with contextlib.suppress(OSError), _owning(folder):  # It fails if it is in use, or another user's.
            pass


_remove_abandoned_once = functools.cache(remove_abandoned)


@contextlib.contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, and remove both at the end."""
    lock = folder.with_name(f"{folder.name}.lock")
    held = FileLock(lock, mode=0o600, blocking=False, thread_local=False)
    held.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        held.release()
        with contextlib.suppress(OSError):
            lock.unlink()
