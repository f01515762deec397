"""One column's values, counted batch by batch.

A column of few values is handed on whole. One of many is still counted exactly, but by the hashes of its canonical
values, and only some of its texts are handed on: enough to tell their lengths, types and range.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.hash_counts import HashCounts, Totals, counted
from datahub_joins.profile.integer_views import as_words, fits_a_word, from_words
from datahub_joins.profile.long_columns import digested, representative
from datahub_joins.profile.styles import style_of
from datahub_joins.records.profiles import Style
from datahub_joins.sources.arrow_text import as_text

_FEW = 32_768
_LONG = 8192
_TEXTS_AT_ONCE = 400_000


@dataclass(frozen=True)
class Tallied:
    style: Style
    texts: pa.Array
    """A text may come more than once."""
    counts: np.ndarray
    totals: Totals | None = None
    """Of the whole column, if `texts` are only some of its values."""
    steps: int = 0


class Tally:
    def __init__(self, scratch: Path, name: str) -> None:
        self.held_bytes = 0
        self.doubt: str | None = None
        """What is ambiguous about the column's spelling."""
        self._scratch, self._name = scratch, name
        self._style: Style | None = None
        self._type = pa.string()
        self._pending: list[tuple[pa.Array, np.ndarray | None]] = []
        self._repeats = True
        """Whether values repeat enough within a batch to be worth counting there."""
        self._hashes: HashCounts | None = None
        self._kept: pa.Table | None = None
        self._steps = 0

    def add(self, cells: pa.Array) -> None:
        cells = cells.drop_null() if cells.null_count else cells
        if len(cells) == 0:
            return
        if fits_a_word(cells.type):
            self._type, cells = cells.type, as_words(cells)
        if self._repeats and pa.types.is_string(cells.type) and len(cells) > 4 * _LONG:
            self._repeats = len(pc.unique(cells[:_LONG])) < 0.95 * _LONG
        values, counts = cells, None
        if self._repeats or pa.types.is_dictionary(cells.type):
            values, counts = _value_counts(cells)
            self._repeats = len(cells) < _LONG or 2 * len(values) < len(cells)
        self._pending.append((values, counts))
        self.held_bytes += values.get_total_buffer_size() + (0 if counts is None else counts.nbytes)
        # Words wait, since they are cheaper to merge before they become text.
        if not pa.types.is_integer(values.type) and sum(len(v) for v, _ in self._pending) > _TEXTS_AT_ONCE:
            self.digest()

    def digest(self) -> None:
        """Free the memory of the values that were added so far."""
        if self._pending:
            self._digest(*self._take_pending(), last=False)

    def finish(self) -> Tallied | None:
        """None for a column without a cell."""
        if self._pending:
            values, counts = self._take_pending()
            if self._hashes is None and len(values) <= _FEW:
                texts = as_text(values)
                return Tallied(self._style_of(texts), texts, counts)
            self._digest(values, counts, last=True)
        if self._hashes is None or self._kept is None:
            return None
        totals, texts = self._hashes.totals(self._kept["h"].to_numpy()), self._kept["raw"].combine_chunks()
        self._hashes = self._kept = None
        if len(texts) == 0:  # Nothing but words for null.
            return Tallied(self._style_of(texts), pa.array([""]), np.ones(1, np.int64))
        return Tallied(self._style_of(texts), texts, totals.asked, totals, self._steps)

    def _take_pending(self) -> tuple[pa.Array, np.ndarray]:
        pending, self._pending, self.held_bytes = self._pending, [], 0
        (values, counts), *more = pending
        if pa.types.is_integer(values.type):
            words = values.to_numpy()
            if more or counts is None:
                words, counts = _merged_words(pending)
            return from_words(words, self._type), counts
        if not more and counts is not None:
            return values, counts
        values = pa.concat_arrays([v for v, _ in pending])
        counts = np.concatenate([np.ones(len(v), np.int64) if n is None else n for v, n in pending])
        if not self._repeats:
            return values, counts
        encoded = pc.dictionary_encode(values)
        return encoded.dictionary, np.bincount(encoded.indices.to_numpy(), counts).astype(np.int64)

    def _style_of(self, texts: pa.Array) -> Style:
        if self._style is None:
            self._style, self.doubt = style_of(texts, self._name, typed=fits_a_word(self._type))
            if self._type == pa.float32() and pc.max(pc.abs(texts.cast(self._type))).as_py() > 2**24:
                self._style = "rounded"
        return self._style

    def _digest(self, values: pa.Array, counts: np.ndarray, *, last: bool) -> None:
        texts = as_text(values)
        rows, steps = digested(values, texts, counts, self._style_of(texts))
        self._steps |= steps
        run = counted(rows["h"].to_numpy(), rows["n"].to_numpy())
        self._repeats = 2 * len(run[0]) < counts.sum()
        self._hashes = self._hashes or HashCounts(self._scratch)
        self._hashes.add(run, last=last)
        rows = representative(rows, run[0])
        if self._kept is not None:
            rows = pa.concat_tables([self._kept, rows])
            rows = representative(rows, counted(rows["h"].to_numpy())[0])
        self._kept = rows


def _value_counts(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    if pa.types.is_dictionary(cells.type):
        codes, counts = counted(cells.indices.to_numpy())
        return cells.dictionary.take(codes), counts
    if pa.types.is_integer(cells.type):
        words, counts = counted(cells.to_numpy())
        return pa.array(words), counts
    values, frequencies = pc.value_counts(cells).flatten()
    return values, frequencies.to_numpy()


def _merged_words(pending: list[tuple[pa.Array, np.ndarray | None]]) -> tuple[np.ndarray, np.ndarray]:
    if all(counts is not None for _, counts in pending):
        return counted(*(np.concatenate(arrays) for arrays in zip(*pending, strict=True)))
    words = np.concatenate([v.to_numpy() if n is None else np.repeat(v.to_numpy(), n) for v, n in pending])
    pending.clear()
    return counted(words)
