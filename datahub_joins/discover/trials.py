"""Match the rows of proposed pairs of keys, and keep what comes out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from datahub_joins.budget import Resources
from datahub_joins.discover.fuzzy_selection import select
from datahub_joins.discover.index.key_vectors import CachedEncoder
from datahub_joins.discover.propose.spellings import Proposal
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import Access
from datahub_joins.matching.crosswalks import Crosswalks
from datahub_joins.matching.list_fit import Fit, confirmed_fit, fit_by_letters, may_gain
from datahub_joins.matching.matched_joins import matched_join
from datahub_joins.matching.row_matcher import Cells, KeySet, Match, RowMatcher
from datahub_joins.matching.samples import canonical_samples, read_keys
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import Join, Key, join_id
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store
from datahub_joins.workers import map_tables

_Trial = tuple[Proposal, KeySet, KeySet]

_KEYS_HELD = 1_000_000
_TRIAL_LOAD = 300_000, "csv"
"""A trial takes about as long as profiling this much."""


def file_of(join: Join) -> str:
    return (join.crosswalk or "").rpartition("/")[2]


def _screen(trials: Sequence[_Trial]) -> list[Fit | None]:
    return [fit_by_letters(left, right, proposal.at, RowMatcher()) for proposal, left, right in trials]


class Trials:
    def __init__(
        self,
        store: Store,
        tables: Mapping[str, TableProfile],
        encoder: Encoder,
        access: Access,
        folder: Crosswalks,
        resources: Resources,
    ) -> None:
        self._resources = resources
        self._store, self._tables, self._access, self._folder = store, tables, access, folder
        self._matcher = RowMatcher(CachedEncoder(encoder, store))
        self._keys = lru_cache(maxsize=256)(self._read)
        self.unreadable: set[str] = set()
        self.outcomes: dict[Proposal, Join | None] = {}
        self.matches: dict[str, Mapping[Cells, Match]] = {}

    def _read(self, key: Key) -> KeySet | None:
        profile, sample = self._tables[key.table], self._store.sample(key.table)
        whole = [(profile, sample.select(key.columns))] if sample and len(sample) == profile.rows else []
        if not whole and not self._resources.take(profile.table.size):
            self.unreadable.add(key.table)
            return None
        try:
            return read_keys(profile, key.columns, self._access, canonical_samples(whole).get(key.table, {}))
        except UnreadableTable:
            self.unreadable.add(key.table)
            return None

    def _waves(self, proposals: Iterable[Proposal]) -> Iterator[list[_Trial]]:
        """The proposals that are worth reading, with their keys, as many at a time as memory allows."""
        wave: list[_Trial] = []
        held = 0
        for proposal in proposals:
            keys = proposal.left, proposal.right
            ours, theirs = (self._tables[key.table].column(key.columns[proposal.at]) for key in keys)
            if len(keys[0].columns) == 1 and not may_gain(ours, theirs):
                continue
            if (left := self._keys(keys[0])) and (right := self._keys(keys[1])):
                wave.append((proposal, left, right))
                held += len(left.counts) + len(right.counts)
            if held > _KEYS_HELD:
                yield wave
                wave, held = [], 0
                self._keys.cache_clear()
        yield wave

    def run(self, proposals: Sequence[Proposal], progress: Progress = silent) -> None:
        """Other processes turn most proposals down by their spelling. The rest go to the encoder."""
        self.outcomes |= dict.fromkeys(proposals)
        done = 0
        for wave in self._waves(proposals):
            for group, fits in map_tables(_screen, wave, [_TRIAL_LOAD] * len(wave)):
                for (proposal, left, right), fit in zip(group, fits, strict=True):
                    if fit and (fit := confirmed_fit(fit, left, right, proposal.at, self._matcher)):
                        self._keep(proposal, left, right, fit)
                done += len(group)
                progress("Matching names", done, len(proposals))
        progress("Matching names", len(proposals), len(proposals))

    def _keep(self, proposal: Proposal, left: KeySet, right: KeySet, fit: Fit) -> None:
        keys = proposal.left, proposal.right
        tables = self._tables[keys[0].table], self._tables[keys[1].table]
        crosswalk = self._folder.uri(self._folder.name(*tables, join_id(*keys)))
        self.outcomes[proposal] = matched_join(
            tables, keys, (left, right), fit.matches, fit.confidence, crosswalk
        )
        self.matches[join_id(*keys)] = fit.matches

    def selected(self, exact: Sequence[Join], current: set[str]) -> list[Join]:
        """Each has its matches here, or a crosswalk among the `current` files."""
        while True:
            joins = select(filter(None, map(self.outcomes.get, sorted(self.outcomes))), exact)
            lost = {join.id for join in joins if join.id not in self.matches and file_of(join) not in current}
            if not lost:
                return joins
            self.run([proposal for proposal, join in self.outcomes.items() if join and join.id in lost])
