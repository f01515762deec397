"""Choose what to suggest from the ranked pairs. Every rule here is local, and says why it turned a pair down."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datahub_joins.discover.index.lake_index import Lake
from datahub_joins.discover.rank.context_features import linked_groups
from datahub_joins.discover.rank.shared_keys import FEWEST_KEYS, overlaps_enough, telling
from datahub_joins.matching.list_fit import LEAST_GAIN
from datahub_joins.measure.measurement import Measurement
from datahub_joins.profile.name_words import words_of
from datahub_joins.records.joins import Relation

_MOST_SHARED_KEYS = 5
_SAME_DATA = "The tables hold much the same columns: stack or compare them, rather than join them."
_CLOSED = 0.6
"""A folder is a database of its own when this share of its references stay inside it."""
_ONE_DATABASE = 20
"""The most tables in a folder that still suggest a single purpose."""
_MOST_GROWTH = 100
_MOST_FUZZY_PARTNERS = 3
_FUZZY_REFERENCE_MATCH_RATE = 0.95


@dataclass
class Contender:
    """A measured candidate. Its keys are column numbers."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    relation: Relation
    confidence: float
    measurement: Measurement
    features: dict[str, float]
    objection: str | None = None
    """Why it is not suggested."""
    via: str | None = None
    """A fuzzy join's crosswalk."""
    reasons: tuple[str, ...] = ()
    """For a join whose reasons do not follow from its features."""


