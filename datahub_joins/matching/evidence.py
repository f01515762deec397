"""Features of a pair of values, from their spelling and from the rest of their columns.

The features' names are those in the model files. `leads` marks each left value's best pair.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, JaroWinkler, LCSseq, Postfix, Prefix
from scipy import sparse

from datahub_joins.groupwise import greatest, ranges
from datahub_joins.matching.spelling import STOP_WORDS, Cell, initials, is_typo, read_cell
from datahub_joins.models.loading import Features

LONGEST = 200
"""Characters of a value that are compared."""
_ASIDE = re.compile(r"\([^)]*\)|\[[^]]*\]|[,;].*")


def abbreviates(a: Cell, b: Cell) -> bool:
    """Whether the shorter value starts with the other's initials, or is some of its letters in order."""
    short, long = (a, b) if len(a.identity) < len(b.identity) else (b, a)
    if LCSseq.similarity(short.identity, long.identity) == len(short.identity):
        return True
    return " " in long.folded and short.identity[:2] == initials(long)[:2]


@lru_cache(maxsize=50_000)
def head(cell: Cell) -> str:
    """The folded words outside brackets and before any comma."""
    return read_cell(_ASIDE.sub("", cell.text[:LONGEST])).folded


def _compare(scorer: Any, a: Sequence[str], b: Sequence[str]) -> np.ndarray:
    return process.cpdist(a, b, scorer=scorer, dtype=np.float32)


def spelling_features(ours: Sequence[Cell], theirs: Sequence[Cell]) -> Features:
    a, b = ([cell.folded[:LONGEST] for cell in cells] for cells in (ours, theirs))
    heads = [list(map(head, side)) for side in (ours, theirs)]
    lengths = np.array([[len(text) for text in side] for side in (a, b)])
    words = np.array([[text.count(" ") + 1 for text in side] for side in (a, b)])
    asides = [np.array(part) != np.array(whole) for part, whole in zip(heads, (a, b), strict=True)]
    shortest = np.maximum(lengths.min(axis=0), 1)
    ordered = [sorted(pair, key=lambda cell: len(cell.identity)) for pair in zip(ours, theirs, strict=True)]
    short = [pair[0].identity[:LONGEST] for pair in ordered]
    return {
        "ratio": _compare(fuzz.ratio, a, b),
        "sorted_ratio": _compare(fuzz.token_sort_ratio, a, b),
        "set_ratio": _compare(fuzz.token_set_ratio, a, b),
        "head_ratio": _compare(fuzz.ratio, *heads),
        "jaro_winkler": _compare(JaroWinkler.similarity, a, b),
        "edits": _compare(OSA.distance, a, b),
        "subsequence": _compare(LCSseq.similarity, a, b) / shortest,
        "prefix": _compare(Prefix.similarity, a, b) / shortest,
        "suffix": _compare(Postfix.similarity, a, b) / shortest,
        "acronym": _compare(fuzz.ratio, short, [initials(pair[1]) for pair in ordered]),
        "shortest": shortest,
        "length_ratio": shortest / np.maximum(lengths.max(axis=0), 1),
        "fewest_words": words.min(axis=0),
        "extra_words": words[0] - words[1],
        "asides": asides[0] + 2 * asides[1],
        "marks_differ": np.array([(x.numbers != y.numbers) + 2 * (x.labels != y.labels) for x, y in ordered]),
        "slip": np.array([is_typo(*pair) for pair in ordered]),
    }


class _Terms(NamedTuple):
    """Some of the terms of each pair, as parallel arrays."""

    pair: np.ndarray
    term: np.ndarray
    weight: np.ndarray


def _split_terms(vectors: sparse.csr_array, ours: np.ndarray, theirs: np.ndarray) -> tuple[_Terms, _Terms]:
    """The terms of our values that their partners lack, and those that they share."""
    lengths, width = np.diff(vectors.indptr), vectors.shape[1]
    held = np.repeat(np.arange(len(lengths)) * width, lengths) + vectors.indices
    places, pair = ranges(vectors.indptr[ours], lengths[ours])
    term = vectors.indices[places]
    wanted = theirs[pair] * width + term
    shared = held[np.minimum(np.searchsorted(held, wanted), len(held) - 1)] == wanted
    lacking, common = (_Terms(pair[at], term[at], vectors.data[places[at]]) for at in (~shared, shared))
    return lacking, common


