"""Record people's decisions on joins."""

from __future__ import annotations

from datahub_joins.api.arguments import Names, as_names
from datahub_joins.api.finder_base import FinderBase
from datahub_joins.errors import ESTIMATED
from datahub_joins.pipeline.typed_joins import typed_join
from datahub_joins.pipeline.verdicts import UnknownJoin, Verdict, checked_spec, record_verdict, specs_by_id
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import Key


class Reviews(FinderBase):
    def accept(self, join: Join | str) -> None:
        """Rank a join first, and keep it. It may come from `search`, or be given by its id."""
        self._decide(join, "accepted")

    def reject(self, join: Join | str) -> None:
        """Never suggest a join again. `accept` undoes it."""
        self._decide(join, "rejected")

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
            spec = checked_spec(store, spec)
            record_verdict(store, self._access(), [spec], "accepted")
            added = next(join for join in store.joins(spec.left.table) if join.id == spec.id)
        if not added.measured:
            self.warn(ESTIMATED)
        return added

    def _decide(self, join: Join | str, verdict: Verdict) -> None:
        with self._open() as store:
            if not isinstance(join, str):
                spec = checked_spec(store, join.spec)
            elif (known := specs_by_id(store).get(join)) is None:
                raise UnknownJoin(join)
            else:
                spec = known
            record_verdict(store, self._access(), [spec], verdict)
