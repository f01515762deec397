"""Count hashes exactly in bounded memory: sorted runs go to disk, and are merged one range at a time."""

import itertools
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datahub_joins.profile.engine import NoRoom

Counts = tuple[np.ndarray, np.ndarray]
"""Distinct keys in ascending order, and how often each occurs."""

_ENTRIES_A_PASS = 2_000_000
LONGEST_SKETCH = 32_768


def counted(keys: np.ndarray, weights: np.ndarray | None = None) -> Counts:
    if keys.dtype.kind == "i" and len(keys) and int(keys.max()) - (low := int(keys.min())) < len(keys):
        # Integers that lie this close together need no sorting.
        counts = np.bincount(np.subtract(keys, low, dtype=np.int64), weights)
        found = np.flatnonzero(counts)
        return (found + low).astype(keys.dtype), counts[found].astype(np.int64, copy=False)
    # NumPy sorts values several times as fast as it sorts their positions.
    if weights is None or (total := weights.sum()) <= 4 * len(keys):
        keys = np.sort(keys if weights is None or total == len(keys) else np.repeat(keys, weights))
        weights = None
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
    new = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=new[1:-1])
    if weights is None and new.all():
        return keys, np.ones(len(keys), np.int64)
    edges = np.flatnonzero(new)
    return keys[edges[:-1]], np.diff(edges) if weights is None else np.add.reduceat(weights, edges[:-1])


def hash_ranges(entries: int, a_pass: int) -> list[tuple[int, int]]:
    """Ranges of 64-bit hashes, ends included, that split the entries into passes of that size or less."""
    passes = entries // a_pass + 1
    return [(i * 2**64 // passes, (i + 1) * 2**64 // passes - 1) for i in range(passes)]


@dataclass(frozen=True)
class Totals:
    frequencies: Counter[int]
    """For each frequency, the number of hashes that have it."""
    lowest: np.ndarray
    asked: np.ndarray
    """The counts of the hashes that were asked for."""


class HashCounts:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._files: list[tuple[Path, Path]] = []
        self._latest: Counts = np.zeros(0, np.uint64), np.zeros(0, np.int64)
        self._entries = 0

    def add(self, run: Counts, *, last: bool) -> None:
        self._entries += len(run[0])
        if last:
            self._latest = run
            return
        hashes, counts = (self._scratch / f"{uuid.uuid4().hex}.npy" for _ in range(2))
        try:
            np.save(hashes, run[0])
            np.save(counts, run[1].astype(np.min_scalar_type(run[1].max(initial=0))))
        except OSError as error:
            raise NoRoom from error
        self._files.append((hashes, counts))

    def _ranges(self) -> Iterator[Counts]:
        if not self._files:
            yield self._latest
            return
        for bounds in hash_ranges(self._entries, _ENTRIES_A_PASS):
            low, high = map(np.uint64, bounds)
            # Mapped anew for each pass, or the pages that were read would stay resident.
            runs = ((np.load(h, mmap_mode="r"), np.load(n, mmap_mode="r")) for h, n in self._files)
            parts = [
                (np.array(hashes[part]), counts[part].astype(np.int64))
                for hashes, counts in itertools.chain(runs, [self._latest])
                for part in [slice(np.searchsorted(hashes, low), np.searchsorted(hashes, high, "right"))]
            ]
            yield counted(*map(np.concatenate, zip(*parts, strict=True)))

    def totals(self, asked: np.ndarray) -> Totals:
        """`asked` holds hashes that were added, in ascending order. The runs are gone afterwards."""
        frequencies: Counter[int] = Counter()
        lowest, answers = np.zeros(0, np.uint64), [np.zeros(0, np.int64)]
        for hashes, counts in self._ranges():
            if len(hashes):
                frequencies.update(dict(zip(*(array.tolist() for array in counted(counts)), strict=True)))
                lowest = np.append(lowest, hashes[: LONGEST_SKETCH - len(lowest)])
                answers.append(
                    counts[np.searchsorted(hashes, asked[(hashes[0] <= asked) & (asked <= hashes[-1])])]
                )
        for path in itertools.chain(*self._files):
            path.unlink()
        return Totals(frequencies, lowest, np.concatenate(answers))
