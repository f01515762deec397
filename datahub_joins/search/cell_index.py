"""Which columns of the lake show a value, or one a typo away, in their samples."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress
from pathlib import Path

import msgspec
import numpy as np

from datahub_joins.matching.column_pairs import halves, halves_nearby
from datahub_joins.matching.samples import shown_tables
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store
from datahub_joins.store.arrays import load_arrays, save_arrays

_FILE = "cell-index-2.arrow"
_TABLES_A_BATCH = 256
_COMMONEST = 3_000
"""A token that more columns hold says too little to be worth its time."""
_COLUMN_BITS = np.uint64(32)
_COLUMN_MASK = np.uint64(0xFFFFFFFF)
_SHORTEST_HALVED = 5

Tables = list[tuple[str, str, int]]
"""Each table's name, fingerprint and number of columns. Columns are numbered on from table to table."""


def _hashes(tokens: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(token.encode()) for token in tokens), np.uint64)


def _halved(value: str) -> bool:
    return len(value) >= _SHORTEST_HALVED and not value.replace(".", "").lstrip("-").isdigit()


def _entries(store: Store, profiles: Sequence[TableProfile], first: int) -> np.ndarray:
    """A token's hash in the high half of each, and the number of a column that has it in the low half."""
    sampled = [(profile, sample) for profile in profiles if (sample := store.sample(profile.name))]
    shown = shown_tables(sampled)
    parts = [np.empty(0, np.uint64)]
    starts = accumulate((len(profile.columns) for profile in profiles), initial=first)
    for profile, start in zip(profiles, starts, strict=False):
        for number, column in enumerate(profile.columns if profile.name in shown else (), start):
            tokens = set(shown[profile.name].values(column.name))
            if column.kind in ("text", "date"):
                tokens.update(
                    [half for value in tokens if _halved(value) for half in halves(value, len(value))]
                )
            parts.append(_hashes(tokens) << _COLUMN_BITS | np.uint64(number))
    return np.concatenate(parts)


def _firsts(tables: Tables) -> np.ndarray:
    return np.cumsum([0, *(columns for *_, columns in tables)])


def _read(path: Path) -> tuple[Tables, np.ndarray]:
    if (arrays := load_arrays(path)) is None:
        return [], np.empty(0, np.uint64)
    return msgspec.json.decode(arrays["tables"].tobytes(), type=Tables), arrays["entries"]


def _write(path: Path, tables: Tables, entries: np.ndarray) -> None:
    save_arrays(path, {"tables": np.frombuffer(msgspec.json.encode(tables), np.uint8), "entries": entries})


def _updated(
    store: Store, before: Tables, entries: np.ndarray, wanted: Mapping[str, str]
) -> tuple[Tables, np.ndarray]:
    """The unchanged tables keep their entries, renumbered, and the others follow them."""
    unchanged = [wanted.get(name) == fingerprint for name, fingerprint, _ in before]
    tables = list(compress(before, unchanged))
    kept = np.repeat(np.array(unchanged, bool), [columns for *_, columns in before])
    entries = entries[kept[entries & _COLUMN_MASK]]
    parts = [entries - np.cumsum(~kept, dtype=np.uint64)[entries & _COLUMN_MASK]]
    changed = sorted(wanted.keys() - {name for name, *_ in tables})
    for start in range(0, len(changed), _TABLES_A_BATCH):
        profiles = list(filter(None, map(store.profile, changed[start : start + _TABLES_A_BATCH])))
        parts.append(_entries(store, profiles, int(_firsts(tables)[-1])))
        tables += [(profile.name, profile.fingerprint, len(profile.columns)) for profile in profiles]
    entries = np.concatenate(parts)
    entries.sort()
    return tables, entries


class CellIndex:
    """Kept in the store's folder, and brought up to date with the tables that changed when it is opened."""

    def __init__(self, store: Store, fingerprints: Mapping[str, str]) -> None:
        tables, self._entries = _read(store.folder / _FILE)
        if {name: fingerprint for name, fingerprint, _ in tables} != fingerprints:
            tables, self._entries = _updated(store, tables, self._entries, fingerprints)
            _write(store.folder / _FILE, tables, self._entries)
        self._names = [name for name, *_ in tables]
        self._firsts = _firsts(tables)

    def _shares(self, values: Sequence[str]) -> np.ndarray:
        """For each column of the lake, the share of these values that it has, counting rare ones for more."""
        tokens = [[value, *(halves_nearby(value) if _halved(value + " ") else ())] for value in values]
        owners = np.repeat(np.arange(len(values)), [len(own) for own in tokens])
        hashes = _hashes(token for own in tokens for token in own) << _COLUMN_BITS
        starts = np.searchsorted(self._entries, hashes)
        sizes = np.searchsorted(self._entries, hashes | _COLUMN_MASK, side="right") - starts
        sizes[sizes > _COMMONEST] = 0
        at = np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        columns = (self._entries[at] & _COLUMN_MASK).astype(np.int64)
        whole = np.diff(owners, prepend=-1) > 0
        weights = np.repeat(np.where(whole, 1, 0.6) / np.log2(2 + sizes / 16), sizes)
        # A value counts once for a column, by its heaviest token.
        order = np.argsort(-weights, kind="stable")
        _, first = np.unique((columns * len(values) + np.repeat(owners, sizes))[order], return_index=True)
        return np.bincount(columns[order[first]], weights[order[first]], self._firsts[-1]) / max(
            len(values), 1
        )

    def best_tables(self, columns: Sequence[Sequence[str]], key: int, most: int) -> dict[str, np.ndarray]:
        """The tables that have most of the first `key` columns' values, with their shares of each column."""
        shares = np.array([self._shares(values) for values in columns])
        hit = np.flatnonzero(shares.any(axis=0))
        tables, starts = np.unique(np.searchsorted(self._firsts, hit, side="right") - 1, return_index=True)
        if not len(tables):
            return {}
        each = np.sqrt(np.maximum.reduceat(shares[:, hit], starts, axis=1))
        scores = each[:key].sum(axis=0) + 0.25 * each[key:].sum(axis=0)
        best = tables[np.argsort(-scores, kind="stable")[:most]]
        return {self._names[t]: shares[:, self._firsts[t] : self._firsts[t + 1]] for t in best}
