"""What the names of two columns, and of their tables, say about a join between them."""

import functools
import math
import re
import zlib
from collections import Counter
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel

from datahub_joins.discover.index import LakeIndex
from datahub_joins.profile.names import IDENTIFIER_WORDS, names_identifier, words_of

Words = tuple[str, ...]

_MEANINGLESS = re.compile(r"(?i)(c|col|column|f|field|v|var|x|arg|attr|unnamed)?[_: ]*\d+")
_TABLE_FILLERS = frozenset(
    "dim fact fct tbl table ref lookup lkp stg raw data master list csv parquet".split()
)  # noqa: SIM905
_HIERARCHY_WORDS = frozenset(
    "parent manager mgr report supervisor boss previous prev next from replace".split()
)  # noqa: SIM905
_LABEL_WORDS = frozenset({"name", "title", "label"})
# Things that independent tables name alike, and attributes that overlap between any two tables of people or goods.
_ENTITY_WORDS = frozenset(
    """country nation nationality state province county city district municipality borough region zip zipcode
    postcode postal iso fips currency language airport airline carrier team ticker symbol company school university
    station""".split()  # noqa: SIM905
)
_ATTRIBUTE_WORDS = frozenset(
    """first last middle firstname lastname fname lname surname forename given gender sex status type category class
    color colour month day weekday time hour description comment note detail grade level group range rating
    genre role position title occupation education race size rank result""".split()  # noqa: SIM905
)

NAME_FEATURES = (
    *("same_name", "same_stem", "ends_with_parent_column", "stem_similarity", "same_suffix"),
    *("parent_table_in_child", "child_in_parent_table", "child_in_parent", "child_in_both_tables"),
    *("parent_column_in_child", "head_names_parent", "tables_alike"),
)
ROLE_FEATURES = (
    *("identifier", "bare_identifier", "names_own_table", "meaningless", "hierarchy", "label"),
    *("entity", "attribute", "name_tables"),
)


class ColumnName(NamedTuple):
    words: Words
    stem: Words
    """Without the prefix that all the table's columns carry: `o_custkey` gives cust, key."""
    core: Words
    """The stem without id, key, code and the like."""
    table: Words


