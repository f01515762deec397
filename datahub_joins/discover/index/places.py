"""Where a table stands in the lake, as the words of its path."""

import functools
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from datahub_joins.discover.index.phrases import Words
from datahub_joins.discover.index.vocabulary import TABLE_FILLERS, TIMES
from datahub_joins.groupwise import distinct_pairs, numbered
from datahub_joins.profile.name_words import words_of
from datahub_joins.profile.roles import CALENDAR_WORDS
from datahub_joins.records.profiles import TableProfile

_NEIGHBOURS = 24


class Label(NamedTuple):
    """A word of a path and where it stands. The folder `test` and the table `test_results` differ by that."""

    word: str
    position: str
    """`folder`, or `first`, `middle` or `last` in the table's own name."""


class Place(NamedTuple):
    labels: tuple[Label, ...]
    """From the outermost folder to the end of the name, without dates."""
    words: frozenset[str]
    title: Words
    """The words of the table's own name."""
    version: Words
    """The dates and numbers in the path, such as `2024-03`, `june` or `v2`."""

    @property
    def folder(self) -> tuple[Label, ...]:
        return self.labels[: len(self.labels) - len(self.title)]

    @property
    def date(self) -> Words:
        """The version, unless it only numbers a folder, as in `tenant_2`."""
        return tuple(word for word in self.version if word not in self.words)

    def beyond(self, other: "Place") -> tuple[Label, ...]:
        """The labels that the other path lacks."""
        return tuple(label for label in self.labels if label.word not in other.words)


def places_of(profiles: Sequence[TableProfile]) -> list[Place]:
    """A number by which a column calls a table, as `level2_id` does, is part of its title and no version."""
    places = [_place_of(profile.name) for profile in profiles]
    if not any(_is_ordinal(place.date[-1:]) for place in places):
        return places
    names = {column.column.name for profile in profiles for column in profile.columns}
    cited = set().union(*map(_numbered_words, names))
    return [
        _place_of(profile.name, titled=True) if place.title[-1:] + place.date in cited else place
        for profile, place in zip(profiles, places, strict=True)
    ]


@functools.lru_cache(maxsize=1 << 16)
def _numbered_words(name: str) -> tuple[Words, ...]:
    return tuple(pair for pair in pairwise(words_of(name)) if _is_ordinal(pair[1:]))


def _is_ordinal(version: Words) -> bool:
    return len(version) == 1 and version[0].isdigit() and len(version[0]) < 4


@functools.lru_cache(maxsize=1 << 14)
def _place_of(name: str, titled: bool = False) -> Place:
    """`titled` makes the version a part of the title."""
    parts, versions = zip(*map(_split_version, name.split("/")), strict=True)
    # A table such as `orders/data` or `orders/2024` is named by its folder.
    last = max((at for at, part in enumerate(parts) if not TABLE_FILLERS.keys() >= set(part)), default=-1)
    title, version, folders = parts[last], sum(versions, ()), list(parts[:last])
    if titled:
        title, version = title + version, ()
    for at, part in enumerate(folders):
        if part and part[-1] not in TIMES and _is_ordinal(version) and versions[at]:
            folders[at] += version
    positions = {len(title) - 1: "last", 0: "first"}
    labels = (
        *(Label(word, "folder") for part in folders for word in part),
        *(Label(word, positions.get(at, "middle")) for at, word in enumerate(title)),
    )
    return Place(labels, frozenset(label.word for label in labels), title, version)


def _split_version(part: str) -> tuple[Words, Words]:
    words = words_of(part)
    if words[:1] in (("t",), ("table",), ("sheet",)) and words[-1].isdigit():
        return words, ()  # Here the number is the whole name.
    dated = [
        word.isdigit() or word in CALENDAR_WORDS or (len(word) == 1 and following.isdigit())
        for word, following in zip(words, (*words[1:], ""), strict=False)
    ]
    return (
        tuple(word for word, date in zip(words, dated, strict=True) if not date),
        tuple(word for word, date in zip(words, dated, strict=True) if date),
    )


def namesakes(places: Sequence[Place]) -> set[tuple[int, int]]:
    """The pairs of tables whose titles are equal, or equal but for one word of each."""
    shortened = (
        (shorter, table)
        for table, place in enumerate(places)
        for shorter in {place.title[:at] + place.title[at + 1 :] for at in range(len(place.title) + 1)}
        if shorter
    )
    whole = (((place.title, place.version), table) for table, place in enumerate(places))
    return {(a, b) for terms in (shortened, whole) for a, b in pairs_sharing(terms).tolist()}


def pairs_sharing(terms: Iterable[tuple[Hashable, int]]) -> np.ndarray:
    """A row for each pair of tables that have a term in common. Of a term's many tables, only the near ones pair up."""
    held = list(terms)
    tables = np.array([table for _, table in held], np.int64)
    term, table = distinct_pairs(numbered(term for term, _ in held), tables)
    pairs = [
        np.stack([table[:-step], table[step:]])[:, term[:-step] == term[step:]]
        for step in range(1, _NEIGHBOURS + 1)
    ]
    return np.column_stack(distinct_pairs(*np.hstack(pairs)))
