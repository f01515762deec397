"""All that discovery knows of a lake before it looks at a pair of columns."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from datahub_joins.discover.index.cleaned_keys import cleaned_keys
from datahub_joins.discover.index.column_index import DATE, INTEGER, TEXT, ColumnIndex
from datahub_joins.discover.index.freyja import ProfileDistances
from datahub_joins.discover.index.kinship import Kinship
from datahub_joins.discover.index.name_similarity import Names
from datahub_joins.records.profiles import TableProfile
from datahub_joins.workers import Item, Result, Spread

NEARLY_UNIQUE = 0.98
"""A few duplicated rows do not stop a column from being a parent's key."""
_LEAST_UNIQUE = 0.25
_LETTERS_IN_USE = 20
"""Codes use some letters so seldom that they collide as if the alphabet had this many."""
_MOST_CROWDING = 0.7


class LakeIndex(ColumnIndex):
    def __init__(self, profiles: Sequence[TableProfile], only: np.ndarray | None = None) -> None:
        super().__init__(profiles, only)
        self.kinship = Kinship(self)
        self.names = Names(self, self.kinship.names)
        self._spread: Spread[LakeIndex] | None = None

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_spread": None}

    @contextmanager
    def spread_over(self, scheduler: str | None) -> Iterator[None]:
        """Meanwhile, `in_blocks` runs on this Dask cluster."""
        with ExitStack() as cleanup:
            self._spread = Spread(self, scheduler, cleanup)
            cleanup.callback(setattr, self, "_spread", None)
            yield

    def in_blocks(self, work: Callable[["LakeIndex", Item], Result], blocks: Sequence[Item]) -> list[Result]:
        """Work whose memory would grow with the lake is done for a block of child tables at a time."""
        return self._spread(work, blocks) if self._spread else [work(self, block) for block in blocks]

    @functools.cached_property
    def distances(self) -> ProfileDistances:
        return ProfileDistances(self)

    @functools.cached_property
    def keys(self) -> list[list[tuple[int, ...]]]:
        """Each table's unique keys, as column numbers, with a versioned one, and its first ones respelled."""
        keys = [
            [tuple(first + header.index(name) for name in key) for key in profile.keys]
            for first, header, profile in zip(
                self.first_column.tolist(), self.headers, self.profiles, strict=True
            )
        ]
        for table, cleaned in self._cleaned_keys.items():
            keys[table] = list(dict.fromkeys(cleaned + keys[table]))
        for derived in np.flatnonzero(self.members & self.derived & ~self.is_derived("month")).tolist():
            own, source = keys[self.table[derived]], self.source[derived]
            composite = [key for key in own if len(key) > 1][:2]
            own += [
                tuple(derived if at == source else at for at in key) for key in composite if source in key
            ]
        parts = np.flatnonzero(self.is_derived("versioned-part"))
        for table in np.unique(self.table[parts]).tolist():
            keys[table].insert(0, tuple(parts[self.table[parts] == table].tolist()))
        return keys

    @functools.cached_property
    def members(self) -> np.ndarray:
        """Whether each column could be part of a composite key. A derived one must have one value in every row."""
        marks = self.key_like | self.is_derived("respelled", "day", "month")
        for at, derivation in self.derivations.items():
            marks[at] &= derivation.expression.glue is None and not derivation.expression.operands[0].path
        return marks

    @functools.cached_property
    def parents(self) -> np.ndarray:
        """Whether each column could be referred to by itself."""
        unique = (self.uniqueness >= NEARLY_UNIQUE) | self.repeated_ids
        return self.key_like & unique & (self.filled >= 0.5 * self.rows)

    @functools.cached_property
    def repeated_ids(self) -> np.ndarray:
        """A table's own id where rows are duplicated or versioned. It is ranked as if it were unique."""
        first = np.flatnonzero(
            (self.position == 0) & ~self.derived & self.names.identifier & (self.uniqueness > _LEAST_UNIQUE)
        )
        own = self.names.bare_identifier[first] | (self.names.traits(first)["names_own_table"] > 0.9)
        repeated = np.zeros(len(self.columns), bool)
        repeated[first[own]] = self.uniqueness[first[own]] < NEARLY_UNIQUE
        repeated[self.source[self.is_derived("versioned")]] = False
        return repeated | self.loaded_twice

    @functools.cached_property
    def loaded_twice(self) -> np.ndarray:
        """An id with duplicates, where a copy of its table has the same values once each."""
        twice = np.zeros(len(self.columns), bool)
        twice[[key[0] for keys in self._cleaned_keys.values() for key in keys if len(key) == 1]] = True
        return twice & self.names.identifier & (self.uniqueness < NEARLY_UNIQUE)

    @functools.cached_property
    def _cleaned_keys(self) -> dict[int, list[tuple[int, ...]]]:
        return cleaned_keys(self, self.kinship.family)

    @functools.cached_property
    def key_like(self) -> np.ndarray:
        """`size` or `area` is a measure, unless a table is named after it. The time of loading is no key."""
        like = super().key_like | ((self.kind == INTEGER) & self.names.names_a_table & ~self.derived)
        for column in np.flatnonzero(self.kind == DATE).tolist():
            like[column] &= self.columns[column].name not in self.kinship.stamps[self.table[column]]
        return like

    @functools.cached_property
    def is_time(self) -> np.ndarray:
        """Dates, years, and text such as `March` or `2010 Q1`."""
        low, high, _ = self.span
        named = self.marked(lambda column: column.vocabulary == "calendar")
        years = (low >= 1700) & (high <= 2100) & ~self.names.identifier
        marks = (self.kind == DATE) | years | self.names.time | named | self.is_derived("day", "month")
        marks[self.stands_for[self.is_series]] = True
        return marks

    @functools.cached_property
    def is_series(self) -> np.ndarray:
        """Whether each column leads a table that has a row for each month, or for most days."""
        months = np.full(len(self.columns), np.inf)
        months[self.source[self.is_derived("month")]] = self.distinct[self.is_derived("month")]
        daily = ((self.kind == DATE) | self.is_derived("day")) & (self.distinct > 15 * months[self.source])
        as_text = self.marked(lambda column: column.vocabulary == "calendar") & (self.distinct > 12)
        leading = (self.position < 3) & (self.uniqueness >= NEARLY_UNIQUE)
        return leading & (daily | as_text | self.is_derived("month"))

    def allowing_for_weekends(self, share: np.ndarray, parent: np.ndarray) -> np.ndarray:
        """The share of a child's values that a parent holds. A series of rates or prices may skip two days in seven."""
        daily = self.is_series[parent] & (self.kind[parent] == DATE)
        return np.where(daily, np.minimum(share * 7 / 5, 1), share)

    @functools.cached_property
    def distinctive(self) -> np.ndarray:
        """Whether overlap means anything. Any two counters overlap, so numbers must be large or sparse ids."""
        low, high, _ = self.span
        ids = self.names.identifier & ((low > 100) | (high > 2 * self.distinct + 100))
        words = (self.kind == TEXT) & (self.stat("average_length") > 1.5)
        keys = self.key_like | self.is_derived("respelled", "glued")
        return keys & ~self.is_time & (words | ((self.kind == INTEGER) & ids))

    @functools.cached_property
    def crowding(self) -> np.ndarray:
        """The chance that a column of short codes holds any given code of that length, and 0 for other columns.

        Nearly 250 of the pairs of letters stand for a country, so half of any other list of pairs seem to.
        """
        codes = _LETTERS_IN_USE ** np.minimum(self.stat("average_length"), 8)
        return (self.kind == TEXT) * np.minimum(self.distinct / codes, _MOST_CROWDING)

    def beyond_chance(self, share: np.ndarray | float, holder: np.ndarray | int) -> np.ndarray:
        """Of the values that `holder` would not hold by chance, the share that it holds, given the share of all."""
        return (share - self.crowding[holder]) / (1 - self.crowding[holder])

    @functools.cached_property
    def key_rank(self) -> np.ndarray:
        """For each column, the place among its table's keys of the first that holds it; NaN if none does."""
        ranks = np.full(len(self.columns), np.nan)
        for keys in self.keys:
            for rank, key in reversed(list(enumerate(keys))):
                ranks[list(key)] = rank
        ranks[self.repeated_ids] = 0
        ranks[self.is_derived("versioned", "glued")] = 0
        return np.fmin(ranks, ranks[self.source])
