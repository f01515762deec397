"""The sampled rows of tables and of a query, as a search compares them."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.discover.index.key_vectors import holds_names, key_text
from datahub_joins.matching.key_values import Sample, canonical_samples, complete_keys
from datahub_joins.matching.row_matcher import KeySet
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.store import Store

_CACHED_TABLES = 4_000
_WORDY_COLUMNS = 8
_LONGEST_WORDS = 60


@dataclass(frozen=True)
class TableSample:
    profile: TableProfile
    raw: pa.Table
    cells: Sample
    written: Sample
    """The same, but with dates as the file spells them: a mistyped date has no canonical form."""
    _distinct: dict[str, tuple[list[str], np.ndarray]] = field(default_factory=dict)

    @property
    def whole(self) -> bool:
        return len(self.raw) == self.profile.rows

    def values(self, name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.cells[name], *self.written[name]))))

    def plain_keys(self, names: Sequence[str]) -> KeySet | None:
        """All the keys as a join without steps compares them, if the sample tells: text with no word for null."""
        columns = map(self.profile.column, names)
        if not self.whole or any(c.column.type != "VARCHAR" or c.spelling.null_words for c in columns):
            return None
        return KeySet(complete_keys(self.raw[name].to_pylist() for name in names))

    def distinct(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's values, and each row's place among them: -1 for null."""
        if name not in self._distinct:
            places = {cell: at for at, cell in enumerate(dict.fromkeys(filter(None, self.cells[name])))}
            rows = np.array([places.get(cell or "", -1) for cell in self.cells[name]])
            self._distinct[name] = list(places), rows
        return self._distinct[name]

    def is_wordy(self, name: str) -> bool:
        """Whether its cells have a meaning: names, or labels without digits, such as `fire` and `BRA`."""
        column = self.profile.column(name)
        if column.kind != "text" or not (values := self.distinct(name)[0]):
            return False
        labels = all(len(value) <= _LONGEST_WORDS and not any(map(str.isdigit, value)) for value in values)
        return labels or holds_names(column, values)

    @cached_property
    def wordy_texts(self) -> dict[str, str]:
        """The wordy columns that have the most values, each as the encoder reads it."""
        names = heapq.nlargest(
            _WORDY_COLUMNS, filter(self.is_wordy, self.cells), key=lambda name: len(self.distinct(name)[0])
        )
        return {name: key_text(self.cells, [name]) for name in names}


class Query(NamedTuple):
    key: Key
    sample: TableSample
    """It has the key's columns, and then a few others that can confirm that two rows are the same."""
    values: KeySet
    name_positions: list[int]
    """Where the key has columns of names."""
    shares: np.ndarray
    """For each column of the sample (a row), the share of its values in the sample of each of the lake's."""

    @property
    def anchor(self) -> int:
        """Where the key has the column that best tells its rows apart."""
        return int(np.argmax([len(column.values) for column in self.values.columns]))

    def is_own(self, profile: TableProfile) -> bool:
        ours, theirs = self.sample.profile.table, profile.table
        return (ours.uri, ours.options) == (theirs.uri, theirs.options)


def table_samples(samples: Sequence[tuple[TableProfile, pa.Table]]) -> dict[str, TableSample]:
    canonical, tables = canonical_samples(samples), {}
    for profile, sample in samples:
        cells = canonical[profile.name]
        dates = [c.name for c in profile.columns if c.spelling.dates and c.name in cells]
        written = {name: pc.utf8_lower(sample[name]).to_pylist() for name in dates}
        tables[profile.name] = TableSample(profile, sample, cells, cells | written)
    return tables


class LakeSamples:
    """The store's samples. It keeps those that it has read, for the next query."""

    def __init__(self, store: Store, profiles: Mapping[str, TableProfile]) -> None:
        self._store, self._profiles = store, profiles
        self._read: dict[str, TableSample] = {}

    def of(self, tables: Iterable[str]) -> dict[str, TableSample]:
        """Less the tables that have no sample."""
        if len(self._read) > _CACHED_TABLES:
            self._read.clear()
        tables = list(tables)
        if new := {name: self._store.sample(name) for name in tables if name not in self._read}:
            self._read |= table_samples(
                [(self._profiles[n], rows) for n, rows in new.items() if rows is not None]
            )
        return {name: self._read[name] for name in tables if name in self._read}
