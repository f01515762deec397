"""The row matcher: for each key on the left, the one key on the right that means the same, if any."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.column_pairs import HIGHEST_GUESS, ColumnPair, ColumnValues, Memory
from datahub_joins.matching.spelling import read_cell
from datahub_joins.matching.witnesses import Testimony, Witness
from datahub_joins.models.loading import Models

Cells = tuple[str, ...]
"""The canonical values of a key's columns in one row."""

MIN_SCORE = 0.5
_SURE = 0.9
_MARGIN = 0.1
_MOST_SUPPORT = 4.0
_OPTIONS_A_CELL = 4


class Match(NamedTuple):
    right: Cells
    score: float
    """1 for equal keys. Otherwise, how likely the least sure cell is to be right."""


class KeySet:
    """The distinct complete keys of one side. Its indexes are kept, so it pays to match one many times."""

    def __init__(self, keys: Iterable[Cells]) -> None:
        self.counts = Counter(keys)
        self.columns = [ColumnValues(values) for values in zip(*self.counts, strict=True)]
        self._rests: dict[int, Counter[Cells]] = {}

    def support(self, key: Cells, at: int) -> float:
        """By what factor finding the whole key here raises the odds of its cell `at`.

        Beside a street address, a doubtful name is probably right. Beside a year that every name has, it is
        as doubtful as before.
        """
        if at not in self._rests:
            self._rests[at] = Counter(other[:at] + other[at + 1 :] for other in self.counts)
        return min(len(self.columns[at].values) / self._rests[at][key[:at] + key[at + 1 :]], _MOST_SUPPORT)


@dataclass(frozen=True)
class RowMatcher:
    models: Models
    encoder: Encoder | None = None
    min_score: float = MIN_SCORE
    memory: Memory | None = None

    def match(
        self,
        left: KeySet,
        right: KeySet,
        *,
        rules_only: bool = False,
        witnesses: Callable[[], Iterable[Witness]] = tuple,
    ) -> dict[Cells, Match]:
        """Escalates from equal keys to punctuation, then to the models, and last to the tables' other columns.

        `rules_only` takes typos on trust and asks no model. `witnesses` is called only if a pair is in doubt.
        """
        matches = {key: Match(key, 1.0) for key in left.counts if key in right.counts}
        pending = [key for key in left.counts if key not in matches]
        if not pending or not right.counts:
            return matches
        pairs = [ColumnPair(ours, theirs) for ours, theirs in zip(left.columns, right.columns, strict=True)]
        by_rule = self._choose({key: _partners(key, pairs, right) for key in pending})
        if rules_only:
            return matches | by_rule
        matches |= {key: match for key, match in by_rule.items() if match.score > HIGHEST_GUESS}
        pending = [
            key
            for key in pending
            if key not in matches
            and all(not read_cell(v).code or pair.options(v) for v, pair in zip(key, pairs, strict=True))
        ]
        memory = {} if self.memory is None else self.memory
        for at, pair in enumerate(pairs):
            pair.score_by_models((key[at] for key in pending), self.encoder, self.models, memory)
            pending = [key for key in pending if pair.options(key[at])]
        found = {key: partners for key in pending if (partners := _partners(key, pairs, right))}
        if found and (heard := list(witnesses())):
            sure = {key: m.right for key, m in (matches | self._choose(found)).items() if m.score >= _SURE}
            testimony = Testimony(heard, sure)
            for key, partners in found.items():
                partners[:] = [_weighed(m, testimony.factor(key, m.right)) for m in partners]
        return matches | self._choose(found)

    def _choose(self, partners: Mapping[Cells, Iterable[Match]]) -> dict[Cells, Match]:
        chosen = {}
        for key, own in partners.items():
            found = sorted(own, key=lambda match: -match.score)
            if found and found[0].score >= self.min_score and not _is_ambiguous(found):
                chosen[key] = found[0]
        return chosen


def _partners(key: Cells, pairs: Sequence[ColumnPair], right: KeySet) -> list[Match]:
    """The right keys that agree with this key in every cell."""
    choices = []
    for value, pair in zip(key, pairs, strict=True):
        options = pair.options(value)
        if not options:
            return []
        choices.append(heapq.nlargest(_OPTIONS_A_CELL, options.items(), key=lambda option: option[1]))
    found = []
    for choice in itertools.product(*choices):
        other = tuple(value for value, _ in choice)
        if other in right.counts:
            cells = (
                _weighed(Match(other, score), right.support(other, at))
                for at, (_, score) in enumerate(choice)
            )
            found.append(min(cells))
    return found


def _weighed(match: Match, factor: float) -> Match:
    """With its odds multiplied. A guess stays a guess, and what the rules found equal stays so."""
    if match.score > HIGHEST_GUESS:
        return match
    score = match.score * factor / (match.score * factor + 1 - match.score)
    return Match(match.right, round(min(score, HIGHEST_GUESS), 3))


def _is_ambiguous(found: Sequence[Match]) -> bool:
    """Whether another key scores nearly as high as the best, and is not just another spelling of it."""
    best = [read_cell(value).identity for value in found[0].right]
    return any(
        1 - other.score < 1 - found[0].score + min(_MARGIN, 2 * (1 - found[0].score))
        and [read_cell(value).identity for value in other.right] != best
        for other in found[1:]
    )
