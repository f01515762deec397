"""A join's figures and SQL, from a measurement or from an estimate."""

from collections.abc import Sequence

from msgspec.structs import replace

from datahub_joins.measure.measurement import Measurement, Side
from datahub_joins.records.joins import Cardinality, Evidence, Join, Matching, Relation
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, Key, KeyExpression, KeySteps, spec_of
from datahub_joins.sql.statements import join_sql

_CARDINALITIES: tuple[Cardinality, ...] = ("one-to-one", "one-to-many", "many-to-one", "many-to-many")


def build_join(
    tables: tuple[TableProfile, TableProfile],
    keys: tuple[Key, Key],
    relation: Relation,
    confidence: float,
    measurement: Measurement,
    reasons: Sequence[str],
    via: str | None = None,
) -> Join:
    left, right = measurement.left, measurement.right
    spec = measurement.spec or spec_of(keys, measurement.steps or _canonical_steps(tables, keys), via)
    keys = spec.left.key, spec.right.key
    sides = spec.left, spec.right
    stepped = any(o.steps or o.rewrites or side.glue is not None for side in sides for o in side.operands)
    matching: Matching = "fuzzy" if via else "canonical" if stepped else "exact"
    caveats = [
        f"A float has rounded the ids in {name}, so rows may get the wrong partner."
        for table, key in zip(tables, keys, strict=True)
        for name in key.columns
        if table.column(name).spelling.style == "rounded"
    ]
    measured = measurement.measured_at is not None
    evidence = Evidence(
        *(left.rows, left.matched, right.rows, right.matched),
        *(measurement.joined_rows, measurement.shared_keys),
        measured_at=measurement.measured_at,
        reasons=tuple(dict.fromkeys([*reasons, *caveats])),
        left_keyless=_keyless(tables[0], spec.left, left, measured),
        right_keyless=_keyless(tables[1], spec.right, right, measured),
        sampled=any(table.share_read < 1 for table in tables),
        left_guessed=left.guessed if via else None,
    )
    return Join(
        id=spec.id,
        left=keys[0],
        right=keys[1],
        relation=relation,
        matching=matching,
        confidence=round(float(confidence), 4),
        match_rate=left.match_rate,
        measured=measured,
        cardinality=_CARDINALITIES[2 * (left.most > 1) + (right.most > 1)],
        row_growth=measurement.joined_rows / left.matched if left.matched else 0.0,
        sql=join_sql(spec, tables),
        evidence=evidence,
        spec=spec,
        crosswalk=via,
    )


def _keyless(table: TableProfile, key: KeyExpression, side: Side, measured: bool) -> int:
    rows = table.rows / table.share_read
    if (table.share_read < 1 or not measured) and not key.leaves_rows_out:
        # The difference of two estimates would find keyless rows in a table that has none.
        filled = min(table.column(name).filled for name in key.compared.columns)
        rows = side.rows * table.rows / filled if filled else rows
    return max(round(rows) - side.rows, 0)


def _canonical_steps(
    tables: tuple[TableProfile, TableProfile], keys: tuple[Key, Key]
) -> tuple[KeySteps, KeySteps]:
    return tables[0].canonical_steps(keys[0].columns), tables[1].canonical_steps(keys[1].columns)


def turned(join: Join, tables: tuple[TableProfile, TableProfile]) -> Join:
    """An exact or canonical join as its right table sees it. `tables` are in the join's own order."""
    seen = join.evidence
    left_many, right_many = (word == "many" for word in join.cardinality.split("-to-"))
    left = Side(seen.right_rows, 0, seen.right_matched, 1 + right_many)
    right = Side(seen.left_rows, 0, seen.left_matched, 1 + left_many)
    steps = join.spec.right.steps, join.spec.left.steps
    figures = Measurement(left, right, seen.joined_rows, seen.shared_keys, steps, seen.measured_at)
    figures = figures.of(JoinSpec(join.spec.right, join.spec.left))
    built = build_join(
        tables[::-1], (join.right, join.left), "shared", join.confidence, figures, seen.reasons
    )
    return replace(built, origin=join.origin)
