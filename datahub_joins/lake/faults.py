"""Libraries' errors quote rows, so none is passed on: only its kind, in our own words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake.stores import is_remote


@contextmanager
def reading(format: str, file: str = "") -> Iterator[None]:
    """Turn any fault into UnreadableTable. `file` says which of a table's files is being read."""
    try:
        yield
    except BaseException as error:
        # The Rust libraries panic on some damaged files, and a panic is not an Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, JoinsError):
            cause = str(error)
        elif isinstance(error, MemoryError):
            cause = "it does not fit in memory"
        elif isinstance(error, OSError) and error.errno:
            cause = f"it cannot be read: {os.strerror(error.errno)}"
        else:
            cause = f"it is truncated, damaged or not {format} ({type(error).__name__})"
        raise UnreadableTable(f"{file}: {cause}" if file else cause) from None


@contextmanager
def reaching(failure: str, location: str) -> Iterator[None]:
    """For our own files. A cloud store's errors are not OSErrors, and their messages can hold signed URLs."""
    try:
        yield
    except JoinsError:
        raise
    except Exception as error:
        cause = type(error).__name__ if is_remote(location) else error
        raise JoinsError(f"{failure} {location}: {cause}") from None
