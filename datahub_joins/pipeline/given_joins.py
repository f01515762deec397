"""Measure joins that a person or a search has named."""

from datahub_joins.discover.discovery import relation_of
from datahub_joins.discover.estimates import estimate
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.reasons import reasons_for
from datahub_joins.errors import JoinsError
from datahub_joins.measure.figures import build_join
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.profile.unique_keys import WIDEST_KEY
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import Key
from datahub_joins.store.lookup import checked_key
from datahub_joins.workspace import Workspace


def measure_join(workspace: Workspace, left: Key, right: Key) -> Join:
    """The join of any two keys in the store, with an estimate if a table is out of reach."""
    if len(left.columns) != len(right.columns) or not 1 <= len(left.columns) <= WIDEST_KEY:
        raise JoinsError(f"A join pairs 1 to {WIDEST_KEY} columns of each table, but got {left} and {right}.")
    (left_table, left), (right_table, right) = (checked_key(workspace.store, key) for key in (left, right))
    profiles = list({left.table: left_table, right.table: right_table}.values())
    measurement = CachedMeasurer(workspace, profiles)([(left, right)]).get((left, right))
    if measurement is None:
        lake = LakeIndex(profiles)
        (measurement,) = estimate(
            lake, Candidates.of([(lake.numbers(left) or (), lake.numbers(right) or ())])
        )
    relation = relation_of(measurement)
    reasons = reasons_for((left, right), relation, {}, measurement)
    return build_join((left_table, right_table), (left, right), relation, 1.0, measurement, reasons)
