"""Hash the canonical values of a long column, and choose the few whose texts describe it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.canonical import STYLES, canonical_values
from datahub_joins.profile.engine import hashes_of, project
from datahub_joins.profile.integer_views import fits_a_word
from datahub_joins.profile.text_bytes import TextBytes
from datahub_joins.records.profiles import Style

FREQUENT = 10
_EVEN_SAMPLE = 4096
_HASHED_AT_ONCE = 1 << 19
"""Larger arrays get fresh memory from the system each time, which costs more than the work on them."""


def digested(values: pa.Array, texts: pa.Array, counts: np.ndarray, style: Style) -> tuple[pa.Table, int]:
    """A row for each value that is no word for null, and the steps that made the values canonical.

    A row has `raw`, its canonical hash `h`, its count `n`, and a `number` that places it in the column's range.
    """
    hashes, numbers = np.empty(len(texts), np.uint64), np.empty(len(texts))
    filled, taken = np.ones(len(texts), bool), 0
    for start in range(0, len(texts), _HASHED_AT_ONCE):
        part = slice(start, start + _HASHED_AT_ONCE)
        canonical = texts[part]
        if not (pa.types.is_integer(values.type) and style == "plain"):
            styles = np.full(len(canonical), STYLES.index(style), np.int8)
            canonical, steps = canonical_values(canonical, styles)
            taken |= int(np.bitwise_or.reduce(steps))
            filled[part] = canonical.is_valid()
        hashes[part] = hashes_of(canonical)
        numbers[part] = _numbers(values[part]) if fits_a_word(values.type) else _whole_numbers(canonical)
    rows = pa.table({"raw": texts, "h": hashes, "n": counts, "number": numbers})
    return rows if filled.all() else rows.filter(filled), taken


def _whole_numbers(texts: pa.Array) -> np.ndarray:
    numbers, text = np.full(len(texts), np.nan), TextBytes(texts)
    if len(at := np.flatnonzero((text.at(0) <= ord("9")) & (text.at(-1) <= ord("9")))):
        found = project(pa.table({"value": texts.take(at)}), "TRY_CAST(value AS BIGINT)::DOUBLE")
        numbers[at] = found[0].to_numpy()
    return numbers


def _numbers(values: pa.Array) -> np.ndarray:
    if pa.types.is_temporal(values.type):
        return np.zeros(len(values))
    return values.cast(pa.float64(), safe=False).to_numpy()


def commonness(counts: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """A key that sorts values by their counts. The higher hash wins a tie."""
    return np.minimum(counts, 2**32 - 1).astype(np.uint64) << np.uint64(32) | hashes >> np.uint64(32)


def representative(rows: pa.Table, ascending: np.ndarray) -> pa.Table:
    """In the order of their hashes: an even sample of the values, the commonest, the shortest, and a range's ends.

    `ascending` has the rows' distinct hashes.
    """
    if len(ascending) == 0:
        return rows
    hashes, counts, numbers = (rows[name].to_numpy() for name in ("h", "n", "number"))
    common = np.flatnonzero((counts > 1) | (hashes >= ascending[-FREQUENT:][0]))
    ranks = commonness(counts[common], hashes[common])
    at = np.concatenate(
        [
            common[ranks >= np.partition(ranks, -min(FREQUENT, len(common)))[-FREQUENT:][0]],
            np.flatnonzero(hashes <= ascending[:_EVEN_SAMPLE][-1]),
            [pc.binary_length(rows["raw"]).to_numpy().argmin()],
            *(np.flatnonzero(numbers == end.reduce(numbers))[:1] for end in (np.fmin, np.fmax)),
        ]
    )
    return rows.take(at[np.unique(hashes[at], return_index=True)[1]])
