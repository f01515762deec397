"""How a database names its tables and keys, learnt from its own names. A folder is taken for one database."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from datahub_joins.discover.index import vocabulary
from datahub_joins.discover.index.phrases import Words
from datahub_joins.profile.name_words import IDENTIFIER_WORDS, words_of
from datahub_joins.records.profiles import TableProfile

_HABIT = 3
"""What this many tables do is a convention."""
_SHORTEST_PART = 3


class Conventions:
    def __init__(self, tables: Mapping[str, TableProfile]) -> None:
        columns = [words_of(column.column.name) for table in tables.values() for column in table.columns]
        titles = list(map(title_of, tables))
        self._parts = _glued_words(frozenset(itertools.chain(*columns, *titles)))
        self._prefixes = _prefixes(list(map(self.split, titles)), map(self.split, columns))
        self.key_words = IDENTIFIER_WORDS | self._key_words(tables)
        """The words that mark a key here, such as `seq` where the keys are `AccountSeq` and `ProductSeq`."""

    def split(self, words: Words) -> Words:
        """These words, with the glued ones taken apart."""
        if self._parts.keys().isdisjoint(words):
            return words
        return tuple(part for word in words for part in self._parts.get(word, (word,)))

    def table_words(self, name: str) -> Words:
        return tuple(word for word in self.split(title_of(name)) if word not in self._prefixes)

    def _key_words(self, tables: Mapping[str, TableProfile]) -> frozenset[str]:
        """What is left of the names of many tables' keys, once each table's own name is taken away."""
        markers: Counter[Words] = Counter()
        for name, table in tables.items():
            own = self.table_words(name)
            for key in (table.column(key[0]) for key in table.keys if len(key) == 1):
                words = self.split(words_of(key.name))
                marker = tuple(word for word in words if word not in own)
                # Any of a short table's columns may be unique, so a key needs two more signs.
                signs = key.kind == "integer", key is table.columns[0], marker != words
                markers[marker] += sum(signs) >= 2
        usual = (marker for marker, count in markers.items() if count >= max(_HABIT, len(tables) / 4))
        return frozenset(itertools.chain(*usual)).difference(vocabulary.TIMES, vocabulary.LABELS)


def conventions_of(names: Sequence[str], tables: Sequence[TableProfile]) -> list[Conventions]:
    """Those of each table's folder."""
    folders: dict[str, dict[str, TableProfile]] = defaultdict(dict)
    for name, table in zip(names, tables, strict=True):
        folders[name.rpartition("/")[0]][name] = table
    learnt = {folder: Conventions(own) for folder, own in folders.items()}
    return [learnt[name.rpartition("/")[0]] for name in names]


@functools.lru_cache(maxsize=1 << 14)
def title_of(name: str) -> Words:
    """The words of the last part of the path that has any: `orders/data` and `orders/2024` both give order."""
    for part in reversed(name.split("/")):
        kept = tuple(
            word for word in words_of(part) if word not in vocabulary.TABLE_FILLERS and not word.isdigit()
        )
        if kept:
            return kept
    return words_of(name.rpartition("/")[2])


def _prefixes(titles: Sequence[Words], columns: Iterable[Words]) -> set[str]:
    """Words of many tables' names that columns hardly use, and that no table's name ends with."""
    in_titles = Counter(itertools.chain(*map(set, titles)))
    in_columns = Counter(itertools.chain(*columns) if len(titles) >= _HABIT else ())
    common = {word for word, count in in_titles.items() if count >= _HABIT * max(in_columns[word], 1)}
    return common.difference(*(title[-1:] for title in titles))


@functools.lru_cache(maxsize=1 << 12)
def _glued_words(words: frozenset[str]) -> dict[str, Words]:
    """The parts of each word that is made of others.

    A part is a word that the database also uses by itself, or what remains of several words once such a one is
    cut off. So `stock_id`, `chart_id`, `stockmaster` and `chartmaster` give stock, chart and master.
    """
    known = {word for word in words if len(word) >= _SHORTEST_PART and word.isalpha()}
    cuts = {word: _cuts(word) for word in sorted(known, key=len) if len(word) >= 2 * _SHORTEST_PART}
    remains = Counter(
        rest
        for pair in itertools.chain(*cuts.values())
        for whole, rest in (pair, pair[::-1])
        if whole in known and min(len(whole), len(rest)) > _SHORTEST_PART
    )
    parts = {rest: (rest,) for rest, count in remains.items() if count > 1}
    parts |= {word + plural: (word,) for plural in ("s", "") for word in known}
    glued: dict[str, Words] = {}
    for word, pairs in cuts.items():
        splits = [
            glued.get(a, parts[a]) + glued.get(b, parts[b]) for a, b in pairs if a in parts and b in parts
        ]
        if splits:
            glued[word] = max(splits, key=lambda split: (known.issuperset(split), min(map(len, split))))
    return glued


@functools.lru_cache(maxsize=1 << 14)
def _cuts(word: str) -> list[tuple[str, str]]:
    return [(word[:at], word[at:]) for at in range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1)]
