"""The separator of a delimited file, and whole rows cut from its stream of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import limits
from datahub_joins.lake.formats.layout import SAMPLE_ROWS, Layout, find_layout, is_labels, stands_out

csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))

_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_NOT_TABLES = {
    (b"<!doctype html", b"<html", b"<?xml"): "a web page or XML",
    (b"version https://git-lfs",): "a Git LFS pointer",
}


class Dialect(NamedTuple):
    separator: str
    spaced: bool
    """Whether a space follows each separator."""
    newline: bytes
    layout: Layout
    top: bytes
    """Everything above the first row of data."""


def parse(text: str, separator: str, spaced: bool) -> Iterator[list[str]]:
    # Before Python 3.11 the csv module refuses NUL. A lone surrogate cannot be in decoded text.
    if "\0" not in text:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=spaced)
    rows = parse(text.replace("\0", "\ud800"), separator, spaced)
    return ([cell.replace("\ud800", "\0") for cell in row] for row in rows)


def find_dialect(head: bytes, usual: str) -> Dialect | None:
    """Judge from the start of a file. `usual` is the separator that its extension implies."""
    lines = [line[0] for line in islice(_LINE.finditer(head), SAMPLE_ROWS)]
    if b"".join(lines).count(b'"') % 2 or not any(line.strip(b",;\t \r\n") for line in lines):
        lines = [line[0] for line in islice(_LINE.finditer(head), 50 * SAMPLE_ROWS)]
    if lines and b"\0" in lines[0]:
        raise UnreadableTable("it is binary, or UTF-16 without a byte-order mark; save it as UTF-8")
    for start, cause in _NOT_TABLES.items():
        if head[:100].lstrip().lower().startswith(start):
            raise UnreadableTable(f"it is {cause}, not a table")
    sample = b"".join(lines).decode()
    found = [_Trial.of(sample, mark) for mark in dict.fromkeys(usual + ",;\t|") if mark in sample]
    trials = [trial for trial in found if trial and trial.is_table()]
    best = max(trials, key=_Trial.score) if len(trials) > 1 else next(iter(trials), None)
    if best is None:
        rows = [[usual.join(row)] for row in islice(parse(sample, usual, False), SAMPLE_ROWS)]
        if (layout := find_layout(rows)) is None:
            return None
        best = _Trial(usual, False, rows, layout)
    reader = csv.reader(
        (line.decode().replace("\0", "") for line in lines),
        delimiter=best.separator,
        skipinitialspace=best.spaced,
    )
    for _ in islice(reader, best.layout.start):
        pass
    last = lines[max(reader.line_num - 1, 0)]
    newline = last[len(last.rstrip(b"\r\n")) :] or b"\n"
    return Dialect(best.separator, best.spaced, newline, best.layout, b"".join(lines[: reader.line_num]))


class _Trial(NamedTuple):
    separator: str
    spaced: bool
    rows: list[list[str]]
    layout: Layout

    @classmethod
    def of(cls, sample: str, separator: str, spaced: bool = False) -> "_Trial | None":
        rows = list(
            islice(
                parse(sample, separator, spaced), SAMPLE_ROWS if sample.count("\n") <= SAMPLE_ROWS else None
            )
        )
        if max(map(len, rows), default=0) < 2 or (layout := find_layout(rows)) is None:
            return None
        first = rows[layout.titles]
        if not spaced and len(first) > 1 and all(cell.startswith(" ") for cell in first[1:]):
            return cls.of(sample, separator, spaced=True)
        return cls(separator, spaced, rows, layout)

    def _widths(self) -> list[int]:
        return [len(row) for row in self.rows[self.layout.titles :] if row]

    def is_table(self) -> bool:
        """False for one column in which some values happen to hold the separator."""
        if len(self.layout.header) < 2:
            return False
        headed = self.layout.start > self.layout.titles
        if headed and not self.layout.titles:
            return True
        widths = self._widths()
        above = [row for row in self.rows[: self.layout.titles] if row]
        if not headed and len(above) == 1 and " " not in above[0][0] and len(above[0]) == 1:
            return False  # One header over values such as 1,5.
        return len(widths) > bool(above) and sum(width > 1 for width in widths) >= 0.8 * len(widths)

    def score(self) -> tuple[float, int]:
        widths = self._widths()
        width = len(self.layout.header)
        even = Counter(widths)[width] / len(widths)
        split = sum(each > 1 for each in widths) / len(widths)
        headed = self.layout.start > self.layout.titles and is_labels(self.layout.header)
        stray_quotes = any('"' in cell for row in self.rows[:5] for cell in row)
        typed = headed and stands_out(self.layout.header, self.rows[self.layout.start :])
        return even + split + headed + 0.5 * typed - 0.3 * bool(
            self.layout.titles
        ) - 0.2 * stray_quotes, width


class Block(NamedTuple):
    """Whole rows."""

    data: bytes
    standard: bool
    """Whether quotes and line ends follow RFC 4180, on which all parsers agree."""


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
        for end in _row_ends(pending):
            if block := closed(pending[:end], dialect):
                yield block
                pending, tried = pending[end:], 0
                break
        else:
            tried = len(pending)
    if (block := closed(pending + piece, dialect)) is None:
        raise UnreadableTable("a quote is left open, or it is truncated inside a quoted cell")
    yield block


def _row_ends(data: bytes) -> Iterator[int]:
    """The last line end, then the last one before the quote that it might be inside."""
    end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
    if not end:
        return
    yield end
    mark, quotes = data[end - 1 : end], 0
    while start := data.rfind(mark, 0, end - 1) + 1:
        quotes += data.count(b'"', start, end)
        end = start
        if quotes % 2:
            yield end
            return


def closed(data: bytes, dialect: Dialect) -> Block | None:
    """The block, unless it ends inside a quoted cell."""
    if b'"' not in data:
        if dialect.newline == b"\r\n":
            return Block(data, data.count(b"\r") == data.count(b"\n") == data.count(b"\r\n"))
        return Block(data, (b"\r" if dialect.newline == b"\n" else b"\n") not in data)
    standard, lenient = _grammars(dialect.separator, dialect.newline, dialect.spaced)
    if _matches(data, standard):
        return Block(data, True)
    if b'\\"' in data and _matches(unescaped := data.replace(b'\\"', b'""'), standard):
        return Block(unescaped, False)  # Spark and MySQL escape a quote with a backslash.
    return Block(data, False) if _matches(data, lenient) else None


@cache
def _grammars(separator: str, newline: bytes, spaced: bool) -> tuple[str, str]:
    mark, end = re.escape(separator), newline.decode()
    padding = " *" if spaced else ""
    quoted = f'{padding}"(?:[^"]|"")*"'
    cell = f'(?:{quoted}|[^"{mark}\r\n]*)'
    rest = f'(?:[^"{mark}\r\n][^{mark}\r\n]*)?'
    # A stray quote is harmless on one line. Across lines it would swallow the rows between two of them.
    loose = f'(?:{quoted} *|{padding}"(?:[^"\r\n]|"")*"{rest}|{rest})'
    return f"^{cell}(?:(?:{mark}|{end}){cell})*$", f"^{loose}(?:[{mark}\r\n]{loose})*$"


def _matches(data: bytes, pattern: str) -> bool:
    # Arrow's RE2 takes linear time and no stack, which Python's re does not.
    ends = pa.py_buffer(bytes(4) + len(data).to_bytes(4, "little"))
    value = pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(data)])
    return pc.match_substring_regex(value, pattern)[0].as_py()
