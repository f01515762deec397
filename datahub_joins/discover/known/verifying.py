"""From what people have written to measured joins, each with how much it is used."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.known.conditions import is_unique, with_conditions
from datahub_joins.discover.known.keys import shape_of, simplified
from datahub_joins.discover.known.rewrites import checked_rewrites
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.records.joins import QueryCounts
from datahub_joins.records.specs import JoinSpec
from datahub_joins.usage.knowledge import Knowledge
from datahub_joins.usage.predicates import WrittenJoin
from datahub_joins.usage.recovery import recover_joins


class KnownJoin(NamedTuple):
    """Its literals have passed the rule for what may be published."""

    spec: JoinSpec
    queries: int
    """How many different ones use it."""
    runs: int
    declared: bool


def known_joins(
    lake: LakeIndex, measurer: CachedMeasurer, knowledge: Knowledge, discovered: Container[str]
) -> tuple[list[KnownJoin], QueryCounts]:
    """`discovered` holds the ids of the joins that the data alone suggests."""
    tables, queries = {profile.name: profile for profile in lake.profiles}, knowledge.queries
    recovered = recover_joins(knowledge, [shape_of(profile) for profile in lake.profiles])
    unsaid = recovered.unsaid

    written: dict[WrittenJoin, set[int]] = defaultdict(set)
    for join, statements in recovered.joins.items():
        ends = tables[join.spec.left.table], tables[join.spec.right.table]
        a, b = (np.array([lake.table_number[table.name]]) for table in ends)
        declared = any(queries[at].declared for at in statements)
        if lake.kinship.may_join(a, b)[0] and (simple := simplified(join, ends, keep_direction=declared)):
            written[simple].update(statements)

    rewritten = checked_rewrites(dict.fromkeys(join.spec for join in written), tables, measurer)
    checked: dict[WrittenJoin, set[int]] = defaultdict(set)
    for join, places in written.items():
        (checked[replace(join, spec=rewritten[join.spec])] if join.spec in rewritten else unsaid).update(
            places
        )

    specs = with_conditions(checked, measurer, discovered)
    figures = measurer.specified(list(dict.fromkeys(specs.values())))
    spellings: dict[str, list[JoinSpec]] = defaultdict(list)
    users: dict[str, set[int]] = defaultdict(set)

    def has_a_key(spec: JoinSpec) -> bool:
        sides = (figures[spec].left, figures[spec].right) if spec in figures else ()
        return spec.id in discovered or any(map(is_unique, sides))

    for join in checked:
        if (spec := specs.get(join)) and (join.whole or has_a_key(spec)):
            spellings[spec.id].append(spec)
            users[spec.id] |= checked[join]
        else:
            unsaid |= checked[join]

    def known(same: Iterable[JoinSpec], places: set[int]) -> KnownJoin:
        best = max(same, key=lambda spec: figures[spec].shared_keys if spec in figures else -1)
        runs = [queries[at].runs for at in places if not queries[at].declared]
        return KnownJoin(best, len(runs), sum(runs), len(runs) < len(places))

    counts = QueryCounts(len(queries), len(recovered.unparsed), len(unsaid), len(recovered.ambiguous))
    return [known(spellings[id_], users[id_]) for id_ in sorted(spellings)], counts
