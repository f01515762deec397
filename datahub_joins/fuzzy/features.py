"""Candidate partners for the values of one column in another, and the evidence on each pair."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, JaroWinkler, LCSseq, Postfix, Prefix
from scipy import sparse

from datahub_joins.fuzzy.nearest import Pairs, gram_vectors, nearest_dense, nearest_sparse, word_vectors
from datahub_joins.fuzzy.spelling import Cell, conflict, look_alike, read_cell, slip
from datahub_joins.polyjoin.protocol import Encoder

_NEIGHBOURS = 8
_KEPT = 4
_LONGEST = 200
"""Characters of a value that are compared."""
_EMBED_ALL = 12_000
"""Of a right column with more values, only those that n-grams propose are embedded."""
_ASIDE = re.compile(r"\([^)]*\)|\[[^]]*\]|[,;].*")
_FILLERS = frozenset({"the", "of", "and", "for", "de", "la"})
_BACKGROUND = (
    "north harbour bridge, maria gonzalez, sodium chloride, acme supply company, grey heron, portugal, "
    "quarterly sales report, blue cotton shirt, city general hospital, summer league final, oslo, "
    "the long way home, department of transport, wei zhang, apple, senior engineer, 12 station road, "
    "national science museum, wireless keyboard, lake district, first savings bank, nebraska, violin, xkt"
).split(", ")
"""Unrelated values. Measuring from their centre puts the cosines of different encoders on one scale."""


@dataclass(frozen=True)
class Candidates:
    left: np.ndarray
    right: np.ndarray
    features: dict[str, np.ndarray]
    alike: np.ndarray
    """The pairs that are `look_alike`."""

    @property
    def matrix(self) -> np.ndarray:
        return np.column_stack(list(self.features.values())).astype(np.float32)


def best_rival(groups: np.ndarray, scores: np.ndarray, alone: float = 0.0) -> np.ndarray:
    """For each item, the highest score among the other items of its group."""
    order = np.lexsort((-scores, groups))
    ranked, group = scores[order], groups[order]
    first = np.flatnonzero(np.diff(group, prepend=-1))
    sizes = np.diff(first, append=len(group))
    rivals = np.repeat(ranked[first], sizes)
    rivals[first] = np.where(sizes > 1, ranked[np.minimum(first + 1, len(group) - 1)], alone)
    return rivals[np.argsort(order)]


def _initials(cell: Cell) -> str:
    words = [word for word in cell.folded.split() if word not in _FILLERS]
    return "".join(word[0] for word in words) if len(words) > 1 else ""


def _acronyms(cells: Sequence[Cell], asking: np.ndarray, first_right: int) -> Pairs:
    """Pairs in which one value starts as the initials of the other do."""
    index: dict[tuple[bool, str], list[int]] = {}

    def entry(cell: Cell) -> tuple[bool, str]:
        short = len(cell.identity) <= 5
        return short, (cell.identity if short else _initials(cell))[:2]

    for at in range(first_right, len(cells)):
        index.setdefault(entry(cells[at]), []).append(at)
    pairs = []
    for at in asking.tolist():
        short, start = entry(cells[at])
        if start:
            pairs += [(at, other) for other in index.get((not short, start), ())[:_NEIGHBOURS]]
    left, right = np.array(pairs, np.int64).reshape(-1, 2).T
    return left, right


def _dots(vectors: sparse.csr_array | np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    step = 20_000
    blocks = (slice(start, start + step) for start in range(0, len(left), step))
    return np.concatenate([(vectors[left[at]] * vectors[right[at]]).sum(axis=1) for at in blocks])


def _coverage(name: str, vectors: sparse.csr_array, left: np.ndarray, right: np.ndarray) -> dict:
    """How much of each value's weight the other holds, and the heaviest term that it lacks."""
    features = {}
    for side, (ours, theirs) in {"left": (left, right), "right": (right, left)}.items():
        missing = vectors[ours] - vectors[ours] * (vectors[theirs] > 0)
        features[f"{name}_{side}_missing"] = (missing * missing).sum(axis=1)
        features[f"{name}_{side}_heaviest"] = missing.max(axis=1).toarray().ravel()
    return features


def _spelling_features(ours: Sequence[Cell], theirs: Sequence[Cell]) -> dict[str, np.ndarray]:
    def compare(scorer: object, a: Sequence[object], b: Sequence[object]) -> np.ndarray:
        return process.cpdist(a, b, scorer=scorer, dtype=np.float32)  # type: ignore[call-overload]

    a, b = ([cell.folded[:_LONGEST] for cell in cells] for cells in (ours, theirs))
    heads = [[read_cell(_ASIDE.sub("", c.text)).folded[:_LONGEST] for c in side] for side in (ours, theirs)]
    lengths = np.array([[len(text) for text in side] for side in (a, b)])
    words = np.array([[text.count(" ") + 1 for text in side] for side in (a, b)])
    shortest = np.maximum(lengths.min(axis=0), 1)
    ordered = [sorted(pair, key=lambda cell: len(cell.identity)) for pair in zip(ours, theirs, strict=True)]
    short, initials = [pair[0].identity for pair in ordered], [_initials(pair[1]) for pair in ordered]
    return {
        "ratio": compare(fuzz.ratio, a, b),
        "sorted_ratio": compare(fuzz.token_sort_ratio, a, b),
        "set_ratio": compare(fuzz.token_set_ratio, a, b),
        "head_ratio": compare(fuzz.ratio, *heads),
        "jaro_winkler": compare(JaroWinkler.similarity, a, b),
        "edits": compare(OSA.distance, a, b),
        "subsequence": compare(LCSseq.similarity, a, b) / shortest,
        "prefix": compare(Prefix.similarity, a, b) / shortest,
        "suffix": compare(Postfix.similarity, a, b) / shortest,
        "acronym": compare(fuzz.ratio, short, initials),
        "shortest": shortest,
        "length_ratio": shortest / np.maximum(lengths.max(axis=0), 1),
        "fewest_words": words.min(axis=0),
        "extra_words": words[0] - words[1],
        "asides": sum(np.array(head) != np.array(whole) for head, whole in zip(heads, (a, b), strict=True)),
        "marks_differ": np.array([(x.numbers != y.numbers) + 2 * (x.labels != y.labels) for x, y in ordered]),
        "slip": np.array([slip(*pair) for pair in ordered]),
    }


