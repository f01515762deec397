"""The index that tells a search which few tables of a lake are worth loading."""

import bisect
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from datahub_joins.discover.index.column_index import INTEGER, ColumnIndex
from datahub_joins.discover.index.key_vectors import KEY_VECTORS, KeyIndex, embed_tables, vector_keys
from datahub_joins.discover.index.name_similarity import Names
from datahub_joins.discover.index.postings import Postings
from datahub_joins.discover.table_values import TableValues
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.groupwise import pack_pairs, ranges
from datahub_joins.matching.spelling import typo_probes, typo_terms
from datahub_joins.search.samples import table_samples
from datahub_joins.store.arrays import Arrays, cached_arrays
from datahub_joins.store.cache import cache_key
from datahub_joins.store.stored_profiles import StoredProfiles
from datahub_joins.workspace import Workspace

_FORMAT = 2
"""Raise it when the same tables would give another index."""
_INTEGER_PROBES, _PROBES = 24, 128
_WINDOW = 2048
_TABLES_A_BATCH = 256
_MOST_HOLDERS = 3_000
"""A cell that more columns hold says too little to be worth its time."""
_SHORTEST_TYPO = 5


class SearchIndex:
    """Postings of the lake's sketches, column names and sampled cells, and its key vectors.

    Columns are numbered through the tables in the order of their names. The cells and the vectors are
    costly, so they are loaded only when a search asks for them.
    """

    def __init__(self, workspace: Workspace, profiles: StoredProfiles, encoder: Encoder | None) -> None:
        self._workspace, self.profiles, self.encoder = workspace, profiles, encoder
        self._fingerprints = {name: own for name, (own, _) in sorted(workspace.store.fingerprints().items())}
        self._key = cache_key(self._fingerprints)
        self.tables = list(self._fingerprints)
        path = workspace.store.folder / f"search-profiles-{_FORMAT}.arrow"
        arrays = cached_arrays(path, self._key, lambda _: self._index_profiles())
        self._sketches, self._names = Postings(arrays["sketches"]), Postings(arrays["names"])
        self._derived = Postings(arrays["derived"])
        self.distinct, self.sketched_share = arrays["distinct"], arrays["sketched_share"]
        self._widths = arrays["widths"]
        self.table = np.repeat(np.arange(len(self.tables)), self._widths)
        self.first_column = np.append(0, np.cumsum(self._widths))
        """A table's columns end where those of the next one start."""

    def overlapping(self, query: ColumnIndex, column: int, near: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns that share values with one of the query's, and roughly how many."""
        most = _INTEGER_PROBES if query.kind[column] == INTEGER else _PROBES
        hashes, _ = query.probes(np.array([column]), most)
        found, hits = _nearby_matches(self._sketches, hashes, near)
        tested = np.minimum(len(hashes), self.sketched_share[found] * query.distinct[column])
        common = np.minimum(hits / np.maximum(tested, 1), 1) * query.distinct[column]
        return found, np.minimum(common, self.distinct[found])

    def deriving(self, query: ColumnIndex, column: int, near: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns that a step would make share values with one of the query's, and what share of its probes."""
        hashes, _ = query.probes(np.array([column]), _INTEGER_PROBES)
        found, hits = _nearby_matches(self._derived, hashes, near)
        return found, np.minimum(hits / max(len(hashes), 1), 1)

    def namesakes(self, query: ColumnIndex, near: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns whose names share terms with that of the query's key, and how many."""
        terms, _ = Names(query).terms(query.asked, with_table=False)
        return _nearby_matches(self._names, terms, near)

    def cell_shares(self, values: Sequence[str]) -> np.ndarray:
        """For each column, the share of these values that its sample has. Typos and common values count less."""
        terms = [[v, *(typo_probes(v) if len(v) >= _SHORTEST_TYPO - 1 else ())] for v in values]
        value = np.repeat(np.arange(len(values)), [len(own) for own in terms])
        exact = np.diff(value, prepend=-1) > 0
        columns, term = self._cells.holders(_hashes(t for own in terms for t in own), _MOST_HOLDERS)
        weights = np.where(exact[term], 1, 0.6) / np.log2(2 + np.bincount(term)[term] / 16)
        # A value counts once for a column, by its heaviest term.
        order = np.argsort(-weights, kind="stable")
        counted = order[np.unique(pack_pairs(columns, value[term])[order], return_index=True)[1]]
        return np.bincount(columns[counted], weights[counted], len(self.table)) / max(len(values), 1)

    @cached_property
    def vectors(self) -> KeyIndex:
        keys = vector_keys(self._fingerprints, self.encoder) if self.encoder else {}
        return KeyIndex(self._workspace.cache.get(KEY_VECTORS, keys))

    @cached_property
    def all_vectors(self) -> tuple[KeyIndex, np.ndarray]:
        """The vectors once the tables that no scan has embedded have theirs, and each key's table by its number."""
        assert self.encoder
        tables = self._workspace.cache.get(KEY_VECTORS, vector_keys(self._fingerprints, self.encoder))
        missing = TableValues(
            self._workspace, (self.profiles[name] for name in self.tables if name not in tables)
        )
        index = KeyIndex(tables | embed_tables(self._workspace, missing, self.encoder))
        return index, np.array([bisect.bisect_left(self.tables, key.table) for key in index.keys], np.int64)

    def of_table(self, by_column: np.ndarray, table: str) -> np.ndarray:
        """A table's part of an array whose last axis is the lake's columns."""
        number = bisect.bisect_left(self.tables, table)
        return by_column[..., self.first_column[number] : self.first_column[number + 1]]

    def _index_profiles(self) -> Arrays:
        """A unique column is also indexed under the words of its table's name."""
        lake = ColumnIndex([self.profiles[name] for name in self.tables])
        names, unique = Names(lake), lake.uniqueness > 0.9
        with_table = names.terms(np.flatnonzero(lake.key_like & unique), with_table=True)
        alone = names.terms(np.flatnonzero(lake.key_like & ~unique), with_table=False)
        by_name = Postings.of(*map(np.concatenate, zip(with_table, alone, strict=True)))
        # Only the tables' own columns have numbers here, and a derived one is indexed under its source.
        own = ~lake.derived
        numbers = (np.cumsum(own) - 1)[lake.source]
        return {
            "sketches": lake.postings(np.flatnonzero(own & (lake.distinct > 0))).renumbered(numbers).entries,
            "derived": np.unique(lake.postings(np.flatnonzero(lake.derived)).renumbered(numbers).entries),
            "names": by_name.renumbered(numbers).entries,
            "widths": lake.widths,
            "distinct": lake.distinct[own],
            "sketched_share": (lake.sketch_size / np.maximum(lake.distinct, 1))[own],
        }

    @cached_property
    def _cells(self) -> Postings:
        path = self._workspace.store.folder / f"search-cells-{_FORMAT}.arrow"
        return Postings(cached_arrays(path, self._key, self._index_cells)["cells"])

    def _index_cells(self, old: Arrays) -> Arrays:
        """Unchanged tables keep their old entries under their new numbers, so an update equals a first build."""
        ids = np.array([int(cache_key(*table)[:16], 16) for table in self._fingerprints.items()], np.uint64)
        changed, parts = np.ones(len(ids), bool), []
        if old:
            _, before, now = np.intersect1d(old["ids"], ids, return_indices=True)
            numbers = np.full(old["first_column"][-1], -1)
            kept, _ = ranges(old["first_column"][before], self._widths[now])
            numbers[kept], _ = ranges(self.first_column[now], self._widths[now])
            parts.append(Postings(old["cells"]).renumbered(numbers))
            changed[now] = False
        tables = np.flatnonzero(changed).tolist()
        for start in range(0, len(tables), _TABLES_A_BATCH):
            parts += self._cell_postings(tables[start : start + _TABLES_A_BATCH])
        return {"ids": ids, "first_column": self.first_column, "cells": Postings.merged(parts).entries}

    def _cell_postings(self, tables: Sequence[int]) -> Iterable[Postings]:
        numbers = {self.tables[table]: range(*self.first_column[table : table + 2]) for table in tables}
        store = self._workspace.store
        sampled = [(self.profiles[name], rows) for name in numbers if (rows := store.sample(name))]
        for name, sample in table_samples(sampled).items():
            for number, column in zip(numbers[name], sample.profile.columns, strict=False):
                values = sample.values(column.name)
                terms = set(values)
                if column.kind in ("text", "date"):
                    terms.update(t for v in values if _may_have_typo(v) for t in typo_terms(v, len(v)))
                yield Postings.of(_hashes(terms), np.array(number))


def _nearby_matches(postings: Postings, terms: np.ndarray, near: int) -> tuple[np.ndarray, np.ndarray]:
    for _, found, hits in postings.matches(terms, np.full(len(terms), near), _WINDOW):
        return found, hits
    return np.zeros(0, np.int64), np.zeros(0, np.int64)


def _hashes(terms: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(term.encode()) for term in terms), np.uint32)


def _may_have_typo(value: str) -> bool:
    return len(value) >= _SHORTEST_TYPO and not value.replace(".", "").lstrip("-").isdigit()
