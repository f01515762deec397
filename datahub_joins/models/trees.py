"""LightGBM's trees, evaluated in NumPy, since LightGBM needs an OpenMP library that DataHub's executor lacks.

The method is QuickScorer (Lucchese and others, 2015). Number a tree's leaves from left to right, and give each a
bit. A split that sends a row to the right rules out the leaves on its left, and the row ends in the first leaf that
no split rules out. So a table can hold, for each range of each feature's values, the leaves of every tree that
remain, and a row's leaves come from the AND of one line of that table for each feature.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

_ZERO = float(np.float32(1e-35))
"""LightGBM takes any value of this size or less for zero."""
_MOST_LEAVES = 32
_BATCH_ROWS = 4096
_STEP_BYTES = 1 << 21
"""How much of the table is gathered at once. More would overflow the cache, and less would keep threads waiting."""

# The bits of a split's `decision_type`.
_CATEGORICAL, _MISSING_GOES_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


@dataclass(frozen=True)
class _Splits:
    """The splits of all the trees, as parallel arrays."""

    tree: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    kind: np.ndarray
    left_leaves: np.ndarray
    """A bit for each leaf under the split's left branch."""

    def go_right(self, which: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether each of these splits sends its value to the right."""
        kind, nan = self.kind[which], np.isnan(values)
        values = np.where(nan | (np.abs(values) <= _ZERO), 0, values)
        missing = np.where(kind & _NAN_IS_MISSING, nan, (kind & _ZERO_IS_MISSING > 0) & (values == 0))
        return np.where(missing, kind & _MISSING_GOES_LEFT == 0, values > self.threshold[which])


class Trees:
    def __init__(self, text: str) -> None:
        """`text` is in LightGBM's format. Raises ValueError for a kind of model that we do not train."""
        header, *trees = (
            dict(re.findall(r"^(\w+)=(.*)", part, re.MULTILINE))
            for part in text.partition("\nend of trees")[0].split("\nTree=")
        )
        if header["objective"] not in ("regression", "binary sigmoid:1"):
            raise ValueError("The objective is not supported.")
        self.features = header["feature_names"].split()
        self._gives_probability = header["objective"] != "regression"
        splits, self._leaf_values = _read(trees)
        self._used = np.unique(splits.feature)
        self._bounds = [_range_bounds(splits.threshold[splits.feature == feature]) for feature in self._used]
        sizes = np.array([len(bounds) for bounds in self._bounds], np.intp)
        self._first_lines = sizes.cumsum() - sizes
        self._table = self._remaining_leaves(splits, sizes)

    def _remaining_leaves(self, splits: _Splits, sizes: np.ndarray) -> np.ndarray:
        """A line for each range of each feature, and a column for each tree."""
        leaves = np.min_scalar_type(int(splits.left_leaves.max(initial=0)) << 1)
        table = np.full((sizes.sum(), len(self._leaf_values)), np.iinfo(leaves).max, leaves)
        for feature, bounds, first_line in zip(self._used, self._bounds, self._first_lines, strict=True):
            own = np.flatnonzero(splits.feature == feature)
            lines, which = np.nonzero(splits.go_right(own, bounds[:, None]))
            cells = (first_line + lines) * table.shape[1] + splits.tree[own[which]]
            np.bitwise_and.at(table.reshape(-1), cells, ~splits.left_leaves[own[which]].astype(leaves))
        return table

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """`rows` has a column for each of `features`."""
        if len(rows) <= _BATCH_ROWS:
            scores = self._scores(rows)
        else:
            batches = (rows[start : start + _BATCH_ROWS] for start in range(0, len(rows), _BATCH_ROWS))
            with ThreadPoolExecutor(pa.cpu_count()) as threads:
                scores = np.concatenate(list(threads.map(self._scores, batches)))
        return 1 / (1 + np.exp(-scores)) if self._gives_probability else scores

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        columns = rows.T[self._used].astype(np.float64)
        lines = np.empty(columns.shape, np.intp)
        for number, bounds in enumerate(self._bounds):
            lines[number] = bounds.searchsorted(columns[number])
        lines += self._first_lines[:, None]

        remaining = np.empty((len(rows), len(self._leaf_values)), self._table.dtype)
        step = _STEP_BYTES // (self._table[: len(lines)].nbytes + 1) + 1
        for start in range(0, len(rows), step):
            gathered = self._table.take(lines[:, start : start + step], axis=0)
            np.bitwise_and.reduce(gathered, axis=0, out=remaining[start : start + step])

        # `x & -x` keeps the lowest bit, and the exponent of that as a float is the bit's number.
        leaves = ((remaining & -remaining).astype(np.float32).view(np.int32) >> 23) - 127
        leaves += np.arange(0, self._leaf_values.size, _MOST_LEAVES, dtype=np.int32)
        # Unlike `sum`, `cumsum` adds the trees in order, and so rounds as LightGBM does.
        return self._leaf_values.take(leaves).cumsum(axis=1)[:, -1].copy()


def _range_bounds(thresholds: np.ndarray) -> np.ndarray:
    """The greatest value of each range that the splits treat alike. Zero and NaN are ranges of their own."""
    return np.unique([*thresholds, np.nextafter(-_ZERO, -1), _ZERO, np.inf, np.nan])


def _read(trees: list[dict[str, str]]) -> tuple[_Splits, np.ndarray]:
    """The splits, and the values of each tree's leaves from left to right."""

    def column(key: str, dtype: type) -> np.ndarray:
        return np.array(" ".join(tree[key] for tree in trees).split(), dtype)

    sizes, kinds = column("num_leaves", int), column("decision_type", int)
    if sizes.max() > _MOST_LEAVES or (kinds & _CATEGORICAL).any() or column("is_linear", int).any():
        raise ValueError("The trees are too large, categorical or linear.")
    leaf_values, left_leaves = np.zeros((len(trees), _MOST_LEAVES)), []
    for number, tree in enumerate(trees):
        order, masks = _walk(*([*map(int, tree[side].split())] for side in ("left_child", "right_child")))
        values = tree["leaf_value"].split()
        leaf_values[number, : len(order)] = [float(values[leaf]) for leaf in order]
        left_leaves += masks
    splits = _Splits(
        tree=np.repeat(np.arange(len(trees)), sizes - 1),
        feature=column("split_feature", int),
        threshold=column("threshold", float),
        kind=kinds,
        left_leaves=np.array(left_leaves, np.uint32),
    )
    return splits, leaf_values


def _walk(left: list[int], right: list[int]) -> tuple[list[int], list[int]]:
    """A tree's leaves from left to right, and each split's `left_leaves`. The child `~n` is leaf `n`."""
    order: list[int] = []
    left_leaves = [0] * len(left)

    def visit(node: int) -> None:
        if node < 0:
            order.append(~node)
            return
        first = len(order)
        visit(left[node])
        left_leaves[node] = (1 << len(order)) - (1 << first)
        visit(right[node])

    visit(0 if left else ~0)
    return order, left_leaves
