"""Measure joins that a person or a search has named."""

from datahub_joins.discover.discovery import join_of
from datahub_joins.discover.given import given_contender
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.errors import JoinsError
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.profile.unique_keys import WIDEST_KEY
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import JoinSpec
from datahub_joins.store.lookup import checked_side
from datahub_joins.workspace import Workspace


def measure_join(workspace: Workspace, spec: JoinSpec) -> Join:
    """The join of any two keys in the store, with an estimate if a table is out of reach. It chooses the steps."""
    widths = [len(side.operands) if side.glue is None else 1 for side in (spec.left, spec.right)]
    if widths[0] != widths[1] or not 1 <= widths[0] <= WIDEST_KEY:
        raise JoinsError(
            f"A join pairs 1 to {WIDEST_KEY} columns of each table, but got {spec.left.key} and {spec.right.key}."
        )
    (left_table, left), (right_table, right) = (
        checked_side(workspace.store, workspace.source, s) for s in (spec.left, spec.right)
    )
    profiles = list({left.table: left_table, right.table: right_table}.values())
    lake = LakeIndex(profiles)
    contender = given_contender(
        lake, CachedMeasurer(workspace, profiles), JoinSpec(left.without_steps(), right.without_steps())
    )
    assert contender
    return join_of(lake, contender)
