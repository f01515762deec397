"""A table's minimal unique keys of up to four columns."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.cell_hashes import mix
from datahub_joins.profile.engine import hashes_of
from datahub_joins.profile.integer_views import as_words, fits_a_word
from datahub_joins.profile.name_words import names_identifier
from datahub_joins.profile.read_ahead import for_each_batch
from datahub_joins.profile.roles import could_be_key
from datahub_joins.records.profiles import ColumnProfile
from datahub_joins.sources.arrow_text import as_text

Keys = list[tuple[str, ...]]

WIDEST_KEY = 4
# A wide table has thousands of accidental keys. Real ones use its first or its identifier-like columns.
_MEMBERS = 16
_COMPOSITES = 12
_COMPOSITES_VERIFIED = 4
_WITNESSES = 256
_VERIFIED_ROWS = 24_000_000
_HASHED_FROM = 30_000
_NULL = 0x9E3779B97F4A7C15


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
            verified = verify(unverified) if unverified else []
            composites += verified
            if verified or not unverified:
                break
            search.refute(unverified)
    ordered = [tuple(sorted(key, key=position.__getitem__)) for key in composites]
    gaps = {column.name for column in usable if column.filled < rows}
    return tuple(sorted(singles + ordered, key=lambda key: (not gaps.isdisjoint(key), position[key[-1]])))


def holding(keys: Keys, batches: Iterable[pa.RecordBatch], rows: int) -> Keys:
    """The keys that no two rows share. Past what fits in memory, a share of each key's values is compared."""
    share = min(_VERIFIED_ROWS / (rows * len(keys)), 1)
    found: list[list[np.ndarray]] = [[] for _ in keys]

    def add(batch: pa.RecordBatch) -> None:
        cells = dict(zip(batch.column_names, map(_identities, batch.columns), strict=True))
        for key, parts in zip(keys, found, strict=True):
            hashes = mix([cells[name] for name in key])
            # The zero stirs the last member into the high bits.
            parts.append(
                hashes if share == 1 else hashes[mix([hashes, np.zeros_like(hashes)]) < share * 2**64]
            )

    def holds(parts: list[np.ndarray]) -> bool:
        hashes = np.concatenate(parts)
        parts.clear()
        return _all_differ(hashes)

    for_each_batch(batches, add, pa.cpu_count())
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(itertools.compress(keys, pool.map(holds, found)))


def _identities(cells: pa.Array) -> np.ndarray:
    """A number for each cell, equal for equal cells of any batch."""
    if pa.types.is_dictionary(cells.type):
        known = np.append(_identities(cells.dictionary), np.uint64(_NULL))
        return known[cells.indices.fill_null(-1).to_numpy()]
    if fits_a_word(cells.type):
        numbers = as_words(cells).fill_null(0).to_numpy().astype(np.int64, copy=False).view(np.uint64)
    else:
        numbers = hashes_of(as_text(cells))
    return np.where(cells.is_null(), np.uint64(_NULL), numbers) if cells.null_count else numbers


def _all_differ(hashes: np.ndarray) -> bool:
    """Sorts them in place."""
    hashes.sort()
    return not (hashes[1:] == hashes[:-1]).any()


def _codes(cells: pa.ChunkedArray) -> np.ndarray:
    if len(cells) >= _HASHED_FROM:
        return _identities(cells.combine_chunks())
    return pc.dictionary_encode(cells.combine_chunks(), "encode").indices.to_numpy().astype(np.uint64)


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
        self._codes = np.stack([_codes(held[name]) for name in self._names])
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
            tuples = mix([self._codes[i] for i in np.flatnonzero(minimal[0] & self._bits)])
            if _all_differ(tuples.copy()):
                found.append(minimal[0])
                continue
            order = np.argsort(tuples)
            twins = np.flatnonzero(np.diff(tuples[order]) == 0)
            twins = twins[:: len(twins) // _WITNESSES + 1]
            self._refute_by(order[twins], order[twins + 1])
            self._close(minimal[:1])
        return [tuple(name for i, name in enumerate(self._names) if mask >> i & 1) for mask in found]
