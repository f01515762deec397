"""Whether two keys name the same things, and whether loose matching finds clearly more than equality does."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from datahub_joins.fuzzy.rows import Cells, KeySet, Match, RowMatcher
from datahub_joins.fuzzy.spelling import read_cell
from datahub_joins.records.profiles import ColumnProfile

_LEAST_OVERLAP = 0.3
_LEAST_COVERAGE = 0.6
"""Of the names of the shorter list. Lists of people or titles that only overlap fall below it."""
_LEAST_COVERAGE_BY_LETTERS = 0.45
_LEAST_YIELD = 0.2
"""Of the names that equality leaves over. Chance resemblances are rarer than this."""
LEAST_GAIN = 0.05
_FEWEST_RESPELLED = 2
_MOST_EMBEDDED = 4_000
"""Names in the two columns together. Longer lists are matched by their spelling alone."""


def sketch_overlap(a: ColumnProfile, b: ColumnProfile) -> float:
    """The estimated share of the smaller column's values that the other holds too."""
    sketches = [np.frombuffer(column.sketch, np.uint32) for column in (a, b)]
    ends = [s[-1] for s, column in zip(sketches, (a, b), strict=True) if 0 < len(s) < column.distinct]
    ours, theirs = (sketch[sketch <= min(ends)] if ends else sketch for sketch in sketches)
    return len(np.intersect1d(ours, theirs)) / max(min(len(ours), len(theirs)), 1)


@dataclass(frozen=True)
class Glimpse:
    """A column of names as its sample shows it: enough to turn most pairs down without reading them."""

    column: ColumnProfile
    words: frozenset[str]
    """The starts of the words that tell its values apart."""
    seen: float

    @classmethod
    def of(cls, column: ColumnProfile, cells: Iterable[str | None]) -> "Glimpse":
        values = set(filter(None, cells))
        words = Counter(w[:4] for v in values for w in set(read_cell(v).folded.split()) if w.isalpha())
        telling = frozenset(word for word, count in words.items() if count <= 3 and len(word) > 2)
        return cls(column, telling, min(len(values) / max(column.distinct, 1), 1))

    def overlap(self, other: "Glimpse") -> float:
        """A rough share of common names, or 0 where it is too low to go on with."""
        shared = len(self.words & other.words)
        expected = min(len(self.words) * other.seen, len(other.words) * self.seen)
        by_words = min(shared / expected, 1) if shared >= 3 else 0
        overlap = max(
            by_words * min(self.seen, other.seen) ** 0.25, sketch_overlap(self.column, other.column)
        )
        return overlap if overlap >= _LEAST_OVERLAP else 0.0


@dataclass(frozen=True)
class Fit:
    matches: Mapping[Cells, Match]
    coverage: float
    """The share of the shorter list of names that found a partner."""
    respelled: int
    """Left names whose partner is spelled otherwise."""
    sureness: float
    """The mean score of the loose matches."""

    @property
    def confidence(self) -> float:
        """A rule of thumb, from 0.5 up. Unlike the ranker's it is not a calibrated probability."""
        return round(0.5 + 0.45 * self.sureness * (self.coverage - 0.5) / 0.5, 3)


def _fit(left: KeySet, right: KeySet, matches: Mapping[Cells, Match], at: int) -> Fit:
    loose = {key[at]: match.score for key, match in matches.items() if key[at] != match.right[at]}
    coverage = max(
        len({key[at] for key in matches}) / len(left.columns[at].values),
        len({match.right[at] for match in matches.values()}) / len(right.columns[at].values),
    )
    return Fit(matches, coverage, len(loose), sum(loose.values()) / max(len(loose), 1))


def worthwhile_fit(left: KeySet, right: KeySet, at: int, matcher: RowMatcher) -> Fit | None:
    """The matches of two keys whose cell `at` is a name, if they make a fuzzy join that is worth listing."""
    if not left.counts or not right.counts:
        return None
    ours, theirs = left.columns[at].values, right.columns[at].values
    equal = sum(rows for key, rows in left.counts.items() if key in right.counts)
    left_over = [value for value in ours if value not in theirs]
    spare = len(theirs) - (len(ours) - len(left_over))
    if len(left_over) < _FEWEST_RESPELLED or left.counts.total() < (1 + LEAST_GAIN) * equal:
        return None
    if right.columns[at].crowded:
        return None
    fit = _fit(left, right, replace(matcher, encoder=None).match(left, right), at)
    if fit.coverage < _LEAST_COVERAGE_BY_LETTERS:
        return None
    if matcher.encoder is not None and len(ours) + len(theirs) <= _MOST_EMBEDDED:
        fit = _fit(left, right, matcher.match(left, right), at)
    chances = min(len(left_over), spare) or len(left_over)
    matched = sum(left.counts[key] for key in fit.matches)
    clear = fit.respelled >= max(_FEWEST_RESPELLED, _LEAST_YIELD * chances)
    return fit if clear and fit.coverage >= _LEAST_COVERAGE and matched >= (1 + LEAST_GAIN) * equal else None
