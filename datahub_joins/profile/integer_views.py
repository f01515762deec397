"""Numbers and times as machine words, which compare and sort far faster than their text."""

import numpy as np
import pyarrow as pa


def fits_a_word(kind: pa.DataType) -> bool:
    if pa.types.is_decimal(kind):
        return kind.precision <= 18
    return pa.types.is_integer(kind) or pa.types.is_temporal(kind) or pa.types.is_floating(kind)


def as_words(cells: pa.Array) -> pa.Array:
    narrow = _narrow(cells.type)
    return cells.cast(narrow, safe=False).view(f"int{narrow.bit_width}")


def from_words(words: np.ndarray, kind: pa.DataType) -> pa.Array:
    return pa.array(words).view(_narrow(kind)).cast(kind, safe=False)


def _narrow(kind: pa.DataType) -> pa.DataType:
    return pa.decimal64(kind.precision, kind.scale) if pa.types.is_decimal(kind) else kind
