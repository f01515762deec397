"""Decide what a run reads: nothing of an unchanged table, the new files of a grown one, the stalest first."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from datahub_joins.budget import Resources
from datahub_joins.profile.engine import hashing
from datahub_joins.profile.growth import Growth, growth_of
from datahub_joins.profile.profiler import fingerprint_of
from datahub_joins.profile.reading import KeepColumn
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing, Table

Action = Literal["unchanged", "read", "read new files", "sample", "wait"]

_PROFILING_SHARE = 0.5
"""The rest of a run's budget is for measuring."""
_WAIT_SECONDS = 7 * 86_400
_WAIT_GROWTH = 1.1


@dataclass(frozen=True)
class Step:
    table: Table
    action: Action
    bytes: int
    earlier: TableProfile | None = None
    """The profile that serves for an unchanged table, and for one that waits."""
    growth: Growth | None = None


def plan_reading(
    listing: Listing,
    stored: Mapping[str, TableProfile],
    resources: Resources,
    keep_column: KeepColumn | None = None,
    known: Mapping[str, TableProfile] | None = None,
) -> list[Step]:
    """Takes the planned bytes from `resources`. `known` holds profiles from the catalog."""

    def fits(profile: TableProfile, table: Table) -> bool:
        names = [*(column.name for column in profile.columns), *profile.excluded]
        excluded = [name for name in names if not keep_column(table.name, name)] if keep_column else []
        return profile.hashing == hashing() and profile.fingerprint == fingerprint_of(table, excluded)

    def step(table: Table) -> Step:
        own, published = stored.get(table.name), (known or {}).get(table.name)
        too_large = table.size > resources.largest_table
        for profile in (own, published):
            if profile and fits(profile, table) and (too_large or profile.share_read == 1):
                return Step(table, "unchanged", 0, profile)
        growth = growth_of(own, table) if own and fits(own, own.table) else None
        if growth and growth.added.size <= resources.largest_table:
            return Step(table, "read new files", growth.added.size, own, growth)
        # With only its record at hand, a table that gains a partition a day would be read whole every day.
        if (
            published
            and _has_barely_grown(published, table)
            and fits(published, replace(table, files=table.files[: published.parts]))
        ):
            return Step(table, "wait", 0, published)
        earlier = own if own and fits(own, own.table) else published
        return Step(
            table, "sample" if too_large else "read", min(table.size, resources.largest_table), earlier
        )

    steps = sorted(map(step, listing.tables), key=lambda s: s.earlier.profiled_at if s.earlier else 0)
    taken = [
        s if resources.take(s.bytes, _PROFILING_SHARE) else Step(s.table, "wait", 0, s.earlier) for s in steps
    ]
    return sorted(taken, key=lambda s: s.table.name)


def _has_barely_grown(profile: TableProfile, table: Table) -> bool:
    recent = time.time() - profile.profiled_at < _WAIT_SECONDS
    return (
        recent
        and 1 < profile.parts < len(table.files)
        and table.size < _WAIT_GROWTH * profile.bytes_read_whole
    )
