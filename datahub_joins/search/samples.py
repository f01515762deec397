"""The sampled rows of tables and of a query, as a search compares them."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.matching.key_values import Sample, canonical_samples
from datahub_joins.matching.row_matcher import KeySet
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key


class TableSample(NamedTuple):
    profile: TableProfile
    cells: Sample
    written: Sample
    """The same, but with dates as the file spells them: a mistyped date has no canonical form."""

    @property
    def whole(self) -> bool:
        return all(len(cells) == self.profile.rows for cells in self.cells.values())

    def values(self, name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.cells[name], *self.written[name]))))


class Query(NamedTuple):
    key: Key
    sample: TableSample
    """It has the key's columns, and then a few others that can confirm that two rows are the same."""
    values: KeySet
    name_positions: list[int]
    """Where the key has columns of names."""


def table_samples(samples: Sequence[tuple[TableProfile, pa.Table]]) -> dict[str, TableSample]:
    canonical, tables = canonical_samples(samples), {}
    for profile, sample in samples:
        cells = canonical[profile.name]
        dates = [c.name for c in profile.columns if c.spelling.dates and c.name in cells]
        written = {name: pc.utf8_lower(sample[name]).to_pylist() for name in dates}
        tables[profile.name] = TableSample(profile, cells, cells | written)
    return tables
