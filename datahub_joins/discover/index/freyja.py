"""FREYJA (Maynou et al.): a join's quality from exact overlaps, and the profile distances that predict it.

Where the paper's formulas and its examples disagree, this follows the examples and the standard normal.
"""

import functools
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.profile.statistics import OCTILES, STATISTICS
from datahub_joins.records.profiles import Words

Strictness = Literal["relaxed", "balanced", "strict"]
_JACCARD_MEAN: dict[Strictness, float] = {"relaxed": 0.0, "balanced": 0.25, "strict": 0.5}
_PROPORTION_MEAN = 0.44
# The paper calls these a covariance matrix, and then uses them as deviations.
_JACCARD_DEVIATION, _PROPORTION_DEVIATION = 0.19, 0.28

# The features that Table II marks as selected, by whether it marks them for z-scores.
_SCALED = (
    *("cardinality", "entropy", "min_frequency", "max_frequency", "longest", "shortest", "average_length"),
    *("average_words", "min_words", "max_words", "sd_words"),
)
_UNSCALED = ("uniqueness", *OCTILES, "max_share", "sd_share")
DISTANCES = (*_SCALED, *_UNSCALED, "frequent_words", "first_word", "last_word", "data_type", "name")


def multiset_jaccard(common: ArrayLike, a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """From 0 to 0.5, for the sizes of two multisets and of their intersection."""
    return np.asarray(common) / np.maximum(np.add(a, b), 1)


def cardinality_proportion(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    return np.minimum(a, b) / np.maximum(np.maximum(a, b), 1)


def continuous_quality(
    jaccard: ArrayLike, proportion: ArrayLike, strictness: Strictness = "balanced"
) -> np.ndarray:
    return _truncated_cdf(jaccard, _JACCARD_MEAN[strictness], _JACCARD_DEVIATION) * _truncated_cdf(
        proportion, _PROPORTION_MEAN, _PROPORTION_DEVIATION
    )


def _truncated_cdf(x: ArrayLike, mean: float, deviation: float) -> np.ndarray:
    from scipy.special import ndtr  # Slow to import, and only training needs it.

    low, high = ndtr(-mean / deviation), ndtr((1 - mean) / deviation)
    return (ndtr((np.asarray(x) - mean) / deviation) - low) / (high - low)


class ProfileDistances:
    """Distances between the profiles of a lake's columns. Z-scores are taken over that lake."""

    def __init__(self, index: ColumnIndex) -> None:
        self._columns = index.columns
        scaled = index.stats[:, [STATISTICS.index(name) for name in _SCALED]]
        unscaled = index.stats[:, [STATISTICS.index(name) for name in _UNSCALED]]
        deviation = np.maximum(scaled.std(axis=0), 1e-9) if len(scaled) else 1
        self.scores = np.column_stack([scaled / deviation, unscaled])
        self._types = index.stat("data_type")
        self._names = np.array([column.name.lower() for column in index.columns], object)

    def between(self, a: np.ndarray, b: np.ndarray, *, with_words: bool) -> np.ndarray:
        """A row of DISTANCES for each pair. Without words, which never leave the store, their three are NaN."""
        by_words = self._by_words(a, b) if with_words else np.full((len(a), 3), np.nan)
        name = cpdist(self._names[a], self._names[b], scorer=Levenshtein.normalized_distance)
        columns = [np.abs(self.scores[a] - self.scores[b]), by_words, self._types[a] != self._types[b], name]
        return np.column_stack(columns).astype(np.float32)

    @functools.cached_property
    def _words(self) -> tuple[list[frozenset[str]], np.ndarray, np.ndarray]:
        words = [column.words or Words("", "", ()) for column in self._columns]
        first, last = (
            np.array([getattr(w, end) for w in words], object) for end in ("first_word", "last_word")
        )
        return [frozenset(w.frequent) for w in words], first, last

    def _by_words(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        frequent, *ends = self._words
        common = [
            len(frequent[i] & frequent[j]) / max(len(frequent[i]), len(frequent[j]), 1)
            for i, j in zip(a.tolist(), b.tolist(), strict=True)
        ]
        distances = (cpdist(words[a], words[b], scorer=Levenshtein.normalized_distance) for words in ends)
        return np.column_stack([1 - np.array(common), *distances])
