"""Propose composite keys: find a child table by a unique key's most selective column, then pair the others."""

import itertools
from collections import defaultdict
from functools import partial

import numpy as np

from datahub_joins.discover.index.column_index import DATE, TEXT
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.propose.overlaps import Pairs, Targets, by_blocks, contained_in, containment
from datahub_joins.groupwise import blocks_of, rank_within

_LEAST_CONTAINMENT = 0.3
_KEYS_A_TABLE = 8
_COLUMNS_A_TABLE = 60
_PARTNERS = 16
_PARTNERS_A_BLOCK = 20_000
_OPTIONS_A_MEMBER = 3
_ALIGNMENTS_A_PARTNER = 6
_NAMED = 0.45


def composite_candidates(lake: LakeIndex, children: np.ndarray) -> Candidates:
    keys = [[key for key in own if len(key) > 1][:_KEYS_A_TABLE] for own in lake.keys]
    partners = _partner_tables(lake, children, keys)
    blocks = [partners[block] for block in blocks_of(partners[:, 0], _PARTNERS_A_BLOCK)]
    return Candidates.joined(lake.in_blocks(partial(_aligned, children=children, keys=keys), blocks))


def _aligned(
    lake: LakeIndex, tables: np.ndarray, children: np.ndarray, keys: list[list[tuple[int, ...]]]
) -> Candidates:
    """`tables` has a row for each child table and a partner of it."""
    members = {right: sorted(set(itertools.chain(*keys[right]))) for right in set(tables[:, 1].tolist())}
    columns_of = defaultdict(list)
    for column in children[np.isin(lake.table[children], tables[:, 0])].tolist():
        columns_of[lake.table[column]].append(column)
    tried = [
        (child, member)
        for left, right in tables.tolist()
        for child in columns_of[left][:_COLUMNS_A_TABLE]
        for member in members[right]
    ]
    options: dict[tuple[int, int], list[tuple[float, int]]] = defaultdict(list)
    for score, child, member in _member_options(lake, *np.array(tried, np.int64).reshape(-1, 2).T):
        options[lake.table[child], member].append((score, child))
    partners = sorted({(left, int(lake.table[member])) for left, member in options})
    return Candidates.of(
        pair
        for left, right in partners
        for pair in _alignments(keys[right], left, options)[:_ALIGNMENTS_A_PARTNER]
    )


def _evidence(lake: LakeIndex, child: np.ndarray, member: np.ndarray) -> np.ndarray:
    """Whether something beyond overlapping small numbers ties two columns, from 0 to 1."""
    fit = lake.names.likeness(child, member)["name_fit"]
    nameless = lake.names.meaningless
    nearly_all = lake.distinct[child] >= 0.5 * lake.distinct[member]
    identifier = lake.names.identifier
    uninformative_names = nameless[child] | nameless[member] | (identifier[child] & identifier[member])
    return np.maximum(
        fit, _NAMED * (np.isin(lake.kind[member], (TEXT, DATE)) | (uninformative_names & nearly_all))
    )


def _partner_tables(lake: LakeIndex, children: np.ndarray, keys: list[list[tuple[int, ...]]]) -> np.ndarray:
    selectivity = np.where(lake.is_time, 0, lake.distinct)
    anchors = sorted({max(key, key=selectivity.__getitem__) for own in keys for key in own})
    work = partial(_best_partners, anchors=Targets.of(lake, np.array(anchors, np.int64)))
    return np.column_stack(by_blocks(lake, work, children))


def _best_partners(lake: LakeIndex, children: np.ndarray, anchors: Targets) -> Pairs:
    child, anchor = contained_in(lake, children, anchors, _LEAST_CONTAINMENT)
    evidence = _evidence(lake, child, anchor)
    left, right = lake.table[child], lake.table[anchor]
    score = evidence + lake.kinship.closeness(left, right) + 1 / (2 + lake.key_rank[anchor])
    order = np.argsort(-score, kind="stable")
    order = order[(evidence[order] >= _NAMED) & (lake.distinct[child[order]] > 1)]
    _, first = np.unique(left[order] * len(lake.profiles) + right[order], return_index=True)
    best = order[first]
    best = best[rank_within(left[best], score[best]) < _PARTNERS]
    return left[best], right[best]


def _member_options(lake: LakeIndex, child: np.ndarray, member: np.ndarray) -> list[tuple[float, int, int]]:
    """(score, child, member), best first."""
    possible = lake.distinct[child] * _LEAST_CONTAINMENT <= lake.distinct[member]
    child, member = child[possible], member[possible]
    held = containment(lake, child, member)
    kept = held >= _LEAST_CONTAINMENT
    child, member, held = child[kept], member[kept], held[kept]
    evidence = np.maximum(
        _evidence(lake, child, member), _NAMED * (lake.is_time[child] & lake.is_time[member])
    )
    filled = np.minimum(held * lake.distinct[child] / lake.distinct[member], 1)
    # One member of a key may have a name of its own. Two or more, and the key is an accident.
    score = np.where(evidence >= _NAMED, 2 * evidence + held + filled / 2, (held + filled) / 4)
    # Where a column fits as it is, its respellings must not take the places of the table's other roles.
    score -= (lake.derived[child] | lake.derived[member]) / 10
    order = np.argsort(-score, kind="stable")
    order = order[(evidence[order] >= _NAMED) | ((held[order] > 0.95) & (filled[order] > 0.7))]
    return list(zip(score[order].tolist(), child[order].tolist(), member[order].tolist(), strict=True))


def _alignments(
    keys: list[tuple[int, ...]], left: int, options: dict[tuple[int, int], list[tuple[float, int]]]
) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The ways to cover these keys with the left table's columns, best first."""
    scored = []
    for key in keys:
        for chosen in itertools.product(
            *(options.get((left, member), [])[:_OPTIONS_A_MEMBER] for member in key)
        ):
            scores, columns = zip(*chosen, strict=True)
            if len(set(columns)) == len(key) and set(columns) != set(key) and sum(s < 1 for s in scores) <= 1:
                # Columns of one role stand together: (ship_region, ship_store), not (ship_region, bill_store).
                spread = max(columns) - min(columns) - len(key)
                scored.append((-sum(scores) / len(key) + spread / 1000, columns, key))
    return [(columns, key) for _, columns, key in sorted(scored)]