def _embedded(encoder: Encoder, cells: Sequence[Cell]) -> np.ndarray:
    vectors = encoder.embed([*_BACKGROUND, *(cell.text[:_LONGEST] for cell in cells)])
    vectors = vectors[len(_BACKGROUND) :] - vectors[: len(_BACKGROUND)].mean(axis=0)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def _column_features(left: np.ndarray, alike: np.ndarray, leads: np.ndarray, mutual: np.ndarray) -> dict:
    """How the two columns fit as a whole, which says how likely any value is to have a partner."""
    asking = len(np.unique(left)) + 4
    return {
        "column_likeness": (alike[leads].sum() + 2) / asking,
        "column_mutual": (mutual.sum() + 2) / asking,
    }


def find_candidates(
    left: Sequence[Cell], right: Sequence[Cell], taken: np.ndarray, encoder: Encoder | None
) -> Candidates | None:
    """The likeliest partners of each left value. `taken` marks the right values that already have one."""
    cells = [*left, *right]
    texts = [cell.folded[:_LONGEST] for cell in cells]
    first = len(left)
    asking = np.arange(first)
    grams, words = gram_vectors(texts), word_vectors(texts)
    pools = [first + np.arange(len(right))]
    if taken.any() and not taken.all():
        pools.append(first + np.flatnonzero(~taken))
    proposed = [_acronyms(cells, asking, first)]
    for pool in pools:
        at, found = nearest_sparse(grams[:first], grams[pool], _NEIGHBOURS)
        proposed.append((at, pool[found]))
    spaces: dict[str, sparse.csr_array | np.ndarray] = {
        "grams": grams,
        "words": words,
        "bigrams": gram_vectors(texts, 2),
    }
    place = np.arange(len(cells))
    if encoder is not None:
        if len(right) > _EMBED_ALL:
            pools = [np.unique(np.concatenate([found for _, found in proposed]))]
        embedded = np.concatenate([asking, pools[0]])
        place[embedded] = np.arange(len(embedded))
        spaces["meaning"] = meaning = _embedded(encoder, [cells[at] for at in embedded])
        for pool in filter(len, pools):
            at, found = nearest_dense(meaning[:first], meaning[place[pool]], _NEIGHBOURS)
            proposed.append((at, pool[found]))

    a, b = np.divmod(np.unique(np.concatenate([at * len(cells) + to for at, to in proposed])), len(cells))
    allowed = np.array([not conflict(cells[i], cells[j]) for i, j in zip(a, b, strict=True)], bool)
    if not allowed.any():
        return None
    a, b = a[allowed], b[allowed]

    def likeness(i: np.ndarray, j: np.ndarray) -> dict[str, np.ndarray]:
        each = {
            name: _dots(space, *((place[i], place[j]) if name == "meaning" else (i, j)))
            for name, space in spaces.items()
        }
        letters = (each["grams"] + each["words"] + each["bigrams"]) / 3
        return each | {"all": (letters + 2 * each["meaning"]) / 3 if encoder else letters}

    features = likeness(a, b)
    free = ~taken[b - first]
    for name, scores in list(features.items()):
        features[f"{name}_lead"] = scores - best_rival(a, scores)
        features[f"{name}_lead_back"] = scores - best_rival(b, scores)
    overall = features["all"]
    features["free_lead"] = overall - best_rival(a, np.where(free, overall, 0))
    features["taken"] = ~free
    order = np.lexsort((-overall - 0.1 * free, a))
    features["rank"] = rank = (np.arange(len(a)) - np.searchsorted(a[order], a[order]))[np.argsort(order)]
    # A right value with a close sibling of its own needs a closer match than one that stands alone.
    second = np.full(first, -1)
    second[a[rank == 1]] = b[rank == 1]
    top = np.zeros(first, np.int64)
    top[a[rank == 0]] = b[rank == 0]
    kept = rank < _KEPT
    kept[np.isin(a * len(cells) + b, proposed[0][0] * len(cells) + proposed[0][1]) & (rank < 12)] = True
    a, b, rank, free, overall = a[kept], b[kept], rank[kept], free[kept], overall[kept]
    features = {name: values[kept] for name, values in features.items()}
    sibling = np.where(rank == 0, second[a], top[a])
    near = likeness(b, np.where(sibling < 0, b, sibling))["all"]
    features["sibling_lead"] = overall - np.where(sibling < 0, 0, near)

    ours, theirs = [cells[at] for at in a], [cells[at] for at in b]
    features |= _coverage("grams", grams, a, b) | _coverage("words", words, a, b)
    features |= _spelling_features(ours, theirs)
    mutual = (rank == 0) & free & (features["all_lead_back"] > 0)
    whole = _column_features(a, overall, rank == 0, mutual) | {
        "column_taken": taken.sum() / (len(right) + 4),
        "column_settled": taken.sum() / (taken.sum() + first + 4),
        "column_room": np.log((len(right) - taken.sum() + 4) / (first + 4)),
    }
    features |= {name: np.full(len(a), value) for name, value in whole.items()}
    alike = np.array([look_alike(*pair) for pair in zip(ours, theirs, strict=True)])
    return Candidates(a, b - first, features, alike)
