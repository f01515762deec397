"""Bring the profile of a table that only gained files up to date, by reading the new ones."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import astuple, replace

from datahub_joins.lake import is_splittable
from datahub_joins.profile.sketches import comparable
from datahub_joins.records.profiles import ColumnProfile, Spelling, TableProfile
from datahub_joins.records.tables import Table

MOST_GROWTH = 1.5
"""Frequencies and unique keys are those of the last whole read, so one is due when a table has grown this much."""


@dataclass(frozen=True)
class Growth:
    earlier: TableProfile
    added: Table
    """The table with its new files alone."""


def growth_of(earlier: TableProfile, table: Table) -> Growth | None:
    before = set(earlier.table.files)
    same = replace(table, files=earlier.table.files) == earlier.table
    if not (
        same and before and before < set(table.files) and is_splittable(table) and earlier.share_read == 1
    ):
        return None
    if table.size > MOST_GROWTH * earlier.bytes_read_whole:
        return None
    return Growth(earlier, replace(table, files=tuple(file for file in table.files if file not in before)))


def grown_columns(earlier: TableProfile, added: TableProfile) -> tuple[ColumnProfile, ...] | None:
    """None if the new files are not like the old ones."""
    if [c.column for c in earlier.columns] != [c.column for c in added.columns]:
        return None
    pairs = list(zip(earlier.columns, added.columns, strict=True))
    if any(new.filled and not old.filled for old, new in pairs):
        return None
    return tuple(_merged(old, new) for old, new in pairs)


def _merged(old: ColumnProfile, new: ColumnProfile) -> ColumnProfile:
    before, tested, _ = comparable(old, new)
    unseen = 1 - np.isin(tested, before).mean() if len(tested) else old.uniqueness
    sketch = np.union1d(before, tested)
    steps = (a or b for a, b in zip(astuple(old.spelling)[1:], astuple(new.spelling)[1:], strict=True))
    local = old.local
    if local and new.local:
        ends = [end for end in (local.low, local.high, new.local.low, new.local.high) if end is not None]
        local = replace(local, low=min(ends), high=max(ends)) if local.low is not None else local
    return replace(
        old,
        spelling=Spelling(old.spelling.style, *steps),
        filled=old.filled + new.filled,
        distinct=old.distinct + round(unseen * new.distinct),
        sketch=sketch.tobytes(),
        local=local,
    )
