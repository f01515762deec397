"""Pairs of keys that might join loosely: the encoder's neighbours, and exact joins that leave names over."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from datahub_joins.discover.fuzzy_lookups import LookupIndex
from datahub_joins.discover.index.key_vectors import KeyIndex, TableVectors, may_hold_names
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.table_values import TableValues
from datahub_joins.matching.key_values import MOST_KEYS
from datahub_joins.matching.name_lists import NameList
from datahub_joins.measure.measurement import KeyPair
from datahub_joins.profile.name_words import names_identifier, words_of
from datahub_joins.profile.roles import could_be_key, statistic
from datahub_joins.profile.sketches import sketch_overlap
from datahub_joins.profile.statistics import STATISTICS
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.specs import Key, join_id
from datahub_joins.store.cache import Cache, Stage

_NEIGHBOURS = 24
_TRIED_A_COLUMN = 3
_MOST_LOOKUPS = 2
_MOST_PROPOSALS = 600
"""And one more for every two tables."""
_NEARLY_UNIQUE = 0.97
_WORDS_IN_AN_ID = 1.1
_LENGTHS = [STATISTICS.index("shortest"), STATISTICS.index("longest")]
_PART_OF_A_NAME = frozenset({"first", "last", "middle", "given", "family"})
_NAME_PARTS = frozenset({"firstname", "lastname", "middlename", "surname", "forename", "fname", "lname"})


class Proposal(NamedTuple):
    left: Key
    right: Key
    at: int
    """The place in both keys of the column of names."""
    lookups: tuple[Key, ...] = ()
    """Pairs of a third table's columns that may list the names in both spellings."""
    accepted: bool = False
    """A person has said that the two keys name the same things, so only their pairs are to be found."""


def _names_part_of_a_person(column: str) -> bool:
    """Any two lists of first names overlap, and none identifies anyone."""
    words = set(words_of(column))
    return bool(words & _NAME_PARTS or (words & _PART_OF_A_NAME and words <= {"name", *_PART_OF_A_NAME}))


def _holds_identifiers(column: ColumnProfile) -> bool:
    return names_identifier(column.name) and statistic(column, "average_words") < _WORDS_IN_AN_ID


def _may_be_years(column: ColumnProfile) -> bool:
    return bool((np.frombuffer(column.stats, np.float32)[_LENGTHS] == 4).all())


def _partner(column: ColumnProfile, others: Sequence[ColumnProfile]) -> str | None:
    """The one of `others` with the same values. Small integers overlap by chance, so they need a name too."""
    ranked = []
    for other in others:
        if other.kind == column.kind and could_be_key(other):
            ours, theirs = set(words_of(column.name)), set(words_of(other.name))
            named = ours <= theirs or theirs <= ours
            meaningful = named or column.kind != "integer" or (_may_be_years(column) and _may_be_years(other))
            overlap = sketch_overlap(column, other) if meaningful else 0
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


NAME_OVERLAPS: Stage[float] = Stage("name-overlaps", 1, float, shareable=True)


