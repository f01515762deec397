"""List and explain the last scan's joins."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from datahub_joins.api.arguments import Names, as_names
from datahub_joins.api.finder_base import FinderBase, in_dialect
from datahub_joins.pipeline.join_filter import JoinFilter
from datahub_joins.records.joins import Join
from datahub_joins.store.lookup import table_name

if TYPE_CHECKING:
    from datahub_joins.pipeline.explaining import Explanation


class JoinLists(FinderBase):
    def joins(
        self,
        table: str | None = None,
        *,
        relation: Names = (),
        matching: Names = (),
        origin: Names = (),
        cardinality: Names = (),
        derived: bool | None = None,
        min_confidence: float = 0,
        min_match_rate: float = 0,
        include: Names = (),
        exclude: Names = (),
        limit: int | None = None,
        dialect: str | None = None,
    ) -> list[Join]:
        """The last scan's joins, or one table's, as reviews have left them. A join must pass every filter.

        `include` and `exclude` are globs on the tables' names: one table of a join must be included, and neither
        excluded.
        """
        given = {"relation": relation, "matching": matching, "origin": origin, "cardinality": cardinality}
        words = {name: as_names(each) for name, each in given.items()}
        wanted = JoinFilter(
            words, derived, min_confidence, min_match_rate, as_names(include), as_names(exclude), limit
        )
        with self._scanned() as store:
            joins = store.joins(table and table_name(table, store.fingerprints()))
            return in_dialect(store, wanted.apply(joins), dialect)

    def explain(self, left: str, right: str, *, dialect: str | None = None) -> Explanation:
        """Why two tables were, or were not, suggested to each other."""
        from datahub_joins.pipeline.explaining import explain_tables

        with self._open() as store:
            found = explain_tables(store, left, right)
            return replace(found, suggested=in_dialect(store, found.suggested, dialect))