class Names:
    def __init__(self, index: LakeIndex) -> None:
        self.tables = _table_words([profile.name for profile in index.profiles])
        self.columns: list[ColumnName] = []
        for profile, table in zip(index.profiles, self.tables, strict=True):
            words = [() if _MEANINGLESS.fullmatch(c.name) else words_of(c.name) for c in profile.columns]
            prefix = _shared_prefix(words)
            for own in words:
                stem = own[1:] if len(own) > 1 and own[0] == prefix else own
                core = tuple(word for word in stem if word not in IDENTIFIER_WORDS and not word.isdigit())
                self.columns.append(ColumnName(own, stem, core, table))
        tables_with = Counter(word for table in self.tables for word in set(table))
        self._weight = {word: 1 / (1 + math.log(count) / 2) for word, count in tables_with.items()}
        self._covered = functools.lru_cache(maxsize=1 << 19)(self._weighted_cover)
        stems = Counter(name.stem for name in self.columns)
        self.roles = np.array(
            [
                (
                    names_identifier(column.name),
                    bool(name.stem) and not name.core,
                    self._covered(name.core, name.table) * self._covered(name.table, name.core) ** 0.5,
                    not name.words,
                    not _HIERARCHY_WORDS.isdisjoint(name.core),
                    not _LABEL_WORDS.isdisjoint(name.core),
                    not _ENTITY_WORDS.isdisjoint(subject_of(name)),
                    not _ATTRIBUTE_WORDS.isdisjoint(subject_of(name)),
                    stems[name.stem] if name.stem else 0,
                )
                for column, name in zip(index.columns, self.columns, strict=True)
            ],
            np.float32,
        ).reshape(-1, len(ROLE_FEATURES))

    def role(self, name: str) -> np.ndarray:
        return self.roles[:, ROLE_FEATURES.index(name)]

    def terms(self, columns: np.ndarray, *, with_table: bool) -> tuple[np.ndarray, np.ndarray]:
        """Index terms, each with its column: the whole name, its words, and their first letters for abbreviations."""
        terms: list[int] = []
        lengths = []
        for column in columns.tolist():
            name = self.columns[column]
            own = _terms(
                name.stem, name.core, name.table if with_table or (name.stem and not name.core) else ()
            )
            terms += own
            lengths.append(len(own))
        return np.array(terms, np.uint32), np.repeat(columns, lengths)

    def compare(self, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """A row of NAME_FEATURES for each pair."""
        names = self.columns
        rows = [
            self._compare(names[c], names[p])
            for c, p in zip(children.tolist(), parents.tolist(), strict=True)
        ]
        return np.array(rows, np.float32).reshape(-1, len(NAME_FEATURES))

    def _compare(self, child: ColumnName, parent: ColumnName) -> tuple[float, ...]:
        covered = self._covered
        named = bool(child.words and parent.words)
        return (
            named and child.words == parent.words,
            named and child.stem == parent.stem,
            named and bool(parent.core or len(parent.words) > 1) and _ends_with(child.words, parent),
            Indel.normalized_similarity("".join(child.stem), "".join(parent.stem)) if named else 0,
            named and child.words[-1] == parent.words[-1],
            covered(parent.table, child.core),
            covered(child.core, parent.table),
            covered(child.core, parent.table + parent.core),
            covered(parent.table, child.core + child.table),
            covered(parent.core, child.core),
            covered(child.core[-1:], parent.table[-1:]),
            covered(parent.table, child.table),
        )

    def _weighted_cover(self, words: Words, by: Words) -> float:
        """The share of `words` that `by` holds, whole or abbreviated. Words in many tables' names count less."""
        if not words or not by:
            return 0.0
        if "".join(words) == "".join(by) or (len(words) > 1 and _initials(words) in by):
            return 1.0
        weights = [self._weight.get(word, 1.0) for word in words]
        return sum(weight * _best_match(word, by) for word, weight in zip(words, weights, strict=True)) / sum(
            weights
        )


def subject_of(name: ColumnName) -> Words:
    """What a column is about: a bare `name` or `code` is about its table."""
    own = tuple(word for word in name.stem if word not in _LABEL_WORDS or len(name.stem) > 1)
    return own if set(name.core) - _LABEL_WORDS else own + name.table[-1:] * bool(name.words)


def name_fit(features: np.ndarray) -> np.ndarray:
    """One figure from 0 to 1 for rows of NAME_FEATURES."""
    named = dict(zip(NAME_FEATURES, features.T, strict=True))
    return np.max(
        [
            named["same_stem"],
            0.9 * named["ends_with_parent_column"],
            0.9 * np.sqrt(named["child_in_parent"] * named["parent_table_in_child"]),
            0.8 * np.sqrt(named["child_in_parent"] * named["parent_column_in_child"]),
            0.5 * named["child_in_parent"],
        ],
        axis=0,
    )


def _ends_with(words: Words, parent: ColumnName) -> bool:
    ending = parent.stem if parent.core else parent.words
    return words[-len(ending) :] == ending


def _initials(words: Words) -> str:
    return "".join(word[0] for word in words)


@functools.lru_cache(maxsize=1 << 19)
def _best_match(word: str, others: Words) -> float:
    if word in others:
        return 1.0
    if len(others) > 1 and (word == _initials(others) or _abbreviates(word, "".join(others))):
        return max(0.7, *(_match(word, other) for other in others))
    return max(_match(word, other) for other in others)


def _match(a: str, b: str) -> float:
    short, long = (a, b) if len(a) <= len(b) else (b, a)
    if long.startswith(short):
        return 0.85 if len(short) >= 3 else 0.5
    if len(short) >= 4 and short in long:
        return 0.8
    return 0.6 if _abbreviates(short, long) else 0.0


def _abbreviates(short: str, long: str) -> bool:
    if not 2 <= len(short) < len(long) or short[0] != long[0]:
        return False
    letters = iter(long)
    return all(letter in letters for letter in short)


@functools.lru_cache(maxsize=1 << 16)
def _terms(stem: Words, core: Words, table: Words) -> tuple[int, ...]:
    words = core + table
    texts = {*words, *(f"{word[:3]}*" for word in words), *([f"={''.join(stem)}"] if core else [])}
    return tuple(zlib.crc32(text.encode()) for text in sorted(texts))


def _shared_prefix(names: list[Words]) -> str | None:
    firsts = Counter(words[0] for words in names if len(words) > 1)
    prefix, count = firsts.most_common(1)[0] if firsts else ("", 0)
    return prefix if len(prefix) <= 4 and count >= max(3, 0.8 * len(names)) else None


def _table_words(names: list[str]) -> list[Words]:
    """The words of the last part of each path that has any: `orders/data` and `orders/2024` both give order."""

    def words(name: str) -> Words:
        for part in reversed(name.split("/")):
            kept = tuple(word for word in words_of(part) if word not in _TABLE_FILLERS and not word.isdigit())
            if kept:
                return kept
        return words_of(name.rpartition("/")[2])

    return list(map(words, names))
