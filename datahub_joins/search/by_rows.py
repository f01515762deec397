"""Search a lake for a key of one to four columns, allowing for other spellings. Whole rows decide."""

import hashlib
import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.discover.index.key_vectors import (
    FEWEST_NAMES,
    CachedEncoder,
    KeyIndex,
    holds_names,
    key_text,
    may_hold_names,
    stored_vectors,
)
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access
from datahub_joins.matching.crosswalks import Crosswalks
from datahub_joins.matching.list_fit import Fit, Glimpse, may_gain, worthwhile_fit
from datahub_joins.matching.matched_joins import matched_join
from datahub_joins.matching.row_matcher import Cells, KeySet, Match, RowMatcher
from datahub_joins.matching.samples import Sample, Shown, canonical_samples, read_keys, shown_tables
from datahub_joins.records.joins import Join, Key
from datahub_joins.records.profiles import TableProfile
from datahub_joins.search.alignment import align
from datahub_joins.search.cell_index import CellIndex
from datahub_joins.store import Store
from datahub_joins.store.stored_profiles import StoredProfiles

_CLOSE_LOOKS = 3
"""Candidates for a composite key that get n-grams and the encoder. The others are matched by rule alone."""
_NEIGHBOURS = 8
_CONTEXT_COLUMNS = 4
_LEAST_CREDIT = 0.03
"""Of the shorter table's keys. With less, and no match at all, the agreement is likely to be chance."""
_LARGEST_READ = 2_000_000
"""Rows. A search does not read a longer table."""
_CACHED_TABLES = 2_000
_CROSSWALK_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class _Query:
    shown: Shown
    """The key's columns, then a few others that can bear out a row."""
    columns: tuple[str, ...]
    keys: KeySet
    names: list[int]
    """The places of the key's columns of names."""


@dataclass
class _Found:
    key: Key
    keys: KeySet
    matches: Mapping[Cells, Match]
    twin: Join | None
    """What the exact search says of the same columns."""
    credit: float = 0.0


