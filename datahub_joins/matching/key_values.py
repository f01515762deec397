"""Tables' canonical values, from their stored samples where those suffice and from the data otherwise."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from datahub_joins.matching.row_matcher import Cells, KeySet
from datahub_joins.profile.cell_hashes import canonical_columns
from datahub_joins.profile.engine import project
from datahub_joins.records.profiles import Spelling, TableProfile
from datahub_joins.sources.interface import Source
from datahub_joins.sql.steps import apply_steps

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
        canonical = project(pa.table({"raw": raw}).combine_chunks(), apply_steps("raw", spelling.steps))
        values, start = canonical.column(0).to_numpy().tolist(), 0
        for table, name, cells in columns:
            result[table][name] = values[start : start + len(cells)]
            start += len(cells)
    return result


def complete_keys(columns: Iterable[Sequence[str | None]]) -> list[Cells]:
    return [key for key in zip(*columns, strict=True) if None not in key]


def read_keys(
    source: Source, profile: TableProfile, names: Sequence[str], sample: Mapping[str, list[str | None]]
) -> KeySet | None:
    """Every complete key and its rows, or None if there are too many or the data is out of reach."""
    if profile.share_read < 1:
        return None
    if all(len(sample.get(name, ())) == profile.rows for name in names):
        return KeySet(complete_keys(sample[name] for name in names))
    if not profile.table.in_reach or any(profile.column(name).distinct > MOST_KEYS for name in names):
        return None
    counts: Counter[Cells] = Counter()
    places = [str(at) for at in range(len(names))]
    for batch in canonical_columns(source, profile, names):
        rows = pa.table(batch.columns, names=places).drop_null()
        grouped = rows.group_by(places, use_threads=False).aggregate([([], "count_all")])
        if grouped.num_rows > MOST_KEYS:
            return None
        keys = zip(*(grouped[place].to_numpy().tolist() for place in places), strict=True)
        counts.update(dict(zip(keys, grouped["count_all"].to_numpy().tolist(), strict=True)))
        if len(counts) > MOST_KEYS:
            return None
    return KeySet(counts)
