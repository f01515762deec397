"""The nearest neighbours of values, by shared n-grams or by vectors, in bounded memory."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from datahub_joins.groupwise import sum_of_others

Pairs = tuple[np.ndarray, np.ndarray]
"""Row numbers of queries, and of a neighbour of each."""

_POSTINGS = 4_000
"""A query visits about this many targets, through its rarest n-grams, however many targets there are."""
_QUERY_BLOCK = 512
_SCORE_BLOCK = 4_000_000
_ROUNDS = 12


def _weighted(rows: np.ndarray, terms: np.ndarray, count: int) -> sparse.csr_array:
    vocabulary, columns = np.unique(terms, return_inverse=True)
    shape = (count, max(len(vocabulary), 1))
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
    frequency = np.bincount(matrix.indices, minlength=shape[1])
    # The added 20 keeps the weights of a handful of values like those of a long column.
    matrix.data = (1 + np.log((count + 20) / (frequency + 1)))[matrix.indices].astype(np.float32)
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def gram_vectors(texts: Sequence[str], size: int = 3) -> sparse.csr_array:
    """Unit TF-IDF vectors over character n-grams of up to three characters, a row a text."""
    points = np.frombuffer(f" {'  '.join(texts)} ".encode("utf-32-le"), np.uint32).astype(np.int64)
    owners = np.repeat(np.arange(len(texts)), [len(text) + 2 for text in texts])
    count = max(len(owners) - size + 1, 0)
    grams = sum((points[at : at + count] << (21 * at) for at in range(size)), np.zeros(count, np.int64))
    whole = owners[:count] == owners[size - 1 :]
    return _weighted(owners[:count][whole], grams[whole], len(texts))


def word_vectors(texts: Sequence[str]) -> sparse.csr_array:
    """Unit TF-IDF vectors over words."""
    words = [text.split() for text in texts]
    numbers: dict[str, int] = {}
    terms = np.array([numbers.setdefault(word, len(numbers)) for row in words for word in row], np.int64)
    return _weighted(np.repeat(np.arange(len(texts)), [len(row) for row in words]), terms, len(texts))


def _rarest(queries: sparse.csr_array, frequency: np.ndarray) -> sparse.csr_array:
    """The queries without their commonest terms."""
    rows = np.repeat(np.arange(queries.shape[0]), np.diff(queries.indptr))
    postings = frequency[queries.indices]
    order = np.lexsort((postings, rows))
    before = np.concatenate([[0], np.cumsum(postings[order])])
    kept = order[before[:-1] - before[queries.indptr[rows]] < _POSTINGS]
    return sparse.csr_array((queries.data[kept], (rows[kept], queries.indices[kept])), shape=queries.shape)


def nearest_sparse(queries: sparse.csr_array, targets: sparse.csr_array, k: int) -> Pairs:
    index = targets.T.tocsr()
    queries = _rarest(queries, np.diff(index.indptr))
    found = [np.empty(0, np.int64)]
    for start in range(0, queries.shape[0], _QUERY_BLOCK):
        scores = queries[start : start + _QUERY_BLOCK] @ index
        for begin, end in zip(scores.indptr[:-1].tolist(), scores.indptr[1:].tolist(), strict=True):
            best = scores.indices[begin:end]
            found.append(best[np.argpartition(scores.data[begin:end], -k)[-k:]] if end - begin > k else best)
    return np.repeat(np.arange(queries.shape[0]), [len(best) for best in found[1:]]), np.concatenate(found)


def nearest_dense(queries: np.ndarray, targets: np.ndarray, k: int) -> Pairs:
    k = min(k, len(targets))
    step = max(_SCORE_BLOCK // len(targets), 1)
    blocks = (queries[start : start + step] @ targets.T for start in range(0, len(queries), step))
    found = [np.argpartition(scores, -k, axis=1)[:, -k:].ravel() for scores in blocks]
    return np.repeat(np.arange(len(queries)), k), np.concatenate(found)


def one_to_one(a: np.ndarray, b: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Each pair's chance if no value can have two partners, by belief propagation (Williams and Lau, 2014)."""
    free = np.ones(len(a))
    for _ in range(_ROUNDS):
        free = 1 / (1 + sum_of_others(b, odds / (1 + sum_of_others(a, odds * free))))
    return odds * free / (1 + np.bincount(a, odds * free)[a])