class FuzzySearcher:
    """Keeps its indexes and the tables that it has read, so that one searcher answers many queries."""

    def __init__(self, store: Store, encoder: Encoder | None, *, access: Access = Access()) -> None:
        self._store, self._access = store, access
        self._tables = StoredProfiles(store)
        self._fingerprints = {name: fingerprint for name, (fingerprint, _) in store.fingerprints().items()}
        self._matcher = RowMatcher(encoder and CachedEncoder(encoder, store))
        self._shown: dict[str, Shown] = {}
        self._keys = lru_cache(maxsize=256)(self._read)

    @cached_property
    def _cells(self) -> CellIndex:
        return CellIndex(self._store, self._fingerprints)

    @cached_property
    def _vectors(self) -> KeyIndex:
        encoder = self._matcher.encoder
        return KeyIndex(stored_vectors(self._store, self._fingerprints, encoder.version) if encoder else {})

    @cached_property
    def _crosswalks(self) -> Crosswalks:
        folder = Crosswalks(str(self._store.folder / "search-crosswalks"), self._access)
        folder.remove(folder.older_than(_CROSSWALK_SECONDS))
        return folder

    def search(
        self,
        query_profile: TableProfile,
        query_sample: pa.Table,
        columns: Sequence[str],
        k: int,
        exact: Sequence[Join] = (),
    ) -> list[Join]:
        """The best `k` joins, those of the exact search among them, with the query on the left."""
        single = len(columns) == 1
        if single and not may_hold_names(query_profile.column(columns[0])):
            return list(exact[:k])
        others = (column for column in query_profile.columns if column.name not in columns and not single)
        context = [c.name for c in heapq.nlargest(_CONTEXT_COLUMNS, others, key=lambda c: c.distinct)]
        (shown,) = shown_tables([(query_profile, query_sample.select([*columns, *context]))]).values()
        names = [at for at, c in enumerate(columns) if holds_names(query_profile.column(c), shown.cells[c])]
        keys = self._keys_of(query_profile, columns, shown.cells) if names or not single else None
        if keys is None or not keys.counts:
            return list(exact[:k])
        query = _Query(shown, tuple(columns), keys, names)
        return (self._one_column if single else self._several_columns)(query, k, exact)[:k]

    def _keys_of(self, profile: TableProfile, columns: Sequence[str], sample: Sample) -> KeySet | None:
        try:
            return (
                read_keys(profile, columns, self._access, sample) if profile.rows <= _LARGEST_READ else None
            )
        except UnreadableTable:
            return None

    def _read(self, key: Key) -> KeySet | None:
        shown = self._shown.get(key.table)
        return self._keys_of(self._tables[key.table], key.columns, shown.cells if shown else {})

    def _shortlist(self, query: _Query, most: int, exact: Sequence[Join]) -> dict[str, np.ndarray]:
        """Other tables that show the query's values or lie near its vector, with their columns' shares."""
        values = [query.shown.values(name) for name in query.shown.cells]
        shares = self._cells.best_tables(values, len(query.columns), most + 1)
        hinted = [(join.right, np.arange(len(query.columns))) for join in exact]
        if query.names and self._matcher.encoder and self._vectors.keys:
            order = sorted(range(len(query.columns)), key=lambda at: at not in query.names)
            text = key_text(query.shown.cells, [query.columns[at] for at in order])
            (near,) = self._vectors.neighbours(self._matcher.encoder.embed([text]), _NEIGHBOURS)
            hinted += [(key, np.array(order)) for key in near]
        for key, places in hinted:
            names = [column.name for column in self._tables[key.table].columns]
            row = shares.setdefault(key.table, np.zeros((len(values), len(names))))
            row[places[:, None], [names.index(name) for name in key.columns]] += 0.01
        own = query.shown.profile.table
        return {
            name: row
            for name, row in shares.items()
            if ((table := self._tables[name].table).uri, table.options) != (own.uri, own.options)
        }

    def _likely_lists(self, query: _Query, k: int, exact: Sequence[Join]) -> dict[Key, Sample]:
        """The `k` columns of names that are most like the query's, less those with nothing to gain."""
        ours = Glimpse.of(query.shown.profile.column(query.columns[0]), query.shown.cells[query.columns[0]])
        shares = self._shortlist(query, 2 * k, exact[:k])
        columns = {table: self._tables[table].columns[int(row.argmax())] for table, row in shares.items()}
        samples = canonical_samples(
            (self._tables[table], sample.select([column.name]))
            for table, column in columns.items()
            if column.sketch != ours.column.sketch and may_hold_names(column)
            if (sample := self._store.sample(table)) is not None
        )
        overlaps = {
            table: max(ours.overlap(Glimpse.of(column, cells[column.name])), shares[table].max())
            for table, cells in samples.items()
            if holds_names(column := columns[table], cells[columns[table].name])
        }
        fewest = min(FEWEST_NAMES, ours.column.distinct)
        return {
            Key(table, (columns[table].name,)): samples[table]
            for table in heapq.nlargest(k, overlaps, key=overlaps.__getitem__)
            if overlaps[table] >= 0.1
            and columns[table].distinct >= fewest
            and may_gain(ours.column, columns[table])
        }

    def _one_column(self, query: _Query, k: int, exact: Sequence[Join]) -> list[Join]:
        """The exact search's order stands. A fuzzy join steps in where it matches clearly more."""
        twins = {join.right: join for join in exact}
        fuzzy = {}
        # Many tables hold one list, of states or of countries, and it is matched once.
        fits: dict[bytes | Key, Fit | None] = {}
        for key, sample in self._likely_lists(query, k, exact).items():
            column = self._tables[key.table].column(key.columns[0])
            values = column.sketch if column.sketched_whole else key
            if fits.get(values, True) and (
                keys := self._keys_of(self._tables[key.table], key.columns, sample)
            ):
                if values not in fits:
                    fits[values] = worthwhile_fit(query.keys, keys, 0, self._matcher)
                if fit := fits[values]:
                    twin = twins.get(key)
                    share = len(fit.matches) / len(query.keys.counts)
                    confidence = max(fit.confidence * share, twin.confidence if twin else 0)
                    fuzzy[key] = self._join(query, _Found(key, keys, fit.matches, twin), confidence)
        kept = [join for join in exact if join.right not in fuzzy]
        best = sorted(fuzzy.values(), key=_rank)
        return list(heapq.merge(kept, best, key=_rank))

    def _aligned(self, query: _Query, k: int, exact: Sequence[Join]) -> dict[Key, float]:
        """The keys that are worth matching, each with its part credit."""
        shortlist = self._shortlist(query, 3 * k + 20, exact)
        if len(self._shown) > _CACHED_TABLES:
            self._shown.clear()
        new = (
            (self._tables[name], self._store.sample(name)) for name in shortlist.keys() - self._shown.keys()
        )
        self._shown |= shown_tables([(profile, sample) for profile, sample in new if sample is not None])
        credits = {}
        for name, shares in shortlist.items():
            if name in self._shown and (
                found := align(query.shown, len(query.columns), self._shown[name], shares)
            ):
                credits[Key(name, found.columns)] = found.credit
        ranked = sorted(credits, key=lambda key: -credits[key])
        # A long table's sample shows few of its matches, so low credit does not rule it out.
        short = [key for key in ranked if self._shown[key.table].whole][: k + 10]
        long = [key for key in ranked if not self._shown[key.table].whole][:k]
        return {key: credits.get(key, 0) for key in (*short, *long, *(join.right for join in exact))}

    def _several_columns(self, query: _Query, k: int, exact: Sequence[Join]) -> list[Join]:
        """Each table's best key, by the share of the query's rows that match, and then by part credit."""
        twins = {join.right: join for join in exact}
        found, unread = [], []
        for key, credit in self._aligned(query, k, exact).items():
            if (keys := self._keys(key)) is not None:
                matches = self._matcher.match(query.keys, keys, rules_only=True)
                found.append(_Found(key, keys, matches, twins.get(key), credit))
            elif key in twins:
                unread.append(twins[key])
        for each in heapq.nlargest(_CLOSE_LOOKS, found, key=lambda each: _promise(query, each)):
            if _promise(query, each) > 0:
                each.matches = self._matcher.match(query.keys, each.keys)
        joins: dict[str, Join] = {}
        for score, each in sorted(((_joinability(query, e), e) for e in found), key=lambda pair: -pair[0]):
            if score > 0 and len(joins) < k and each.key.table not in joins:
                joins[each.key.table] = self._join(query, each, score)
        estimates = [join for join in unread if join.right.table not in joins]
        return sorted([*joins.values(), *estimates], key=_rank)

    def _join(self, query: _Query, found: _Found, confidence: float) -> Join:
        tables, crosswalk = (query.shown.profile, self._tables[found.key.table]), None
        if any(key != match.right for key, match in found.matches.items()):
            content = hashlib.blake2b(repr(sorted(found.matches.items())).encode(), digest_size=10)
            name = Crosswalks.name(*tables, content.hexdigest())
            self._crosswalks.write(name, found.matches)
            crosswalk = self._crosswalks.uri(name)
        keys = Key(tables[0].name, query.columns), found.key
        join = matched_join(tables, keys, (query.keys, found.keys), found.matches, confidence, crosswalk)
        return replace(join, relation=found.twin.relation, origin=found.twin.origin) if found.twin else join


