"""What the names of two columns, and of their tables, say about a join between them."""

import functools
import math
import re
import zlib
from collections import Counter
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist

from datahub_joins.discover import vocabulary
from datahub_joins.discover.index import LakeIndex
from datahub_joins.discover.phrases import Phrases, Words
from datahub_joins.discover.vocabulary import bits_of
from datahub_joins.profile.names import IDENTIFIER_WORDS, names_identifier, words_of

_MEANINGLESS = re.compile(r"(?i)(c|col|column|f|field|v|var|x|arg|attr|unnamed)?[_: ]*\d+")


class _Name(NamedTuple):
    words: Words
    stem: Words
    """Without the prefix that all the table's columns carry: `o_custkey` gives cust, key."""
    core: Words
    """The stem without id, key, code and the like."""
    identifier: bool


class Names:
    """Each array has an item for each column."""

    def __init__(self, index: LakeIndex) -> None:
        tables = [_table_words(profile.name) for profile in index.profiles]
        self._names: list[_Name] = []
        for profile in index.profiles:
            prefix = _shared_prefix([words_of(column.name) for column in profile.columns])
            self._names += [_parse(column.name, prefix) for column in profile.columns]
        names, self._tables = self._names, [tables[table] for table in index.table.tolist()]
        # Words that are in many tables' names say little about one of them.
        tables_with = Counter(word for table in tables for word in set(table))
        self._phrases = phrases = Phrases(
            {word: 1 / (1 + math.log(n) / 2) for word, n in tables_with.items()}
        )
        self._table = phrases.numbers(tables)[index.table]
        self._table_head = phrases.numbers(table[-1:] for table in tables)[index.table]
        self._words, self.stem, self._core, self._head, self._suffix = (
            phrases.numbers(name.words for name in names),
            phrases.numbers(name.stem for name in names),
            phrases.numbers(name.core for name in names),
            phrases.numbers(name.core[-1:] for name in names),
            phrases.numbers(name.words[-1:] for name in names),
        )
        self._joined = np.array(["".join(name.stem) for name in names], object)
        self._role_tables = np.array(
            [bits_of(table[-1:], vocabulary.ROLE_TABLES) for table in tables], np.int64
        )[index.table]
        meanings = [_meanings(name, table[-1:]) for name, table in zip(names, self._tables, strict=True)]
        self._roles, self._entities, attribute, hierarchy, label = (
            np.array(meanings, np.int64).reshape(-1, 5).T
        )
        self.meaningless = np.array([not name.words for name in names], bool)
        self.identifier = np.array([name.identifier for name in names], bool)
        self.bare_identifier = np.array([not name.core for name in names], bool) & ~self.meaningless
        self.table_words = np.array(list(map(len, tables)), np.int64)[index.table]
        self.time = np.array([bits_of(name.core[-1:], vocabulary.TIMES) for name in names], bool)
        self.in_calendar = np.array([bits_of(table[-1:], vocabulary.TIMES) for table in tables], bool)[
            index.table
        ]
        self.names_a_table = np.isin(self._core, self._table) & ~self.meaningless
        self._traits = {
            "meaningless": self.meaningless,
            "identifier": self.identifier,
            "bare_identifier": self.bare_identifier,
            "entity": self._entities > 0,
            "attribute": attribute,
            "hierarchy": hierarchy,
            "label": label,
        }

    def traits(self, columns: np.ndarray) -> dict[str, np.ndarray]:
        core, table = self._core[columns], self._table[columns]
        own = self._phrases.cover(core, table) * np.sqrt(self._phrases.cover(table, core))
        return {name: values[columns] for name, values in self._traits.items()} | {"names_own_table": own}

    def terms(self, columns: np.ndarray, *, with_table: bool) -> tuple[np.ndarray, np.ndarray]:
        """Index terms, each with its column: the whole name, its words, their first letters, and their roles."""
        terms: list[int] = []
        lengths = []
        for column in columns.tolist():
            table = self._tables[column] if with_table or self.bare_identifier[column] else ()
            own = _terms(
                self._names[column], table, int((self._role_tables if with_table else self._roles)[column])
            )
            terms += own
            lengths.append(len(own))
        return np.array(terms, np.uint32), np.repeat(columns, lengths)

    def likeness(self, child: np.ndarray, parent: np.ndarray) -> dict[str, np.ndarray]:
        """`name_fit`, one figure from 0 to 1, and what it is made of."""
        cover, core = self._phrases.cover, self._core[child]
        named = ~self.meaningless[child] & ~self.meaningless[parent]
        same = named & (self.stem[child] == self.stem[parent])
        in_table, in_column = cover(core, self._table[parent]), cover(core, self._core[parent])
        table_in, column_in = cover(self._table[parent], core), cover(self._core[parent], core)
        # `o_w_id` ends with the whole of `w_id`, whose `w` is only its table's prefix.
        prefixed = named & self.bare_identifier[parent] & (self._words[parent] != self.stem[parent])
        ending = np.zeros(len(child), bool)
        ending[prefixed] = [
            self._names[c].words[-len(self._names[p].words) :] == self._names[p].words
            for c, p in zip(child[prefixed].tolist(), parent[prefixed].tolist(), strict=True)
        ]
        by_table, by_column = (
            np.sqrt(whole * (whole + part) / 2)
            for whole, part in ((table_in, in_table), (column_in, in_column))
        )
        role = (self._roles[child] & self._role_tables[parent]) > 0
        fits = [
            same * np.where(self.bare_identifier[child], 0.5, 1),
            ending,
            by_table,
            0.95 * by_column,
            in_table / 2,
            role / 2,
        ]
        return {
            "same_name": named & (self._words[child] == self._words[parent]),
            "same_stem": same,
            "parent_table_in_child": table_in,
            "child_in_parent_table": in_table,
            "parent_column_in_child": np.maximum(column_in, ending),
            "child_in_parent_column": in_column,
            "role_fits_table": role,
            "name_fit": np.max(fits, axis=0),
        }

    def compare(self, child: np.ndarray, parent: np.ndarray) -> dict[str, np.ndarray]:
        cover = self._phrases.cover
        named = ~self.meaningless[child] & ~self.meaningless[parent]
        entities = self._entities[child], self._entities[parent]
        features = self.likeness(child, parent)
        alike = cover(self._table[parent], self._table[child])
        return features | {
            "stem_similarity": named
            * cpdist(self._joined[child], self._joined[parent], scorer=Indel.normalized_similarity),
            "same_suffix": named & (self._suffix[child] == self._suffix[parent]),
            "head_names_parent": cover(self._head[child], self._table_head[parent]),
            "tables_alike": alike,
            "child_in_both_tables": np.minimum(alike + features["parent_table_in_child"], 1),
            "same_entity": np.where((entities[0] & entities[1]) > 0, 1, -1) * (np.minimum(*entities) > 0),
        }


