"""Find a table of the lake that lists both spellings of two columns of names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import permutations

import numpy as np

from datahub_joins.discover.index.postings import Postings
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.specs import Key

_FEWEST_LISTED = 2
_MOST_HOLDERS = 1_000


def _hashes(column: ColumnProfile) -> np.ndarray:
    return np.frombuffer(column.sketch, np.uint32)


class LookupIndex:
    """The sketches of the tables that have several columns of names."""

    def __init__(self, profiles: Mapping[str, TableProfile], name_lists: Mapping[str, Iterable[str]]) -> None:
        self._columns = [
            (table, name)
            for table, names in sorted(name_lists.items())
            if profiles[table].table.in_reach and len(own := list(names)) > 1
            for name in own
        ]
        sketches = [_hashes(profiles[table].column(name)) for table, name in self._columns]
        numbers = np.repeat(np.arange(len(sketches)), [len(sketch) for sketch in sketches])
        self._postings = Postings.of(np.concatenate([np.empty(0, np.uint32), *sketches]), numbers)

    def lookups(self, ours: ColumnProfile, theirs: ColumnProfile) -> Iterator[Key]:
        """Pairs of a table's columns with names that only we have and names that only they have, best first."""
        left, right = (self._holders(*sides) for sides in permutations((ours, theirs)))
        by_table: dict[str, list[tuple[str, int]]] = {}
        for (table, name), count in right.items():
            by_table.setdefault(table, []).append((name, count))
        found = [
            (-min(count, other_count), -count - other_count, Key(table, (name, other)))
            for (table, name), count in left.items()
            for other, other_count in by_table.get(table, ())
            if other != name
        ]
        return (key for *_, key in sorted(found))

    def _holders(self, column: ColumnProfile, without: ColumnProfile) -> dict[tuple[str, str], int]:
        own = np.setdiff1d(_hashes(column), _hashes(without), assume_unique=True)
        counts = Counter(self._postings.holders(own, _MOST_HOLDERS)[0].tolist())
        return {self._columns[at]: count for at, count in counts.items() if count >= _FEWEST_LISTED}
