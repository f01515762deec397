"""Pooled vectors of each table's few keys that hold names, and the search for their neighbours."""

import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np
from msgspec import Struct

from datahub_joins.encoder.protocol import Encoder, Vectors
from datahub_joins.encoder.serialise import serialise_key
from datahub_joins.matching.samples import Sample, canonical_samples, complete_keys
from datahub_joins.matching.spelling import holds_codes, read_cell
from datahub_joins.profile.roles import could_be_key
from datahub_joins.profile.statistics import STATISTICS
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import Key
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.store import Store

_FORMAT = 1
FEWEST_NAMES = 5
_LONGEST_NAMES = 60
_SINGLE_KEYS, _COMPOSITE_KEYS = 4, 2
_TABLES_A_BATCH = 256
_EXACT_SEARCH = 20_000
_AVERAGE_LENGTH = STATISTICS.index("average_length")


class TableVectors(Struct, frozen=True):
    model: str
    fingerprint: str
    keys: tuple[tuple[str, ...], ...]
    """Empty for a table that holds no names, since numbers and codes are never matched loosely."""
    dimensions: int
    vectors: bytes
    """float16, a row a key."""
    format: int = _FORMAT

    def matrix(self) -> Vectors:
        return (
            np.frombuffer(self.vectors, np.float16)
            .reshape(len(self.keys), self.dimensions)
            .astype(np.float32)
        )


class CachedEncoder:
    """An encoder that embeds no text twice: its vectors are kept in the store, by model and content."""

    def __init__(self, encoder: Encoder, store: Store) -> None:
        self._encoder, self._store = encoder, store

    @property
    def version(self) -> str:
        return self._encoder.version

    def embed(self, texts: Sequence[str]) -> Vectors:
        prefix = f"{_FORMAT}\0{self.version}\0"
        names = {
            text: hashlib.blake2b((prefix + text).encode(), digest_size=12).hexdigest() for text in texts
        }
        known = self._store.get("cell-vectors", names.values())
        if missing := [text for text, name in names.items() if name not in known]:
            rows = self._encoder.embed(missing).astype(np.float16)
            new = {names[text]: row.tobytes() for text, row in zip(missing, rows, strict=True)}
            self._store.put("cell-vectors", new)
            known |= new
        return np.array([np.frombuffer(known[names[text]], np.float16) for text in texts], np.float32)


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


def stored_vectors(store: Store, fingerprints: Mapping[str, str], model: str) -> dict[str, TableVectors]:
    """Those that this model made of the tables as they are now."""
    wanted = {name: (_FORMAT, model, fingerprint) for name, fingerprint in fingerprints.items()}
    decode = msgspec.msgpack.Decoder(TableVectors).decode
    found = {name: decode(blob) for name, blob in store.get("vectors", wanted).items()}
    return {name: v for name, v in found.items() if (v.format, v.model, v.fingerprint) == wanted[name]}


def embed_tables(
    store: Store, profiles: Sequence[TableProfile], encoder: Encoder, progress: Progress = silent
) -> dict[str, TableVectors]:
    """The vectors of each table that has a sample in the store."""
    done = stored_vectors(store, {p.name: p.fingerprint for p in profiles}, encoder.version)
    pending = [profile for profile in profiles if profile.name not in done]
    for start in range(0, len(pending), _TABLES_A_BATCH):
        sampled = []
        for profile in pending[start : start + _TABLES_A_BATCH]:
            if (sample := store.sample(profile.name)) is not None:
                names = [column.name for column in profile.columns if may_hold_names(column)]
                members = [name for key in profile.keys for name in key if names]
                sampled.append((profile, sample.select(list(dict.fromkeys(names + members)))))
        samples = canonical_samples(sampled)
        keys = {profile.name: _keys_to_embed(profile, samples[profile.name]) for profile, _ in sampled}
        texts = [key_text(samples[name], key) for name in keys for key in keys[name]]
        rows = CachedEncoder(encoder, store).embed(texts).astype(np.float16)
        new = {}
        for profile, _ in sampled:
            own = keys[profile.name]
            vectors, rows = rows[: len(own)], rows[len(own) :]
            dimensions = vectors.shape[1] if own else 0
            new[profile.name] = TableVectors(
                encoder.version, profile.fingerprint, tuple(own), dimensions, vectors.tobytes()
            )
        store.put("vectors", {name: msgspec.msgpack.encode(vectors) for name, vectors in new.items()})
        done |= new
        progress("Embedding keys", min(start + _TABLES_A_BATCH, len(pending)), len(pending))
    return done


class KeyIndex:
    """FAISS over the key vectors of one model."""

    def __init__(self, tables: Mapping[str, TableVectors]) -> None:
        self.keys = [Key(name, key) for name in sorted(tables) for key in tables[name].keys]
        matrices = [tables[name].matrix() for name in sorted(tables) if tables[name].keys]
        self.vectors = np.concatenate(matrices) if matrices else np.empty((0, 1), np.float32)

    def neighbours(self, queries: Vectors, k: int) -> list[list[Key]]:
        if not self.keys:
            return [[] for _ in queries]
        import faiss

        k = min(k, len(self.keys))
        if len(queries) <= _EXACT_SEARCH:
            _, found = faiss.knn(queries, self.vectors, k, faiss.METRIC_INNER_PRODUCT)
        else:  # A graph is worth building only when there are many queries.
            graph = faiss.index_factory(self.vectors.shape[1], "HNSW32", faiss.METRIC_INNER_PRODUCT)
            graph.add(self.vectors)
            _, found = graph.search(queries, k)
        return [[self.keys[at] for at in row if at >= 0] for row in found.tolist()]
