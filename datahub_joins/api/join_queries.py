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
        from datahub_joins.graph.missing_links import advice_on, missing_links
        from datahub_joins.graph.paths import Planner
        from datahub_joins.graph.routing import NoRoute
        from datahub_joins.store.join_patterns import in_force

        tables, via, avoid = [start, end, *more], as_names(via), as_names(avoid)
        with self._findings(dialect) as findings:
            planner = Planner(findings)
            try:
                chain = planner.chain(tables, via=via, avoid=avoid, left=left)
            except NoRoute as error:
                with self._open() as store:
                    misses, patterns = store.near_misses(), in_force(store.patterns())
                links = missing_links(findings, misses, patterns, planner.request(tables, via, avoid))
                raise NoRoute("\n".join([str(error), *map(advice_on, links)])) from None
            if not measure:
                return chain
            from datahub_joins.graph.flow_counting import counted_flow

            with self.workspace() as workspace:
                return replace(chain, rows=counted_flow(workspace, chain.steps, findings.tables, left))
