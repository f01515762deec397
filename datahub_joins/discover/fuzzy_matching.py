"""Match the values of proposed pairs of keys, and keep the crosswalks of the pairs that are selected."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import NamedTuple

from msgspec import Struct
from threadpoolctl import threadpool_limits

from datahub_joins.discover.index.key_vectors import CachedEncoder
from datahub_joins.discover.propose.respellings import Proposal
from datahub_joins.discover.table_values import TableValues
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import UnreadableTable
from datahub_joins.matching.crosswalks import Crosswalks
from datahub_joins.matching.lookups import Lookup
from datahub_joins.matching.name_lists import is_promising, is_worth_listing, may_gain, sure_match
from datahub_joins.matching.row_matcher import Cells, KeySet, Match, RowMatcher
from datahub_joins.matching.spelling import read_cell
from datahub_joins.matching.witnesses import Witness, sole_values, witness_columns
from datahub_joins.measure.matched_keys import measure_matches, reasons_for_matches
from datahub_joins.measure.measurement import Measurement
from datahub_joins.models.loading import Models
from datahub_joins.records.specs import Key
from datahub_joins.store.cache import Stage
from datahub_joins.workers import map_tables
from datahub_joins.workspace import Workspace

_MOST_AMBIGUOUS = 0.1
_KEYS_HELD = 1_000_000
_PROPOSAL_LOAD = 300_000, "csv"
"""Matching one proposal takes about as long as profiling this much."""


class _Loaded(NamedTuple):
    proposal: Proposal
    left: KeySet
    right: KeySet
    lookups: list[Lookup]


class Matched(Struct, frozen=True, array_like=True):
    """A proposal whose values match well enough for a fuzzy join."""

    confidence: float
    measurement: Measurement
    reasons: tuple[str, ...]


MATCHES: Stage[Matched | None] = Stage("matches", 5, Matched | None, shareable=True)


class FuzzyMatcher:
    def __init__(self, workspace: Workspace, values: TableValues, encoder: Encoder) -> None:
        self._workspace, self._values = workspace, values
        models = workspace.models_for(encoder)
        self._matcher = RowMatcher(models, CachedEncoder(encoder, workspace.cache), memory={})
        self._settings = encoder.version, models.letters.digest, models.meaning.digest, models.columns.digest
        self._read = functools.lru_cache(maxsize=256)(values.keys)
        self._pairs: dict[Proposal, Mapping[Cells, Match]] = {}
        """The matched values of the proposals that were not in the cache."""

    def cache_key(self, proposal: Proposal) -> str:
        keys = proposal.left, proposal.right, *proposal.lookups
        tables = [self._values.fingerprints[key.table] for key in keys]
        return MATCHES.key(
            tables, [key.columns for key in keys], proposal.at, proposal.accepted, self._settings
        )

    def match(self, proposals: Iterable[Proposal]) -> dict[Proposal, Matched]:
        keys = {proposal: self.cache_key(proposal) for proposal in proposals if self._may_gain(proposal)}
        outcomes = self._workspace.cache.fetch(MATCHES, keys, self._match)
        return {proposal: matched for proposal, matched in outcomes.items() if matched}

    def write_crosswalk(
        self, proposal: Proposal, matched: Matched, folder: Crosswalks, name: str
    ) -> Matched | None:
        """What the crosswalk gives once it is up to date. None if the tables can no longer be read."""
        key = self.cache_key(proposal)
        if folder.holds(name, key):
            return matched
        if proposal not in self._pairs:  # The cache holds no values.
            if not (again := self._match([proposal]).get(proposal)):
                return None
            self._workspace.cache.put(MATCHES, {key: (matched := again)})
        folder.write(name, self._pairs[proposal], key)
        return matched

    def _may_gain(self, proposal: Proposal) -> bool:
        keys = proposal.left, proposal.right
        ours, theirs = (self._values.profiles[key.table].column(key.columns[proposal.at]) for key in keys)
        return proposal.accepted or len(proposal.left.columns) > 1 or may_gain(ours, theirs)

    def _match(self, proposals: Sequence[Proposal]) -> dict[Proposal, Matched | None]:
        """Other processes turn most proposals down by their spelling. The rest go to the encoder."""
        outcomes: dict[Proposal, Matched | None] = dict.fromkeys(proposals)
        screen, done = functools.partial(_screen, models=self._workspace.models), 0
        # Between small products, the threads of BLAS would spin on the workers' cores.
        with threadpool_limits(1, "blas"):
            for batch in self._batches(proposals):
                for group, fits in map_tables(screen, batch, [_PROPOSAL_LOAD] * len(batch)):
                    for loaded in compress(group, fits):
                        with self._with_all_evidence(loaded.proposal):
                            outcomes[loaded.proposal] = self._confirm(*loaded)
                    done += len(group)
                    self._workspace.progress("Matching names", done, len(proposals))
        self._workspace.progress("Matching names", len(proposals), len(proposals))
        unread = self._values.unread
        return {
            p: matched
            for p, matched in outcomes.items()
            if matched or not {p.left.table, p.right.table} & unread
        }

    @contextmanager
    def _with_all_evidence(self, proposal: Proposal) -> Iterator[None]:
        """If some of it cannot be read, the pair is neither listed nor given up."""
        try:
            yield
        except UnreadableTable:
            self._values.unread.add(proposal.left.table)

    def _beside(self, key: Key, column: str) -> dict[Cells, str]:
        """The value that another column of the table has for each value of the key."""
        rows = self._read(Key(key.table, (*key.columns, column)))
        if rows is None and key.table in self._values.unread:
            raise UnreadableTable("it could not be read again")
        return sole_values(rows.counts if rows else ())

    def _witnesses(self, ours: Key, theirs: Key) -> Iterator[Witness]:
        left, right = self._values.profiles[ours.table], self._values.profiles[theirs.table]
        for a, b in witness_columns(left, ours.columns, right, theirs.columns):
            yield Witness(self._beside(ours, a), self._beside(theirs, b))

    def _confirm(
        self, proposal: Proposal, left: KeySet, right: KeySet, lookups: list[Lookup]
    ) -> Matched | None:
        witnesses = functools.partial(self._witnesses, proposal.left, proposal.right)
        fit = sure_match(left, right, proposal.at, self._matcher, witnesses, lookups)
        if not (fit.matches if proposal.accepted else is_worth_listing(fit, left, right, proposal.at)):
            return None
        self._pairs[proposal] = fit.matches
        reasons = reasons_for_matches(left, fit.matches)
        if fit.lookup:
            reasons += (f"{fit.lookup.table} lists both spellings, and pairs the names that it holds.",)
        return Matched(fit.confidence, measure_matches(left, right, fit.matches), reasons)

    def _batches(self, proposals: Iterable[Proposal]) -> Iterator[list[_Loaded]]:
        """The proposals with their keys' values, as many at a time as memory allows."""
        batch: list[_Loaded] = []
        held = 0
        for proposal in proposals:
            if (left := self._read(proposal.left)) and (right := self._read(proposal.right)):
                with self._with_all_evidence(proposal):
                    lookups = [
                        Lookup(key, self._beside(Key(key.table, key.columns[:1]), key.columns[1]))
                        for key in proposal.lookups
                    ]
                    batch.append(_Loaded(proposal, left, right, lookups))
                    held += (
                        len(left.counts) + len(right.counts) + sum(len(each.spellings) for each in lookups)
                    )
            if held > _KEYS_HELD:
                yield batch
                batch, held = [], 0
                self._read.cache_clear()
        yield batch


def _screen(loaded: Sequence[_Loaded], models: Models) -> list[bool]:
    matcher = RowMatcher(models, memory={})
    return [
        proposal.accepted
        or (is_promising(left, right, proposal.at, matcher, lookups) and not _is_ambiguous(left, right))
        for proposal, left, right, lookups in loaded
    ]


def _is_ambiguous(left: KeySet, right: KeySet) -> bool:
    """Whether many left names could mean several right ones, as `Lake` could `Lake, OR` and `Lake, MN`."""
    if len(left.columns) > 1:
        return False
    names = (read_cell(name).folded.split() for name in right.columns[0].values)
    meanings = Counter(" ".join(words[:end]) for words in names for end in range(1, len(words) + 1))
    rows = sum(
        rows
        for (name,), rows in left.counts.items()
        if (name,) not in right.counts and meanings[read_cell(name).folded] > 1
    )
    return rows > _MOST_AMBIGUOUS * left.counts.total()
