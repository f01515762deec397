"""Environments: parts of the lake that repeat each other's tables, and must not be joined to each other."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from datahub_joins.discover.index.places import Label, Place
from datahub_joins.discover.index.same_rows import SAME_SIZE
from datahub_joins.groupwise import numbered
from datahub_joins.profile.name_words import words_of
from datahub_joins.records.profiles import TableProfile

Difference = tuple[tuple[Label, ...], ...]
"""The labels by which two paths differ, for each of the two."""
Pairs = list[tuple[int, int]]
Twins = dict[Difference, Pairs]

_SAME_HEADER = 0.8
_SHARED = -1


def find_twins(
    profiles: Sequence[TableProfile], places: Sequence[Place], namesakes: Collection[tuple[int, int]]
) -> Twins:
    """The pairs of tables that stand for each other in two environments, by how their paths differ.

    Two folders or prefixes are twins if most tables of one stand in the other with the same columns. A layer
    differs in that it changes the columns or removes duplicates, and a snapshot in that it has a date.
    """
    same: Twins = defaultdict(list)
    reworked: dict[Difference, int] = defaultdict(int)
    headers = [{column.name for column in profile.columns} for profile in profiles]
    for a, b in sorted(namesakes):
        difference = tuple(sorted((places[a].beyond(places[b]), places[b].beyond(places[a]))))
        if places[a].date == places[b].date and any(difference):
            alike = len(headers[a] & headers[b]) >= _SAME_HEADER * len(headers[a] | headers[b])
            if (
                alike
                and not _is_reworked(profiles[a], profiles[b])
                and not _is_history(profiles[a], profiles[b])
            ):
                same[difference].append((a, b))
            else:
                reworked[difference] += 1

    return {
        difference: pairs
        for difference, pairs in same.items()
        if len(pairs) >= max(2, 2 * reworked[difference])
        and _repeats_most(profiles, places, difference, pairs)
        and not _are_subjects(profiles, places, difference)
    }


def _holding(places: Sequence[Place], labels: Collection[Label]) -> np.ndarray:
    return np.array([all(label in place.labels for label in labels) for place in places])


def _repeats_most(
    profiles: Sequence[TableProfile], places: Sequence[Place], difference: Difference, pairs: Pairs
) -> bool:
    """Whether these tables have half the columns of the smaller side. A few look-alike lookups do not."""
    widths = np.array([len(profile.columns) for profile in profiles])
    repeated, sides = widths[np.ravel(pairs)].sum(), [_holding(places, labels) for labels in difference]
    if difference[0] or difference[1][0].position == "folder":
        return repeated >= min(widths[side].sum() for side in sides)
    # A few tables such as `orders_archive` beside the others are no second environment.
    # Only the others of their own layer count, so `orders_clean_dev` is weighed against `*_clean`.
    originals = [set(places[table].labels) for table in np.ravel(pairs) if not sides[1][table]]
    layer = set.intersection(*originals) if originals else set()
    beside = _holding(places, layer.union(places[int(sides[1].argmax())].folder)) & ~sides[1]
    return repeated > widths[beside].sum()


def _are_subjects(profiles: Sequence[TableProfile], places: Sequence[Place], difference: Difference) -> bool:
    """Whether the words say what tables are about: `order_lines` and `invoice_lines` may have one header."""
    words = {label.word for side in difference for label in side if label.position != "folder"}
    if not words or any((word,) == place.title for word in words for place in places):
        return bool(words)
    names = (column.name for profile in profiles for column in profile.columns)
    return words <= {word for name in names for word in words_of(name)}


def _is_reworked(a: TableProfile, b: TableProfile) -> bool:
    """Whether both have about the same rows, but one has other columns or types, or lacks the duplicates."""
    if a.rows != b.rows and [c.distinct for c in a.columns] == [c.distinct for c in b.columns]:
        return max(c.distinct for c in a.columns) >= SAME_SIZE * min(a.rows, b.rows)
    same_size = min(a.rows, b.rows) >= SAME_SIZE * max(a.rows, b.rows)
    return same_size and {c.column for c in a.columns} != {c.column for c in b.columns}


def _is_history(a: TableProfile, b: TableProfile) -> bool:
    """Whether the wider table repeats the other's key, as one that keeps each revision of a row does."""
    narrow, wide = sorted((a.columns, b.columns), key=len)
    repeated = {column.name for column in wide if column.uniqueness < SAME_SIZE}
    return len(narrow) < len(wide) and any(c.uniqueness == 1 and c.name in repeated for c in narrow[:1])


