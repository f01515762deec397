"""Training examples that need no labels: keys with their descriptions, and cells with other spellings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations
from random import Random

from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq

from datahub_joins.encoder.serialise import separated, serialise_key
from datahub_joins.encoder.training.key_corpus import SampledColumn, SampledTable
from datahub_joins.encoder.training.noise import noisy_copy

Pair = tuple[str, str]
"""Two spellings of one thing."""

_DESCRIPTION_CHARACTERS = 80
_GROUP_SIZE = 8
# Keys that need the encoder hold names, but most columns of most lakes hold numbers.
_NAME_COLUMN_WEIGHT = 8
_ALIAS_SHARE = 0.15
_HARD_NEGATIVE_SHARE = 0.3


@dataclass(frozen=True)
class Key:
    columns: tuple[SampledColumn, ...]

    def text(self, rows: Sequence[int]) -> str:
        return serialise_key([[column.cells[row] for row in rows] for column in self.columns])

    def shuffled_rows(self, random: Random) -> list[int]:
        rows = range(len(self.columns[0].cells))
        return random.sample(rows, len(rows))

    @property
    def description(self) -> str:
        """A column that nobody described has its name."""
        described = [column.description or column.name_in_words for column in self.columns]
        return separated([text[:_DESCRIPTION_CHARACTERS] for text in described])


def draw_keys(tables: Sequence[SampledTable], count: int, widths: range, random: Random) -> list[Key]:
    """Random columns of random tables; a narrow table gives all that it has."""
    weights = [max(map(_weight, table.columns)) for table in tables]
    keys = []
    for table in random.choices(tables, weights, k=count):
        columns = sorted(table.columns, key=lambda column: random.expovariate(_weight(column)))
        columns = columns[: random.choice(widths)]
        keys.append(Key(tuple(random.sample(columns, len(columns)))))
    return keys


def _weight(column: SampledColumn) -> int:
    return _NAME_COLUMN_WEIGHT if column.names else 1


def find_aliases(table: SampledTable) -> list[list[Pair]]:
    """Pairs of columns that name the same things twice, such as a state and its postal code."""
    found = []
    for left, right in combinations([column for column in table.columns if len(column.names) >= 5], 2):
        lefts, rights = set(left.names), set(right.names)
        rows = dict.fromkeys(zip(left.cells, right.cells, strict=True))
        pairs = [(a, b) for a, b in rows if a in lefts and b in rights]
        one_to_one = len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
        unlike = [(a, b) for a, b in pairs if a != b]
        if one_to_one and len(unlike) >= 3 and sum(map(_abbreviates, pairs)) >= 0.7 * len(pairs):
            found.append(unlike)
    return found


def _abbreviates(pair: Pair) -> bool:
    short, long = sorted(("".join(filter(str.isalnum, cell)) for cell in pair), key=len)
    same_numbers = re.findall(r"\d+", short) == re.findall(r"\d+", long)
    return same_numbers and LCSseq.similarity(short, long) == len(short)


class CellPairs:
    """Draws pairs in groups from one column, so that the negatives look alike."""

    def __init__(self, tables: Sequence[SampledTable]) -> None:
        self._columns = [column for table in tables for column in table.columns if len(column.names) >= 3]
        self._weights = list(accumulate(min(len(column.names), 50) for column in self._columns))
        self._aliases = [pairs for table in tables for pairs in find_aliases(table)]

    def draw(self, count: int, random: Random) -> list[Pair]:
        """About `count` pairs. No text is in two of them, where it would be its own negative."""
        pairs: list[Pair] = []
        seen: set[str] = set()
        for _ in range(-(-count // _GROUP_SIZE) if self._columns else 0):
            for pair in self._group(random):
                if pair[0] != pair[1] and seen.isdisjoint(pair):
                    seen.update(pair)
                    pairs.append(pair)
        return pairs

    def _group(self, random: Random) -> list[Pair]:
        if self._aliases and random.random() < _ALIAS_SHARE:
            aliases = random.choice(self._aliases)
            return random.sample(aliases, min(len(aliases), _GROUP_SIZE))
        (column,) = random.choices(self._columns, cum_weights=self._weights)
        alike = process.extract(
            random.choice(column.names), column.names, scorer=fuzz.ratio, limit=_GROUP_SIZE
        )
        cells = [cell for cell, _, _ in alike]
        if random.random() < _HARD_NEGATIVE_SHARE:
            cells[-2:] = _hard_negatives(cells[-1], column, random)
        return spell_otherwise(cells, column, random)


def spell_otherwise(cells: Sequence[str], column: SampledColumn, random: Random) -> list[Pair]:
    qualifiers = re.findall(r"[^\W\d_]{4,}", f"{column.name_in_words} {column.description or ''}".lower())
    return [(cell, noisy_copy(cell, random, qualifiers[:12])) for cell in cells]


def _hard_negatives(cell: str, column: SampledColumn, random: Random) -> list[str]:
    """Hard negatives: two things that differ in one short word or number, as `route 12` and `route 13` do."""
    number = random.choice((random.randrange(1, 30), random.randrange(1900, 2030)))
    numbers = [str(number), str(number + random.choice((1, 2, 10)))]
    words = [random.choice(name.split()) for name in random.sample(column.names, 2)]
    form = random.choice(("{0} {1}", "{1} {0}"))
    return [form.format(cell, mark) for mark in random.choice((numbers, words))]
