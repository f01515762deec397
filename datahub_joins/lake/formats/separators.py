"""The separator of a delimited file, and where its rows of data start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.formats.headers import NO_NAMES, KnownNames
from datahub_joins.lake.formats.layout import SAMPLE_ROWS, Layout, find_layout, is_labels, stands_out
from datahub_joins.lake.formats.quotes import Quotes

# Rows have a limit of our own, whose error names it. This is the most that the csv module takes everywhere.
csv.field_size_limit(2**31 - 1)

_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_JUDGED_BYTES = 1_000
_NOT_DELIMITED = {
    re.compile(rb"(?i)\s*<(?:!doctype html|html|\?xml)"): "a web page or XML, not a table",
    re.compile(rb"version https://git-lfs"): "a Git LFS pointer, not a table",
    re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:'): "JSON; give it the extension .json",
    re.compile(rb"PAR1[\x15\x19]"): "Parquet; give it the extension .parquet",
    re.compile(rb"[^\r\n]*\0"): "binary, or UTF-16 without a byte-order mark; save it as UTF-8",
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


def find_dialect(head: bytes, usual: str, known: KnownNames = NO_NAMES) -> Dialect | None:
    """Judge from the start of a file. `usual` is the separator that its extension implies."""
    lines = [line[0] for line in islice(_LINE.finditer(head), SAMPLE_ROWS)]
    if b"".join(lines).count(b'"') % 2 or not any(line.strip(b",;\t \r\n") for line in lines):
        lines = [line[0] for line in islice(_LINE.finditer(head), 50 * SAMPLE_ROWS)]
    for start, kind in _NOT_DELIMITED.items():
        if start.match(head, 0, _JUDGED_BYTES):
            raise UnreadableTable(f"it is {kind}")
    sample = b"".join(lines).decode()
    samples = {mark: _mended(lines, mark) or sample for mark in usual + ",;\t|" if mark in sample}
    found = [_Trial.of(text, mark) for mark, text in samples.items()]
    trials = [trial for trial in found if trial and trial.is_table()]
    best = max(trials, key=_Trial.score) if len(trials) > 1 else next(iter(trials), None)
    if best is None:
        rows = [[usual.join(row)] for row in islice(parse(sample, usual, False), SAMPLE_ROWS)]
        if (layout := find_layout(rows)) is None:
            return None
        best = _Trial(usual, False, rows, layout)
    if any(known) and not any(best.layout.header):
        best = best._replace(layout=find_layout(best.rows, known) or best.layout)
    reader = csv.reader(
        io.StringIO(samples.get(best.separator, sample).replace("\0", " "), newline=""),
        delimiter=best.separator,
        skipinitialspace=best.spaced,
    )
    for _ in islice(reader, best.layout.start):
        pass
    last = lines[max(reader.line_num - 1, 0)]
    newline = last[len(last.rstrip(b"\r\n")) :] or b"\n"
    return Dialect(best.separator, best.spaced, newline, best.layout, b"".join(lines[: reader.line_num]))


def _mended(lines: list[bytes], separator: str) -> str | None:
    """The text with its stray quotes escaped, if it has any that would swallow rows."""
    if not any(line.count(b'"') % 2 for line in lines):
        return None
    ((width, _),) = Counter(line.count(separator.encode()) + 1 for line in lines).most_common(1)
    mended = Quotes(separator, False, width).mend(b"".join(lines), final=True)
    return (mended.data + mended.rest).decode() if width > 1 else None


class _Trial(NamedTuple):
    separator: str
    spaced: bool
    rows: list[list[str]]
    layout: Layout

    @classmethod
    def of(cls, sample: str, separator: str, spaced: bool = False) -> "_Trial | None":
        most = SAMPLE_ROWS if sample.count("\n") <= SAMPLE_ROWS else None
        rows = list(islice(parse(sample, separator, spaced), most))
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
        doubts = 0.3 * bool(self.layout.titles) + 0.2 * stray_quotes
        return even + split + headed + 0.5 * typed - doubts, width
