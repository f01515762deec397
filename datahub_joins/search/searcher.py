"""Answer searches over a store, for its own tables and for files outside the lake."""

import functools
import hashlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.discover.index.lake_index import Lake
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError
from datahub_joins.lake import Access, table_at
from datahub_joins.lake.formats.encodings import Encodings, with_encoding
from datahub_joins.measure.figures import turned
from datahub_joins.pipeline.finding import load_models
from datahub_joins.pipeline.given_joins import measure_joins
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.profiler import profile_table
from datahub_joins.profile.unique_keys import WIDEST_KEY
from datahub_joins.records.joins import Join, Key
from datahub_joins.records.profiles import TableProfile
from datahub_joins.search.by_profiles import Searcher, freyja_search
from datahub_joins.search.shortlist import Finder
from datahub_joins.store import Store
from datahub_joins.store.arrays import load_arrays, save_arrays
from datahub_joins.store.lookup import column_names, stored_profile

if TYPE_CHECKING:
    from datahub_joins.search.by_rows import FuzzySearcher

Method = Literal["best", "exact", "freyja"]

_FINDER_FORMAT = 1


class StoreSearch:
    """Loads its indexes on first use, and keeps them for the next query."""

    def __init__(
        self,
        store: Store,
        *,
        models: str | None = None,
        encoder: Encoder | None = None,
        access: Access = Access(),
        encoding: Encodings = None,
    ) -> None:
        self._store = store
        self._encoder = encoder
        self._access = access
        self._encoding = encoding
        self._models = load_models(store, models, access)
        self._fingerprints = store.fingerprints()
        self._tables = sorted(self._fingerprints)
        self._rejected = {decision.id for decision in store.decisions() if decision.verdict == "rejected"}

    def search(
        self,
        table: str,
        columns: Sequence[str],
        k: int = 10,
        *,
        method: Method = "best",
        measure: bool = False,
    ) -> list[Join]:
        """`table` is a lake table's name or any file. `best` adds differently spelled keys to what `exact` finds."""
        if not 1 <= len(columns) <= (1 if method == "freyja" else WIDEST_KEY):
            raise JoinsError(
                f"A search takes 1 to {WIDEST_KEY} columns, and FREYJA's takes 1, but got {len(columns)}."
            )
        query, outside_sample = self._query(table)
        key = column_names(query, columns)
        wanted = k + len(self._rejected)
        if method == "freyja":
            found = self._freyja(query, key[0], wanted)
        else:
            found = self._with_suggestions(query, key, self._searcher.search(query, key, wanted))
        loose = method == "best" and (len(key) > 1 or query.column(key[0]).kind == "text")
        if loose and (sample := outside_sample or self._store.sample(query.name)) is not None:
            measured = {join.id: join for join in found if join.measured}
            found = [
                replace(measured[join.id], confidence=join.confidence)
                if join.id in measured and join.matching != "fuzzy"
                else join
                for join in self._fuzzy.search(query, sample, key, wanted, exact=found)
            ]
        found = [join for join in found if join.id not in self._rejected][:k]
        return measure_joins(self._store, found, query, self._access) if measure else found

    def _query(self, table: str) -> tuple[TableProfile, pa.Table | None]:
        """The profile, and the sample of a file that is not in the store."""
        if table in self._fingerprints or not ("://" in table or os.path.exists(table)):
            return stored_profile(self._store, table), None
        if any(stored != hashing() for _, stored in self._fingerprints.values()):
            raise JoinsError(
                "The store was profiled with another release of DuckDB. Run `datahub-joins profile` again."
            )
        outside = with_encoding(table_at(table, self._access, name=table), self._encoding)
        if name := self._store.table_at(outside.uri):
            return self._query(name)
        return profile_table(outside, self._access, self._store.folder / "copies")

    def _with_suggestions(self, query: TableProfile, key: tuple[str, ...], found: list[Join]) -> list[Join]:
        """Put in what the last scan measured for this key, and its confidence in the references."""
        joins = {join.id: join for join in found}
        for join in self._store.joins(query.name):
            if join.matching == "fuzzy" or join.left.table == join.right.table:
                continue
            if sorted((join.left if join.left.table == query.name else join.right).columns) != sorted(key):
                continue
            own = (
                join
                if join.left.table == query.name
                else turned(join, (stored_profile(self._store, join.left.table), query))
            )
            partner = dict(zip(own.left.columns, own.right.columns, strict=True))
            right = Key(own.right.table, tuple(partner[name] for name in key))
            guess = joins[join.id].confidence if join.id in joins else 0
            confidence = guess if guess and join.relation == "shared" else max(guess, join.confidence)
            joins[join.id] = replace(own, left=Key(query.name, key), right=right, confidence=confidence)
        return sorted(joins.values(), key=lambda join: (join.origin == "inferred", -join.confidence))

    def _freyja(self, query: TableProfile, column: str, k: int) -> list[Join]:
        if query.name in self._fingerprints:
            return freyja_search(self._lake, self._models, self._tables.index(query.name), column, k)
        return freyja_search(Lake([query, *self._profiles]), self._models, 0, column, k)

    @functools.cached_property
    def _profiles(self) -> list[TableProfile]:
        return sorted(self._store.profiles(), key=lambda profile: profile.name)

    @functools.cached_property
    def _lake(self) -> Lake:
        return Lake(self._profiles)

    @functools.cached_property
    def _fuzzy(self) -> "FuzzySearcher":
        from datahub_joins.search.by_rows import FuzzySearcher

        return FuzzySearcher(self._store, self._encoder, access=self._access)

    @functools.cached_property
    def _searcher(self) -> Searcher:
        state = hashlib.blake2b(
            msgspec.msgpack.encode(sorted(self._fingerprints.items())), digest_size=8
        ).hexdigest()
        path = self._store.folder / f"finder-{_FINDER_FORMAT}-{state}.arrow"
        if (arrays := load_arrays(path)) is None:
            for outdated in self._store.folder.glob("finder-*.arrow"):
                outdated.unlink(missing_ok=True)
            save_arrays(path, arrays := vars(Finder.of(self._profiles)))
        profile = functools.partial(stored_profile, self._store)
        return Searcher(self._tables, profile, Finder(**arrays), self._models)
