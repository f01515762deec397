"""Tell the quotes that enclose a cell from stray ones, which are part of its text.

Many programs write cells as they are. A cell that starts with a quote then seems to run on to the next quote,
such as an inch mark, and would swallow every row between the two.
"""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

_LINES_JUDGED = 100
_LINES_NEARBY = 20
_ROW_SHARE = 0.8
"""Lines are rows if this share of their cells is what a row would have there."""
_MANY_SEPARATORS = 8
_TRAITS = [re.compile(pattern) for pattern in (rb"^ ", rb"\d", rb"[A-Za-z\x80-\xff]")]


class Mended(NamedTuple):
    data: bytes
    """Whole rows, in which each cell with a stray quote is quoted as it should have been."""
    rest: bytes
    """From the row whose quote is still open at the end."""
    stray: int
    """The lines that were changed."""
    doubtful: int
    """The rows kept whole although their lines could be rows too."""


class Quotes:
    """The quotes of a table that has `width` columns."""

    def __init__(self, separator: str, spaced: bool, width: int) -> None:
        self._separator, self._width = separator.encode(), width
        mark, padding = re.escape(self._separator), b" *" if spaced else b""
        text, ends = rb"[^%b\r\n]*" % mark, rb" *(?:[%b\r\n]|\Z)" % mark
        quoted = padding + rb'"([^"]*(?:""[^"]*)*)" *'
        # No text fits two of a cell's forms, so that a failing match does not try them in every combination.
        run_on = padding + rb'"[^"\r\n]*(?:""[^"\r\n]*)*"(?!"|%b)%b' % (ends, text)
        cell = rb'(?:%b|%b|(?!%b")%b)' % (quoted, run_on, padding, text)
        self._row = re.compile(rb"%b(?:%b%b)*(?=[\r\n]|\Z)" % (cell, mark, cell))
        self._cell = re.compile(rb"(?:%b|%b(%b))%b" % (quoted, padding, text, mark))

    def mend(self, data: bytes, *, final: bool, paired: bool = False) -> Mended:
        """`final` says that no more text follows, and `paired` that each quote is where RFC 4180 allows one."""
        lines = data.splitlines(keepends=True)
        starts = [0, *accumulate(map(len, lines))]
        closed = data + b'"'
        stray: list[int] = []
        unsure: list[range] = []
        writer_quotes, doubtful, following, end = False, 0, 0, len(lines)
        for number, line in enumerate(lines):
            if number < following or not (quotes := line.count(b'"')):
                continue
            if paired and quotes % 2 == 0 and self._separator != b"\t":
                writer_quotes = writer_quotes or line.count(self._separator) >= self._width
                continue
            row = self._row.match(data, starts[number])
            if row is None:
                at_end = self._row.match(closed, starts[number]) is not None
                if not self._is_never_closed(lines, number, at_end, final, writer_quotes):
                    end = number
                    break
                stray.append(number)
                continue
            span = range(number, number + len(row[0].splitlines()))
            following = span.stop
            if len(span) == 1:
                writer_quotes = writer_quotes or line.count(self._separator) >= self._width
                if self._has_stray_pair(line):
                    stray.append(number)
                continue
            many = self._is_long(len(span))
            if not self._are_rows(lines, span.start, span.stop):
                writer_quotes = True
                is_prose = not many and self._separator + b" " in row[0]
                doubtful += not is_prose and bool(self._full_rows(lines[span.start : span.stop]))
            elif many:
                stray += span
            else:
                unsure.append(span)
        if not writer_quotes and self._width > 1:
            stray, unsure = stray + [number for span in unsure for number in span], []
        stray = [number for number in stray if b'"' in lines[number]]
        for number in stray:
            lines[number] = self._quoted(lines[number])
        return Mended(b"".join(lines[:end]), data[starts[end] :], len(stray), doubtful + len(unsure))

    def _is_never_closed(
        self, lines: Sequence[bytes], number: int, at_end: bool, final: bool, writer_quotes: bool
    ) -> bool:
        """Whether a quote with no partner is stray. If it is open `at_end`, its cell may instead be cut short."""
        cells, left = self._cells(lines[number]), len(lines) - number
        if not at_end:
            return len(cells) == self._width or self._are_rows(lines, number, len(lines))
        if not final and (left < _LINES_JUDGED or self._width == 1):
            return False
        if final and self._is_long(left):
            return bool(self._full_rows(lines[number : number + _LINES_JUDGED]))
        if left > 1:
            return self._are_rows(lines, number, len(lines)) and not (writer_quotes and self._width == 1)
        is_whole = lines[number].endswith((b"\n", b"\r")) or not cells[-1].startswith(b'"')
        return len(cells) == self._width and is_whole and not writer_quotes

    def _is_long(self, lines: int) -> bool:
        """Whether so many lines could hardly all have the table's width by chance."""
        return (lines - 1) * (self._width - 1) >= _MANY_SEPARATORS

    def _has_stray_pair(self, line: bytes) -> bool:
        """Whether a line is a whole row only with its quotes as text, as is one with `"Jaws" poster`."""
        cells = self._cell.findall(line.rstrip(b"\r\n") + self._separator)
        as_text = len(cells) != self._width or any(bare.startswith(b'"') for _, bare in cells)
        return as_text and len(self._cells(line)) == self._width

    def _full_rows(self, lines: Sequence[bytes]) -> list[list[bytes]]:
        """The cells of these lines, if nearly all are as wide as the table."""
        if len(self._cells(lines[0])) > self._width:
            return []
        lines = [line for line in lines[:_LINES_JUDGED] if line.strip()]
        wide = [line for line in lines if line.count(self._separator) >= self._width - 1]
        rows = [cells for cells in map(self._cells, wide) if len(cells) == self._width]
        return rows if len(rows) >= _ROW_SHARE * len(lines) else []

    def _are_rows(self, lines: Sequence[bytes], start: int, stop: int) -> bool:
        """Whether these lines are as wide as the table, with cells like those of the rows around them."""
        if not (rows := self._full_rows(lines[start : min(stop, start + _LINES_JUDGED)])):
            return False
        if self._separator == b"\t" and len(rows) > _MANY_SEPARATORS:
            return True
        nearby = [*lines[max(start - _LINES_NEARBY, 0) : start], *lines[stop : stop + _LINES_NEARBY]]
        first = self._cells(lines[start])
        known = [first, *(self._cells(line) for line in nearby if line.count(b'"') % 2 == 0)]
        if self._is_long(len(rows)):  # The cell with the quote may be unlike the rest of its column.
            pairs = zip(first, rows[1], strict=False)
            known.append([below.strip() if cell.startswith(b'"') else cell for cell, below in pairs])
        usual = {kind for cells in known if len(cells) == self._width for kind in _kinds(cells)}
        alike = [kind in usual for cells in rows[1:] for kind in _kinds(cells)]
        return sum(alike) >= _ROW_SHARE * len(alike)

    def _cells(self, line: bytes) -> list[bytes]:
        """The cells of a line that is a row by itself. A quote that encloses no whole cell is text."""
        line = line.rstrip(b"\r\n")
        found = self._cell.findall(line + self._separator)
        cells = [bare or quoted.replace(b'""', b'"') for quoted, bare in found]
        if len(cells) < self._width and self._separator == b"\t":  # A cell hardly ever holds a tab.
            cells = line.split(b"\t")
        return cells[:-1] if cells[self._width :] == [b""] else cells

    def _quoted(self, line: bytes) -> bytes:
        cells = (b'"%b"' % cell.replace(b'"', b'""') for cell in self._cells(line))
        return self._separator.join(cells) + line[len(line.rstrip(b"\r\n")) :]


def _kinds(cells: Sequence[bytes]) -> list[tuple[int, ...]]:
    """For each cell, its column and whether it has a leading space, a digit and a letter."""
    return [(column, *(bool(trait.search(cell)) for trait in _TRAITS)) for column, cell in enumerate(cells)]