def _continues(a: TableProfile, b: TableProfile) -> bool:
    """Whether one table's ids begin after the other's end. One counter gave both, as to a table and its archive."""
    ranges = [c.range for c in (*a.columns[:1], *b.columns[:1]) if c.range and c.uniqueness == 1]
    return len(ranges) == 2 and max(each.low for each in ranges) > min(each.high for each in ranges)


class Environments:
    """The lake may be divided in several ways, such as into `dev` and `prod`, and into `north` and `south`."""

    def __init__(
        self,
        profiles: Sequence[TableProfile],
        places: Sequence[Place],
        twins: Twins,
        family: np.ndarray,
        same_rows: set[tuple[int, int]],
    ) -> None:
        """`same_rows` holds the pairs of tables that have rows in common."""
        stated = [profile.table.environment for profile in profiles]
        self._divisions = [np.where(list(map(bool, stated)), numbered(stated), _SHARED)]
        """In each, a number for each table's environment."""
        self.secondary = np.zeros(len(profiles), bool)
        """Whether each table is in an environment that has a twin with more rows."""
        rows = np.array([profile.rows for profile in profiles])
        twins = {
            difference: pairs
            for difference, pairs in twins.items()
            if not _passes_tables_on(profiles, places, family, twins, difference)
            and not all(_continues(profiles[a], profiles[b]) for a, b in pairs)
        }
        for labels, pairs in _alternatives(twins):
            tables = np.unique(pairs)
            own = [frozenset(labels.intersection(place.labels)) for place in places]
            division, unlabelled = numbered(own), np.array([not labels for labels in own])
            # Where the twins are equally large, the rows of the tables that only one has decide.
            weights = rows / (rows.sum() + 1)
            weights[tables] = rows[tables] + unlabelled[tables]
            main = np.bincount(division, weights).argmax()
            if not unlabelled[tables].any():
                # Twins with rows of their own, such as two regions, share what lies outside both. Where one
                # repeats the other's rows, or the rest of the lake has their layers, that rest is the main one's.
                repeats = 3 * len(same_rows.intersection(pairs)) >= len(pairs)
                layered = np.isin(family[unlabelled], family[tables]).any()
                division[unlabelled] = main if repeats or layered else _SHARED
            self._divisions.append(division)
            self.secondary |= (division != main) & (division != _SHARED)

    @property
    def divisions(self) -> list[np.ndarray]:
        """Those that do part some tables."""
        return [division for division in self._divisions if division.max(initial=0) > 0]

    def apart(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Whether each pair of tables is in two environments."""
        apart = np.zeros(len(a), bool)
        for division in self.divisions:
            apart |= (division[a] != division[b]) & (np.minimum(division[a], division[b]) != _SHARED)
        return apart


def _passes_tables_on(
    profiles: Sequence[TableProfile],
    places: Sequence[Place],
    family: np.ndarray,
    twins: Twins,
    difference: Difference,
) -> bool:
    """Whether two exact twins stand beside a third layer. They are layers too then, of which one changes nothing."""
    pairs, tables = twins[difference], np.ravel(twins[difference])
    if any(
        [c.stats for c in profiles[a].columns] != [c.stats for c in profiles[b].columns] for a, b in pairs
    ):
        return False
    outside = ~_holding(places, difference[0][:1]) & ~_holding(places, difference[1][:1])
    # A third twin is no layer, and neither is a snapshot or a stray copy of one table.
    every = np.concatenate(list(twins.values()))
    outside[every[np.isin(every, tables).any(axis=1)]] = False
    outside &= [place.date == places[tables[0]].date for place in places]
    return len(np.intersect1d(family[outside], family[tables])) > 1


def _alternatives(twins: Twins) -> Iterator[tuple[set[Label], Pairs]]:
    """Each set of labels that stand in each other's place, with the tables that are twins by them."""
    outermost = {difference: [side[0] for side in difference if side] for difference in twins}
    groups = DisjointSet(label for labels in outermost.values() for label in labels)
    for labels in outermost.values():
        groups.merge(labels[0], labels[-1])
    for group in groups.subsets():
        yield group, [pair for own, pairs in twins.items() if outermost[own][0] in group for pair in pairs]
