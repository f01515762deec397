"""A small index of a whole lake, which tells a search the few tables that are worth loading."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datahub_joins.discover.index.column_index import INTEGER, ColumnIndex, Postings
from datahub_joins.discover.index.name_similarity import Names
from datahub_joins.records.profiles import TableProfile

_INTEGER_PROBES = 24
_PROBES = 128
_WINDOW = 2048


@dataclass(frozen=True)
class Finder:
    values: np.ndarray
    """Postings of the sketches' hashes."""
    names: np.ndarray
    """Postings of the words in the columns' names, and in their tables' names for unique columns."""
    table: np.ndarray
    first_column: np.ndarray
    distinct: np.ndarray
    sampled: np.ndarray
    """The share of each column's values that its sketch holds."""

    @classmethod
    def of(cls, profiles: Sequence[TableProfile]) -> "Finder":
        index = ColumnIndex(profiles)
        names = Names(index)
        unique = index.uniqueness > 0.9
        terms = [
            names.terms(np.flatnonzero(index.key_like & (unique == wanted)), with_table=wanted)
            for wanted in (True, False)
        ]
        return cls(
            index.postings(np.flatnonzero(index.distinct > 0)).entries,
            Postings.of(*map(np.concatenate, zip(*terms, strict=True))).entries,
            index.table,
            index.first_column,
            index.distinct,
            index.sketch_size / np.maximum(index.distinct, 1),
        )

    def overlapping(self, query: ColumnIndex, column: int, near: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns that share values with the query's, and roughly how many."""
        hashes, _ = query.probes(
            np.array([column]), _INTEGER_PROBES if query.kind[column] == INTEGER else _PROBES
        )
        found, hits = self._matches(self.values, hashes, near)
        tested = np.minimum(len(hashes), self.sampled[found] * query.distinct[column])
        common = np.minimum(hits / np.maximum(tested, 1), 1) * query.distinct[column]
        return found, np.minimum(common, self.distinct[found])

    def namesakes(self, terms: np.ndarray, near: int) -> tuple[np.ndarray, np.ndarray]:
        return self._matches(self.names, terms, near)

    def _matches(self, entries: np.ndarray, terms: np.ndarray, near: int) -> tuple[np.ndarray, np.ndarray]:
        for _, found, hits in Postings(entries).matches(terms, np.full(len(terms), near), _WINDOW):
            return found, hits
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