def propose_respellings(
    lake: LakeIndex,
    cache: Cache,
    values: TableValues,
    vectors: Mapping[str, TableVectors],
    exact: Iterable[KeyPair],
) -> list[Proposal]:
    """`exact` holds the joins that leave rows unmatched."""
    columns = {
        Key(table, (name,)): column
        for table, embedded in vectors.items()
        for name in embedded.name_lists
        if (column := values.profiles[table].column(name)).distinct <= MOST_KEYS
        and not _names_part_of_a_person(name)
    }
    found = [(0, proposal) for pair in exact if (proposal := _from_exact(pair, columns, vectors))]
    partners: dict[Key, list[tuple[float, Key]]] = defaultdict(list)
    for (ours, theirs), overlap in _overlaps(cache, values, _neighbours(vectors, columns)).items():
        partners[ours] += [(overlap, theirs)] if overlap else []
    for ours in sorted(partners):
        proposals = (
            _keys_around(
                values.profiles[ours.table], ours.columns[0], values.profiles[key.table], key.columns[0]
            )
            for _, key in sorted(partners[ours], reverse=True)
        )
        found += enumerate(islice(filter(None, proposals), _TRIED_A_COLUMN))
    # Where there are too many, each column's first choice comes before any column's second.
    distinct: dict[str, Proposal] = {}
    for _, proposal in sorted(found, key=lambda item: item[0]):
        distinct.setdefault(join_id(proposal.left, proposal.right), proposal)

    def may_join(left: str, right: str) -> bool:
        """Two versions of one table are to be stacked or compared, however their names are spelled."""
        a, b = lake.table_number[left], lake.table_number[right]
        return a == b or (
            lake.kinship.may_join(*np.array([[a], [b]]))[0] and not lake.kinship.same_data(a, b)
        )

    index = LookupIndex(values.profiles, {table: embedded.name_lists for table, embedded in vectors.items()})

    def name_columns(proposal: Proposal) -> list[ColumnProfile]:
        return [columns[_members(key)[proposal.at]] for key in (proposal.left, proposal.right)]

    def with_lookups(proposal: Proposal) -> Proposal:
        keys = proposal.left, proposal.right
        found = index.lookups(*name_columns(proposal))
        allowed = (each for each in found if all(may_join(each.table, key.table) for key in keys))
        return proposal._replace(lookups=tuple(islice(allowed, _MOST_LOOKUPS)))

    # Programs copy ids exactly. So two lists of ids that differ, however slightly, are the ids of different things.
    allowed = (
        each
        for each in distinct.values()
        if may_join(each.left.table, each.right.table)
        and not all(map(_holds_identifiers, name_columns(each)))
    )
    return sorted(map(with_lookups, islice(allowed, _MOST_PROPOSALS + len(values.profiles) // 2)))


def _members(key: Key) -> list[Key]:
    return [Key(key.table, (name,)) for name in key.columns]


def _from_exact(
    pair: KeyPair, columns: Mapping[Key, ColumnProfile], vectors: Mapping[str, TableVectors]
) -> Proposal | None:
    members = list(zip(*map(_members, pair), strict=True))
    places = [at for at, (ours, theirs) in enumerate(members) if ours in columns and theirs in columns]
    if not places or not all(vectors[key.table].keys for key in pair):
        return None
    return Proposal(*pair, max(places, key=lambda at: columns[members[at][0]].distinct))


def _neighbours(vectors: Mapping[str, TableVectors], columns: Mapping[Key, ColumnProfile]) -> list[KeyPair]:
    """The pairs of columns of names whose vectors are near, alone or within a key, and whose values differ."""
    index = KeyIndex(vectors)
    embedded = columns.keys() & index.keys
    pairs = {
        (ours, theirs)
        for key, others in zip(index.keys, index.neighbours(index.vectors, _NEIGHBOURS), strict=True)
        for ours in embedded.intersection(_members(key))
        for theirs in embedded.intersection(
            m for other in others if other.table != key.table for m in _members(other)
        )
    }
    return sorted(pair for pair in pairs if columns[pair[0]].sketch != columns[pair[1]].sketch)


def _overlaps(cache: Cache, values: TableValues, pairs: Sequence[KeyPair]) -> dict[KeyPair, float]:
    """For each pair of columns, the rough share of names that their samples have in common."""

    def compute(missing: list[KeyPair]) -> dict[KeyPair, float]:
        wanted: dict[str, set[str]] = defaultdict(set)
        for key in chain(*missing):
            wanted[key.table].update(key.columns)
        lists = {
            Key(table, (name,)): NameList.of(values.profiles[table].column(name), cells)
            for samples in values.samples(sorted(wanted), lambda profile: sorted(wanted[profile.name]))
            for table, sample in samples.items()
            for name, cells in sample.items()
        }
        return {(a, b): float(lists[a].overlap(lists[b])) for a, b in missing if a in lists and b in lists}

    keys = {
        (a, b): NAME_OVERLAPS.key(
            [values.fingerprints[a.table], values.fingerprints[b.table]], a.columns, b.columns
        )
        for a, b in pairs
    }
    return cache.fetch(NAME_OVERLAPS, keys, compute)
