"""Record a person's verdict on joins in the store."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Literal

from msgspec import Struct

from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Decision, Ruling, as_decided
from datahub_joins.records.specs import JoinSpec
from datahub_joins.storage.access import Access
from datahub_joins.store import Store
from datahub_joins.store.join_patterns import JoinPattern, PatternDecision
from datahub_joins.store.lookup import checked_side

Verdict = Literal["accepted", "rejected"]


class UnknownJoin(JoinsError):
    def __init__(self, id_: str) -> None:
        super().__init__(
            f"No join has the id {id_}. `datahub-joins joins` and each join's page show the ids."
        )


class ListedDecision(Struct, frozen=True):
    """A decision on one join, which has a `spec`, or a `pattern` that is in force."""

    id: str
    verdict: Ruling
    decided_at: float
    """0 for a declared key."""
    spec: JoinSpec | None = None
    pattern: JoinPattern | None = None


def listed(decisions: Iterable[Decision], patterns: Iterable[PatternDecision]) -> list[ListedDecision]:
    """Oldest first."""
    entries = [ListedDecision(each.id, each.verdict, each.decided_at, each.subject) for each in decisions]
    entries += [
        ListedDecision(each.pattern.id, "rejected", each.decided_at, pattern=each.pattern)
        for each in patterns
        if each.in_use
    ]
    return sorted(entries, key=lambda each: (each.decided_at, each.id))


def specs_by_id(store: Store) -> dict[str, JoinSpec]:
    """Those of the store's joins and decisions, and of the lost joins that `check` still reports."""
    checked = {id_: baseline.spec for id_, baseline in store.baselines().items()}
    decided = {decision.id: decision.subject for decision in store.decisions()}
    return checked | decided | {join.id: join.spec for join in store.joins(rejected_too=True)}


def checked_spec(store: Store, access: Access, spec: JoinSpec) -> JoinSpec:
    """With the names as the store spells them."""
    from datahub_joins.workspace import Workspace

    workspace = Workspace(store, access)
    with closing(workspace.databases):
        left, right = (checked_side(store, workspace.source, side)[1] for side in (spec.left, spec.right))
    return distinct_sides(JoinSpec(left, right))


def distinct_sides(spec: JoinSpec) -> JoinSpec:
    if spec.left == spec.right:
        raise JoinsError("A key cannot be joined to itself.")
    return spec


def record_verdict(
    store: Store, access: Access, specs: Sequence[JoinSpec], verdict: Verdict, decided_at: float | None = None
) -> None:
    """An accepted join is listed at once, so one that no scan suggested with these steps is measured now."""
    listed, tables = {join.id: join.spec for join in store.joins(rejected_too=True)}, store.fingerprints()
    for spec in specs if verdict == "accepted" else ():
        suggested = spec.id in listed and as_decided(listed[spec.id]) == as_decided(spec)
        if not suggested and spec.left.table in tables and spec.right.table in tables:
            # These imports take longer than all the rest.
            from datahub_joins.pipeline.given_joins import measure_join
            from datahub_joins.workspace import Workspace

            workspace = Workspace(store, access)
            with closing(workspace.databases):
                store.put_join(measure_join(workspace, spec))
    store.put_decisions(Decision.on(spec, verdict, decided_at or time.time()) for spec in specs)
