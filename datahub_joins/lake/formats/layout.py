"""Where the table is in a grid of text that a person saved: under titles, above totals, or with no header."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from datahub_joins.lake.formats.headers import MISSING, NO_NAMES, KnownNames, Row, filled_cells, is_header
from datahub_joins.sources.name_evidence import PLAIN_NAME, is_name, is_number, is_period, name_odds

SAMPLE_ROWS = 40
FOOTER_SAMPLE_ROWS = 12
_DETAIL_ROWS = 10

_LOWER_NAME = re.compile(r"[a-z]\w*").fullmatch
_RULER = re.compile(r"-{2,}|={2,}").fullmatch
_UNIT = re.compile(r"[(\[].{1,12}[)\]]|[$€£¥%]|°[CF]|k?g|[kcm]?m|m?s|USD|EUR|GBP").fullmatch
_TOTAL = re.compile(
    r"(?:grand )?totals?:?|sum|summe|gesamt|totale|totaal|итого|合計|合计", re.IGNORECASE
).fullmatch
_FOOTNOTE = re.compile(r"(?:sources?|notes?)\s*:|```|\(\d+ rows?|\x1a$", re.IGNORECASE).match


class Layout(NamedTuple):
    header: list[str]
    """A cell for each column; all blank when the table has no header."""
    titles: int
    """Rows above the header."""
    start: int
    """The first row of data."""

    @property
    def notes(self) -> dict[str, int]:
        return {
            "title or empty rows skipped above the header": self.titles,
            "rows of units skipped below the header": int(self.start > self.titles + 1),
            "files with no header, whose columns were named by position": int(self.start == self.titles),
        }


def find_layout(rows: Sequence[Row], known: KnownNames = NO_NAMES) -> Layout | None:
    """Judge from a table's first rows. None if they are all empty."""
    filled = [(number, row) for number, row in enumerate(rows) if any(map(str.strip, row))]
    if not filled:
        return None
    grid = [row for _, row in filled]
    top = _header_position(grid) or _after_gap([number for number, _ in filled], grid) or _by_wording(grid)
    titles, first, body = filled[top][0], list(grid[top]), grid[top + 1 :]
    if not is_header(first, body, known):
        return Layout([""] * max(map(len, grid[top:])), titles, titles)
    if len(first) > 1 and body and all(len(row) == len(first) + 1 and row[-1] for row in body):
        # R's write.table gives its row names no header cell.
        row_names = len({row[0] for row in body}) == len(body)
        first = ["", *first] if row_names else [*first, ""]
    if (body and all(map(_RULER, body[0]))) or (len(body) > 2 and _is_units(body[0], body[1:])):
        return Layout(first, titles, filled[top + 1][0] + 1)
    return Layout(first, titles, titles + 1)


def _is_footer(row: Row, fullest: int, widest: int) -> bool:
    """Whether a table's last row is a total or a footnote."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if not cells or len(cells) >= fullest:
        return False
    if len(row) == 1 and widest > 2 and " " in cells[0]:
        return True
    return bool(_TOTAL(cells[0]) or (len(cells) == 1 and _FOOTNOTE(cells[0])))


def footer_length(rows: Sequence[Row]) -> int:
    """How many of a table's last rows are totals, footnotes and the empty rows among them."""
    fullest, widest = max(map(_filled, rows), default=0), max(map(len, rows), default=0)
    length = _closing_lines(rows) if widest > 1 else 0
    for count, row in enumerate(reversed(rows[: len(rows) - length]), length + 1):
        if _is_footer(row, fullest, widest):
            length = count
        elif _filled(row):
            break
    return length


def _closing_lines(rows: Sequence[Row]) -> int:
    """The length of the prose that reports put after an empty line: lines that hold no separator."""
    end = list(takewhile(lambda row: len(row) < 2, reversed(rows)))
    length = max((count for count, row in enumerate(end) if not _filled(row)), default=0)
    return length if any(" " in cell.strip() for row in end[:length] for cell in row) else 0


def is_labels(row: Row) -> bool:
    """Whether a row could be a header: it holds no numbers other than years."""
    return not any(is_number(cell) and not is_period(cell) for cell in row)


