"""Which tables hold the same rows, judged by their columns' values and not by the columns' names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datahub_joins.discover.index.column_index import DATE, INTEGER, TEXT, ColumnIndex
from datahub_joins.discover.index.places import pairs_sharing
from datahub_joins.groupwise import distinct_pairs, ranges
from datahub_joins.profile.roles import is_row_number

_COLUMNS = 40
_PROBES = 8
_SAME_VALUES = 0.75
_MOSTLY_UNIQUE = 0.6
"""A table's key is still this unique where some rows were loaded twice."""
SAME_SIZE = 0.7
"""Removing duplicates and faulty rows leaves at least this share of a table."""


class Likeness(NamedTuple):
    """Two tables of which two columns or more, and half of the narrower one's, hold the same values."""

    a: int
    b: int
    narrower: float
    """The share of the narrower table's columns that the other holds too."""
    wider: float
    proven: bool
    """Whether a column shows that the rows are the same. Counters do not, nor do keys to one parent."""


class _Counted(NamedTuple):
    """The columns by which tables are compared."""

    columns: np.ndarray
    widths: np.ndarray
    """How many of them each table has."""
    starts: np.ndarray
    is_counter: np.ndarray
    """For every column of the lake."""


def alike_tables(index: ColumnIndex, namesakes: Sequence[Sequence[int]]) -> list[Likeness]:
    """Among the namesakes, and the tables that each have a column with the same lowest hashes."""
    counter = _is_counter(index)
    counted = (index.distinct > 2) & (index.position < _COLUMNS) & ~index.derived
    counted[counter] &= ~np.array([is_row_number(index.columns[c]) for c in np.flatnonzero(counter)], bool)
    columns = np.flatnonzero(counted)
    widths = np.bincount(index.table[columns], minlength=len(index.profiles))
    telling = columns[~counter[columns]]
    terms = zip((index.columns[c].sketch[:12] for c in telling), index.table[telling].tolist(), strict=True)
    tables = np.concatenate([np.array(namesakes, np.int64).reshape(-1, 2), pairs_sharing(terms)])
    tables = np.column_stack(distinct_pairs(*tables.T))
    tables = tables[widths[tables].min(axis=1) > 1]
    parts = np.array_split(tables, len(tables) // 2000 + 1)
    counted_columns = _Counted(columns, widths, np.cumsum(widths) - widths, counter)
    return [likeness for part in parts for likeness in _compare(index, part, counted_columns)]


def _is_counter(index: ColumnIndex) -> np.ndarray:
    low, high, _ = index.span
    return (index.kind == INTEGER) & ((index.distinct > 0.5 * (high - low)) | (index.distinct < 20))


def _compare(index: ColumnIndex, tables: np.ndarray, counted: _Counted) -> list[Likeness]:
    columns, widths, starts, is_counter = counted
    ours, pair = ranges(starts[tables[:, 0]], widths[tables[:, 0]])
    theirs, run = ranges(starts[tables[pair, 1]], widths[tables[pair, 1]])
    a, b, pair = columns[ours[run]], columns[theirs], pair[run]
    same = _same_values(index, a, b)
    a, b, pair = a[same], b[same], pair[same]
    agreeing = np.minimum(*(np.bincount(distinct_pairs(pair, side)[0], None, len(tables)) for side in (a, b)))
    proven = np.bincount(pair, _proves_same_rows(index, a, b, is_counter), len(tables)) > 0
    narrower, wider = np.sort(widths[tables], axis=1).T
    facts = *tables.T, agreeing / narrower, agreeing / wider, proven
    alike = agreeing >= np.maximum(narrower / 2, 2)
    return list(map(Likeness, *(fact[alike].tolist() for fact in facts)))


def _same_values(index: ColumnIndex, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The places of the pairs in which one column could be the other, or the other in fewer rows."""
    swap = index.rows[a] > index.rows[b]
    few, many = np.where(swap, b, a), np.where(swap, a, b)
    # Some of a column's numbers are in any other column of numbers, so nearly all of them must be.
    size = np.where(index.kind[a] == TEXT, index.rows[few] / index.rows[many], 1)
    variety = index.distinct[few] / index.distinct[many]
    # A parent's columns are unique, and repeat in a child that carries them along.
    same_grain = (index.uniqueness[few] < 0.9) | (index.uniqueness[many] >= _MOSTLY_UNIQUE)
    possible = np.flatnonzero(
        (index.kind[a] == index.kind[b])
        & (variety >= SAME_SIZE * size)
        & (variety * SAME_SIZE <= 1)
        & same_grain
    )
    a, b = a[possible], b[possible]
    common = index.common_values(a, b, _PROBES)
    return possible[common >= _SAME_VALUES * np.minimum(index.distinct[a], index.distinct[b])]


def _proves_same_rows(index: ColumnIndex, a: np.ndarray, b: np.ndarray, is_counter: np.ndarray) -> np.ndarray:
    """A value of its own for each row, or values that repeat unevenly and exactly as often in both."""
    identifies = np.minimum(index.uniqueness[a], index.uniqueness[b]) >= _MOSTLY_UNIQUE
    identifies &= ~is_counter[a] & (index.kind[a] != DATE)
    identifies &= (index.kind[a] == TEXT) | (index.distinct[a] >= 20)
    spread = index.stat("sd_frequency")
    return identifies | ((spread[a] > 0.5) & (spread[a] == spread[b]))
