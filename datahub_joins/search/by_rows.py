"""Score keys by matching their rows with the query's, allowing for other spellings."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.discover.index.key_vectors import FEWEST_NAMES, holds_names, may_hold_names
from datahub_joins.errors import UnreadableTable
from datahub_joins.matching.crosswalks import Crosswalks
from datahub_joins.matching.key_values import Sample, canonical_samples, read_keys
from datahub_joins.matching.name_lists import ListMatch, NameList, match_lists, may_gain
from datahub_joins.matching.row_matcher import Cells, KeySet, Match, RowMatcher
from datahub_joins.measure.figures import build_join
from datahub_joins.measure.matched_keys import measure_matches, reasons_for_matches
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.search.alignment import align
from datahub_joins.search.index import SearchIndex
from datahub_joins.search.samples import Query, TableSample, table_samples
from datahub_joins.search.shortlist import similar_tables
from datahub_joins.store.cache import cache_key
from datahub_joins.workspace import Workspace

_MATCHED_BY_MODEL = 3
"""Candidates for a composite key that get n-grams and the encoder. The others are matched by rule alone."""
_CONTEXT_COLUMNS = 4
_LEAST_CREDIT = 0.03
"""A key with no match needs part credit for this share of the shorter table's keys. Less is chance."""
_LARGEST_READ = 2_000_000
"""A search does not read a table with more rows."""
_CACHED_TABLES = 2_000
_CROSSWALK_SECONDS = 7 * 24 * 3600


@dataclass
class _Candidate:
    key: Key
    values: KeySet
    matches: Mapping[Cells, Match]
    exact: Join | None
    """The join that the profiles gave for the same columns."""
    credit: float = 0.0