def _rank(join: Join) -> tuple[bool, float]:
    return join.origin == "inferred", -join.confidence


def _promise(query: _Query, found: _Found) -> float:
    """How much a closer look at the names could add: the keys still open on both sides, by the fit so far."""
    if not query.names:
        return 0
    fixed = [at for at in range(len(query.columns)) if at not in query.names]
    taken = {match.right for match in found.matches.values()}
    free = {tuple(key[at] for at in fixed) for key in found.keys.counts if key not in taken}
    pending = (key for key in query.keys.counts if key not in found.matches)
    room = min(
        sum(tuple(key[at] for at in fixed) in free for key in pending), len(found.keys.counts) - len(taken)
    )
    return room * (0.05 + found.credit + len(found.matches) / len(query.keys.counts))


def _joinability(query: _Query, found: _Found) -> float:
    """PolyJoin's share of matching rows, with part credit for near misses.

    Small numbers match by chance, so a key without names also needs the credit or the ranker behind it.
    """
    rate = sum(query.keys.counts[key] for key in found.matches) / query.keys.counts.total()
    shorter = min(len(query.keys.counts), len(found.keys.counts))
    if not rate and found.credit * len(query.keys.counts) < _LEAST_CREDIT * shorter:
        return 0
    ranked = found.twin.confidence if found.twin else 0
    belief = 1.0 if query.names else max(min(found.credit / max(rate, 1e-9), 1), ranked)
    return 0.95 * (rate * (0.5 + 0.5 * belief) + 0.5 * (1 - rate) * found.credit)
