"""Choose fuzzy joins: each key's best partners, where no exact join of the two tables does about as well."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from datahub_joins.discover.select.selection import Contender, Selection
from datahub_joins.matching.name_lists import LEAST_GAIN

_MOST_PARTNERS = 3
_REFERENCE_MATCH_RATE = 0.95


def choose_fuzzy(selection: Selection, contenders: Sequence[Contender], exact: Sequence[Contender]) -> None:
    """`exact` holds the joins that were chosen so far. One on the same columns gives way to its fuzzy twin."""
    twins = {_column_pairs(contender): contender for contender in exact}
    matched_exactly: Counter[tuple[int, int]] = Counter()
    for contender in exact:
        (a, b), left, right = (
            selection.tables(contender),
            contender.measurement.left,
            contender.measurement.right,
        )
        if min(left.most, right.most) <= 1:
            matched_exactly[a, b] = max(matched_exactly[a, b], left.matched)
            matched_exactly[b, a] = max(matched_exactly[b, a], right.matched)
    partners: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for contender in sorted(contenders, key=lambda c: -c.confidence * c.measurement.left.match_rate):
        (a, b), left, right = (
            selection.tables(contender),
            contender.measurement.left,
            contender.measurement.right,
        )
        if left.matched < (1 + LEAST_GAIN) * matched_exactly[a, b]:
            contender.objection = "An exact join of the two tables matches about as many rows."
        elif twin := twins.get(_column_pairs(contender)):
            contender.relation = twin.relation if twin.left == contender.left else "shared"
            contender.confidence = max(contender.confidence, twin.confidence)
            twin.objection = "It matches more rows as a fuzzy join."
        elif len(partners[contender.left]) >= _MOST_PARTNERS or b in partners[contender.left]:
            contender.objection = "These columns have better fuzzy joins."
        else:
            contender.objection = selection.too_unsure(contender)
            refers = right.most == 1 < left.most and left.match_rate >= _REFERENCE_MATCH_RATE
            if refers and frozenset(contender.left) not in selection.parent_of:
                contender.relation = "reference"
        if not contender.objection:
            partners[contender.left].append(b)
            selection.take(contender)


def _column_pairs(contender: Contender) -> frozenset[frozenset[int]]:
    """The same for both directions of a join."""
    return frozenset(map(frozenset, zip(contender.left, contender.right, strict=True)))
