"""A table's minimal unique keys of up to four columns."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.names import names_identifier
from datahub_joins.profile.roles import could_be_key
from datahub_joins.profile.values import mix
from datahub_joins.records.profiles import ColumnProfile

Keys = list[tuple[str, ...]]

WIDEST_KEY = 4
# A wide table has thousands of accidental keys. Real ones use its first or its identifier-like columns.
_MEMBERS = 16
_COMPOSITES = 12
_COMPOSITES_VERIFIED = 4
_WITNESSES = 256


def unique_keys(
    columns: Sequence[ColumnProfile], rows: int, held: pa.Table, verify: Callable[[Keys], Keys]
) -> tuple[tuple[str, ...], ...]:
    """`held` is all the rows or some. If some, `verify` says which keys found in them hold in the whole table."""
    position = {column.name: i for i, column in enumerate(columns)}
    usable = [column for column in columns if could_be_key(column) and column.filled >= 0.9 * rows]
    usable.sort(
        key=lambda c: (not names_identifier(c.name) and position[c.name] >= WIDEST_KEY, c.filled < rows)
    )
    singles = [(column.name,) for column in usable if column.distinct == column.filled]
    members = [column for column in usable if 1 < column.distinct < column.filled][:_MEMBERS]
    if len(members) < 2 or np.prod(sorted(float(column.distinct) for column in members)[-WIDEST_KEY:]) < rows:
        return tuple(singles)
    search = _Search(members, rows, held)
    if held.num_rows == rows:
        composites = search.keys(_COMPOSITES)
    else:
        composites = []
        for _ in range(WIDEST_KEY - 1):
            unverified = [key for key in search.keys(_COMPOSITES_VERIFIED) if key not in composites]
            holding = verify(unverified) if unverified else []
            composites += holding
            if holding or not unverified:
                break
            search.refute(unverified)
    ordered = [tuple(sorted(key, key=position.__getitem__)) for key in composites]
    gaps = {column.name for column in usable if column.filled < rows}
    return tuple(sorted(singles + ordered, key=lambda key: (not gaps.isdisjoint(key), position[key[-1]])))


@functools.cache
def _combinations(members: int) -> np.ndarray:
    """Bit masks of 2 to 4 members. Ascending order puts early members first, and a set before its supersets."""
    sets = itertools.chain.from_iterable(
        itertools.combinations(range(members), n) for n in range(2, WIDEST_KEY + 1)
    )
    return np.sort([sum(1 << member for member in chosen) for chosen in sets])


class _Search:
    """Two rows that agree on some columns refute every combination of those, so few are ever tested in full."""

    def __init__(self, members: Sequence[ColumnProfile], rows: int, held: pa.Table) -> None:
        self._names = [column.name for column in members]
        self._codes = np.stack(
            [
                pc.dictionary_encode(held[name].combine_chunks(), "encode").indices.to_numpy()
                for name in self._names
            ]
        )
        self._bits = 1 << np.arange(len(members))
        masks = _combinations(len(members))
        room = ((masks[:, None] & self._bits) > 0) @ np.log([column.distinct + 1 for column in members])
        self._open = masks[room >= np.log(rows)]
        neighbours = np.arange(1, held.num_rows, held.num_rows // _WITNESSES + 1)
        self._refute_by(neighbours - 1, neighbours)

    def _refute_by(self, first: np.ndarray, second: np.ndarray) -> None:
        self._close(np.unique(self._bits @ (self._codes[:, first] == self._codes[:, second])))

    def _close(self, agreements: np.ndarray) -> None:
        self._open = self._open[((self._open[:, None] & ~agreements) != 0).all(axis=1)]

    def refute(self, keys: Keys) -> None:
        self._close(np.array([sum(1 << self._names.index(name) for name in key) for key in keys]))

    def keys(self, most: int) -> Keys:
        found: list[int] = []
        while len(found) < most:
            known = np.array(found, np.int64)
            minimal = self._open[((self._open[:, None] & known) != known).all(axis=1)]
            if len(minimal) == 0:
                break
            tuples = mix(list(self._codes[(minimal[0] & self._bits) > 0].astype(np.uint64)))
            order = np.argsort(tuples)
            twins = np.flatnonzero(np.diff(tuples[order]) == 0)
            if len(twins) == 0:
                found.append(minimal[0])
                continue
            twins = twins[:: len(twins) // _WITNESSES + 1]
            self._refute_by(order[twins], order[twins + 1])
            self._close(minimal[:1])
        return [tuple(name for i, name in enumerate(self._names) if mask >> i & 1) for mask in found]
