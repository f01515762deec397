"""Whole rows, cut from a delimited file's stream of text."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import limits
from datahub_joins.lake.formats.quotes import Quotes
from datahub_joins.lake.formats.separators import Dialect


class Block(NamedTuple):
    """Whole rows."""

    data: bytes
    standard: bool
    """Whether the file's quotes and line ends follow RFC 4180 here, so that all parsers read the same rows."""
    stray: int = 0
    """The rows that have a stray quote."""
    doubtful: int = 0
    """The rows of several lines, each of which could be a row too."""


def whole_rows(blocks: Iterable[bytes], dialect: Dialect) -> Iterator[Block]:
    """Cut a stream into blocks that start and end outside quotes. The last block is the last piece's rows."""
    pending, tried = b"", 0
    pieces = iter(blocks)
    piece = next(pieces, b"")
    for following in pieces:
        pending, piece = pending + piece, following
        limits.check_record(len(pending) - 2 * limits.MB, "a quote may be left open")
        if len(pending) < 2 * tried:  # Checking a huge cell again for every piece would be quadratic.
            continue
        end = pending.rfind(b"\n") + 1 or pending.rfind(b"\r", 0, -1) + 1
        block, left = _leading_rows(pending[:end], dialect)
        pending, tried = pending[end - left :], 0 if block.data else len(pending)
        if block.data:
            yield block
    block, left = _leading_rows(pending + piece, dialect, final=True)
    if left:
        raise UnreadableTable("a quote is left open, or it is truncated inside a quoted cell")
    yield block


def closed(data: bytes, dialect: Dialect) -> Block | None:
    """The block, unless it ends inside a quoted cell."""
    block, left = _leading_rows(data, dialect)
    return None if left else block


def _leading_rows(data: bytes, dialect: Dialect, final: bool = False) -> tuple[Block, int]:
    """The rows before any whose quote is still open at the end, and the count of bytes that are left."""
    if b'"' not in data:
        if dialect.newline == b"\r\n":
            return Block(data, data.count(b"\r") == data.count(b"\n") == data.count(b"\r\n")), 0
        return Block(data, (b"\r" if dialect.newline == b"\n" else b"\n") not in data), 0
    form = dialect.separator, dialect.newline, dialect.spaced
    # Quotes that enclose no line end or tab cannot have swallowed a row, and most files have no others.
    if _matches(data, _grammar(*form, unquoted="\r\n\t")):
        return Block(data, True), 0
    # Spark and MySQL escape a quote with a backslash. A closing quote is tried for a cell that is cut short.
    readings = [data, data.replace(b'\\"', b'""')] if b'\\"' in data else [data]
    grammar = _grammar(*form)
    paired = next((text for end in (b"", b'"') for text in readings if _matches(text + end, grammar)), None)
    quotes = Quotes(dialect.separator, dialect.spaced, len(dialect.layout.header))
    rows, rest, stray, doubtful = quotes.mend(paired or data, final=final, paired=bool(paired))
    return Block(rows, paired is data and not stray, stray, doubtful), len(rest)


@cache
def _grammar(separator: str, newline: bytes, spaced: bool, unquoted: str = "") -> str:
    """RFC 4180, in which no quoted cell holds any of the characters in `unquoted`."""
    mark, padding = re.escape(separator), " *" if spaced else ""
    cell = f'(?:{padding}"(?:[^"{unquoted}]|"")*"|[^"{mark}\r\n]*)'
    return f"^{cell}(?:(?:{mark}|{newline.decode()}){cell})*$"


def _matches(data: bytes, pattern: str) -> bool:
    # Arrow's RE2 takes linear time and no stack, which Python's re does not.
    ends = pa.py_buffer(bytes(4) + len(data).to_bytes(4, "little"))
    value = pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(data)])
    return pc.match_substring_regex(value, pattern)[0].as_py()
