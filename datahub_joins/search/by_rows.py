"""Score keys by matching their rows with the query's, allowing for other spellings."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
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
from datahub_joins.measure.measurement import Measurement
from datahub_joins.measure.step_choice import suffices
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.search.alignment import Alignment, align
from datahub_joins.search.by_meaning import MeaningAligner
from datahub_joins.search.index import SearchIndex
from datahub_joins.search.samples import LakeSamples, Query, table_samples
from datahub_joins.search.shortlist import similar_tables
from datahub_joins.store.cache import cache_key
from datahub_joins.workspace import Workspace

_MATCHED_BY_MODEL = 3
"""Candidates for a composite key that get n-grams and the encoder. The others are matched by rule alone."""
_CONTEXT_COLUMNS = 4
_LEAST_CREDIT = 0.03
"""A key with no match needs part credit for this share of the shorter table's keys. Less is chance."""
_SETTLED = 0.3
"""With credit for this share of the shorter table's rows, the letters have aligned a table, and need no encoder."""
_LARGEST_READ = 2_000_000
"""A search does not read a table with more rows."""
_CROSSWALK_SECONDS = 7 * 24 * 3600


@dataclass
class _Candidate:
    key: Key
    values: KeySet
    matches: Mapping[Cells, Match]
    exact: Join | None
    """The join that the profiles gave for the same columns."""
    credit: float = 0.0
    belief: float = 1.0
    by_meaning: bool = False
    """Whether the encoder paired rows that their letters do not."""


