"""Tables' canonical values, from their stored samples where those suffice and from the data otherwise."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.lake import Access
from datahub_joins.matching.row_matcher import Cells, KeySet
from datahub_joins.profile.canonical import spelled_sql
from datahub_joins.profile.cell_hashes import canonical_columns
from datahub_joins.profile.engine import project
from datahub_joins.records.profiles import Spelling, TableProfile

Sample = dict[str, list[str | None]]
"""Canonical cells by column name, row by row."""

MOST_KEYS = 200_000
"""Keys with more distinct values than this are left to exact matching."""


def canonical_samples(samples: Iterable[tuple[TableProfile, pa.Table]]) -> dict[str, Sample]:
    """By table name. One query serves all the columns that are spelled alike."""
    groups: dict[Spelling, list[tuple[str, str, pa.ChunkedArray]]] = defaultdict(list)
    result: dict[str, Sample] = {}
    for profile, sample in samples:
        result[profile.name] = {name: [] for name in sample.column_names}
        spellings = {column.name: column.spelling for column in profile.columns}
        for name, cells in zip(sample.column_names, sample.columns, strict=True):
            groups[spellings[name]].append((profile.name, name, cells))
    for spelling, columns in groups.items():
        raw = pa.chunked_array([chunk for *_, cells in columns for chunk in cells.chunks], pa.string())
        canonical = project(pa.table({"raw": raw}).combine_chunks(), spelled_sql("raw", spelling))
        values, start = canonical.column(0).to_numpy().tolist(), 0
        for table, name, cells in columns:
            result[table][name] = values[start : start + len(cells)]
            start += len(cells)
    return result


class Shown(NamedTuple):
    """A table as a search sees it."""

    profile: TableProfile
    cells: Sample
    written: Sample
    """The same, but with dates as the file spells them: a mistyped date has no canonical form."""

    @property
    def whole(self) -> bool:
        return all(len(cells) == self.profile.rows for cells in self.cells.values())

    def values(self, name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.cells[name], *self.written[name]))))


def shown_tables(samples: Sequence[tuple[TableProfile, pa.Table]]) -> dict[str, Shown]:
    canonical = canonical_samples(samples)
    shown = {}
    for profile, sample in samples:
        dates = [c.name for c in profile.columns if c.spelling.dates and c.name in canonical[profile.name]]
        written = {name: pc.utf8_lower(sample[name]).to_pylist() for name in dates}
        shown[profile.name] = Shown(profile, canonical[profile.name], canonical[profile.name] | written)
    return shown


def complete_keys(columns: Iterable[Sequence[str | None]]) -> list[Cells]:
    return [key for key in zip(*columns, strict=True) if None not in key]


def read_keys(
    profile: TableProfile, names: Sequence[str], access: Access, sample: Mapping[str, list[str | None]]
) -> KeySet | None:
    """Every complete key and its rows, or None if there are too many or the data is out of reach."""
    if profile.share_read < 1:
        return None
    if all(len(sample.get(name, ())) == profile.rows for name in names):
        return KeySet(complete_keys(sample[name] for name in names))
    if not profile.table.files or any(profile.column(name).distinct > MOST_KEYS for name in names):
        return None
    counts: Counter[Cells] = Counter()
    places = [str(at) for at in range(len(names))]
    for batch in canonical_columns(profile, names, access):
        rows = pa.table(batch.columns, names=places).drop_null()
        grouped = rows.group_by(places, use_threads=False).aggregate([([], "count_all")])
        if grouped.num_rows > MOST_KEYS:
            return None
        keys = zip(*(grouped[place].to_numpy().tolist() for place in places), strict=True)
        counts.update(dict(zip(keys, grouped["count_all"].to_numpy().tolist(), strict=True)))
        if len(counts) > MOST_KEYS:
            return None
    return KeySet(counts)
