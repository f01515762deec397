"""Whether some tables have changed too little to make a new join likely."""

from collections.abc import Mapping, Sequence

import numpy as np

from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.profile.roles import could_be_key
from datahub_joins.profile.sketches import comparable
from datahub_joins.records.profiles import ColumnProfile, TableProfile

SLIGHT = 0.05
_PROBES = 64


def are_slight(earlier: Mapping[str, TableProfile], profiles: Sequence[TableProfile]) -> bool:
    """`profiles` are the whole lake's, and `earlier` has what the changed ones were."""
    changed = [(earlier[new.name], new) for new in profiles if new.name in earlier]
    if not all(_shape(old) == _shape(new) and _near(old.rows, new.rows) for old, new in changed):
        return False
    pairs = [(new.name, *pair) for old, new in changed for pair in zip(old.columns, new.columns, strict=True)]
    if not all(_is_alike(old, new) for _, old, new in pairs):
        return False
    gaining = [
        (table, old, new) for table, old, new in pairs if could_be_key(new) and _may_have_gained(old, new)
    ]
    return not gaining or not _draw_others(gaining, ColumnIndex(profiles))


def _shape(profile: TableProfile) -> object:
    columns = [(column.column, column.kind, column.spelling) for column in profile.columns]
    return profile.hashing, profile.keys, profile.share_read, columns


def _near(old: int, new: int) -> bool:
    return abs(new - old) <= SLIGHT * old


def _is_alike(old: ColumnProfile, new: ColumnProfile) -> bool:
    before, after, _ = comparable(old, new)
    counts = _near(old.filled, new.filled) and _near(old.distinct, new.distinct)
    return counts and len(np.setxor1d(before, after)) <= 2 * SLIGHT * len(before)


def _may_have_gained(old: ColumnProfile, new: ColumnProfile) -> bool:
    before, after, _ = comparable(old, new)
    return not new.sketched_whole or not np.isin(after, before).all()


def _draw_others(gaining: Sequence[tuple[str, ColumnProfile, ColumnProfile]], lake: ColumnIndex) -> bool:
    """Whether the few values that a key gained are many of another's, as when a child came before its parents."""
    keys = np.flatnonzero(lake.key_like)
    postings, (low, high, _) = lake.postings(keys, _PROBES), lake.span
    tables = np.array([profile.name for profile in lake.profiles], object)[lake.table]
    for table, old, new in gaining:
        before, after, cut = comparable(old, new)
        gained = np.setdiff1d(after, before)
        for _, found, hits in postings.matches(gained, np.zeros(len(gained), np.int64), len(lake.columns)):
            visible = np.minimum(lake.distinct[found] * cut / 2**32, _PROBES)
            if ((hits > 2 * SLIGHT * visible) & (tables[found] != table)).any():
                return True
        # The sketch of a huge key shows none of a small child's values, which then goes by its range.
        if not new.sketched_whole and (old_range := _range(old)) and (new_range := _range(new)):
            was, now = ((low[keys] <= top) & (bottom <= high[keys]) for bottom, top in (old_range, new_range))
            if (now & ~was).any():
                return True
    return False


def _range(column: ColumnProfile) -> tuple[float, float] | None:
    facts = column.local
    return (facts.low, facts.high) if facts and facts.low is not None and facts.high is not None else None
