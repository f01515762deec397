"""Answer searches over a store, for its own tables and for files outside the lake."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.discover.index.key_vectors import CachedEncoder
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.reasons import reasons_for
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.measure.figures import build_join, turned
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.profiler import profile_table
from datahub_joins.profile.unique_keys import WIDEST_KEY
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, Key, spec_of
from datahub_joins.search.by_profiles import score_freyja, score_profiles
from datahub_joins.search.by_rows import RowScorer, rank
from datahub_joins.search.index import SearchIndex
from datahub_joins.search.shortlist import similar_keys, stepped_keys
from datahub_joins.store.join_patterns import in_force, rejects
from datahub_joins.store.lookup import column_names, stored_profile
from datahub_joins.store.stored_profiles import StoredProfiles
from datahub_joins.workspace import Workspace

Method = Literal["best", "exact", "freyja"]

_DEEPER = (1, 5, 25)
"""While patterns leave too few joins, a search looks at so many times as many."""


class StoreSearch:
    """Loads its index on first use, and keeps it for the next query."""

    def __init__(self, workspace: Workspace, encoder: Encoder | None = None) -> None:
        self._workspace, self._models = workspace, workspace.models
        self._encoder = encoder and CachedEncoder(encoder, workspace.cache)
        self._store = store = workspace.store
        self._profiles = StoredProfiles(store)
        self.last_query: TableProfile | None = None
        """It may be a file outside the lake."""
        self._hashings = {own for _, own in store.fingerprints().values()}
        self._verdicts = {decision.id: decision.verdict for decision in store.decisions()}
        self._rejections = list(self._verdicts.values()).count("rejected")
        self._patterns = in_force(store.patterns())

    def search(
        self,
        table: str,
        columns: Sequence[str],
        k: int = 10,
        *,
        method: Method = "best",
        measure: bool = False,
    ) -> list[Join]:
        """`table` is a lake table's name or any file.

        `exact` shortlists keys from the index and scores them from their profiles. `best` then looks at the
        rows, where the key may be spelled differently.
        """
        if not 1 <= len(columns) <= (1 if method == "freyja" else WIDEST_KEY):
            raise JoinsError(
                f"A search takes 1 to {WIDEST_KEY} columns, and FREYJA's takes 1, but got {len(columns)}."
            )
        query, outside_sample = self._query(table, columns)
        self.last_query = query
        key = column_names(self._workspace.source, query, columns)
        for depth in _DEEPER:
            wanted = depth * k + self._rejections
            ranked, scanned = self._ranked(query, outside_sample, key, wanted, method)
            found = [join for join in ranked if self._verdicts.get(join.id) != "rejected"]
            allowed = [j for j in found if j.id in self._verdicts or not rejects(self._patterns, j)]
            if len(allowed) >= min(k, len(found)):
                break
        found = allowed[:k]
        # Rows are matched by their canonical values, so only measuring tells which steps those joins need.
        due = [
            j for j in found if (j.matching == "canonical" and j.id not in scanned if j.measured else measure)
        ]
        return self._measured(query, found, due) if due else found

    def _ranked(
        self, query: TableProfile, sample: pa.Table | None, key: tuple[str, ...], k: int, method: Method
    ) -> tuple[list[Join], set[str]]:
        """About `k` joins, whatever was decided on them, and the ids of those that a scan has measured."""
        if method == "freyja":
            found = self._freyja(query, key[0], k)
        else:
            shortlist = similar_keys(self._index, query, key, k)
            stepped = stepped_keys(self._index, query, key)
            found = score_profiles(query, key, shortlist, stepped, self._profiles, self._models, k)
            found = self._with_suggestions(query, key, found)
        scanned = {join.id for join in found if join.measured}
        if method == "best":
            derived = {join.id: join for join in found if join.spec.is_derived}
            plain = self._rows.rescore(query, sample, key, [j for j in found if not j.spec.is_derived], k)
            found = sorted([*derived.values(), *(join for join in plain if join.id not in derived)], key=rank)
        # On its key alone, a versioned table would multiply rows.
        versioned = {_compared(join) for join in found if join.spec.left.times}
        return [join for join in found if join.spec.is_derived or _compared(join) not in versioned], scanned

    def _query(self, table: str, columns: Sequence[str]) -> tuple[TableProfile, pa.Table | None]:
        """The profile, and the sample of a file that is not in the store."""
        if table in self._profiles:
            return self._profiles[table], None
        if not ("://" in table or os.path.exists(table)):
            return stored_profile(self._store, table), None
        if self._hashings - {hashing()}:
            raise JoinsError(
                "The store was profiled with another release of DuckDB. Run `datahub-joins profile` again."
            )
        outside = self._workspace.source.table_at(table)
        if name := self._store.table_at(outside.uri):
            return self._query(name, columns)
        try:
            return profile_table(self._workspace.source, outside.asked_for(columns))
        except UnreadableTable as error:
            raise JoinsError(f"{table}: {error}") from None

    def _with_suggestions(self, query: TableProfile, key: tuple[str, ...], found: list[Join]) -> list[Join]:
        """Put in what the last scan measured for this key, and its confidence in the references."""
        joins = {join.id: join for join in sorted(found, key=lambda join: join.match_rate)}
        for join in self._store.joins(query.name):
            if join.matching == "fuzzy" or join.left.table == join.right.table:
                continue
            forward = join.left.table == query.name
            if set((join.spec.left if forward else join.spec.right).compared.columns) != set(key):
                continue
            own = join if forward else turned(join, (self._profiles[join.left.table], query))
            if not own.spec.is_derived:
                partner = dict(zip(own.left.columns, own.right.columns, strict=True))
                right = Key(own.right.table, tuple(partner[name] for name in key))
                own = replace(own, left=Key(query.name, key), right=right)
            guess = joins[join.id].confidence if join.id in joins else 0
            confidence = guess if guess and join.relation == "shared" else max(guess, join.confidence)
            joins[join.id] = replace(own, confidence=confidence)
        return sorted(joins.values(), key=rank)

    def _freyja(self, query: TableProfile, column: str, k: int) -> list[Join]:
        if query.name in self._profiles:
            return score_freyja(self._lake, self._models, self._lake.table_number[query.name], column, k)
        return score_freyja(LakeIndex([query, *self._profiles.values()]), self._models, 0, column, k)

    @cached_property
    def _lake(self) -> LakeIndex:
        return LakeIndex(list(self._profiles.values()))

    @cached_property
    def _index(self) -> SearchIndex:
        return SearchIndex(self._workspace, self._profiles, self._encoder)

    @cached_property
    def _rows(self) -> RowScorer:
        return RowScorer(self._workspace, self._index)

    def _measured(self, query: TableProfile, joins: Sequence[Join], due: Sequence[Join]) -> list[Join]:
        """These joins, with those that are `due` measured."""
        specs = {join.id: _unspelled(join) for join in due if join.matching != "fuzzy"}
        profiles = {s.right.table: self._profiles[s.right.table] for s in specs.values()} | {
            query.name: query
        }
        measured = CachedMeasurer(self._workspace, profiles.values()).specified(list(specs.values()))

        def rebuilt(join: Join) -> Join:
            keys, tables = (join.left, join.right), (query, self._profiles[join.right.table])
            figures = measured[specs[join.id]]
            reasons = reasons_for(keys, join.relation, {}, figures)
            return build_join(tables, keys, join.relation, join.confidence, figures, reasons)

        return [rebuilt(join) if specs.get(join.id) in measured else join for join in joins]


def _compared(join: Join) -> tuple[Key, Key]:
    return join.spec.left.compared, join.spec.right.compared


def _unspelled(join: Join) -> JoinSpec:
    return join.spec if join.spec.is_derived else spec_of((join.left, join.right))
