"""Choose fuzzy joins: each key's best partners, where no exact join of the two tables does about as well."""

from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np

from datahub_joins.discover.select.confidence import calibrate
from datahub_joins.discover.select.databases import Databases
from datahub_joins.discover.select.selection import Contender, Selection
from datahub_joins.matching.name_lists import LEAST_GAIN

_MOST_PARTNERS = 3
_REFERENCE_MATCH_RATE = 0.95
_CODE_BONUS = 1.25
"""An exact join on other columns, such as a code, beats a fuzzy name that matches up to this many times its rows."""


def choose_fuzzy(
    selection: Selection,
    contenders: Sequence[Contender],
    exact: Sequence[Contender],
    accepted: Container[str],
) -> None:
    """`exact` holds the joins that were chosen so far. One on the same columns gives way to its fuzzy twin.

    A join whose id is among the `accepted` stays fuzzy, since people's queries read its crosswalk.
    """
    kinship, databases = selection.lake.kinship, Databases(selection)
    twins = {_column_pairs(contender): contender for contender in exact}
    rivals = _exact_rivals(selection, exact)
    for contender in contenders:
        calibrate(selection, databases, contender)
    databases.refuse_attributes([each for each in contenders if each.join_id(selection.lake) not in accepted])

    def merit(contender: Contender) -> tuple[float, float]:
        a, b = np.array(selection.tables(contender))[:, None]
        in_own_layer = kinship.nearness(a, b)[0] == kinship.nearness(a, a)[0]
        return in_own_layer, contender.confidence * contender.measurement.left.match_rate

    partners: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for contender in sorted((c for c in contenders if not c.objection), key=merit, reverse=True):
        (a, b), left, right = (
            selection.tables(contender),
            contender.measurement.left,
            contender.measurement.right,
        )
        twin, family = twins.get(_column_pairs(contender)), kinship.family[b]
        if contender.join_id(selection.lake) not in accepted and any(
            left.matched < rows * (1 + LEAST_GAIN if rival is twin else _CODE_BONUS)
            for rival, rows in rivals[a, family]
        ):
            contender.objection = "An exact join of the two tables matches about as many rows."
        elif twin:
            contender.relation = twin.relation if twin.left == contender.left else "shared"
            contender.confidence = max(contender.confidence, twin.confidence)
            twin.objection = "It matches more rows as a fuzzy join."
        elif len(partners[contender.left]) >= _MOST_PARTNERS or family in partners[contender.left]:
            contender.objection = "These columns have better fuzzy joins."
        else:
            contender.objection = selection.too_unsure(contender)
            refers = right.most == 1 < left.most and left.match_rate >= _REFERENCE_MATCH_RATE
            if refers and frozenset(contender.left) not in selection.parent_of:
                contender.relation = "reference"
        if not contender.objection:
            partners[contender.left].append(family)
            selection.take(contender)


def _exact_rivals(
    selection: Selection, exact: Sequence[Contender]
) -> dict[tuple[int, int], list[tuple[Contender, int]]]:
    """By a table and a family of copies, their joins that multiply no rows, with the table's matched rows."""
    rivals, family = defaultdict(list), selection.lake.kinship.family
    for contender in exact:
        (a, b), measurement = selection.tables(contender), contender.measurement
        if min(measurement.left.most, measurement.right.most) <= 1:
            rivals[a, family[b]].append((contender, measurement.left.matched))
            rivals[b, family[a]].append((contender, measurement.right.matched))
    return rivals


def _column_pairs(contender: Contender) -> frozenset[frozenset[int]]:
    """The same for both directions of a join."""
    return frozenset(map(frozenset, zip(contender.left, contender.right, strict=True)))
