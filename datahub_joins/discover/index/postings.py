"""The inverted index behind proposing and searching."""

from collections.abc import Iterable, Iterator

import numpy as np

from datahub_joins.groupwise import SHIFT, pack_pairs, ranges, unpack_pairs


class Postings:
    """An inverted index from 32-bit terms to columns."""

    def __init__(self, entries: np.ndarray) -> None:
        self.entries = entries

    @classmethod
    def of(cls, terms: np.ndarray, columns: np.ndarray) -> "Postings":
        entries = pack_pairs(terms, columns)
        entries.sort()
        return cls(entries)

    @classmethod
    def merged(cls, parts: Iterable["Postings"]) -> "Postings":
        entries = np.concatenate([np.empty(0, np.uint64), *(part.entries for part in parts)])
        entries.sort()
        return cls(entries)

    def renumbered(self, numbers: np.ndarray) -> "Postings":
        """`numbers` has each column's new number, or -1 to drop it. The columns must keep their order."""
        columns = numbers.astype(np.int32)[self.entries.astype(np.uint32)]
        kept = columns >= 0
        return Postings(pack_pairs(self.entries[kept] >> SHIFT, columns[kept]))

    def holders(self, terms: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns that hold each term, with the term's position. A term in over `most` is skipped."""
        first, end = self._bounds(terms)
        positions, term = ranges(first, np.where(end - first > most, 0, end - first))
        return self.entries[positions].astype(np.uint32), term

    def _bounds(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low = terms.astype(np.uint64) << SHIFT
        return np.searchsorted(self.entries, low), np.searchsorted(self.entries, low | np.uint64(2**32 - 1))

    def matches(
        self, terms: np.ndarray, askers: np.ndarray, window: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """(asker, column, terms in common), in chunks that keep an asker together. `askers` must be sorted.

        Of the columns that hold a term, only the `window` nearest to the asker count. Columns are numbered in
        path order, so these are its neighbours in the lake, and a term that every table has costs no more
        than a rare one.
        """
        first, end = self._bounds(terms)
        lengths = np.minimum(end - first, window)
        own = np.searchsorted(self.entries, pack_pairs(terms, askers))
        starts = np.clip(own - window // 2, first, end - lengths)
        cuts = np.unique(np.searchsorted(askers, askers[:: max(2_000_000 // window, 1)]))
        for part in map(slice, cuts, [*cuts[1:], None]):
            positions, run = ranges(starts[part], lengths[part])
            pairs = pack_pairs(askers[part][run], self.entries[positions].astype(np.uint32))
            pairs, common = np.unique(pairs, return_counts=True)
            yield *unpack_pairs(pairs), common
