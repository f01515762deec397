"""Why two tables were, or were not, suggested to each other."""

from dataclasses import dataclass

from datahub_joins.errors import NOT_SCANNED, JoinsError
from datahub_joins.records.joins import Decision, Join, NearMiss
from datahub_joins.store import Store
from datahub_joins.store.lookup import stored_profile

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
    left, right = next(iter(profiles)), next(reversed(profiles))
    if not store.is_scanned():
        raise JoinsError(NOT_SCANNED)
    suggested = [join for join in store.joins(left) if {join.left.table, join.right.table} == set(profiles)]
    decisions = (d for d in store.decisions() if {d.left.table, d.right.table} == set(profiles))
    rejected = [decision for decision in decisions if decision.verdict == "rejected"]
    told = [{join.left, join.right} for join in suggested]
    misses = [miss for miss in store.near_misses(profiles) if {miss.left, miss.right} not in told][:_SHOWN]
    told += [{pair.left, pair.right} for pair in misses] + [{pair.left, pair.right} for pair in rejected]
    remarks = []
    if not suggested:
        # Its imports take longer than all the rest.
        from datahub_joins.pipeline.remarks import Places, remarks_on

        placed = Places(store.profiles()).remark(store.joins(left) + store.joins(right), left, right)
        remarks = [placed] if placed else remarks_on([*profiles.values()], told)
    return Explanation(left, right, suggested, rejected, misses, remarks)
