"""Pairs of keys that might join loosely: the encoder's neighbours, and exact joins that leave names over."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from datahub_joins.budget import Resources
from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.discover.index.key_vectors import KeyIndex, TableVectors, holds_names, may_hold_names
from datahub_joins.discover.index.kinship import Kinship
from datahub_joins.lake import Access
from datahub_joins.matching.list_fit import LEAST_GAIN, Glimpse, sketch_overlap
from datahub_joins.matching.samples import MOST_KEYS, canonical_samples
from datahub_joins.profile.name_words import words_of
from datahub_joins.profile.profiler import profile_tables
from datahub_joins.profile.roles import could_be_key
from datahub_joins.profile.statistics import STATISTICS
from datahub_joins.records.joins import Join, Key, join_id
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.tables import Skipped
from datahub_joins.store import Store

PairTest = Callable[[str, str], bool]
"""Given the names of two tables."""

_NEIGHBOURS = 24
_TRIED_A_COLUMN = 3
_MOST_PROPOSALS = 600
"""And one more for every two tables."""
_TABLES_A_BATCH = 256
_NEARLY_UNIQUE = 0.97
_LENGTHS = [STATISTICS.index("shortest"), STATISTICS.index("longest")]
_PART_OF_A_NAME = frozenset({"first", "last", "middle", "given", "family"})
_NAME_PARTS = frozenset({"firstname", "lastname", "middlename", "surname", "forename", "fname", "lname"})


class Proposal(NamedTuple):
    left: Key
    right: Key
    at: int
    """The place in both keys of the column of names."""


def _names_part_of_a_person(column: str) -> bool:
    """Any two lists of first names overlap, and none identifies anyone."""
    words = set(words_of(column))
    return bool(words & _NAME_PARTS or (words & _PART_OF_A_NAME and words <= {"name", *_PART_OF_A_NAME}))


def _may_be_years(column: ColumnProfile) -> bool:
    return bool((np.frombuffer(column.stats, np.float32)[_LENGTHS] == 4).all())


def _partner(column: ColumnProfile, others: Sequence[ColumnProfile]) -> str | None:
    """The one of `others` with the same values. Small integers overlap by chance, so they need a name too."""
    ranked = []
    for other in others:
        if other.kind == column.kind and could_be_key(other):
            ours, theirs = set(words_of(column.name)), set(words_of(other.name))
            named = ours <= theirs or theirs <= ours
            telling = named or column.kind != "integer" or (_may_be_years(column) and _may_be_years(other))
            overlap = sketch_overlap(column, other) if telling else 0
            if overlap >= 0.4 or (named and may_hold_names(other)):
                ranked.append((overlap + 0.5 * named, other.name))
    return max(ranked)[1] if ranked else None


def _keys_into(left: TableProfile, ours: str, right: TableProfile, theirs: str) -> Proposal | None:
    """The shortest key around two columns of names that picks one row of the right table."""
    unique: list[tuple[str, ...]] = [(theirs,)] if right.column(theirs).uniqueness >= _NEARLY_UNIQUE else []
    for key in unique or sorted((key for key in right.keys if theirs in key), key=len):
        rest, found = [name for name in key if name != theirs], [ours]
        for name in rest:
            if partner := _partner(right.column(name), [c for c in left.columns if c.name not in found]):
                found.append(partner)
        if len(found) == len(key):
            return Proposal(Key(left.name, tuple(found)), Key(right.name, (theirs, *rest)), 0)
    return None


def _keys_around(a: TableProfile, ours: str, b: TableProfile, theirs: str) -> Proposal | None:
    """In whichever direction is many-to-one, and from the shorter table where both are."""
    found = [p for p in (_keys_into(a, ours, b, theirs), _keys_into(b, theirs, a, ours)) if p]
    rows = {a.name: a.rows, b.name: b.rows}
    return min(found, key=lambda p: (len(p.left.columns), rows[p.left.table], p.left), default=None)


class Proposer:
    def __init__(
        self, store: Store, tables: Mapping[str, TableProfile], access: Access, resources: Resources
    ) -> None:
        self._resources = resources
        self._store, self._tables, self._access = store, tables, access
        self._glimpses: dict[Key, Glimpse] = {}
        self.unreadable: set[str] = set()

    def _sample(self, profile: TableProfile) -> pa.Table | None:
        """Of the columns that may hold names. A table known from the catalog alone has to be read for it."""
        names = [column.name for column in profile.columns if may_hold_names(column)]
        if (sample := self._store.sample(profile.name)) is None:
            if not self._resources.take(profile.table.size):
                self.unreadable.add(profile.name)
                return None
            (read,) = profile_tables([profile.table], self._access, None, lambda _, name: name in names)
            if isinstance(read, Skipped) or not set(names) <= set(read[1].column_names):
                self.unreadable.add(profile.name)
                return None
            sample = read[1]
        return sample.select(names)

    def _look_at(self, tables: Collection[str]) -> None:
        profiles = [self._tables[name] for name in sorted(tables)]
        for start in range(0, len(profiles), _TABLES_A_BATCH):
            batch = [
                (profile, self._sample(profile)) for profile in profiles[start : start + _TABLES_A_BATCH]
            ]
            for table, sample in canonical_samples(pair for pair in batch if pair[1] is not None).items():
                for name, cells in sample.items():
                    column = self._tables[table].column(name)
                    if (
                        column.distinct <= MOST_KEYS
                        and holds_names(column, cells)
                        and not _names_part_of_a_person(name)
                    ):
                        self._glimpses[Key(table, (name,))] = Glimpse.of(column, cells)

    def _column(self, key: Key) -> ColumnProfile:
        return self._tables[key.table].column(key.columns[0])

    def _members(self, key: Key) -> list[Key]:
        return [Key(key.table, (name,)) for name in key.columns]

    def _near(
        self, vectors: Mapping[str, TableVectors], asked: PairTest, joined: PairTest
    ) -> dict[Key, set[Key]]:
        """For each column of names, those of other tables that lie near it, alone or within a key.

        A table without a sample would have to be read, so it takes more than nearness to look at one.
        """
        index, sampled = KeyIndex(vectors), self._store.fingerprints()
        singles = {key for key in index.keys if len(key.columns) == 1}
        near: dict[Key, set[Key]] = defaultdict(set)
        neighbours = {
            key: [other for other in others if other.table != key.table]
            for key, others in zip(index.keys, index.neighbours(index.vectors, _NEIGHBOURS), strict=True)
        }
        for key, others in neighbours.items():
            others = [other for other in others if asked(key.table, other.table)]
            for ours in singles.intersection(self._members(key)):
                for theirs in singles.intersection(m for other in others for m in self._members(other)):
                    a, b = self._column(ours), self._column(theirs)
                    at_hand = ours.table in sampled and theirs.table in sampled
                    mutual = neighbours[ours][:1] == [theirs] and neighbours[theirs][:1] == [ours]
                    if a.sketch != b.sketch and (
                        at_hand or mutual or joined(ours.table, theirs.table) or sketch_overlap(a, b) >= 0.3
                    ):
                        near[ours].add(theirs)
        return near

    def _from_exact(self, join: Join) -> Iterator[Proposal]:
        pairs = list(zip(self._members(join.left), self._members(join.right), strict=True))
        if places := [at for at, pair in enumerate(pairs) if all(key in self._glimpses for key in pair)]:
            yield Proposal(
                join.left, join.right, max(places, key=lambda at: self._column(pairs[at][0]).distinct)
            )

    def _from_neighbours(self, ours: Key, others: Collection[Key]) -> list[Proposal]:
        if ours not in self._glimpses:
            return []
        overlaps = (
            (self._glimpses[ours].overlap(self._glimpses[key]), key)
            for key in others
            if key in self._glimpses
        )
        proposals = (
            _keys_around(self._tables[ours.table], ours.columns[0], self._tables[key.table], key.columns[0])
            for overlap, key in sorted(overlaps, reverse=True)
            if overlap
        )
        return list(islice(filter(None, proposals), _TRIED_A_COLUMN))

    def propose(
        self, vectors: Mapping[str, TableVectors], exact: Sequence[Join], asked: PairTest, joined: PairTest
    ) -> list[Proposal]:
        """Among the `asked` pairs of tables. `joined` tells those that had a fuzzy join before."""
        partial = [
            join
            for join in exact
            if join.match_rate * (1 + LEAST_GAIN) < 1
            and all(key.table in vectors and vectors[key.table].keys for key in (join.left, join.right))
            and asked(join.left.table, join.right.table)
        ]
        near = self._near(vectors, asked, joined)
        keys = [*near, *(key for others in near.values() for key in others)]
        self._look_at(
            {key.table for key in keys + [key for join in partial for key in (join.left, join.right)]}
        )
        found = [(0, proposal) for join in partial for proposal in self._from_exact(join)]
        for ours in sorted(near):
            found += enumerate(self._from_neighbours(ours, near[ours]))
        # Within the bound, joins that held before come first, and then each column's first choice.
        found.sort(key=lambda item: (not joined(item[1].left.table, item[1].right.table), item[0]))
        distinct: dict[str, Proposal] = {}
        for _, proposal in found:
            distinct.setdefault(join_id(proposal.left, proposal.right), proposal)
        kinship = Kinship(ColumnIndex(list(self._tables.values())))
        number = {name: i for i, name in enumerate(self._tables)}

        def apart(proposal: Proposal) -> bool:
            """Two versions of one table are to be stacked or compared, however their names are spelled."""
            a, b = number[proposal.left.table], number[proposal.right.table]
            return a == b or not (kinship.family[a] == kinship.family[b] or kinship.same_data(a, b))

        return sorted(islice(filter(apart, distinct.values()), _MOST_PROPOSALS + len(self._tables) // 2))
