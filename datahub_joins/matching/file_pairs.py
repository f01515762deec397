"""Match the rows of two files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.matching.row_matcher import Cells, KeySet, RowMatcher
from datahub_joins.matching.split_keys import as_one_text
from datahub_joins.matching.witnesses import Witness, sole_values, witness_columns
from datahub_joins.profile.cell_hashes import canonical_columns
from datahub_joins.profile.profiler import profile_table
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Table
from datahub_joins.sources.arrow_text import as_text
from datahub_joins.sources.interface import Source


class MatchedRow(NamedTuple):
    left_row: int
    right_row: int
    score: float
    left: Cells
    """The key as the file spells it."""
    right: Cells


class Matches(list[MatchedRow]):
    left_rows: int
    """All the rows of the left file, matched or not."""


class UnpairedKeys(JoinsError):
    """The two keys' columns cannot be paired, whatever the files hold."""


@dataclass(frozen=True)
class KeyedRows:
    source: Source
    table: Table
    columns: Sequence[str]
    written: list[Cells]
    keys: list[Cells | None]
    """Canonical, and None where a cell is missing."""
    notes: tuple[str, ...]

    @cached_property
    def profile(self) -> TableProfile:
        """Of all the columns, which costs another reading."""
        return profile_table(self.source, self.table)[0]

    def beside(self, keys: Sequence[Cells | None], column: str) -> dict[Cells, str]:
        """The value that a column has for each of these keys, which go row by row."""
        batches = canonical_columns(self.source, self.profile, [column])
        cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
        return sole_values((*key, cell) for key, cell in zip(keys, cells, strict=True) if key and cell)


def check_keys(left: Sequence[str], right: Sequence[str]) -> None:
    if not left or not right or min(len(left), len(right)) not in (1, max(len(left), len(right))):
        raise UnpairedKeys(
            f"The left key has {len(left)} columns and the right one {len(right)}. Name as many on both sides, "
            "or one column that holds the whole key."
        )
    if any(len(set(key)) < len(key) for key in (left, right)):
        raise UnpairedKeys("A key names each column once.")


def read_rows(source: Source, uri: str, columns: Sequence[str]) -> KeyedRows:
    try:
        return _read(source, uri, columns)
    except UnreadableTable as error:
        raise JoinsError(f"{uri} cannot be read: {error}") from error


def _read(source: Source, uri: str, columns: Sequence[str]) -> KeyedRows:
    table = source.table_at(uri).asked_for(columns)
    known = [column.name for column in source.open(table).columns]
    if unknown := [name for name in columns if name not in known]:
        raise JoinsError(f"{uri} has no column {unknown[0]!r}. Its columns are: {', '.join(known)}.")
    profile, _ = profile_table(source, table, lambda _, name: name in columns)
    written: list[Cells] = []
    keys: list[Cells | None] = []
    for batch in source.open(table).batches(columns):
        written += zip(*(as_text(cells).to_pylist() for cells in batch.columns), strict=True)
    for batch in canonical_columns(source, profile, columns):
        rows = zip(*(cells.to_pylist() for cells in batch.columns), strict=True)
        keys += (None if None in key else key for key in rows)
    return KeyedRows(source, table, columns, written, keys, profile.notes)


def match_rows(left: KeyedRows, right: KeyedRows, matcher: RowMatcher) -> Matches:
    """Each left row that has a match, with the first right row that holds the matching key.

    Where one key has a single column and the other several, those are put together.
    """
    ours, theirs = left.keys, right.keys
    widths = [len(next(filter(None, keys), ())) for keys in (ours, theirs)]
    if 0 < widths[0] < widths[1]:
        ours, theirs = _with_parts_together(left, right)
    elif 0 < widths[1] < widths[0]:
        theirs, ours = _with_parts_together(right, left)
        # Where the right side tells `01001` from `1001`, parts that have lost their zeros could mean either.
        codes = Counter(text for text, _ in set(zip(theirs, right.keys, strict=True)))
        theirs = [text if codes[text] == 1 else None for text in theirs]

    def witnesses() -> Iterator[Witness]:
        with suppress(UnreadableTable):  # The keys could be read, and the other columns are only a help.
            for a, b in witness_columns(left.profile, left.columns, right.profile, right.columns):
                yield Witness(left.beside(ours, a), right.beside(theirs, b))

    matches = matcher.match(KeySet(filter(None, ours)), KeySet(filter(None, theirs)), witnesses=witnesses)
    first = {key: row for row, key in reversed(list(enumerate(theirs)))}
    rows = Matches()
    rows.left_rows = len(ours)
    for row, key in enumerate(ours):
        if key and (match := matches.get(key)):
            partner = first[match.right]
            rows.append(MatchedRow(row, partner, match.score, left.written[row], right.written[partner]))
    return rows


def _with_parts_together(whole: KeyedRows, split: KeyedRows) -> tuple[list[Cells | None], list[Cells | None]]:
    """Each key as one cell. The whole is also tried as written, since `1.10` may be no number."""
    canonical = [key[0] if key else None for key in whole.keys]
    written = [
        text and (cell.strip().lower() if text == text.lower() else cell.strip())
        for text, (cell,) in zip(canonical, whole.written, strict=True)
    ]
    width = len(split.written[0])
    parts = [[key[at] if key else None for key in split.keys] for at in range(width)]
    wholes, glued = as_one_text([written, canonical], parts)
    return [(text,) if text else None for text in wholes], [(text,) if text else None for text in glued]
