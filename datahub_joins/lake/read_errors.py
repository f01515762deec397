"""Libraries' errors quote rows, so none is passed on: only its kind, in our own words."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.storage.access import is_remote
from datahub_joins.storage.refusals import refusal

_LONGEST_MESSAGE = 2_000
# Each pattern is sought in an error's type and message, and the first that is found gives the cause.
_CAUSES = {
    r"^MemoryError|^ArrowMemoryError": "it does not fit in memory",
    r"^RecursionError": "it is nested too deeply",
    r"invalid peer certificate|certificate.verify.failed": "the store's certificate is not trusted",
    r"status code: 40[13]|lacked the necessary privileges|lacked valid authentication|^(Forbidden|Unauthorized)": (
        "access is denied; check the credentials and their permissions"
    ),
    r"status code: \d{3}|error (sending|performing) .*request|^\w*(Connection|Timeout)\w*:": (
        "a request to the store failed; check the endpoint and the credentials"
    ),
    r"object at location .* not found|^FileNotFoundError|no such file": "a file is missing",
    r"\bencrypted\b|decrypt": "it is encrypted",
    r"unrecognized codec|codec .*(install|not built)": "it is compressed with a codec that is not installed",
    r"exceeded size limit|^ArrowCapacityError": "it is past a size limit of the {format} library",
    r"^\w*NotImplemented|^DeltaProtocolError|unsupported|not (yet )?(supported|implemented|recognized)|format.version"
    r"|(unhandled|unrecognized) \w* ?type|unknown type:": (
        "it uses a feature, version or type that the installed {format} library does not support"
    ),
    r"^(EOFError|BadZipFile|BadGzipFile|ZipError|XmlError|JSONDecodeError|UnicodeDecodeError)|corrupt|truncated"
    r"|magic bytes|file size (is|too small)|postscript|not an ORC file|deserialize thrift|checksum|sync marker"
    r"|invalid (utf-?8|json)|json error|unexpected end|cannot detect file format|decompress"
    r"|cannot read header|failed to parse|bad (read|StripeFooter)|malformed|but only read|unknown compression type": (
        "it is truncated, damaged or not {format} ({kind})"
    ),
}


@contextmanager
def reading(format: str, file: str = "") -> Iterator[None]:
    """Turn any fault into UnreadableTable. `file` says which of a table's files is being read."""
    try:
        yield
    except BaseException as error:
        # The Rust libraries panic on some damaged files, and a panic is not an Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = _cause(error, format)
        raise UnreadableTable(f"{file}: {cause}" if file else cause) from None


def _cause(error: BaseException, format: str) -> str:
    """A file is called damaged only where the library says so."""
    if isinstance(error, JoinsError):
        return str(error)
    if isinstance(error, OSError) and error.errno and type(error).__module__ == "builtins":
        return f"it cannot be read: {os.strerror(error.errno)}"
    if format == "delta" and (refused := refusal(error)):  # delta-rs makes its own requests to the store.
        return refused
    kind = type(error).__name__
    said = f"{kind}: {error}"[:_LONGEST_MESSAGE]
    known = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, said, re.IGNORECASE))
    return next(known, "the {format} reader failed on it ({kind})").format(format=format, kind=kind)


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
