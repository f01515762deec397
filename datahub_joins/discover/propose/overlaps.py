"""Propose pairs of columns from inverted indexes of values and names, at a cost that grows with the lake."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from datahub_joins.discover.index.column_index import DATE, INTEGER, TEXT
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.index.postings import Postings
from datahub_joins.discover.propose.nearest_copies import in_nearest_copy
from datahub_joins.groupwise import blocks_of, distinct_pairs, rank_within

Pairs = tuple[np.ndarray, np.ndarray]

LEAST_CONTAINMENT = 0.5
_CHILDREN_A_BLOCK = 10_000
_WINDOW = 64
_NAME_WINDOW = 32
# Small integers are in every id column, so a few of them say as much as many.
_INTEGER_PROBES = 4
_PROBES = 16
_BY_VALUES = 10
_BY_NAME = 20
_UNSEEN = 4
_HUBS = 3
_LEAST_SAMPLE = 0.25
"""A smaller sample of a parent holds too few of a child's probes to tell how many the whole parent holds."""


def reference_pairs(lake: LakeIndex, children: np.ndarray) -> Pairs:
    """(child, unique column) where the second seems to hold the values of the first."""
    child, parent = contained_pairs(lake, children, np.flatnonzero(lake.parents), LEAST_CONTAINMENT)
    child, parent = _with_hubs(lake, child, parent)
    kept = ~lake.repeated_ids[parent] | lake.loaded_twice[parent]
    kept[~kept] = lake.names.likeness(child[~kept], parent[~kept])["parent_table_in_child"] > 0.9
    return child[kept], parent[kept]


def _with_hubs(lake: LakeIndex, child: np.ndarray, parent: np.ndarray) -> Pairs:
    """Add each folder's most named parents for its children, which small ids and a name like `creator` would miss."""
    folder = lake.kinship.folder[lake.table]
    named = (lake.names.likeness(child, parent)["name_fit"] >= 0.5) & (folder[child] == folder[parent])
    hubs, votes = np.unique(parent[named], return_counts=True)
    hubs = hubs[(rank_within(folder[hubs], votes) < _HUBS) & (votes > _HUBS)]
    children = np.unique(child[lake.kind[child] == INTEGER])
    hub, place = Postings.of(folder[hubs], hubs).holders(folder[children], _HUBS)
    added, hub = children[place], hub.astype(np.int64)
    kept = _comparable(lake, added, hub) & (containment(lake, added, hub) >= LEAST_CONTAINMENT)
    return distinct_pairs(*_joined([(child, parent), (added[kept], hub[kept])]))


class Targets(NamedTuple):
    """The columns among which children look for one that holds their values."""

    by_value: Postings
    by_name: Postings
    large: Postings
    """By kind, those whose sketch holds only some of their values."""

    @classmethod
    def of(cls, lake: LakeIndex, columns: np.ndarray) -> "Targets":
        large = columns[~lake.complete[columns]]
        by_name = Postings.of(*lake.names.terms(columns, with_table=True))
        return cls(lake.postings(columns), by_name, Postings.of(lake.kind[large], large))


def by_blocks(lake: LakeIndex, work: Callable[[LakeIndex, np.ndarray], Pairs], children: np.ndarray) -> Pairs:
    """The pairs that `work` finds, given the children of a block of tables at a time."""
    blocks = [children[block] for block in blocks_of(lake.table[children], _CHILDREN_A_BLOCK)]
    return _joined(lake.in_blocks(work, blocks))


def contained_pairs(lake: LakeIndex, children: np.ndarray, targets: np.ndarray, least: float) -> Pairs:
    return by_blocks(lake, partial(contained_in, targets=Targets.of(lake, targets), least=least), children)


def contained_in(lake: LakeIndex, children: np.ndarray, targets: Targets, least: float) -> Pairs:
    found = [
        _by_values(lake, children, targets.by_value),
        _by_name(lake, children, targets.by_name),
        _unseen(lake, children, targets.large),
    ]
    child, target = distinct_pairs(*_joined(found))
    held = containment(lake, child, target)
    kept = np.flatnonzero(lake.beyond_chance(held, target) >= least)
    kept = kept[in_nearest_copy(lake, child[kept], target[kept], held[kept])]
    return child[kept], target[kept]


