"""A join's figures and SQL, from a measurement or from an estimate."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from datahub_joins.discover.candidates import Candidates
from datahub_joins.discover.lake import Lake
from datahub_joins.discover.measure import Measurement, Side
from datahub_joins.discover.propose import containment
from datahub_joins.discover.sql import join_sql
from datahub_joins.records.joins import Cardinality, Evidence, Join, Key, Matching, Relation, join_id
from datahub_joins.records.profiles import TableProfile

_CARDINALITIES: tuple[Cardinality, ...] = ("one-to-one", "one-to-many", "many-to-one", "many-to-many")


def estimate(lake: Lake, candidates: Candidates) -> list[Measurement]:
    """From sketches, taking values to be equally frequent and a key's members to be independent."""
    left, right, starts = candidates.members()
    held = np.multiply.reduceat(containment(lake, left, right), starts).tolist()
    estimates = []
    for share, pair in zip(held, candidates.pairs(), strict=True):
        (left_rows, left_keys), (right_rows, right_keys) = (_size(lake, key) for key in pair)
        shared = min(share * left_keys, right_keys)
        left_each, right_each = left_rows / max(left_keys, 1), right_rows / max(right_keys, 1)
        sides = (
            Side(left_rows, left_keys, round(shared * left_each), math.ceil(left_each)),
            Side(right_rows, right_keys, round(shared * right_each), math.ceil(right_each)),
        )
        exact = all(_plainly_spelled(lake, a, b) for a, b in zip(*pair, strict=True))
        estimates.append(
            Measurement(*sides, round(sides[0].matched * right_each), round(shared), exact, None)
        )
    return estimates


def _size(lake: Lake, key: Sequence[int]) -> tuple[int, int]:
    rows = min(lake.columns[column].filled for column in key)
    if any(set(unique) <= set(key) for unique in lake.keys[lake.table[key[0]]]):
        return rows, rows
    combinations = math.prod(lake.columns[column].distinct for column in key)
    if len(key) == 1 or combinations == 0:
        return rows, combinations
    return rows, min(round(-combinations * math.expm1(-rows / combinations)), rows - 1) or 1


def _plainly_spelled(lake: Lake, a: int, b: int) -> bool:
    first, second = lake.columns[a].spelling, lake.columns[b].spelling
    return not (first.rewritten or second.rewritten or (first.null_words and second.null_words))


def build_join(
    tables: tuple[TableProfile, TableProfile],
    keys: tuple[Key, Key],
    relation: Relation,
    confidence: float,
    measurement: Measurement,
    reasons: Sequence[str],
) -> Join:
    left, right = measurement.left, measurement.right
    matching: Matching = "exact" if measurement.exact else "canonical"
    evidence = Evidence(
        *(left.rows, left.matched, right.rows, right.matched),
        *(measurement.joined_rows, measurement.shared_keys),
        measured_at=measurement.measured_at,
        reasons=tuple(reasons),
    )
    return Join(
        id=join_id(*keys),
        left=keys[0],
        right=keys[1],
        relation=relation,
        matching=matching,
        confidence=round(float(confidence), 4),
        match_rate=left.match_rate,
        measured=measurement.measured_at is not None,
        cardinality=_CARDINALITIES[2 * (left.most > 1) + (right.most > 1)],
        row_growth=measurement.joined_rows / left.matched if left.matched else 0.0,
        sql=join_sql(tables[0], keys[0].columns, tables[1], keys[1].columns, matching),
        evidence=evidence,
    )


def turned(join: Join, tables: tuple[TableProfile, TableProfile]) -> Join:
    """An exact or canonical join as its right table sees it. `tables` are in the join's own order."""
    seen = join.evidence
    left_many, right_many = (word == "many" for word in join.cardinality.split("-to-"))
    left = Side(seen.right_rows, 0, seen.right_matched, 1 + right_many)
    right = Side(seen.left_rows, 0, seen.left_matched, 1 + left_many)
    figures = Measurement(
        left, right, seen.joined_rows, seen.shared_keys, join.matching == "exact", seen.measured_at
    )
    built = build_join(
        tables[::-1], (join.right, join.left), "shared", join.confidence, figures, seen.reasons
    )
    return replace(built, origin=join.origin)