class Selection:
    def __init__(self, lake: Lake, min_confidence: float) -> None:
        self._lake = lake
        self._telling = telling(lake)
        self._min_confidence = min_confidence
        self._parent_of: dict[frozenset[int], tuple[int, ...]] = {}
        self._children_of: dict[frozenset[int], list[tuple[int, ...]]] = defaultdict(list)
        self._joined: set[frozenset[int]] = set()

    def _tables(self, contender: Contender) -> tuple[int, int]:
        return int(self._lake.table[contender.left[0]]), int(self._lake.table[contender.right[0]])

    def _too_unsure(self, contender: Contender) -> str | None:
        if contender.confidence >= self._min_confidence:
            return None
        shown = math.floor(100 * contender.confidence) / 100
        return f"Its confidence, {shown:.2f}, is under the threshold of {self._min_confidence:g}."

    def settle(self, contender: Contender) -> None:
        """Take this join, so that its rivals give way."""
        self._joined.add(frozenset(self._tables(contender)))
        if contender.relation == "reference":
            self._parent_of[frozenset(contender.left)] = contender.right
            if len(set(self._tables(contender))) == 2:
                self._children_of[frozenset(contender.right)].append(contender.left)

    def choose_references(self, contenders: Sequence[Contender]) -> None:
        """Each child key gets one parent."""
        self._prefer_originals(contenders)
        _choose_directions(contenders, self._min_confidence)
        for contender in sorted(contenders, key=lambda c: -c.confidence):
            contender.objection = (
                contender.objection
                or self._too_unsure(contender)
                or self._pointless(contender)
                or self._taken(contender)
            )
            if not contender.objection:
                self.settle(contender)
        self._fold_into_composites([contender for contender in contenders if not contender.objection])

    def _fold_into_composites(self, chosen: Sequence[Contender]) -> None:
        """A composite key replaces its own parts, and other ways to say the same."""
        lake = self._lake
        by_table = defaultdict(list)
        for contender in chosen:
            by_table[self._tables(contender)[0]].append(contender)
        for contender in chosen:
            own = set(contender.left)
            for other in by_table[self._tables(contender)[0]]:
                if other is contender or len(other.left) == 1 or own.isdisjoint(other.left):
                    continue
                alone = len(own) == 1 and lake.uniqueness[contender.right[0]] == 1
                if own < set(other.left) and not alone and self._replaces(other, contender):
                    contender.objection = f"It is only a part of the key {lake.key(other.left)}."
                elif self._tables(other) == self._tables(contender) and self._restates(contender, other):
                    contender.objection = f"It says the same as the join on {lake.key(other.left)}."

    def _replaces(self, whole: Contender, part: Contender) -> bool:
        """Whether the part's parent is the whole key's too, or is reached through it."""
        onward = frozenset(
            right for left, right in zip(whole.left, whole.right, strict=True) if left in part.left
        )
        reached = self._parent_of.get(onward) == part.right and whole.confidence > part.confidence
        return len(part.left) == 1 or reached

    def _restates(self, contender: Contender, other: Contender) -> bool:
        """Of two overlapping keys to one table, both stay only as roles: other values that refer to the same key."""
        if contender.right != other.right:
            ids = self._lake.names.identifier
            weaker, stronger = ((ids[list(c.right)].mean(), c.confidence) for c in (contender, other))
            return len(contender.left) > 1 and weaker < stronger
        # Columns with equal profiles, row order included, are one column twice.
        columns = self._lake.columns
        pairs = zip(contender.left, other.left, strict=True)
        twins = all(
            (columns[a].stats, columns[a].sketch) == (columns[b].stats, columns[b].sketch) for a, b in pairs
        )
        ids = self._lake.names.bare_identifier
        if any(ids[a] and not ids[b] for a, b in zip(contender.left, other.left, strict=True)):
            return True  # A table's own id is no role.
        mine, theirs = ((max(c.left) - min(c.left), -c.confidence, c.left) for c in (contender, other))
        return twins and theirs < mine

    def _pointless(self, contender: Contender) -> str | None:
        lake, measurement = self._lake, contender.measurement
        a, b = self._tables(contender)
        crowded = lake.kinship.neighbourhood(np.array([a]), np.array([b]))[0] > _ONE_DATABASE
        if crowded and measurement.shared_keys == 1 and not lake.names.identifier[contender.left[0]]:
            return "One common value is too little to tell, among so many tables."
        only_time = (
            lake.is_time[list(contender.right)].all() and not lake.names.in_calendar[contender.right[0]]
        )
        if only_time and (crowded or measurement.shared_keys < FEWEST_KEYS):
            return "Any two tables of one period share its dates, and neither is a calendar."
        if (
            min(measurement.left.rows, measurement.right.rows) < 2
            and contender.features["parent_table_in_child"] < 0.9
        ):
            return "One row is too little to tell."
        if objection := self._across_databases(contender):
            return objection
        named = contender.features["parent_table_in_child"] > 0.9 and contender.features["tables_alike"] < 1
        if (
            a != b
            and not named
            and measurement.left.keys >= 0.9 * measurement.left.rows
            and lake.kinship.same_data(a, b)
        ):
            return _SAME_DATA
        return None

    def _across_databases(self, contender: Contender) -> str | None:
        """Between folders that each join within themselves, only a column that names its parent is a reference."""
        features, measurement = contender.features, contender.measurement
        closed = sorted((features["left_folder_closed"], features["right_folder_closed"]))
        if closed[0] < _CLOSED / 2 or closed[1] < _CLOSED or features["folders_linked"] > 1 - _CLOSED:
            return None
        if self._telling[list(contender.left)].any():
            return (
                "The tables belong to two databases, so this is at most a shared key."
                if features["left_entity"]
                else None
            )
        if (
            measurement.left.keys == measurement.left.rows
            or features["name_fit"] < 0.75
            or features["left_time"]
        ):
            return "The tables belong to two databases, and any two of those share ids and dates."
        return None

    def _taken(self, contender: Contender) -> str | None:
        parent = self._parent_of.get(frozenset(contender.left))
        if parent:
            return f"These columns refer to {self._lake.key(parent)}, which is the likelier parent."
        grandparent = self._parent_of.get(frozenset(contender.right))
        if grandparent and set(grandparent) == set(contender.left):
            return "The reference runs the other way."
        if len(contender.left) > 1 and any(
            set(child) & set(contender.right) for child in self._children_of[frozenset(contender.left)]
        ):
            return "A likelier reference runs the other way, through some of the same columns."
        return None

    def _prefer_originals(self, contenders: Sequence[Contender]) -> None:
        """Of the copies of a parent, keep the one that matches most, has the child's own date, or is the original."""
        lake = self._lake
        copies = defaultdict(list)
        for contender in contenders:
            names = tuple(lake.columns[column].name.lower() for column in contender.right)
            copies[contender.left, lake.kinship.family[self._tables(contender)[1]], names].append(contender)

        def merit(contender: Contender) -> tuple[float, ...]:
            left, right = self._tables(contender)
            common = set(words_of(lake.profiles[left].name)) & set(words_of(lake.profiles[right].name))
            return contender.measurement.left.matched, len(common), lake.kinship.plainness[right], right

        for group in (group for group in copies.values() if len(group) > 1):
            best = max(group, key=merit)
            best.confidence = max(contender.confidence for contender in group)
            for contender in group:
                if contender is not best:
                    contender.objection = (
                        f"It repeats the join with {lake.key(best.right)}, a copy of that table."
                    )

    def choose_shared(self, contenders: Sequence[Contender]) -> None:
        """One shared key for two tables that no references connect, and a few for each table."""
        lake, family = self._lake, self._lake.kinship.family
        links = np.array([(min(child), parent[0]) for child, parent in self._parent_of.items()], np.int64)
        groups = linked_groups(len(family), *lake.table[links.reshape(-1, 2).T])
        for contender in contenders:
            a, b = self._tables(contender)
            linked = groups[a] == groups[b] and lake.kinship.folder[a] == lake.kinship.folder[b]
            contender.objection = self._weakness(contender, linked)
        taken: set[tuple[int, int]] = set()
        counted: set[tuple[int, int]] = set()
        suggested: Counter[int] = Counter()
        for contender in sorted((c for c in contenders if not c.objection), key=_usefulness, reverse=True):
            a, b = self._tables(contender)
            if frozenset((a, b)) in self._joined:
                contender.objection = "The tables join better on other columns."
            elif (a, family[b]) in taken:
                contender.objection = "It repeats a join with a copy of one of the tables."
            elif suggested[a] >= _MOST_SHARED_KEYS:
                contender.objection = (
                    f"{lake.profiles[a].name} has {_MOST_SHARED_KEYS} more useful shared keys."
                )
            elif lake.kinship.same_data(a, b):
                contender.objection = _SAME_DATA
            else:
                self.settle(contender)
                suggested.update((a,) if (b, family[a]) in counted else (a, b))
                taken.add((a, family[b]))
                counted.add((b, family[a]))

    def _weakness(self, contender: Contender, linked: bool) -> str | None:
        measurement = contender.measurement
        if not overlaps_enough(measurement):
            return "The keys have too few values in common."
        parents = [self._parent_of.get(frozenset(key)) for key in (contender.left, contender.right)]
        if parents[0] and parents[0] == parents[1]:
            return f"Both refer to {self._lake.key(parents[0])}: join each with that."
        if linked and (len(contender.left) == 1 or self._has_common_parents(contender)):
            return "References already connect the two tables."
        if measurement.joined_rows > _MOST_GROWTH * max(measurement.left.matched, measurement.right.matched):
            return (
                f"The key repeats so often on both sides that rows would multiply over {_MOST_GROWTH} times."
            )
        return self._too_unsure(contender)

    def choose_fuzzy(self, contenders: Sequence[Contender], exact: Sequence[Contender]) -> None:
        """Each key's best partners, where no exact join of the two tables does about as well.

        `exact` holds the joins that were chosen so far. One on the same columns gives way to its fuzzy twin.
        """
        twins = {_column_pairs(contender): contender for contender in exact}
        reached: Counter[tuple[int, int]] = Counter()
        for contender in exact:
            (a, b), sides = self._tables(contender), (contender.measurement.left, contender.measurement.right)
            if min(side.most for side in sides) <= 1:
                reached |= Counter({(a, b): sides[0].matched}) | Counter({(b, a): sides[1].matched})
        partners: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for contender in sorted(contenders, key=lambda c: -c.confidence * c.measurement.left.match_rate):
            tables, (left, right) = (
                self._tables(contender),
                (contender.measurement.left, contender.measurement.right),
            )
            if left.matched < (1 + LEAST_GAIN) * reached[tables]:
                contender.objection = "An exact join of the two tables matches about as many rows."
            elif twin := twins.get(_column_pairs(contender)):
                contender.relation = twin.relation if twin.left == contender.left else "shared"
                contender.confidence = max(contender.confidence, twin.confidence)
                twin.objection = "It matches more rows as a fuzzy join."
            elif len(partners[contender.left]) >= _MOST_FUZZY_PARTNERS or tables[1] in partners[contender.left]:
                contender.objection = "These columns have better fuzzy joins."
            else:
                contender.objection = self._too_unsure(contender)
                refers = right.most == 1 < left.most and left.match_rate >= _FUZZY_REFERENCE_MATCH_RATE
                if refers and frozenset(contender.left) not in self._parent_of:
                    contender.relation = "reference"
            if not contender.objection:
                partners[contender.left].append(tables[1])
                self.settle(contender)

    def _has_common_parents(self, contender: Contender) -> bool:
        parent = self._parent_of.get
        pairs = zip(contender.left, contender.right, strict=True)
        return any(
            parent(frozenset([a])) and parent(frozenset([a])) == parent(frozenset([b])) for a, b in pairs
        )


def _choose_directions(contenders: Sequence[Contender], min_confidence: float) -> None:
    """The ranker rates a one-to-one join alike both ways; the shortlist knows which side is the child."""
    by_pairs = {frozenset(zip(c.left, c.right, strict=True)): c for c in contenders if not c.objection}
    for contender in by_pairs.values():
        other = by_pairs.get(frozenset(zip(contender.right, contender.left, strict=True)))
        if not other or other.objection or min(other.confidence, contender.confidence) < min_confidence:
            continue
        if other.features["chance"] >= contender.features["chance"] and other.features["lead"] >= 0:
            contender.objection = "The reference runs the other way."


def _column_pairs(contender: Contender) -> frozenset[frozenset[int]]:
    """The same for both directions of a join."""
    return frozenset(map(frozenset, zip(contender.left, contender.right, strict=True)))


def _usefulness(contender: Contender) -> float:
    """Highest where most rows of both sides match and none multiply."""
    m = contender.measurement
    matched = m.left.match_rate + m.right.match_rate
    growth = m.joined_rows / max(m.left.matched, m.right.matched)
    return contender.confidence * (1 + matched) / (1 + np.log(growth)) * (1 + (len(contender.left) > 1) / 2)