def stands_out(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row has a word above a column of numbers, as a header does."""
    return any(
        cell.lower() not in MISSING and not is_number(cell) and _is_numeric(body, column)
        for column, cell in enumerate(row)
    )


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _header_position(grid: Sequence[Row]) -> int:
    first = grid[0]
    if len(first) >= max(map(len, grid)) - 1 and len(first) > 2 and all(first[1:]) and first[0][:1] != "#":
        return 0
    counts = [_filled(row) for row in grid]
    lower = sorted(counts[len(counts) // 2 :])
    usual = lower[len(lower) // 2]
    if usual < 2:
        return 0
    for position, row in enumerate(grid[:-1]):
        below = grid[position + 1]
        if row[0].startswith("#") and (len(row) != len(below) or below[0].startswith("#")):
            continue
        if len(row) == 1 and len(grid[-1]) > 1:
            continue
        blank_corner = not row[0].strip() and counts[position] == len(row) - 1
        if counts[position] >= usual or blank_corner or not _header_follows(grid, counts, position, usual):
            return position
    return len(grid) - 1 if len(grid[0]) == 1 and is_labels(grid[-1]) else 0


def _after_gap(numbers: Sequence[int], grid: Sequence[Row]) -> int:
    """The position of a header that one run of empty rows parts from a few rows above it; else 0."""
    gaps = [position for position in range(1, len(grid)) if numbers[position] > numbers[position - 1] + 1]
    if len(gaps) != 1 or gaps[0] > _DETAIL_ROWS or gaps[0] == len(grid) - 1:
        return 0
    above, row, body = grid[: gaps[0]], grid[gaps[0]], grid[gaps[0] + 1 :]
    if not is_labels(row) or not is_header(row, body):
        return 0
    title = above[0][0].strip()
    thinner = title and max(map(_filled, above)) < _filled(row) == len(row)
    named = " " in title and all(map(_LOWER_NAME, row))
    return gaps[0] if thinner or named or stands_out(row, body) else 0


def _by_wording(grid: Sequence[Row]) -> int:
    """The position of the one row that reads as names, under a title as wide as the table; else 0."""
    title = grid[0]
    if not any(" " in cell.strip() for cell in title):
        return 0
    named = [
        at
        for at, row in enumerate(grid[: 2 * _DETAIL_ROWS])
        if at and len(row) > 1 and all(map(is_name, row))
    ]
    if len(named) != 1 or named[0] > min(_DETAIL_ROWS, len(grid) - 2):
        return 0
    row, body = grid[named[0]], grid[named[0] + 1 :]
    whole = _filled(row) == len(row) >= len(title)
    plainer = _wording(row) > _wording(title) + PLAIN_NAME
    return named[0] if whole and plainer and is_labels(row) and is_header(row, body) else 0


def _wording(row: Row) -> float:
    return sum(name_odds(cell) for cell in row if cell) / len(row)


def _header_follows(grid: Sequence[Row], counts: Sequence[int], position: int, usual: int) -> bool:
    """Whether a thin row is a title or a row of group names, rather than a header with blank cells."""
    for later in range(position + 1, len(grid) - 1):
        if counts[later] > counts[position] and counts[later] >= usual - 1:
            row, body = grid[later], grid[later + 1 :]
            lone = counts[position] == 1 and usual > 2
            if grid[position][0].strip() and not row[0].strip() and not lone:
                return False  # A survey's questions, over a row of their answers' labels.
            return (
                is_labels(row)
                and is_header(row, body)
                and (stands_out(row, body) or lone or any(map(is_period, row)))
            )
        if not is_labels(grid[later][:1]):
            break
    return False


def _is_numeric(body: Sequence[Row], column: int) -> bool:
    cells = filled_cells(body[:10], column)
    return bool(cells) and sum(map(bool, map(is_number, cells))) > 0.7 * len(cells)


def _is_units(row: Row, body: Sequence[Row]) -> bool:
    return all(not cell or (_UNIT(cell.strip()) and _is_numeric(body, n)) for n, cell in enumerate(row))