class RowScorer:
    """Keeps the samples and keys that it has read, for the next query."""

    def __init__(self, workspace: Workspace, index: SearchIndex) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._index, self._profiles = index, index.profiles
        self._matcher = RowMatcher(workspace.models, index.encoder)
        self._samples: dict[str, TableSample] = {}
        self._cached_values = lru_cache(maxsize=256)(self._values_of)

    @cached_property
    def _crosswalks(self) -> Crosswalks:
        folder = Crosswalks(str(self._store.folder / "search-crosswalks"), self._workspace.access)
        folder.remove(folder.older_than(_CROSSWALK_SECONDS))
        return folder

    def rescore(
        self, profile: TableProfile, rows: pa.Table | None, key: tuple[str, ...], joins: list[Join], k: int
    ) -> list[Join]:
        """Rank the profiles' joins with those that only the rows show. `rows` is an outside file's sample."""
        if (query := self._query(profile, rows, key)) is None:
            return joins
        exact = {join.right: join for join in joins}
        return self._one_column(query, exact, k) if len(key) == 1 else self._several_columns(query, exact, k)

    def _query(self, profile: TableProfile, rows: pa.Table | None, key: tuple[str, ...]) -> Query | None:
        """None for one column that holds no names, and for a key that cannot be read."""
        single = len(key) == 1
        if single and not may_hold_names(profile.column(key[0])):
            return None
        if (rows := rows or self._store.sample(profile.name)) is None:
            return None
        others = (column for column in profile.columns if column.name not in key and not single)
        context = [c.name for c in heapq.nlargest(_CONTEXT_COLUMNS, others, key=lambda c: c.distinct)]
        (sample,) = table_samples([(profile, rows.select([*key, *context]))]).values()
        names = [at for at, name in enumerate(key) if holds_names(profile.column(name), sample.cells[name])]
        values = self._read(profile, key, sample.cells) if names or not single else None
        return Query(Key(profile.name, key), sample, values, names) if values and values.counts else None

    def _read(self, profile: TableProfile, columns: Sequence[str], sample: Sample) -> KeySet | None:
        if profile.rows > _LARGEST_READ:
            return None
        try:
            return read_keys(self._workspace.source, profile, columns, sample)
        except UnreadableTable:
            return None

    def _values_of(self, key: Key) -> KeySet | None:
        sample = self._samples.get(key.table)
        return self._read(self._profiles[key.table], key.columns, sample.cells if sample else {})

    def _likely_lists(self, query: Query, exact: Mapping[Key, Join], k: int) -> dict[Key, Sample]:
        """The `k` columns of names that are most like the query's, less those with nothing to gain."""
        (name,) = query.key.columns
        ours = NameList.of(query.sample.profile.column(name), query.sample.cells[name])
        shares = similar_tables(self._index, query, 2 * k, list(exact)[:k])
        columns = {table: self._profiles[table].columns[int(row.argmax())] for table, row in shares.items()}
        samples = canonical_samples(
            (self._profiles[table], sample.select([column.name]))
            for table, column in columns.items()
            if column.sketch != ours.column.sketch and may_hold_names(column)
            if (sample := self._store.sample(table)) is not None
        )
        overlaps = {
            table: max(ours.overlap(NameList.of(column, cells[column.name])), shares[table].max())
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

    def _one_column(self, query: Query, exact: Mapping[Key, Join], k: int) -> list[Join]:
        """A fuzzy join is added to the profiles' joins, or replaces one of them, where it matches more."""
        fuzzy = {}
        # Many tables hold one list, of states or of countries, and it is matched once.
        fits: dict[bytes | Key, ListMatch | None] = {}
        for key, sample in self._likely_lists(query, exact, k).items():
            profile = self._profiles[key.table]
            column = profile.column(key.columns[0])
            content = column.sketch if column.sketched_whole else key
            if fits.get(content, True) and (values := self._read(profile, key.columns, sample)):
                if content not in fits:
                    fits[content] = match_lists(query.values, values, 0, self._matcher)
                if fit := fits[content]:
                    candidate = _Candidate(key, values, fit.matches, exact.get(key))
                    share = len(fit.matches) / len(query.values.counts)
                    confidence = max(fit.confidence * share, exact[key].confidence if key in exact else 0)
                    fuzzy[key] = self._join(query, candidate, confidence)
        kept = [join for key, join in exact.items() if key not in fuzzy]
        return sorted([*kept, *fuzzy.values()], key=rank)

    def _aligned(self, query: Query, exact: Mapping[Key, Join], k: int) -> dict[Key, float]:
        """The keys that are worth matching, each with its part credit."""
        shortlist = similar_tables(self._index, query, 3 * k + 20, list(exact))
        if len(self._samples) > _CACHED_TABLES:
            self._samples.clear()
        new = [name for name in shortlist if name not in self._samples]
        self._samples |= table_samples(
            [(self._profiles[name], rows) for name in new if (rows := self._store.sample(name)) is not None]
        )
        credits = {}
        for name, shares in shortlist.items():
            if name in self._samples and (found := align(query, self._samples[name], shares)):
                credits[Key(name, found.columns)] = found.credit
        ranked = sorted(credits, key=lambda key: -credits[key])
        # A long table's sample shows few of its matches, so low credit does not rule it out.
        short = [key for key in ranked if self._samples[key.table].whole][: k + 10]
        long = [key for key in ranked if not self._samples[key.table].whole][:k]
        return {key: credits.get(key, 0) for key in (*short, *long, *exact)}

    def _several_columns(self, query: Query, exact: Mapping[Key, Join], k: int) -> list[Join]:
        """Each table's best key, by the share of the query's rows that match, and then by part credit."""
        found, unread = [], []
        for key, credit in self._aligned(query, exact, k).items():
            if (values := self._cached_values(key)) is not None:
                matches = self._matcher.match(query.values, values, rules_only=True)
                found.append(_Candidate(key, values, matches, exact.get(key), credit))
            elif key in exact:
                unread.append(exact[key])
        for each in heapq.nlargest(_MATCHED_BY_MODEL, found, key=lambda each: _possible_gain(query, each)):
            if _possible_gain(query, each) > 0:
                each.matches = self._matcher.match(query.values, each.values)
        joins: dict[str, Join] = {}
        for score, each in sorted(((_joinability(query, e), e) for e in found), key=lambda pair: -pair[0]):
            if score > 0 and len(joins) < k and each.key.table not in joins:
                joins[each.key.table] = self._join(query, each, score)
        estimates = [join for join in unread if join.right.table not in joins]
        return sorted([*joins.values(), *estimates], key=rank)

    def _join(self, query: Query, found: _Candidate, confidence: float) -> Join:
        tables, crosswalk = (query.sample.profile, self._profiles[found.key.table]), None
        if any(key != match.right for key, match in found.matches.items()):
            name = Crosswalks.name(*tables, cache_key(sorted(found.matches.items()))[:20])
            self._crosswalks.write(name, found.matches)
            crosswalk = self._crosswalks.uri(name)
        elif found.exact and found.exact.measured:
            return replace(found.exact, confidence=round(float(confidence), 4))
        measurement = measure_matches(query.values, found.values, found.matches)
        reasons = reasons_for_matches(query.values, found.matches)
        keys, exact = (query.key, found.key), found.exact
        join = build_join(tables, keys, "shared", confidence, measurement, reasons, crosswalk)
        return replace(join, relation=exact.relation, origin=exact.origin) if exact else join


def rank(join: Join) -> tuple[bool, float]:
    """The order of results: joins that someone declared or confirmed, and then by confidence."""
    return join.origin == "inferred", -join.confidence


def _possible_gain(query: Query, found: _Candidate) -> float:
    """What matching the names by model could add: the keys unmatched on both sides, weighted by the fit so far."""
    if not query.name_positions:
        return 0
    fixed = [at for at in range(len(query.key.columns)) if at not in query.name_positions]
    taken = {match.right for match in found.matches.values()}
    free = {tuple(key[at] for at in fixed) for key in found.values.counts if key not in taken}
    pending = (key for key in query.values.counts if key not in found.matches)
    room = min(
        sum(tuple(key[at] for at in fixed) in free for key in pending), len(found.values.counts) - len(taken)
    )
    return room * (0.05 + found.credit + len(found.matches) / len(query.values.counts))


def _joinability(query: Query, found: _Candidate) -> float:
    """PolyJoin's share of matching rows, with part credit for near misses.

    Small numbers match by chance, so a key without names also needs the credit or the ranker behind it.
    """
    rate = sum(query.values.counts[key] for key in found.matches) / query.values.counts.total()
    shorter = min(len(query.values.counts), len(found.values.counts))
    if not rate and found.credit * len(query.values.counts) < _LEAST_CREDIT * shorter:
        return 0
    ranked = found.exact.confidence if found.exact else 0
    belief = 1.0 if query.name_positions else max(min(found.credit / max(rate, 1e-9), 1), ranked)
    return 0.95 * (rate * (0.5 + 0.5 * belief) + 0.5 * (1 - rate) * found.credit)
