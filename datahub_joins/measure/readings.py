"""How much of a table is read to measure a key."""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from datahub_joins.errors import UnreadableTable
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.workspace import Workspace

_MOST_EXCESS = 10
"""How many times its byte budget may be read of a table, where less would give a misleading estimate."""
_FAIR_KEYS = 2500
"""If a sample of a parent holds this many of a child's keys, their number is good to 2%."""


class Reading(NamedTuple):
    table: str
    share: float = 1.0
    over_budget: bool = False
    """The key's columns cost more than a table may, so the figures count as estimates."""


class Readings:
    """A join's readings depend on that join alone, so its figures do not depend on what else is measured."""

    def __init__(self, workspace: Workspace, profiles: Mapping[str, TableProfile]) -> None:
        self._source, self._budget, self._profiles = workspace.source, workspace.budget, profiles
        self.is_large = functools.cache(self._is_large)
        self._cost = functools.cache(lambda name, columns: self._source.cost(profiles[name].table, columns))
        self._fair_share = functools.cache(lambda name: self._source.least_fair_share(profiles[name].table))

    def _is_large(self, table: str) -> bool:
        return self._source.cost(self._profiles[table].table) > self._budget.largest_table

    def of(self, spec: JoinSpec) -> tuple[Reading, Reading] | None:
        """None if a table is out of reach or unreadable."""
        child = self._profiles[spec.left.table]
        if not (child.table.in_reach and self._profiles[spec.right.table].table.in_reach):
            return None
        try:
            keys = max(child.column(name).distinct for name in spec.left.key.columns)
            return self._reading(spec.left, 0), self._reading(spec.right, _FAIR_KEYS / max(keys, 1))
        except UnreadableTable:
            return None

    def _reading(self, side: KeyExpression, least_share: float) -> Reading:
        limit = self._budget.largest_table
        if not self.is_large(side.table) or (cost := self._cost(side.table, side.columns)) <= limit:
            return Reading(side.table)
        most = _MOST_EXCESS * limit
        most = most if self._budget.run_bytes is None else min(most, self._budget.run_bytes // 2)
        share = max(limit / cost, self._fair_share(side.table), min(least_share, 1))
        return Reading(side.table, min(share, most / cost), True)

    def cost(self, reading: Reading, columns: Collection[str]) -> int:
        """Asking a source about columns may cost requests, which only a limit justifies."""
        matters = self._budget.run_bytes is not None or self.is_large(reading.table)
        try:
            return int(reading.share * self._cost(reading.table, tuple(sorted(columns)) if matters else None))
        except UnreadableTable:
            return 0
