"""Write a query over several tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from datahub_joins.api.finder_base import FinderBase

if TYPE_CHECKING:
    from datahub_joins.graph.paths import Chain


class JoinQueries(FinderBase):
    def path(self, start: str, end: str, *, dialect: str | None = None) -> Chain:
        """The best chain of joins between two tables, with its query and its warnings."""
        from datahub_joins.graph.paths import best_chain

        with self._findings(dialect) as findings:
            return best_chain(findings, start, end)
