"""The one rule for keeping costly results: under their stage's version and the keys of all their inputs.

A cache therefore changes how long a run takes, and never what it finds.
"""

import contextlib
import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from datahub_joins.store.database import Store

Item = TypeVar("Item", bound=Hashable)
Result = TypeVar("Result")

Entries = dict[str, dict[str, bytes]]
"""Encoded results, by their stage's name and their key."""

_SHARED, _LOCAL = "shared-cache/", "local-cache/"


def cache_key(*inputs: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(inputs), digest_size=12).hexdigest()


@dataclass(frozen=True)
class Stage(Generic[Result]):
    name: str
    version: int
    """Raise it when the same inputs would give another result."""
    result: Any
    shareable: bool = False
    """Whether its results hold no cell value, and so may travel in the catalog's encrypted records."""
    capacity: int | None = None
    """If set, up to this many results stay though no pass over the lake asks for them, the last used first."""

    @property
    def shelf(self) -> str:
        return (_SHARED if self.shareable else _LOCAL) + self.name

    def key(self, tables: Sequence[str], *inputs: object) -> str:
        """`tables` holds profiles' fingerprints. The result is dropped with the first, and travels with it."""
        digest = cache_key(self.version, tables, inputs)
        return f"{tables[0]}/{digest}" if tables else digest


class Cache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._asked: dict[Stage, set[str]] = defaultdict(set)
        self._sizes: dict[Stage, int] = {}
        """How many results each stage with a capacity has, at most."""

    def get(self, stage: Stage[Result], keys: Mapping[Item, str]) -> dict[Item, Result]:
        """The results that are kept. A damaged one counts as missing."""
        stored, found = self._store.get(stage.shelf, keys.values()), {}
        if stage.capacity is None:
            self._asked[stage].update(keys.values())
        elif stored and 2 * self._size(stage) > stage.capacity:  # Until then, a read need cost no write.
            self._store.put(stage.shelf, stored)  # The store trims a shelf in the order of writing.
        decode = msgspec.msgpack.Decoder(stage.result).decode
        for item, key in keys.items():
            with contextlib.suppress(KeyError, ValueError, msgspec.DecodeError):
                found[item] = decode(stored[key])
        return found

    def put(self, stage: Stage[Result], results: Mapping[str, Result]) -> None:
        size = self._size(stage) + len(results) if stage.capacity else 0
        self._store.put(stage.shelf, {key: msgspec.msgpack.encode(each) for key, each in results.items()})
        if stage.capacity:
            if size > stage.capacity:  # Trimming reads the whole index, so it leaves room for a while.
                self._store.trim(stage.shelf, size := stage.capacity * 9 // 10)
            self._sizes[stage] = size

    def _size(self, stage: Stage) -> int:
        if stage not in self._sizes:
            self._sizes[stage] = self._store.count(stage.shelf)
        return self._sizes[stage]

    def fetch(
        self,
        stage: Stage[Result],
        keys: Mapping[Item, str],
        compute: Callable[[list[Item]], Mapping[Item, Result]],
    ) -> dict[Item, Result]:
        """Each item's result, in order. `compute` gets the missing items, and leaves out those it cannot do."""
        found = self.get(stage, keys)
        if missing := [item for item in keys if item not in found]:
            computed = compute(missing)
            self.put(stage, {keys[item]: result for item, result in computed.items()})
            found.update(computed)
        return {item: found[item] for item in keys if item in found}

    def drop_unasked(self) -> None:
        """After a pass over the whole lake: of each stage that ran, the results that nobody asked for are outdated."""
        for stage, asked in self._asked.items():
            self._store.remove(stage.shelf, self._store.keys(stage.shelf) - asked)

    def drop_other_tables(self, fingerprints: Collection[str]) -> None:
        for shelf in (*self._store.shelves(_SHARED), *self._store.shelves(_LOCAL)):
            keys = self._store.keys(shelf)
            self._store.remove(
                shelf, (k for k in keys if "/" in k and k.partition("/")[0] not in fingerprints)
            )

    def shareable(self) -> dict[str, Entries]:
        """The shareable results, by the fingerprint of the table that they go with."""
        by_table: dict[str, Entries] = defaultdict(dict)
        for shelf in self._store.shelves(_SHARED):
            for key, value in sorted(self._store.get(shelf).items()):
                table, _, digest = key.partition("/")
                by_table[table].setdefault(shelf.removeprefix(_SHARED), {})[digest] = value
        return by_table

    def restore(self, by_table: Mapping[str, Entries]) -> None:
        """Take in what `shareable` gave, here or on another machine."""
        shelves: Entries = defaultdict(dict)
        for table, entries in by_table.items():
            for stage, results in entries.items():
                shelves[_SHARED + stage] |= {f"{table}/{digest}": value for digest, value in results.items()}
        for shelf, values in shelves.items():
            self._store.put(shelf, values)
