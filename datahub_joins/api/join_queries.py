"""Write a query over several tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from datahub_joins.api.arguments import Names, as_names
from datahub_joins.api.finder_base import FinderBase

if TYPE_CHECKING:
    from datahub_joins.graph.paths import Chain


class JoinQueries(FinderBase):
    def path(
        self,
        start: str,
        end: str,
        *more: str,
        via: Names = (),
        avoid: Names = (),
        left: bool = False,
        measure: bool = False,
        dialect: str | None = None,
    ) -> Chain:
        """One query over all these tables, from the first outwards, with its warnings and the other routes.

        `via` and `avoid` take tables and the ids of joins. `left` keeps every row of the first table. `measure`
        reads the keys, and puts what becomes of the rows in the result's `rows`.
        """
        from datahub_joins.graph.paths import Planner

        with self._findings(dialect) as findings:
            chain = Planner(findings).chain(
                [start, end, *more], via=as_names(via), avoid=as_names(avoid), left=left
            )
            if not measure:
                return chain
            from datahub_joins.graph.flow_counting import counted_flow

            with self.workspace() as workspace:
                return replace(chain, rows=counted_flow(workspace, chain.steps, findings.tables, left))
