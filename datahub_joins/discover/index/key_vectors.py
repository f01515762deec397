"""Pooled vectors of each table's few keys that hold names, and the search for their neighbours."""

import zlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from datahub_joins.discover.table_values import TableValues
from datahub_joins.encoder.protocol import Encoder, Vectors
from datahub_joins.encoder.serialise import serialise_key
from datahub_joins.matching.key_values import Sample, complete_keys
from datahub_joins.matching.nearest import nearest_dense
from datahub_joins.matching.spelling import holds_codes, read_cell
from datahub_joins.profile.roles import could_be_key
from datahub_joins.profile.statistics import STATISTICS
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.store.cache import Cache, Stage
from datahub_joins.workspace import Workspace

FEWEST_NAMES = 5
_LONGEST_NAMES = 60
_SINGLE_KEYS, _COMPOSITE_KEYS = 4, 2
_EXACT_SEARCH = 20_000
_AVERAGE_LENGTH = STATISTICS.index("average_length")


class TableVectors(Struct, frozen=True):
    name_lists: tuple[str, ...]
    """The columns whose values are names that could be spelled in several ways."""
    keys: tuple[tuple[str, ...], ...]
    """Empty for a table that holds no names, since numbers and codes are never matched loosely."""
    dimensions: int
    vectors: bytes
    """float16, a row a key."""

    def matrix(self) -> Vectors:
        vectors = np.frombuffer(self.vectors, np.float16).astype(np.float32)
        return vectors.reshape(len(self.keys), self.dimensions)


KEY_VECTORS: Stage[TableVectors] = Stage("key-vectors", 1, TableVectors, shareable=True)
_TEXT_VECTORS: Stage[bytes] = Stage("text-vectors", 1, bytes, capacity=500_000)
"""About 500 MB with the shipped encoder."""


class CachedEncoder:
    """An encoder that does not embed again what it has embedded lately."""

    def __init__(self, encoder: Encoder, cache: Cache) -> None:
        self._encoder, self._cache = encoder, cache

    @property
    def version(self) -> str:
        return self._encoder.version

    def embed(self, texts: Sequence[str]) -> Vectors:
        def compute(missing: list[str]) -> dict[str, bytes]:
            vectors = self._encoder.embed(missing).astype(np.float16)
            return {text: vector.tobytes() for text, vector in zip(missing, vectors, strict=True)}

        version = self.version
        keys = {text: _TEXT_VECTORS.key((), version, text) for text in texts}
        known = self._cache.fetch(_TEXT_VECTORS, keys, compute)
        return np.array([np.frombuffer(known[text], np.float16) for text in texts], np.float32)


def may_hold_names(column: ColumnProfile) -> bool:
    length = np.frombuffer(column.stats, np.float32)[_AVERAGE_LENGTH]
    return column.kind == "text" and could_be_key(column) and bool(2 < length <= _LONGEST_NAMES)


def holds_names(column: ColumnProfile, cells: Iterable[str | None]) -> bool:
    """Whether a column holds things that can be spelled in several ways: not numbers, codes or prose."""
    if not may_hold_names(column):
        return False
    values = [read_cell(cell) for cell in list(dict.fromkeys(filter(None, cells)))[:40]]
    return 3 * sum(not value.code for value in values) > 2 * len(values) and not holds_codes(values)


def _keys_to_embed(profile: TableProfile, sample: Sample) -> list[tuple[str, ...]]:
    in_keys = {name for key in profile.keys[:3] for name in key}
    columns = [c for c in profile.columns if c.name in sample and c.distinct >= FEWEST_NAMES]
    columns.sort(key=lambda column: (column.name not in in_keys, -column.distinct))
    names = [c.name for c in columns if holds_names(c, sample[c.name])][:_SINGLE_KEYS]
    composite = [key for key in profile.keys if len(key) > 1 and not set(key).isdisjoint(names)]
    # Names come first, so that the order of a table's columns does not move the vector.
    ordered = [tuple(sorted(key, key=lambda name: name not in names)) for key in composite[:_COMPOSITE_KEYS]]
    return [(name,) for name in names] + ordered


def key_text(sample: Sample, key: Sequence[str]) -> str:
    """Rows go in the order of a hash, so that two tables of the same things tend to show the same ones."""
    rows = sorted(
        set(complete_keys(sample[name] for name in key)), key=lambda r: (zlib.crc32(r[0].encode()), r)
    )
    return serialise_key([[row[at] for row in rows] for at in range(len(key))])


def vector_keys(fingerprints: Mapping[str, str], encoder: Encoder) -> dict[str, str]:
    """By table, the cache key of its vectors."""
    return {name: KEY_VECTORS.key([own], encoder.version) for name, own in fingerprints.items()}


def embed_tables(workspace: Workspace, values: TableValues, encoder: Encoder) -> dict[str, TableVectors]:
    """The vectors of each table that has them in the cache, or whose sample can be had."""

    def compute(tables: list[str]) -> dict[str, TableVectors]:
        done: dict[str, TableVectors] = {}
        for samples in values.samples(tables, _columns_to_embed):
            keys = {name: _keys_to_embed(values.profiles[name], sample) for name, sample in samples.items()}
            texts = [key_text(samples[name], key) for name in keys for key in keys[name]]
            rows = CachedEncoder(encoder, workspace.cache).embed(texts).astype(np.float16)
            for name, own in keys.items():
                vectors, rows = rows[: len(own)], rows[len(own) :]
                profile, sample = values.profiles[name], samples[name]
                lists = tuple(c for c, cells in sample.items() if holds_names(profile.column(c), cells))
                done[name] = TableVectors(
                    lists, tuple(own), vectors.shape[1] if own else 0, vectors.tobytes()
                )
            workspace.progress("Embedding keys", len(done), len(tables))
        return done

    return workspace.cache.fetch(KEY_VECTORS, vector_keys(values.fingerprints, encoder), compute)


def _columns_to_embed(profile: TableProfile) -> list[str]:
    names = [column.name for column in profile.columns if may_hold_names(column)]
    return list(dict.fromkeys(names + [name for key in profile.keys for name in key if names]))


class KeyIndex:
    """Nearest-neighbour search over the key vectors of one model."""

    def __init__(self, tables: Mapping[str, TableVectors]) -> None:
        self.keys = [Key(name, key) for name in sorted(tables) for key in tables[name].keys]
        matrices = [tables[name].matrix() for name in sorted(tables) if tables[name].keys]
        self.vectors = np.concatenate(matrices) if matrices else np.empty((0, 1), np.float32)

    def neighbours(self, queries: Vectors, k: int) -> list[list[Key]]:
        if not self.keys:
            return [[] for _ in queries]
        if len(queries) <= _EXACT_SEARCH:
            found = nearest_dense(queries, self.vectors, k)[1].reshape(len(queries), -1)
        else:  # A graph is worth building only when there are many queries.
            import faiss

            graph = faiss.index_factory(self.vectors.shape[1], "HNSW32", faiss.METRIC_INNER_PRODUCT)
            graph.add(self.vectors)
            _, found = graph.search(queries, k)
        return [[self.keys[at] for at in row if at >= 0] for row in found.tolist()]
