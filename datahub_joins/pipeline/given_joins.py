"""Measure joins that a person or a search has named."""

from collections.abc import Sequence

from datahub_joins.discover.discovery import relation_of
from datahub_joins.discover.estimates import estimate
from datahub_joins.discover.index.lake_index import Lake
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.reasons import reasons_for
from datahub_joins.errors import JoinsError
from datahub_joins.lake import Access
from datahub_joins.measure.figures import build_join
from datahub_joins.pipeline.stored_measurer import StoredMeasurer
from datahub_joins.profile.unique_keys import WIDEST_KEY
from datahub_joins.records.joins import Join, Key
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store
from datahub_joins.store.lookup import checked_key, stored_profile


def measure_join(store: Store, left: Key, right: Key, access: Access = Access()) -> Join:
    """The join of any two keys in the store, with an estimate if a table is out of reach."""
    if len(left.columns) != len(right.columns) or not 1 <= len(left.columns) <= WIDEST_KEY:
        raise JoinsError(f"A join pairs 1 to {WIDEST_KEY} columns of each table, but got {left} and {right}.")
    (left_table, left), (right_table, right) = checked_key(store, left), checked_key(store, right)
    profiles = list({left.table: left_table, right.table: right_table}.values())
    measurement = StoredMeasurer(store, profiles, access)([(left, right)]).get((left, right))
    if measurement is None:
        lake = Lake(profiles)
        (measurement,) = estimate(
            lake, Candidates.of([(lake.numbers(left) or (), lake.numbers(right) or ())])
        )
    relation = relation_of(measurement)
    reasons = reasons_for((left, right), relation, {}, measurement)
    return build_join((left_table, right_table), (left, right), relation, 1.0, measurement, reasons)


def measure_joins(
    store: Store, joins: Sequence[Join], left: TableProfile, access: Access = Access()
) -> list[Join]:
    """Replace the estimates among these joins of one table with measured figures."""
    estimates = [join for join in joins if not join.measured and join.matching != "fuzzy"]
    profiles = {join.right.table: stored_profile(store, join.right.table) for join in estimates} | {
        left.name: left
    }
    measured = StoredMeasurer(store, list(profiles.values()), access)([(j.left, j.right) for j in estimates])

    def exact(join: Join) -> Join:
        keys = join.left, join.right
        if keys not in measured:
            return join
        reasons = reasons_for(keys, join.relation, {}, measured[keys])
        tables = left, profiles[join.right.table]
        return build_join(tables, keys, join.relation, join.confidence, measured[keys], reasons)

    return list(map(exact, joins))
