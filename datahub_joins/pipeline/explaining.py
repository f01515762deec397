"""Why two tables were, or were not, suggested to each other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from datahub_joins.errors import NOT_SCANNED, JoinsError
from datahub_joins.records.joins import Decision, Join, NearMiss
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.store import Store
from datahub_joins.store.join_patterns import JoinPattern, in_force
from datahub_joins.store.lookup import stored_profile

if TYPE_CHECKING:
    from datahub_joins.pipeline.remarks import Places

_SHOWN = 5


@dataclass(frozen=True)
class Explanation:
    left: str
    right: str
    suggested: list[Join]
    rejected: list[Decision]
    turned_down: list[NearMiss]
    remarks: list[str]
    """When nothing was suggested: what keeps the tables apart, or is wrong with the columns that overlap most."""


def explain_tables(store: Store, left: str, right: str) -> Explanation:
    profiles = {
        profile.name: profile for profile in (stored_profile(store, left), stored_profile(store, right))
    }
    if not store.is_scanned():
        raise JoinsError(NOT_SCANNED)

    def places() -> "Places":
        from datahub_joins.pipeline.remarks import Places  # Its imports take longer than all the rest.

        return Places(store.profiles())

    joins = [join for name in profiles for join in store.joins(name)]
    return explanation_of(
        [*profiles.values()],
        joins,
        store.decisions(),
        store.near_misses(profiles),
        places,
        in_force(store.patterns()),
    )


def explanation_of(
    profiles: list[TableProfile],
    joins: list[Join],
    decisions: Iterable[Decision],
    near_misses: Iterable[NearMiss],
    places: "Callable[[], Places | None]",
    patterns: Iterable[JoinPattern] = (),
) -> Explanation:
    """Of two tables, or of one with itself, given the joins of each and the near misses between them.

    `places` is called only if no join is suggested. If it gives nothing, there are no remarks.
    """
    left, right = profiles[0].name, profiles[-1].name
    own = (join for join in joins if {join.left.table, join.right.table} == {left, right})
    suggested = list({join.id: join for join in own}.values())
    rejected = [
        d for d in decisions if d.verdict == "rejected" and {d.left.table, d.right.table} == {left, right}
    ]
    told = [{join.left, join.right} for join in suggested]
    misses = [miss for miss in near_misses if {miss.left, miss.right} not in told][:_SHOWN]
    told += [{pair.left, pair.right} for pair in misses] + [{pair.left, pair.right} for pair in rejected]
    remarks = [
        f"The pattern {pattern} rejects joins of these tables. `review accept {pattern.id}` lifts it."
        for pattern in patterns
        if _may_fit(pattern, profiles[0], profiles[-1])
    ]
    if not suggested and (lake := places()):
        from datahub_joins.pipeline.remarks import remarks_on

        placed = lake.remark(joins, left, right)
        remarks += [placed] if placed else remarks_on(profiles, told)
    return Explanation(left, right, suggested, rejected, misses, remarks)


def _may_fit(pattern: JoinPattern, left: TableProfile, right: TableProfile) -> bool:
    return any(
        pattern.fits_from(Key(one.name, (column.name,)), other.name)
        for one, other in ((left, right), (right, left))
        for column in one.columns
    )
