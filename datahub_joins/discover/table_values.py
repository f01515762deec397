"""The cell values that fuzzy discovery looks at: from the store where it has them, and else from the source."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from datahub_joins.errors import UnreadableTable
from datahub_joins.matching.key_values import Sample, canonical_samples, read_keys
from datahub_joins.matching.row_matcher import KeySet
from datahub_joins.profile.profiler import profile_table
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.workspace import Workspace

_TABLES_A_BATCH = 256


class TableValues:
    def __init__(self, workspace: Workspace, profiles: Iterable[TableProfile]) -> None:
        self._workspace = workspace
        self.profiles = {profile.name: profile for profile in profiles}
        self.fingerprints = {name: profile.fingerprint for name, profile in self.profiles.items()}
        self.unread: set[str] = set()
        """The tables that were wanted, but are out of reach, unreadable or past the budget."""
        self._sampled_again: dict[str, pa.Table] = {}

    def samples(
        self, tables: Sequence[str], columns: Callable[[TableProfile], Sequence[str]]
    ) -> Iterator[dict[str, Sample]]:
        """The canonical samples of these columns, by table, a batch of tables at a time."""
        for start in range(0, len(tables), _TABLES_A_BATCH):
            batch = [self.profiles[name] for name in tables[start : start + _TABLES_A_BATCH]]
            samples = [(profile, self._sample(profile, columns(profile))) for profile in batch]
            yield canonical_samples((profile, sample) for profile, sample in samples if sample is not None)

    def keys(self, key: Key) -> KeySet | None:
        """Every complete value of the key. None if there are too many, or the table is unread."""
        profile = self.profiles[key.table]
        sample = self._workspace.store.sample(key.table) or self._sampled_again.get(key.table)
        whole = [(profile, sample.select(key.columns))] if sample and len(sample) == profile.rows else []
        try:
            if not whole:
                self._charge(profile, key.columns)
            cells = canonical_samples(whole).get(key.table, {})
            return read_keys(self._workspace.source, profile, key.columns, cells)
        except UnreadableTable:
            self.unread.add(key.table)
            return None

    def _sample(self, profile: TableProfile, columns: Sequence[str]) -> pa.Table | None:
        """The catalog holds no samples, so a table that is known from its record has to be read."""
        if not columns:
            return pa.table({})
        if (
            sample := self._workspace.store.sample(profile.name) or self._sampled_again.get(profile.name)
        ) is None:
            try:
                self._charge(profile)
                _, sample = profile_table(
                    self._workspace.source,
                    profile.table,
                    lambda _, name: name not in profile.excluded,
                    self._workspace.budget.largest_table,
                )
            except UnreadableTable:
                sample = None
            if sample is None or not set(columns) <= set(sample.column_names):
                self.unread.add(profile.name)
                return None
            self._sampled_again[profile.name] = sample
        return sample.select(columns)

    def _charge(self, profile: TableProfile, columns: Sequence[str] | None = None) -> None:
        source, budget = self._workspace.source, self._workspace.budget
        if not profile.table.in_reach or not budget.take(
            min(source.cost(profile.table, columns if budget.run_bytes else None), budget.largest_table)
        ):
            raise UnreadableTable("it is out of reach, or past the run's budget")
