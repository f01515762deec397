"""Operations on NumPy arrays whose items fall into groups, or stand for pairs of numbers."""

from collections.abc import Hashable, Iterable

import numpy as np

SHIFT = np.uint64(32)


def numbered(items: Iterable[Hashable]) -> np.ndarray:
    """A number for each item, from 0 up, equal for equal items."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64)


def linked_groups(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A number for each of `count` items, equal for those that these links connect."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and profiling needs this module too.

    links = coo_array((np.ones(len(left)), (left, right)), (count, count))
    return csgraph.connected_components(links, directed=False)[1]


def ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position in these runs, with the number of the run that it is in."""
    run = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(run)) + (starts - (np.cumsum(lengths) - lengths))[run], run


def pack_pairs(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Two 32-bit numbers as one, which sorts by the first and then the second."""
    entries = high.astype(np.uint64)
    entries <<= SHIFT
    return np.bitwise_or(entries, low, out=entries, dtype=np.uint64, casting="unsafe")


def unpack_pairs(entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (entries >> SHIFT).astype(np.int64), entries.astype(np.uint32).astype(np.int64)


def distinct_pairs(high: np.ndarray, low: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair once, in order. `np.unique` would use a hash table, which takes a hundred times as long."""
    entries = pack_pairs(high, low)
    entries.sort()
    is_first = np.ones(len(entries), bool)
    is_first[1:] = entries[1:] != entries[:-1]
    return unpack_pairs(entries[is_first])


def numbered_pairs(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """A number from 0 up for each pair, equal for equal pairs."""
    return np.unique(pack_pairs(high, low), return_inverse=True)[1]


def sum_of_others(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each item, the sum of the others in its group."""
    return np.bincount(groups, values)[groups] - values


def greatest(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The greatest value in each of `count` groups, or 0."""
    found = np.zeros(count)
    np.maximum.at(found, groups, values)
    return found


def rank_within(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each item's place in its group, from 0 for the highest score. Ties keep their order."""
    places = np.arange(len(groups))
    # Sorting numbers that carry their places along is stable, and several times as fast as `lexsort`.
    by_score = unpack_pairs(np.sort(pack_pairs(np.unique(-scores, return_inverse=True)[1], places)))[1]
    in_order, order = unpack_pairs(np.sort(pack_pairs(groups[by_score], places)))
    ranks = np.empty(len(order), np.int64)
    ranks[by_score[order]] = places - np.maximum.accumulate(places * (np.diff(in_order, prepend=-1) > 0))
    return ranks


def best_of_others(groups: np.ndarray, scores: np.ndarray, teams: np.ndarray | None = None) -> np.ndarray:
    """The highest score in each item's group among those of another team, or 0. By default all stand alone."""
    teams = np.arange(len(groups)) if teams is None else teams
    size = groups.max(initial=0) + 1
    best, second, leader = np.zeros(size), np.zeros(size), np.zeros(size, np.int64)
    order = np.argsort(scores, kind="stable")
    best[groups[order]], leader[groups[order]] = scores[order], teams[order]
    leading = teams == leader[groups]
    np.maximum.at(second, groups[~leading], scores[~leading])
    return np.where(leading, second[groups], best[groups])


def blocks_of(groups: np.ndarray, size: int) -> list[np.ndarray]:
    """The items' positions, in blocks of about `size` that split no group. There is always a block."""
    order = np.argsort(groups, kind="stable")
    cuts = np.unique(np.searchsorted(groups[order], groups[order[size::size]]))
    return np.split(order, cuts[cuts > 0])
