"""Profiles as a scan holds them. It holds those of the whole lake, so they are most of its memory."""

from typing import TypeVar

from msgspec.structs import replace

from datahub_joins.records.profiles import ColumnProfile, TableProfile

Part = TypeVar("Part")


class LeanProfiles:
    """Drops the cell values that only a search compares, and keeps one copy of each part that columns repeat."""

    def __init__(self) -> None:
        self._parts: dict = {}

    def __call__(self, profile: TableProfile) -> TableProfile:
        own, derived = (tuple(map(self._column, each)) for each in (profile.columns, profile.derived))
        return replace(profile, columns=own, derived=derived, keys=tuple(map(self._once, profile.keys)))

    def _column(self, column: ColumnProfile) -> ColumnProfile:
        return replace(
            column, column=self._once(column.column), spelling=self._once(column.spelling), words=None
        )

    def _once(self, part: Part) -> Part:
        return self._parts.setdefault(part, part)