def coverage_features(name: str, vectors: sparse.csr_array, left: np.ndarray, right: np.ndarray) -> Features:
    """The TF-IDF weight of the terms that only one value has: in all, and of the heaviest."""
    features = {}
    for side, (ours, theirs) in {"left": (left, right), "right": (right, left)}.items():
        missing, _ = _split_terms(vectors, ours, theirs)
        features[f"{name}_{side}_missing"] = np.bincount(missing.pair, missing.weight**2, len(left))
        features[f"{name}_{side}_heaviest"] = greatest(missing.pair, missing.weight.astype(float), len(left))
    return features


def _sole_differences(words: sparse.csr_array) -> np.ndarray:
    """For each word, how often two of these values differ in that word alone."""
    # A value is hashed as the sum of its words' random marks, so subtracting a mark removes that word.
    marks = np.random.default_rng(0).integers(1, 1 << 40, words.shape[1])
    wholes = (words > 0).astype(np.int64) @ marks
    rests = np.repeat(wholes, np.diff(words.indptr)) - marks[words.indices]
    _, groups, sizes = np.unique(np.concatenate([rests, wholes]), return_inverse=True, return_counts=True)
    sole = (sizes[groups[: len(rests)]] > 1) & (rests != 0)
    return np.bincount(words.indices, sole, words.shape[1])


def word_features(
    words: sparse.csr_array, first_right: int, left: np.ndarray, right: np.ndarray, leads: np.ndarray
) -> Features:
    """Features of the words that only one value of a pair has.

    A word that distinguishes right values ("women's") counts against the pair. A word in which many of the
    best pairs differ ("ltd") is one column's convention, and does not.
    """
    on_right = np.bincount(words.indices[words.indptr[first_right] :], minlength=words.shape[1])
    distinguishing = _sole_differences(words[first_right:]) / (on_right + 1)

    def most(terms: _Terms, of_word: np.ndarray) -> np.ndarray:
        return greatest(terms.pair, of_word[terms.term], len(left))

    features: Features = {}
    for side, (ours, theirs) in {"left": (left, right), "right": (right, left)}.items():
        extra, shared = _split_terms(words, ours, theirs)
        dropped, kept = (np.bincount(each.term, leads[each.pair], len(on_right)) for each in (extra, shared))
        features |= {
            "shared_rarest": most(shared, 1 / np.maximum(on_right, 1)),
            f"{side}_extra": np.bincount(extra.pair, minlength=len(left)),
            f"{side}_extra_telling": most(extra, distinguishing),
            f"{side}_extra_known": most(extra, np.log1p(on_right)),
            f"{side}_extra_rare": most(extra, 1 / (on_right + 1)),
            f"{side}_extra_usually_kept": most(extra, kept / (kept + dropped + 1)),
            f"{side}_extra_unusual": most(extra, 1 / np.maximum(dropped, 1)),
        }
    return features


def difference_features(ours: Sequence[Cell], theirs: Sequence[Cell], leads: np.ndarray) -> Features:
    """How alike the words are that only one of a pair has, and how many best pairs differ in the same."""
    differences = []
    for a, b in zip(ours, theirs, strict=True):
        x, y = a.folded[:LONGEST].split(), b.folded[:LONGEST].split()
        common = STOP_WORDS | (set(x) & set(y))
        differences.append(tuple(" ".join(w for w in side if w not in common) for side in (x, y)))
    repeats = Counter(difference for difference, lead in zip(differences, leads, strict=True) if lead)
    x, y = (list(side) for side in zip(*differences, strict=True))
    shortest = np.array([min(map(len, difference)) for difference in differences])
    return {
        "habit": np.array([repeats[difference] for difference in differences]) - leads,
        "rest_ratio": np.where(shortest, _compare(fuzz.ratio, x, y), 100),
        "rest_start": np.where(shortest, _compare(JaroWinkler.similarity, x, y), 1),
        "rest_subsequence": (_compare(LCSseq.similarity, x, y) + 0.01) / (shortest + 0.01),
        "rest_shortest": shortest,
    }
