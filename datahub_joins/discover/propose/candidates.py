"""Pairs of keys that might join, as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from datahub_joins.profile.cell_hashes import mix
from datahub_joins.profile.unique_keys import WIDEST_KEY


@dataclass(frozen=True)
class Candidates:
    left: np.ndarray
    """A row of column numbers for each pair, filled up with -1."""
    right: np.ndarray

    @classmethod
    def single(cls, left: np.ndarray, right: np.ndarray) -> "Candidates":
        filling = np.full((len(left), WIDEST_KEY - 1), -1)
        return cls(np.column_stack([left, filling]), np.column_stack([right, filling]))

    @classmethod
    def of(cls, pairs: Iterable[tuple[Sequence[int], Sequence[int]]]) -> "Candidates":
        rows = [[[*key, *[-1] * (WIDEST_KEY - len(key))] for key in pair] for pair in pairs]
        both = np.array(rows, np.int64).reshape(-1, 2, WIDEST_KEY)
        return cls(both[:, 0], both[:, 1])

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> "Candidates":
        return cls(
            np.concatenate([part.left for part in parts]), np.concatenate([part.right for part in parts])
        )

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        return Candidates(self.left[which], self.right[which])

    def __add__(self, other: "Candidates") -> "Candidates":
        return Candidates.joined([self, other])

    @property
    def arity(self) -> np.ndarray:
        return (self.left >= 0).sum(axis=1)

    def members(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The left and right columns of all the pairs in turn, and where each pair starts among them."""
        arity = self.arity
        return self.left[self.left >= 0], self.right[self.right >= 0], np.cumsum(arity) - arity

    def key_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """A number for each left key and each right key, equal for equal sets of columns."""
        keys = np.sort(np.concatenate([self.left, self.right]), axis=1).astype(np.uint64)
        numbers = np.unique(mix(list(keys.T)), return_inverse=True)[1]
        return numbers[: len(self)], numbers[len(self) :]

    def pairs(self) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """A key that is in many pairs is one tuple in all of them."""
        both = np.ascontiguousarray(np.concatenate([self.left, self.right]))
        rows = both.view(f"V{both.itemsize * WIDEST_KEY}").ravel()
        _, first, again = np.unique(rows, return_index=True, return_inverse=True)
        keys = np.fromiter((tuple(at for at in row if at >= 0) for row in both[first].tolist()), object)[
            again
        ]
        return list(zip(keys[: len(self)], keys[len(self) :], strict=True))