@functools.lru_cache(maxsize=1 << 18)
def _parse(name: str, prefix: str | None) -> _Name:
    words = () if _MEANINGLESS.fullmatch(name) else words_of(name)
    stem = words[1:] if len(words) > 1 and words[0] == prefix else words
    core = tuple(word for word in stem if word not in IDENTIFIER_WORDS and not word.isdigit())
    return _Name(words, stem, core, names_identifier(name))


@functools.lru_cache(maxsize=1 << 18)
def _meanings(name: _Name, table: Words) -> tuple[int, ...]:
    about = tuple(word for word in name.stem if word not in vocabulary.LABELS or len(name.stem) > 1)
    if name.words and vocabulary.LABELS.keys() >= set(
        name.core
    ):  # A bare `name` or `code` is about its table.
        about += table
    kinds = [bits_of([word], vocabulary.ENTITIES) for word in about]
    return (
        bits_of(name.core, vocabulary.ROLES),
        next((kind for kind in reversed(kinds) if kind), 0),
        bits_of(about, vocabulary.ATTRIBUTES),
        bits_of(name.core, vocabulary.HIERARCHY),
        bits_of(name.core, vocabulary.LABELS),
    )


@functools.lru_cache(maxsize=1 << 16)
def _terms(name: _Name, table: Words, roles: int) -> tuple[int, ...]:
    words = name.core + table
    texts = {*words, *(f"{word[:3]}*" for word in words), *([f"={''.join(name.stem)}"] if name.core else [])}
    texts.update(f"#{bit}" for bit in range(roles.bit_length()) if roles >> bit & 1)
    return tuple(zlib.crc32(text.encode()) for text in sorted(texts))


def _shared_prefix(names: list[Words]) -> str | None:
    firsts = Counter(words[0] for words in names if len(words) > 1)
    prefix, count = firsts.most_common(1)[0] if firsts else ("", 0)
    return prefix if len(prefix) <= 4 and count >= max(3, 0.8 * len(names)) else None


@functools.lru_cache(maxsize=1 << 14)
def _table_words(name: str) -> Words:
    """The words of the last part of the path that has any: `orders/data` and `orders/2024` both give order."""
    for part in reversed(name.split("/")):
        kept = tuple(
            word for word in words_of(part) if word not in vocabulary.TABLE_FILLERS and not word.isdigit()
        )
        if kept:
            return kept
    return words_of(name.rpartition("/")[2])
