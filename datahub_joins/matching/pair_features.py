"""Candidate partners for the values of one column in another, with the evidence on each pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import JaroWinkler
from scipy import sparse

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.groupwise import best_of_others, rank_within
from datahub_joins.matching import evidence
from datahub_joins.matching.evidence import LONGEST
from datahub_joins.matching.nearest import (
    Pairs,
    gram_vectors,
    nearest_dense,
    nearest_sparse,
    one_to_one,
    word_vectors,
)
from datahub_joins.matching.spelling import Cell, conflict, reread
from datahub_joins.models.loading import Features

_NEIGHBOURS = 8
_KEPT, _KEPT_ABBREVIATIONS = 4, 12
_LONGEST_ABBREVIATION = 4
_MOST_ABBREVIATED = 300
"""Among more values with one first letter, an abbreviation could stand for anything."""
_SHORT_LIST = 1_000
"""Bigrams propose neighbours only in a list this short. In a longer one, too many values share them."""
_PRIOR_VALUES = 20
"""A column's mean vector is smoothed as if it had this many unrelated values too."""
_EMBED_ALL = 12_000
"""Of a right column with more values, only those that n-grams propose are embedded."""
_PAIRS_A_BLOCK = 20_000
_COMPARED = 200
_UNRELATED = (
    *("north harbour bridge", "maria gonzalez", "sodium chloride", "acme supply company", "grey heron"),
    *("portugal", "quarterly sales report", "blue cotton shirt", "city general hospital", "oslo", "apple"),
    *("summer league final", "the long way home", "department of transport", "wei zhang", "violin", "xkt"),
    *("senior engineer", "12 station road", "national science museum", "wireless keyboard", "nebraska"),
    *("lake district", "first savings bank"),
)
"""Unrelated values. Measuring from their centre puts the cosines of different encoders on one scale."""


@dataclass(frozen=True)
class ValuePairs:
    left: list[Cell]
    right: list[Cell]
    features: Features

    def __getitem__(self, which: np.ndarray) -> "ValuePairs":
        features = {name: values[which] for name, values in self.features.items()}
        return ValuePairs([self.left[at] for at in which], [self.right[at] for at in which], features)