def containment(lake: LakeIndex, child: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """The share of the child's values that the parent holds. Where sketches cannot tell: 1 if it might, or 0."""
    share = lake.common_values(child, parent) / np.maximum(lake.distinct[child], 1)
    seen = _share_of_values(lake, parent)
    share = np.minimum(share / seen, 1)
    if len(unseen := np.flatnonzero(np.isnan(share) | (seen < _LEAST_SAMPLE))):
        share[unseen] = _could_hold(lake, child[unseen], parent[unseen])
    return share


def _share_of_values(lake: LakeIndex, columns: np.ndarray) -> np.ndarray:
    """A sample of a unique key holds only that share of its values."""
    return np.where(lake.uniqueness[columns] > 0.9, lake.share_read[columns], 1)


def overlapping_pairs(lake: LakeIndex, columns: np.ndarray, most: int) -> Pairs:
    """For each of these columns, the `most` others that share the largest part of their values with it."""
    return by_blocks(lake, partial(_overlapping, others=lake.postings(columns, 512), most=most), columns)


def _overlapping(lake: LakeIndex, columns: np.ndarray, others: Postings, most: int) -> Pairs:
    hashes, run = lake.probes(columns, 2 * _PROBES)
    chosen = []
    for a, b, common in others.matches(hashes, columns[run], _WINDOW):
        apart = (lake.table[a] != lake.table[b]) & lake.kinship.may_join(lake.table[a], lake.table[b])
        a, b, common = a[apart], b[apart], common[apart]
        shared = common * np.maximum(lake.distinct[a] / (2 * _PROBES), 1)
        score = shared / (lake.distinct[a] + lake.distinct[b]) * (1 + lake.uniqueness[b])
        chosen.append(_best(lake, a, b, score, most, common / (2 * _PROBES)))
    return _joined(chosen)


def _comparable(lake: LakeIndex, child: np.ndarray, target: np.ndarray) -> np.ndarray:
    return (
        (child != target)
        # A table with a surrogate key has two counters, and neither refers to the other.
        & ((lake.table[child] != lake.table[target]) | (lake.distinct[child] < lake.rows[child]))
        & (lake.distinct[child] * LEAST_CONTAINMENT <= lake.distinct[target] / _share_of_values(lake, target))
        & ((lake.kind[child] == DATE) == (lake.kind[target] == DATE))
        & lake.kinship.may_join(lake.table[child], lake.table[target])
    )


def _fit(lake: LakeIndex, child: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Favours a near parent, and one that the child nearly fills."""
    filling = np.abs(np.log(lake.distinct[child] / lake.distinct[target]))
    return 4 * lake.kinship.closeness(lake.table[child], lake.table[target]) + 1 / (1 + filling)


def _by_values(lake: LakeIndex, children: np.ndarray, targets: Postings) -> Pairs:
    def asked(columns: np.ndarray) -> np.ndarray:
        return np.where(lake.kind[columns] == INTEGER, _INTEGER_PROBES, _PROBES)

    hashes, run = lake.probes(children, asked(children))
    chosen = []
    for child, target, common in targets.matches(hashes, children[run], _WINDOW):
        found = common / np.minimum(asked(child), lake.sketch_size[child])
        kept = np.flatnonzero((found >= 0.3) | ~lake.complete[target])
        kept = kept[_comparable(lake, child[kept], target[kept])]
        child, target = child[kept], target[kept]
        score = 2 * found[kept] + _fit(lake, child, target)
        chosen.append(_best(lake, child, target, score, _BY_VALUES, found[kept]))
    return _joined(chosen)


def _by_name(lake: LakeIndex, children: np.ndarray, targets: Postings) -> Pairs:
    identifier = lake.names.identifier
    chosen = []
    for child, target, common in targets.matches(*lake.names.terms(children, with_table=False), _NAME_WINDOW):
        kept = _comparable(lake, child, target) & (
            (lake.kind[child] == lake.kind[target]) | identifier[child] | identifier[target]
        )
        child, target = child[kept], target[kept]
        score = common[kept] + _fit(lake, child, target) + (lake.position[target] == 0) + identifier[target]
        chosen.append(_best(lake, child, target, score, _BY_NAME))
    return _joined(chosen)


def _unseen(lake: LakeIndex, children: np.ndarray, large: Postings) -> Pairs:
    """A small child shares no hash with the sketch of a huge parent, so try the nearest whose range holds it."""
    chosen = []
    for child, target, _ in large.matches(lake.kind[children], children, _WINDOW):
        visible = lake.distinct[child] * lake.sketch_size[target] / lake.distinct[target]
        kept = np.flatnonzero((visible < _PROBES) & (lake.uniqueness[target] > 0.9))
        kept = kept[_comparable(lake, child[kept], target[kept])]
        kept = kept[_could_hold(lake, child[kept], target[kept])]
        child, target = child[kept], target[kept]
        chosen.append(_best(lake, child, target, _fit(lake, child, target), _UNSEEN))
    return _joined(chosen)


def _could_hold(lake: LakeIndex, child: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Whether a typical value of the child has a length, a make-up and a size that the parent's values have."""
    length = lake.stat("average_length")[child]
    fits = (lake.stat("shortest")[parent] - 0.5 <= length) & (length <= lake.stat("longest")[parent] + 0.5)
    alike = (lake.kind[child] != TEXT) | (
        (lake.stat("data_type")[child] == lake.stat("data_type")[parent])
        & (np.abs(lake.stat("average_words")[child] - lake.stat("average_words")[parent]) < 1)
    )
    low, high, _ = lake.span
    outside = (high[child] < low[parent]) | (low[child] > high[parent])
    return fits & alike & ~outside & (lake.kind[child] == lake.kind[parent])


def _best(
    lake: LakeIndex,
    child: np.ndarray,
    target: np.ndarray,
    score: np.ndarray,
    most: int,
    held: np.ndarray | None = None,
) -> Pairs:
    """Each child's `most` best targets. The copies of a table take one place between them."""
    kept = np.flatnonzero(in_nearest_copy(lake, child, target, np.ones(len(child)) if held is None else held))
    kept = kept[rank_within(child[kept], score[kept]) < most]
    return child[kept], target[kept]


def _joined(parts: list[Pairs]) -> Pairs:
    nothing = np.zeros(0, np.int64)
    return np.concatenate([nothing, *(p[0] for p in parts)]), np.concatenate(
        [nothing, *(p[1] for p in parts)]
    )
