"""Which of the fuzzy joins that hold are worth listing beside the exact ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from datahub_joins.matching.list_fit import LEAST_GAIN
from datahub_joins.records.joins import Join, Key

_PARTNERS_A_KEY = 3
_REFERENCE_MATCH_RATE = 0.95


def select(found: Iterable[Join], exact: Sequence[Join]) -> list[Join]:
    """Each key's best partners, where no exact join between the two tables does about as well."""
    twins = {join.id: join for join in exact}
    children = {join.left for join in exact if join.relation == "reference"}
    reached: dict[tuple[str, str], int] = defaultdict(int)
    for join in exact:
        if join.cardinality != "many-to-many":
            there, back = (join.left.table, join.right.table), (join.right.table, join.left.table)
            reached[there] = max(reached[there], join.evidence.left_matched)
            reached[back] = max(reached[back], join.evidence.right_matched)
    partners: Counter[Key] = Counter()
    linked: set[tuple[Key, str]] = set()
    selected = []
    for join in sorted(found, key=lambda join: (-join.confidence * join.match_rate, join.id)):
        if join.evidence.left_matched < (1 + LEAST_GAIN) * reached[join.left.table, join.right.table]:
            continue
        if twin := twins.get(join.id):
            relation = twin.relation if twin.left == join.left else "shared"
            join = replace(join, relation=relation, confidence=max(join.confidence, twin.confidence))
        elif partners[join.left] >= _PARTNERS_A_KEY or (join.left, join.right.table) in linked:
            continue
        elif (
            join.cardinality == "many-to-one"
            and join.match_rate >= _REFERENCE_MATCH_RATE
            and join.left not in children
        ):
            join = replace(join, relation="reference")
            children.add(join.left)
        partners[join.left] += 1
        linked.add((join.left, join.right.table))
        selected.append(join)
    return selected