def _dots(vectors: sparse.csr_array | np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    blocks = (slice(start, start + _PAIRS_A_BLOCK) for start in range(0, len(left), _PAIRS_A_BLOCK))
    return np.concatenate([(vectors[left[at]] * vectors[right[at]]).sum(axis=1) for at in blocks])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


class _ValueVectors:
    """The values of both columns, left ones first, as vectors of several kinds."""

    def __init__(self, left: Sequence[Cell], right: Sequence[Cell]) -> None:
        self.cells, self.first = [*left, *right], len(left)
        texts = [cell.folded[:LONGEST] for cell in self.cells]
        self.grams, self.bigrams = gram_vectors(texts), gram_vectors(texts, 2)
        self.words = word_vectors(texts)
        self._meanings: dict[str, np.ndarray] = {}
        self._place = np.zeros(len(self.cells), np.int64)

    def abbreviations(self) -> Pairs:
        """Pairs of a short value and a longer one that it could stand for."""
        short = [len(cell.identity) <= _LONGEST_ABBREVIATION for cell in self.cells]
        index: dict[tuple[bool, str], list[int]] = {}
        for at in range(self.first, len(self.cells)):
            index.setdefault((short[at], self.cells[at].identity[0]), []).append(at)
        pairs = []
        for at, cell in enumerate(self.cells[: self.first]):
            others = index.get((not short[at], cell.identity[0]), [])
            if len(others) <= _MOST_ABBREVIATED:
                found = [to for to in others if evidence.abbreviates(cell, self.cells[to])]
                found.sort(key=lambda to: -JaroWinkler.similarity(cell.identity, self.cells[to].identity))
                pairs += [(at, to) for to in found[:_NEIGHBOURS]]
        left, right = np.array(pairs, np.int64).reshape(-1, 2).T
        return left, right

    def neighbours(self, taken: np.ndarray, encoder: Encoder | None) -> list[Pairs]:
        """Each left value's nearest right values, and its nearest among those that have no partner yet."""
        pools = [self.first + np.arange(len(taken))]
        if taken.any() and not taken.all():
            pools.append(self.first + np.flatnonzero(~taken))
        proposed = [self.abbreviations()]
        for pool in pools:
            for grams in (self.grams, self.bigrams)[: 1 + (len(pool) <= _SHORT_LIST)]:
                at, found = nearest_sparse(grams[: self.first], grams[pool], _NEIGHBOURS)
                proposed.append((at, pool[found]))
        if encoder is None:
            return proposed
        if len(taken) > _EMBED_ALL:
            pools = [np.unique(np.concatenate([found for _, found in proposed]))]
        embedded = np.concatenate([np.arange(self.first), pools[0]])
        self._place[embedded] = np.arange(len(embedded))
        vectors = encoder.embed([*_UNRELATED, *(reread(self.cells[at].text[:LONGEST]) for at in embedded)])
        background, ours, theirs = np.split(vectors, [len(_UNRELATED), len(_UNRELATED) + self.first])
        centre = background.mean(axis=0)
        # Subtracting each column's own mean removes its topic and its language. What is left is the "gist".
        own = [
            side - (side.sum(axis=0) + _PRIOR_VALUES * centre) / (len(side) + _PRIOR_VALUES)
            for side in (ours, theirs)
        ]
        self._meanings = {
            "meaning": _unit(np.concatenate([ours, theirs]) - centre),
            "gist": _unit(np.concatenate(own)),
        }
        gist = self._meanings["gist"]
        for pool in filter(len, pools):
            at, found = nearest_dense(gist[: self.first], gist[self._place[pool]], _NEIGHBOURS)
            proposed.append((at, pool[found]))
        return proposed

    def standing(self, a: np.ndarray, b: np.ndarray, taken: np.ndarray) -> Features:
        """How far each pair's gist stands out among all those of either value, whatever the encoder's scale."""
        if not self._meanings:
            return {}
        gist = self._meanings["gist"]
        ours, theirs, x, y = (
            gist[: self.first],
            gist[self.first :],
            gist[self._place[a]],
            gist[self._place[b]],
        )
        cosines, features = (x * y).sum(axis=1), {}
        for name, own, others in (("gist_standing", x, theirs), ("gist_standing_back", y, ours)):
            against = own @ others[:: len(others) // _COMPARED + 1].T
            spread = np.sqrt(
                ((against**2).sum(axis=1) + _PRIOR_VALUES * 0.1**2) / (against.shape[1] + _PRIOR_VALUES)
            )
            features[name] = cosines / spread
        odds = np.exp(2 * np.minimum(features["gist_standing"], 12) - 4) * np.where(taken, 0.01, 1)
        return features | {"gist_assigned": one_to_one(a, b, odds)}

    def similarities(self, a: np.ndarray, b: np.ndarray) -> Features:
        each = {name: _dots(getattr(self, name), a, b) for name in ("grams", "bigrams", "words")}
        letters = (each["grams"] + each["bigrams"] + each["words"]) / 3
        if not self._meanings:
            return each | {"all": letters}
        each |= {name: _dots(space, self._place[a], self._place[b]) for name, space in self._meanings.items()}
        return each | {"all": (letters + each["gist"]) / 2}


def _margin_features(space: _ValueVectors, a: np.ndarray, b: np.ndarray, free: np.ndarray) -> Features:
    """Each pair's similarities, and their margins ("leads") over the other candidates of either value."""
    features = space.similarities(a, b)
    for name, scores in list(features.items()):
        features[f"{name}_lead"] = scores - best_of_others(a, scores)
        features[f"{name}_lead_back"] = scores - best_of_others(b, scores)
    overall = features["all"]
    rank = rank_within(a, overall + 0.1 * free)
    # A right value that is much like the next best candidate needs a closer match.
    leaders = np.full((2, space.first), -1)
    leaders[rank[rank < 2], a[rank < 2]] = b[rank < 2]
    sibling = leaders[(rank == 0).astype(int), a]
    near = space.similarities(b, np.where(sibling < 0, b, sibling))["all"]
    return features | {
        "free_lead": overall - best_of_others(a, np.where(free, overall, 0)),
        "crowd_lead": overall - (np.bincount(a, overall * (rank < _NEIGHBOURS))[a] - overall) / _NEIGHBOURS,
        "sibling_lead": overall - np.where(sibling < 0, 0, near),
        "taken": ~free,
        "rank": rank,
    }


def _column_features(pairs: Features, taken: np.ndarray, unmatched: int) -> Features:
    """How the two columns fit as a whole, which says how likely any value is to have a partner.

    The added constants smooth the figures of short columns.
    """
    leads = pairs["rank"] == 0
    mutual = leads & ~pairs["taken"] & (pairs["all_lead_back"] > 0)
    whole = {
        "column_likeness": (pairs["all"][leads].sum() + 2) / (leads.sum() + 4),
        "column_mutual": (mutual.sum() + 2) / (leads.sum() + 4),
        "column_clear": ((pairs["sibling_lead"][leads] > 0.1).sum() + 2) / (leads.sum() + 4),
        "column_taken": taken.sum() / (len(taken) + 4),
        "column_settled": taken.sum() / (taken.sum() + unmatched + 4),
        "column_room": min(np.log((len(taken) - taken.sum() + 4) / (unmatched + 4)), 1.5),
    }
    return {name: np.full(len(leads), value) for name, value in whole.items()}


def candidate_pairs(
    left: Sequence[Cell], right: Sequence[Cell], taken: np.ndarray, encoder: Encoder | None
) -> ValuePairs | None:
    """The likeliest partners of each left value. `taken` marks the right values that already have one."""
    space = _ValueVectors(left, right)
    cells = space.cells
    proposed = [at * len(cells) + to for at, to in space.neighbours(taken, encoder)]
    a, b = np.divmod(np.unique(np.concatenate(proposed)), len(cells))
    allowed = [not conflict(cells[i], cells[j]) for i, j in zip(a.tolist(), b.tolist(), strict=True)]
    if not any(allowed):
        return None
    a, b = a[allowed], b[allowed]
    features = _margin_features(space, a, b, ~taken[b - space.first])
    kept = features["rank"] < np.where(np.isin(a * len(cells) + b, proposed[0]), _KEPT_ABBREVIATIONS, _KEPT)
    for name in features.keys() & {"bigrams_lead", "grams_lead", "gist_lead"}:
        kept |= features[name] > 0
    a, b, features = a[kept], b[kept], {name: values[kept] for name, values in features.items()}

    features |= space.standing(a, b, features["taken"])
    ours, theirs, leads = [cells[at] for at in a], [cells[at] for at in b], features["rank"] == 0
    features |= evidence.coverage_features("grams", space.grams, a, b)
    features |= evidence.coverage_features("words", space.words, a, b)
    features |= evidence.spelling_features(ours, theirs)
    features |= evidence.word_features(space.words, space.first, a, b, leads)
    features |= evidence.difference_features(ours, theirs, leads)
    features |= _column_features(features, taken, space.first)
    return ValuePairs(ours, theirs, features)
