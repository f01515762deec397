"""Training examples that need no labels: keys with their descriptions, and cells with other spellings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random

from rapidfuzz import fuzz, process

from datahub_joins.encoder.serialise import separated, serialise_key
from datahub_joins.encoder.training.key_corpus import SampledColumn, SampledTable
from datahub_joins.encoder.training.noise import noisy_copy
from datahub_joins.encoder.training.synonyms import Pair, find_synonyms

_DESCRIPTION_CHARACTERS = 80
_GROUP_SIZE = 8
# Keys that need the encoder hold names, but most columns of most lakes hold numbers.
_NAME_COLUMN_WEIGHT = 8
# A real synonym teaches more than a generated spelling.
_SYNONYM_WEIGHT = 2
_MOST_NAMES_WEIGHED = 50
_NEAR_TWIN_SHARE = 0.3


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


class CellPairs:
    """Draws pairs in groups from one column, so that the negatives look alike."""

    def __init__(
        self,
        tables: Sequence[SampledTable],
        synonyms: Sequence[Sequence[Pair]] = (),
        *,
        hard_negatives: bool = True,
    ) -> None:
        """`synonyms` are lists from elsewhere, beside those that the tables hold."""
        self._hard = hard_negatives
        columns = [column for table in tables for column in table.columns if len(column.names) >= 3]
        lists = [*synonyms, *(pairs for table in tables for pairs in find_synonyms(table))]
        self._sources: list[SampledColumn | Sequence[Pair]] = [*columns, *lists]
        weights = [min(len(column.names), _MOST_NAMES_WEIGHED) for column in columns]
        self._weights = list(accumulate([*weights, *(_SYNONYM_WEIGHT * len(pairs) for pairs in lists)]))

    def draw(self, count: int, random: Random) -> list[Pair]:
        """About `count` pairs. No text is in two of them, where it would be its own negative."""
        pairs: list[Pair] = []
        seen: set[str] = set()
        for _ in range(-(-count // _GROUP_SIZE) if self._sources else 0):
            for pair in self._group(random):
                if pair[0] != pair[1] and seen.isdisjoint(pair):
                    seen.update(pair)
                    pairs.append(pair)
        return pairs

    def _group(self, random: Random) -> list[Pair]:
        (source,) = random.choices(self._sources, cum_weights=self._weights)
        if not isinstance(source, SampledColumn):
            # The rivals of a synonym are the rows that its spelling alone would lead to.
            first, side = random.choice(source), random.randrange(2)
            rivals = self._rivals(first[side], [pair[1 - side] for pair in source], random)
            return [first, *(source[at] for at in rivals[:-1])]
        cells = [source.names[at] for at in self._rivals(random.choice(source.names), source.names, random)]
        if self._hard and random.random() < _NEAR_TWIN_SHARE:
            cells[-2:] = _near_twins(cells[-1], source, random)
        return spell_otherwise(cells, source, random)

    def _rivals(self, cell: str, cells: Sequence[str], random: Random) -> list[int]:
        if not self._hard:
            return random.sample(range(len(cells)), min(len(cells), _GROUP_SIZE))
        return [at for _, _, at in process.extract(cell, cells, scorer=fuzz.ratio, limit=_GROUP_SIZE)]


def spell_otherwise(cells: Sequence[str], column: SampledColumn, random: Random) -> list[Pair]:
    qualifiers = re.findall(r"[^\W\d_]{4,}", f"{column.name_in_words} {column.description or ''}".lower())
    return [(cell, noisy_copy(cell, random, qualifiers[:12])) for cell in cells]


def _near_twins(cell: str, column: SampledColumn, random: Random) -> list[str]:
    """Two things that differ in one short word or number, as `route 12` and `route 13` do."""
    number = random.choice((random.randrange(1, 30), random.randrange(1900, 2030)))
    numbers = [str(number), str(number + random.choice((1, 2, 10)))]
    words = [random.choice(name.split()) for name in random.sample(column.names, 2)]
    form = random.choice(("{0} {1}", "{1} {0}"))
    return [form.format(cell, mark) for mark in random.choice((numbers, words))]
