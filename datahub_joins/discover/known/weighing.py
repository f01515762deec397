"""Choose among the joins that people have written. Usage adds to a join's confidence as far as the data agrees."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.known.verifying import KnownJoin
from datahub_joins.discover.rank.shared_keys import FEWEST_KEYS
from datahub_joins.discover.select.selection import Contender, Selection
from datahub_joins.measure.measurement import Measurement
from datahub_joins.records.joins import percent

_ONE_QUERY = 0.75
"""The confidence that one query gives a join in which every row matches."""
_DECLARATION = 10
"""A test or a semantic model weighs as much as this many queries."""
_ESTABLISHED = 3
"""With this weight, a join is listed even beside a likelier one."""


def support(measurement: Measurement) -> float:
    """The share of the child that matches, by rows or by keys. Without a child, that of the better side."""
    unique = measurement.right.most <= 1
    sides = [measurement.left] if unique else [measurement.left, measurement.right]
    return max(max(side.match_rate, measurement.shared_keys / max(side.keys, 1)) for side in sides)


def choose_known(
    selection: Selection,
    written: Sequence[tuple[KnownJoin, Contender]],
    found: Mapping[str, list[Contender]],
    others: Sequence[Contender],
) -> list[Contender]:
    """A written join takes the place of its twins, which `found` has by id, and competes with the `others`."""
    weighed = [_weighed(selection.lake, known, own, found.get(known.spec.id, [])) for known, own in written]
    chosen = [other for other in others if not other.objection]
    for contender, established in sorted(weighed, key=lambda pair: -pair[0].confidence):
        rivals = [other for other in chosen if _compete(selection, contender, other)]
        contender.objection = _too_unsure(selection, contender) or (
            None if established else _contradiction(selection, contender, rivals)
        )
        if contender.objection:
            continue
        selection.take(contender)
        left, right = map(selection.lake.key, (contender.left, contender.right))
        # Queries may forget a type label or a validity period, so a join that has one stays beside theirs.
        for rival in rivals if contender.relation == "reference" else ():
            if rival.confidence < contender.confidence and not _condition(rival):
                rival.objection = f"Queries or tests join {left} to {right} instead."
    return [contender for contender, _ in weighed]


def _weighed(
    lake: LakeIndex, known: KnownJoin, own: Contender, twins: Sequence[Contender]
) -> tuple[Contender, bool]:
    """The contender with its confidence, and whether it stands whatever its rivals are."""
    chosen = [twin for twin in twins if not twin.objection]
    prior = max((twin.confidence for twin in twins), default=0.0)
    for twin in chosen:
        as_good = twin.measurement.shared_keys >= own.measurement.shared_keys
        if as_good and not (known.declared and twin.left != own.left):
            own = twin
    # Running one query again and again is weaker evidence than writing another.
    weight = (
        known.queries + math.log2(max(known.runs, 1) / max(known.queries, 1)) + _DECLARATION * known.declared
    )
    share = support(own.measurement)
    each = _ONE_QUERY * share**2 / (2 if _matches_by_chance(lake, own) else 1)
    gain = max((1 + share) / 2 - prior, 0) * (1 - (1 - each) ** weight)
    return replace(own, confidence=prior + gain), bool(chosen) or weight >= _ESTABLISHED


def _matches_by_chance(lake: LakeIndex, contender: Contender) -> bool:
    """A quantity, a rating or a flag is found in any counter, and so is another table's counter.

    Two tables that each repeat a key often have just an attribute in common, such as a city.
    """
    (child, *others), left = contender.left, contender.measurement.left
    if contender.relation == "shared" and left.most > 1:
        return True
    if others or contender.measurement.spec:
        return False
    few = left.keys < min(FEWEST_KEYS, contender.measurement.right.keys / 2)
    return not lake.key_like[child] or ((few or left.keys == left.rows) and not lake.distinctive[child])


def _too_unsure(selection: Selection, contender: Contender) -> str | None:
    if not (objection := selection.too_unsure(contender)):
        return None
    return f"Queries or tests use it, and {percent(contender.measurement.left.match_rate)} of rows match. {objection}"


def _compete(selection: Selection, written: Contender, other: Contender) -> bool:
    """Whether both give one key a parent, or join the same tables through the same column of the child.

    As in discovery, two tables that a reference joins get no shared key.
    """
    if other.relation == "shared":
        same_tables = set(selection.tables(written)) == set(selection.tables(other))
        return same_tables and written.relation == "reference"
    if written.relation == "reference" and set(written.left) == set(other.left):
        return True
    source, conditions = selection.lake.source, [_condition(written), _condition(other)]
    if selection.tables(written)[0] != selection.tables(other)[0] or all(conditions):
        return False
    ours, theirs = (set(source[list(each.left)]) for each in (written, other))
    same_parent = selection.tables(written) == selection.tables(other)
    return (same_parent and theirs <= ours) or (any(conditions) and ours == theirs)


def _condition(contender: Contender) -> bool:
    """Whether only some of the child's rows take part."""
    return bool((spec := contender.measurement.spec) and spec.left.condition)


def _contradiction(selection: Selection, contender: Contender, rivals: Sequence[Contender]) -> str | None:
    """Why a join that only a query or two have written is not listed."""
    lake, parents = selection.lake, selection.parent_of
    for rival in rivals:
        likelier = rival.relation == "reference" and rival.confidence > contender.confidence
        if likelier and not contender.measurement.spec:
            return f"Few queries use it, and {lake.key(rival.right)} is the likelier parent."
    parent = parents.get(frozenset(contender.left))
    if contender.relation == "shared" and parent and parent == parents.get(frozenset(contender.right)):
        return f"Few queries use it, and both refer to {lake.key(parent)}: join each with that."
    return None
