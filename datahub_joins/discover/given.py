"""Joins that are given to discovery, rather than proposed by it."""

from datahub_joins.discover.estimates import estimate
from datahub_joins.discover.index.lake_index import NEARLY_UNIQUE, LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.select.selection import Contender
from datahub_joins.measure.alternatives import with_canonical_times
from datahub_joins.measure.measurement import Measurement
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.records.joins import Relation
from datahub_joins.records.specs import JoinSpec


def given_contender(lake: LakeIndex, measurer: CachedMeasurer, spec: JoinSpec) -> Contender | None:
    """A join that a person has specified, if its columns are there. It is estimated if it cannot be measured."""
    left, right = lake.nearest_columns(spec.left), lake.nearest_columns(spec.right)
    if not left or not right:
        return None
    child, parent = (lake.profiles[lake.table_number[side.table]] for side in (spec.left, spec.right))
    spec = with_canonical_times((child, parent), spec)
    measurement = (
        measurer.specified([spec]).get(spec) or estimate(lake, Candidates.of([(left, right)]), spec)[0]
    )
    keys = tuple(lake.stands_for[left].tolist()), tuple(lake.stands_for[right].tolist())
    return Contender(*keys, relation_of(measurement), 1.0, measurement, {})


def crosswalk_contender(lake: LakeIndex, measurer: CachedMeasurer, spec: JoinSpec) -> Contender | None:
    """An accepted fuzzy join through the crosswalk that it has, for a run that cannot match its names again."""
    left, right = lake.numbers(spec.left.key), lake.numbers(spec.right.key)
    if not left or not right or not (measurement := measurer.through_crosswalk(spec)):
        return None
    reason = "Its crosswalk is from an earlier scan, and lacks any newer values."
    return Contender(
        tuple(left), tuple(right), "shared", 1.0, measurement, {}, via=spec.via, reasons=(reason,)
    )


def relation_of(measurement: Measurement) -> Relation:
    """A join is a reference if its right key is unique, or nearly."""
    return "reference" if measurement.right.keys >= NEARLY_UNIQUE * measurement.right.rows else "shared"