class RowScorer:
    """Keeps the samples and keys that it has read, for the next query."""

    def __init__(self, workspace: Workspace, index: SearchIndex) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._index, self._profiles = index, index.profiles
        self._matcher = RowMatcher(workspace.models_for(index.encoder), index.encoder)
        self._samples = LakeSamples(self._store, self._profiles)
        self._meaning = index.encoder and MeaningAligner(index, self._samples, index.encoder)
        self._cached_values = lru_cache(maxsize=512)(self._values_of)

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
        if not values or not values.counts:
            return None
        shares = np.array([self._index.cell_shares(sample.values(name)) for name in sample.cells])
        return Query(Key(profile.name, key), sample, values, names, shares)

    def _read(self, profile: TableProfile, columns: Sequence[str], sample: Sample) -> KeySet | None:
        if profile.rows > _LARGEST_READ:
            return None
        try:
            return read_keys(self._workspace.source, profile, columns, sample)
        except UnreadableTable:
            return None

    def _values_of(self, key: Key) -> KeySet | None:
        sample = self._samples.of([key.table]).get(key.table)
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
        fits: dict[bytes | frozenset[Cells], ListMatch | None] = {}
        for key, sample in self._likely_lists(query, exact, k).items():
            profile = self._profiles[key.table]
            column = profile.column(key.columns[0])
            sketch = column.sketch if column.sketched_whole else b""
            if fits.get(sketch, True) and (values := self._read(profile, key.columns, sample)):
                if (content := sketch or frozenset(values.counts)) not in fits:
                    fits[content] = match_lists(query.values, values, 0, self._matcher)
                if fit := fits[content]:
                    candidate = _Candidate(key, values, fit.matches, exact.get(key))
                    share = len(fit.matches) / len(query.values.counts)
                    confidence = max(fit.confidence * share, exact[key].confidence if key in exact else 0)
                    fuzzy[key] = self._join(query, candidate, confidence)
        kept = [join for key, join in exact.items() if key not in fuzzy]
        return sorted([*kept, *fuzzy.values()], key=rank)

    def _aligned(self, query: Query, exact: Mapping[Key, Join], k: int) -> dict[Key, tuple[Alignment, bool]]:
        """The keys that are worth matching, and for each whether it took the encoder to align it."""
        shortlist = similar_tables(self._index, query, 3 * k + 20, list(exact))
        samples = self._samples.of(shortlist)
        found = {name: one for name in samples if (one := align(query, samples[name], shortlist[name]))}
        # By how many times the query is longer, a table's credit is less than the share of its own rows.
        lengths = {name: max(len(query.sample.raw) / max(len(samples[name].raw), 1), 1) for name in found}
        settled = {name for name, one in found.items() if one.credit * lengths[name] >= _SETTLED}
        reworded = {}
        if self._meaning and query.name_positions and len(settled) < k:
            reworded = self._meaning.align(query, 8 * k + 20, settled)
            reworded = {
                n: one for n, one in reworded.items() if n not in found or one.credit > found[n].credit
            }
        found |= reworded
        ranked = sorted(found, key=lambda name: -found[name].credit)
        # A long table's sample shows few of its matches, so low credit does not rule it out.
        long = [name for name, sample in self._samples.of(ranked).items() if not sample.whole]
        chosen = [name for name in ranked if name not in long][: k + 10] + long[:k]
        aligned = {Key(name, found[name].columns): (found[name], name in reworded) for name in ranked}
        keys = [*(Key(name, found[name].columns) for name in chosen), *exact]
        return {key: aligned.get(key, (Alignment(key.columns, 0, 1), False)) for key in keys}

    def _several_columns(self, query: Query, exact: Mapping[Key, Join], k: int) -> list[Join]:
        """Each table's best key, by the share of the query's rows that match, and then by part credit."""
        found, unread = [], []
        for key, (rows, by_meaning) in self._aligned(query, exact, k).items():
            if (values := self._cached_values(key)) is not None:
                matches = self._matcher.match(query.values, values, rules_only=True)
                found.append(
                    _Candidate(key, values, matches, exact.get(key), rows.credit, rows.belief, by_meaning)
                )
            elif key in exact:
                unread.append(exact[key])
        promising = heapq.nlargest(_MATCHED_BY_MODEL, found, key=lambda each: _possible_gain(query, each))
        best = heapq.nlargest(k, found, key=lambda each: _joinability(query, each))
        for each in {e.key: e for e in (*promising, *(e for e in best if e.by_meaning))}.values():
            if _possible_gain(query, each) > 0:
                each.matches = self._matcher.match(query.values, each.values)
        joins: dict[str, Join] = {}
        for score, each in sorted(((_joinability(query, e), e) for e in found), key=lambda pair: -pair[0]):
            if score > 0 and len(joins) < k and each.key.table not in joins:
                joins[each.key.table] = self._join(query, each, score)
        estimates = [join for join in unread if join.right.table not in joins]
        return sorted([*joins.values(), *estimates], key=rank)

    def _without_steps(self, query: Query, key: Key, canonical: Measurement) -> Measurement | None:
        """The figures of the join as written, if the samples show that it needs no step. That saves reading files."""
        theirs = self._samples.of([key.table]).get(key.table)
        left, right = query.sample.plain_keys(query.key.columns), theirs and theirs.plain_keys(key.columns)
        if not left or not right:
            return None
        plain = measure_matches(
            left, right, {each: Match(each, 1) for each in left.counts if each in right.counts}
        )
        no_steps = ((),) * len(key.columns)
        return replace(plain, steps=(no_steps, no_steps)) if suffices(plain, canonical) else None

    def _join(self, query: Query, found: _Candidate, confidence: float) -> Join:
        tables, crosswalk = (query.sample.profile, self._profiles[found.key.table]), None
        if any(key != match.right for key, match in found.matches.items()):
            name = Crosswalks.name(*tables, cache_key(sorted(found.matches.items()))[:20])
            self._crosswalks.write(name, found.matches)
            crosswalk = self._crosswalks.uri(name)
        elif found.exact and found.exact.measured:
            return replace(found.exact, confidence=round(float(confidence), 4))
        measurement = measure_matches(query.values, found.values, found.matches)
        if not crosswalk:
            measurement = self._without_steps(query, found.key, measurement) or measurement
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
    if not (rate or found.by_meaning) and found.credit * len(query.values.counts) < _LEAST_CREDIT * shorter:
        return 0
    ranked = found.exact.confidence if found.exact else 0
    belief = 1.0 if query.name_positions else max(min(found.credit / max(rate, 1e-9), 1), ranked)
    return 0.95 * (rate * (0.5 + 0.5 * belief) * max(found.belief, ranked) + 0.5 * (1 - rate) * found.credit)
