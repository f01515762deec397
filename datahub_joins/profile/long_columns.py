"""Hash the canonical values of a long column, and choose the few whose texts describe it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.canonical import (
    BITS,
    STYLES,
    canonical_query,
    may_be_rewritten,
    raw_columns,
)
from datahub_joins.profile.engine import project
from datahub_joins.profile.integer_views import fits_a_word
from datahub_joins.records.profiles import Style

FREQUENT = 10
_EVEN_SAMPLE = 4096
_MISSING = BITS["null-words"] | BITS["null-words-but-na"]
_WHOLE_NUMBER = "coalesce(CASE WHEN value < ':' THEN TRY_CAST(value AS BIGINT) END::DOUBLE, 'NaN')"


def digested(values: pa.Array, texts: pa.Array, counts: np.ndarray, style: Style) -> tuple[pa.Table, int]:
    """A row for each value that is no word for null, and the steps that made the values canonical.

    A row has `raw`, its canonical hash `h`, its count `n`, and a `number` that places it in the column's range.
    """
    typed, steps = fits_a_word(values.type), np.zeros(len(texts), np.int32)
    if pa.types.is_integer(values.type) and style == "plain":
        found = [project(pa.table({"value": texts}), "hash(value)")[0].to_numpy()]
    else:
        figures = "hash(value)" if typed else f"hash(value), {_WHOLE_NUMBER}"
        columns = raw_columns(texts)
        folded = pa.table({"value": columns["ascii_folded"]})
        found = [
            np.require(column.to_numpy(), requirements="W") for column in project(folded, figures).columns
        ]
        steps[pc.indices_nonzero(pc.not_equal(folded["value"], texts))] = BITS["lower"]
        if len(at := may_be_rewritten(columns, np.full(len(texts), STYLES.index(style)))):
            rest = pa.table(columns).take(at).append_column("style", pa.repeat(STYLES.index(style), len(at)))
            answers = project(rest, f"{figures}, steps", f"({canonical_query('projected', [style])})")
            for array, answer in zip([*found, steps], answers.columns, strict=True):
                array[at] = answer.to_numpy()
    numbers = _numbers(values) if typed else found[1]
    rows = pa.table({"raw": texts, "h": found[0], "n": counts, "number": numbers})
    taken = int(np.bitwise_or.reduce(steps))
    return rows.filter(steps & _MISSING == 0) if taken & _MISSING else rows, taken


def _numbers(values: pa.Array) -> np.ndarray:
    if pa.types.is_temporal(values.type):
        return np.zeros(len(values))
    return values.cast(pa.float64(), safe=False).to_numpy()


def representative(rows: pa.Table, ascending: np.ndarray) -> pa.Table:
    """In the order of their hashes: an even sample of the values, the commonest, the shortest, and a range's ends.

    `ascending` has the rows' distinct hashes.
    """
    if len(ascending) == 0:
        return rows
    hashes, counts, numbers = (rows[name].to_numpy() for name in ("h", "n", "number"))
    # As in the summary, the higher hash wins a tie.
    common = np.flatnonzero((counts > 1) | (hashes >= ascending[-FREQUENT:][0]))
    commonness = counts[common].astype(np.uint64) << np.uint64(32) | hashes[common] >> np.uint64(32)
    at = np.concatenate(
        [
            common[commonness >= np.partition(commonness, -min(FREQUENT, len(common)))[-FREQUENT:][0]],
            np.flatnonzero(hashes <= ascending[:_EVEN_SAMPLE][-1]),
            [pc.binary_length(rows["raw"]).to_numpy().argmin()],
            *(np.flatnonzero(numbers == end.reduce(numbers))[:1] for end in (np.fmin, np.fmax)),
        ]
    )
    return rows.take(at[np.unique(hashes[at], return_index=True)[1]])
