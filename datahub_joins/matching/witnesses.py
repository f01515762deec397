"""Other columns that two tables share, as evidence for or against a pair of keys.

If patients with equal names nearly always have the same birth date in both tables, then two similar names with
different dates are two people. The weights are Fellegi and Sunter's, estimated from the pairs that are sure.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from datahub_joins.profile.name_words import words_of
from datahub_joins.profile.roles import is_row_number, statistic
from datahub_joins.profile.sketches import sketch_overlap
from datahub_joins.records.profiles import ColumnProfile, TableProfile

Cells = tuple[str, ...]

_MOST_WITNESSES, _MOST_COLUMNS = 3, 40
_LEAST_OVERLAP = 0.2
_FEWEST_SURE_PAIRS = 4
_LEAST_AGREEMENT = 0.6
"""The share of the sure pairs that must agree, of those that would not by chance."""
_MOST_SUPPORT = 20
"""Things with similar names, such as relatives, agree more often than chance would have it."""


class Witness(NamedTuple):
    """A column of each table: its value for each key that has just one."""

    left: Mapping[Cells, str]
    right: Mapping[Cells, str]


def sole_values(rows: Iterable[Cells]) -> dict[Cells, str]:
    """Each row is a key and then a value."""
    distinct = set(rows)
    counts = Counter(row[:-1] for row in distinct)
    return {row[:-1]: row[-1] for row in distinct if counts[row[:-1]] == 1}


def _counts_rows(column: ColumnProfile) -> bool:
    ordered = column.kind == "integer" and column.uniqueness == 1 and statistic(column, "ascending") == 1
    return ordered or is_row_number(column)


def witness_columns(
    left: TableProfile, ours: Sequence[str], right: TableProfile, theirs: Sequence[str]
) -> list[tuple[str, str]]:
    """The few pairs of columns beside these keys that are likeliest to say the same thing."""

    def others(table: TableProfile, key: Sequence[str]) -> list[ColumnProfile]:
        usable = (c for c in table.columns if c.name not in key and c.distinct > 1 and not c.column.is_list)
        return heapq.nlargest(_MOST_COLUMNS, usable, key=lambda column: column.distinct)

    ranked, columns = [], others(right, theirs)
    for a in others(left, ours):
        for b in columns:
            x, y = set(words_of(a.name)), set(words_of(b.name))
            named = x <= y or y <= x
            # Small integers overlap by chance, and two lists in the same order agree on their row numbers.
            if (
                a.kind != b.kind
                or (a.kind == "integer" and not named)
                or (_counts_rows(a) and _counts_rows(b))
            ):
                continue
            if (overlap := sketch_overlap(a, b)) >= _LEAST_OVERLAP:
                ranked.append((named, overlap * min(a.distinct, b.distinct), a.name, b.name))
    return [(a, b) for *_, a, b in heapq.nlargest(_MOST_WITNESSES, ranked)]


class Testimony:
    """What the witnesses that agree on the sure pairs say of another pair."""

    def __init__(self, witnesses: Iterable[Witness], sure: Mapping[Cells, Cells]) -> None:
        self._heard: list[tuple[Witness, float, Counter[str]]] = []
        for witness in witnesses:
            left, right = witness
            pairs = [(left[a], right[b]) for a, b in sure.items() if a in left and b in right]
            if len(pairs) >= _FEWEST_SURE_PAIRS:
                counts = Counter(right.values())
                chance = sum(counts[a] for a, _ in pairs) / len(right) / len(pairs)
                agreement = (sum(a == b for a, b in pairs) + 0.1) / (len(pairs) + 0.2)
                if agreement - chance > _LEAST_AGREEMENT * (1 - chance):
                    self._heard.append((witness, agreement, counts))

    def factor(self, key: Cells, other: Cells) -> float:
        """What to multiply the pair's odds by. Witnesses repeat each other, so the strongest each way counts."""
        factors = [1.0]
        for (left, right), agreement, counts in self._heard:
            if key in left and other in right and not _repeats(key, left[key]):
                chance = counts[left[key]] / (len(right) + 1)
                agrees = left[key] == right[other]
                factors.append(agreement / chance if agrees else (1 - agreement) / (1 - chance))
        return min(max(factors), _MOST_SUPPORT) * min(factors)


def _repeats(key: Cells, value: str) -> bool:
    """A column that is made from the name, such as a slug, differs wherever the name's spelling does."""
    return any(min(len(cell), len(value)) > 3 and fuzz.partial_ratio(cell, value) >= 80 for cell in key)
