"""Record people's decisions on joins."""

from __future__ import annotations

import time
from pathlib import Path

from datahub_joins.api.arguments import Location, Names, as_names
from datahub_joins.api.finder_base import FinderBase
from datahub_joins.errors import ESTIMATED
from datahub_joins.pipeline.typed_joins import typed_join
from datahub_joins.pipeline.verdicts import (
    ListedDecision,
    UnknownJoin,
    Verdict,
    checked_spec,
    listed,
    record_verdict,
    specs_by_id,
)
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import Key
from datahub_joins.store.baselines import current_baselines
from datahub_joins.store.join_patterns import JoinPattern, PatternDecision


class Reviews(FinderBase):
    def accept(self, join: Join | str) -> None:
        """Rank a join first, and keep it. It may come from `search`, or be given by its id."""
        self._decide(join, "accepted")

    def reject(self, join: Join | str) -> None:
        """Never suggest a join again. `accept` undoes it."""
        self._decide(join, "rejected")

    def reject_pattern(self, *, table: str = "*", column: str = "*", to: str = "*") -> str:
        """Never suggest a join that fits these globs, as for `review reject`. `accept` of the returned id lifts it."""
        pattern = JoinPattern(table, column, to)
        with self._open() as store:
            store.put_patterns([PatternDecision(pattern, True, time.time())])
        return pattern.id

    def decisions(self) -> list[ListedDecision]:
        """The store's decisions, patterns and declared keys, oldest first."""
        with self._open() as store:
            return listed(store.decisions(), store.patterns())

    def export_decisions(self) -> str:
        """The decisions as a YAML file to keep in git."""
        from datahub_joins.pipeline.decision_files import decisions_text

        with self._open() as store:
            return decisions_text(store.decisions(), store.patterns(), current_baselines(store), self.warn)

    def import_decisions(self, file: Location) -> int:
        """Record the decisions of such a file, and say how many were new."""
        from datahub_joins.catalog.admin.decision_import import import_decisions
        from datahub_joins.catalog.admin.review import Review
        from datahub_joins.catalog.server.graph_client import Catalog

        with self._open() as store:
            return import_decisions(Review(store, Catalog(None), self._access()), Path(file), self.warn)

    def add(
        self,
        left: str,
        right: str,
        left_on: Names,
        right_on: Names,
        *,
        left_steps: Names = (),
        right_steps: Names = (),
        glue: str | None = None,
        left_where: tuple[str, str | None] | None = None,
        right_where: tuple[str, str | None] | None = None,
        at: str | None = None,
        valid_from: str | None = None,
        valid_to: str | None = None,
        end_included: bool = False,
    ) -> Join:
        """Measure and accept a join that was not suggested. `left` is the child.

        A step is written as for `review add`, such as `"drop-prefix:cus_"` or `"district=pad:3"`. A condition is a
        column and its text, with None for null. A recipe that uses this store publishes both as they are typed.
        """
        spec = typed_join(
            Key(left, as_names(left_on)),
            Key(right, as_names(right_on)),
            left_steps=as_names(left_steps),
            right_steps=as_names(right_steps),
            glue=glue,
            left_where=left_where,
            right_where=right_where,
            at=at,
            valid_from=valid_from,
            valid_to=valid_to,
            end_included=end_included,
        )
        with self._open() as store:
            spec = checked_spec(store, self._access(), spec)
            record_verdict(store, self._access(), [spec], "accepted")
            added = next(join for join in store.joins(spec.left.table) if join.id == spec.id)
        if not added.measured:
            self.warn(ESTIMATED)
        return added

    def _decide(self, join: Join | str, verdict: Verdict) -> None:
        with self._open() as store:
            if pattern := next((each.pattern for each in store.patterns() if each.pattern.id == join), None):
                store.put_patterns([PatternDecision(pattern, verdict == "rejected", time.time())])
                return
            if not isinstance(join, str):
                spec = checked_spec(store, self._access(), join.spec)
            elif (known := specs_by_id(store).get(join)) is None:
                raise UnknownJoin(join)
            else:
                spec = known
            record_verdict(store, self._access(), [spec], verdict)
