"""How far one list of words is covered by another, allowing for abbreviations, for many pairs at once."""

import functools
import itertools
from collections.abc import Mapping

import numpy as np

from datahub_joins.discover.index.column_index import entries_of, halves

Words = tuple[str, ...]

_WORDS_SIFTED = 5
_INSIDE = 1 << 31
"""Marks a word that is long enough to be matched inside another."""


class Phrases:
    """Numbers each different list of words."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._numbers: dict[Words, int] = {}
        self._covers: dict[int, float] = {}

    def number(self, words: Words) -> int:
        """Call this for all phrases before the first `cover`."""
        return self._numbers.setdefault(words[-_WORDS_SIFTED:], len(self._numbers))

    @functools.cached_property
    def _words(self) -> list[Words]:
        return list(self._numbers)

    @functools.cached_property
    def _letters(self) -> np.ndarray:
        """By phrase and word, two bit sets: its letters, and its first letter with the mark of a long word."""
        lengths = np.array(list(map(len, self._words)), np.int64)
        sets = itertools.chain.from_iterable(map(_letter_sets, itertools.chain(*self._words)))
        letters = np.zeros((len(lengths), _WORDS_SIFTED, 2), np.uint32)
        letters[np.arange(_WORDS_SIFTED) < lengths[:, None]] = np.fromiter(sets, np.uint32).reshape(-1, 2)
        return letters

    @functools.cached_property
    def _all_letters(self) -> np.ndarray:
        return np.bitwise_or.reduce(self._letters, axis=1)

    def _may_hold(self, outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
        whole, words = self._all_letters[outer][:, None], self._letters[inner]
        return (((words[..., 0] & ~whole[..., 0]) == 0) & ((words[..., 1] & whole[..., 1]) != 0)).any(axis=1)

    def cover(self, phrases: np.ndarray, by: np.ndarray) -> np.ndarray:
        """The weighted share of each phrase's words that the other holds."""
        pairs, again = np.unique(entries_of(phrases, by), return_inverse=True)
        a, b = halves(pairs)
        # Every kind of match needs a word whose letters are all in the other phrase, and few pairs have one.
        possible = np.flatnonzero(self._may_hold(a, b) | self._may_hold(b, a))
        words, covers, shares = self._words, self._covers, np.zeros(len(pairs), np.float32)
        asked = pairs[possible].tolist()
        for pair in set(asked).difference(covers):
            covers[pair] = self._cover(words[pair >> 32], words[pair & 0xFFFFFFFF])
        shares[possible] = list(map(covers.__getitem__, asked))
        return shares[again]

    def _cover(self, words: Words, by: Words) -> float:
        if words == by or "".join(words) == "".join(by):
            return 1.0
        total = covered = 0.0
        for word in words:
            weight = self._weights.get(word, 1.0)
            total += weight
            covered += weight * _best_match(word, by)
        return max(covered / total, 0.75 * (len(words) > 1 and any(_stands_for(word, words) for word in by)))


@functools.lru_cache(maxsize=1 << 16)
def _letter_sets(word: str) -> tuple[int, int]:
    bits = [1 << ord(letter) % 31 for letter in word]
    return sum(set(bits)), bits[0] | (_INSIDE if len(word) >= 4 else 0)


@functools.lru_cache(maxsize=1 << 18)
def _best_match(word: str, others: Words) -> float:
    if word in others:
        return 1.0
    best = max(_match(word, other) for other in others)
    return max(best, 0.75) if len(others) > 1 and _stands_for(word, others) else best


def _stands_for(word: str, words: Words) -> bool:
    """`od` and `odetail` stand for order, detail; `ord` does not."""
    if word[0] != words[0][0]:
        return False
    return words[-1][0] in word[1:] and _abbreviates(word, "".join(words)) and not _match(word, words[0])


def _match(a: str, b: str) -> float:
    short, long = (a, b) if len(a) <= len(b) else (b, a)
    if long.startswith(short):
        return 0.85 if len(short) >= 3 else 0.5
    if len(short) >= 4 and short in long:
        return 0.8
    return 0.6 if _abbreviates(short, long) else 0.0


def _abbreviates(short: str, long: str) -> bool:
    if short[0] != long[0] or len(short) < 2:
        return False
    letters = iter(long)
    return all(letter in letters for letter in short)
