"""Summarise the tallies of many columns at once, so that a short column costs no call of its own."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from datahub_joins.profile.canonical import STYLES, canonical_values
from datahub_joins.profile.engine import hashes_of, project
from datahub_joins.profile.hash_counts import LONGEST_SKETCH
from datahub_joins.profile.long_columns import FREQUENT, commonness
from datahub_joins.profile.sketches import SHORT_SKETCH
from datahub_joins.profile.tally import Tallied
from datahub_joins.profile.text_bytes import TextBytes, among
from datahub_joins.records.profiles import Words

Figures = dict[str, np.ndarray]

_VALUES_AT_ONCE = 500_000
_MEASURE_SKETCH = 64
_TYPED_VALUES = 32
_LONGEST_WORD = 64
_SCALED = ("numbers", "integers", "dates", "padded")
_HALF = np.uint64(32)


class Histograms(NamedTuple):
    """An entry for each frequency in each column, in ascending order."""

    column: np.ndarray
    frequency: np.ndarray
    values: np.ndarray
    """How many of the column's values are that frequent."""


@dataclass(frozen=True)
class Summary:
    """Of the canonical values of some columns."""

    figures: Figures
    """A number for each column. One that takes a value to compute is NaN for a column that has none."""
    histograms: Histograms
    sketches: list[bytes]
    words: list[Words]
    typed_values: pa.Array
    """A few values of each column, to tell its types from."""
    typed_columns: np.ndarray
    """The column that each of those belongs to."""


class _Runs:
    """Splits an array that has the entries of one column after those of another."""

    def __init__(self, sizes: np.ndarray) -> None:
        self.sizes, self.ends = sizes, np.cumsum(sizes)
        self.starts = self.ends - sizes
        self.column = np.repeat(np.arange(len(sizes)), sizes)

    def reduce(self, how: np.ufunc, entries: np.ndarray, empty: float = np.nan) -> np.ndarray:
        reduced = how.reduceat(entries, self.starts[self.sizes > 0])
        whole = np.full(len(self.sizes), empty, np.result_type(reduced, empty))
        whole[self.sizes > 0] = reduced
        return whole

    def sum(self, entries: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, entries, 0)

    def mean(self, entries: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, entries) / np.maximum(self.sizes, 1)

    def order(self, keys: np.ndarray) -> np.ndarray:
        """The order that sorts each column's entries."""
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return np.concatenate([keys[start:end].argsort() for start, end in bounds]) + self.starts[self.column]

    def changes(self, keys: np.ndarray) -> np.ndarray:
        """The places where a column starts or the key changes."""
        new = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=new[1:])
        new[self.starts[self.sizes > 0]] = True
        return np.flatnonzero(new)

    def keeping(self, places: np.ndarray) -> "_Runs":
        """Those of the entries at these ascending places."""
        return _Runs(np.diff(np.searchsorted(places, self.ends), prepend=0))


def summaries(tallies: Sequence[Tallied]) -> Iterator[Summary]:
    """Each is of the next few columns, so that memory stays bounded."""
    passed = itertools.accumulate(len(tallied.texts) for tallied in tallies)
    for _, group in itertools.groupby(tallies, lambda _: next(passed) // _VALUES_AT_ONCE):
        yield _summary(list(group))


def _summary(tallies: Sequence[Tallied]) -> Summary:
    runs = _Runs(np.array([len(tallied.texts) for tallied in tallies]))
    texts = pa.chunked_array([tallied.texts for tallied in tallies], pa.string())
    styles = np.array([STYLES.index(tallied.style) for tallied in tallies], np.int8)[runs.column]
    values, steps = canonical_values(texts.cast(pa.large_string()).combine_chunks(), styles)
    figures = {"steps": runs.reduce(np.bitwise_or, steps, 0)}
    runs, values, hashes, counts = _distinct(runs, values, np.concatenate([each.counts for each in tallies]))
    figures |= _value_figures(runs, values, counts)

    by_count = runs.order(commonness(counts, hashes))
    changes = runs.changes(ascending := counts[by_count])
    histograms = Histograms(runs.column[changes], ascending[changes], np.diff(changes, append=len(counts)))
    histograms = _with_totals(figures, histograms, tallies)

    hashes = (hashes >> _HALF).astype(np.uint32)
    lowest = (
        (tallied.totals.lowest >> _HALF).astype(np.uint32) if tallied.totals else hashes[start:end]
        for tallied, start, end in zip(tallies, runs.starts.tolist(), runs.ends.tolist(), strict=True)
    )
    sketches = [own[:size].tobytes() for own, size in zip(lowest, _sketch_sizes(figures), strict=True)]
    typed_share = np.minimum(_TYPED_VALUES / np.maximum(figures["cardinality"], 1), 1)
    typed = np.flatnonzero(hashes <= (typed_share * (2**32 - 1)).astype(np.uint32)[runs.column])
    words = _words(runs, values, by_count)
    return Summary(figures, histograms, sketches, words, values.take(typed), runs.column[typed])


def _distinct(
    runs: _Runs, values: pa.Array, counts: np.ndarray
) -> tuple[_Runs, pa.Array, np.ndarray, np.ndarray]:
    """Each column's values but null, each once, with their hashes in ascending order and their counts."""
    hashes = hashes_of(values)
    order = runs.order(hashes)
    firsts = runs.changes(hashes[order])
    counts = np.add.reduceat(counts[order], firsts)
    filled = values.is_valid().to_numpy(zero_copy_only=False)[order[firsts]]
    kept = order[firsts[filled]]
    return runs.keeping(firsts[filled]), values.take(kept), hashes[kept], counts[filled]


def _value_figures(runs: _Runs, values: pa.Array, counts: np.ndarray) -> Figures:
    text = TextBytes(values)
    # In UTF-8, the bytes that continue a character start with the bits 10.
    characters = text.lengths - text.count(text.content >> 6 == 2)
    words = text.count(text.content == ord(" ")) + 1
    average_words = runs.mean(words)
    date, number, whole = _readings(values, text, characters)
    is_whole = ~np.isnan(whole)
    # A sum of doubles would lose the last digits of long ids.
    summed = (whole >= -(2**63)) & (whole < 2**63)
    total, terms = runs.sum(np.where(summed, whole, 0).astype(np.longdouble)), runs.sum(summed)
    low = runs.reduce(np.fmin, whole)
    return {
        "cardinality": runs.sizes.copy(),
        "filled": runs.sum(counts),
        "shortest": runs.reduce(np.minimum, characters),
        "longest": runs.reduce(np.maximum, characters),
        "average_length": runs.mean(characters),
        "min_words": runs.reduce(np.minimum, words),
        "max_words": runs.reduce(np.maximum, words),
        "average_words": average_words,
        "sd_words": np.sqrt(runs.mean((words - average_words[runs.column]) ** 2)),
        "words": runs.reduce(np.add, words * counts),
        "numbers": runs.sum(number),
        "integers": runs.sum(is_whole),
        "dates": runs.sum(date),
        "padded": runs.sum(is_whole & (text.at(0) == ord("0")) & (characters > 1)),
        "low": low,
        "high": runs.reduce(np.fmax, whole),
        "mean": np.where(terms > 0, (total / np.maximum(terms, 1)).astype(np.float64), low),
    }


def _readings(values: pa.Array, text: TextBytes, characters: np.ndarray) -> tuple[np.ndarray, ...]:
    """Whether each value is a date, whether it is a number, and the whole number that it is, or NaN."""
    numeric = text.at(0) <= ord("9")
    date = numeric & (characters >= 10) & (text.at(4) == ord("-")) & (text.at(7) == ord("-"))
    # DuckDB would also read `-inf`, `-nan` and `1_000`.
    numeric &= ~date & ~among(text.at(-1), b"fn") & (text.count(text.content == ord("_")) == 0)
    numbers = np.full(len(values), np.nan)
    cast = project(pa.table({"value": values.filter(numeric)}), "TRY_CAST(value AS DOUBLE)")
    numbers[numeric] = cast[0].to_numpy()
    whole, integral = np.full(len(values), np.nan), np.flatnonzero(numbers == np.floor(numbers))
    written = TextBytes(values.take(integral))
    integral = integral[written.count(among(written.content, b".e")) == 0]
    whole[integral] = numbers[integral]
    return date, ~np.isnan(numbers), whole


def _with_totals(figures: Figures, histograms: Histograms, tallies: Sequence[Tallied]) -> Histograms:
    """Where only some values were summarised, put in the column's exact counts, and scale the others up."""
    long = {at: tallied.totals for at, tallied in enumerate(tallies) if tallied.totals}
    parts = [np.array(histograms)[:, ~np.isin(histograms.column, list(long))]]
    for at, totals in long.items():
        frequency, values = np.array(sorted(totals.frequencies.items())).T
        parts.append(np.array([np.full(len(values), at), frequency, values]))
        for name in _SCALED:
            figures[name][at] = round(figures[name][at] * values.sum() / figures["cardinality"][at])
        figures["cardinality"][at], figures["filled"][at] = values.sum(), frequency @ values
        figures["words"][at] = figures["average_words"][at] * figures["filled"][at]
        figures["steps"][at] |= tallies[at].steps
    entries = np.concatenate(parts, axis=1)
    return Histograms(*entries[:, np.argsort(entries[0], kind="stable")])


def _sketch_sizes(figures: Figures) -> np.ndarray:
    distinct = figures["cardinality"]
    # A small child shares nothing with a short sketch of a large parent, so columns that may be parents keep more.
    may_be_parent = (distinct >= 0.9 * figures["filled"]) & (figures["average_length"] <= 64)
    is_measure = figures["numbers"] - figures["integers"] > distinct / 2
    return np.select([is_measure, may_be_parent], [_MEASURE_SKETCH, LONGEST_SKETCH], SHORT_SKETCH)


def _words(runs: _Runs, values: pa.Array, by_count: np.ndarray) -> list[Words]:
    def shortened(texts: pa.Array | pa.ChunkedArray) -> list[str]:
        return [text[:_LONGEST_WORD] for text in texts.to_numpy(zero_copy_only=False)]

    top = _Runs(np.minimum(runs.sizes, FREQUENT))
    ranks = np.arange(len(top.column)) - top.starts[top.column]
    frequent = shortened(values.take(by_count[runs.ends[top.column] - 1 - ranks]))
    grouped = pa.table({"column": runs.column, "value": values}).group_by("column", use_threads=False)
    ends = grouped.aggregate([("value", "min_max")]).flatten()
    words = [Words("", "", ())] * len(runs.sizes)
    starts = [*top.starts.tolist(), len(frequent)]
    for at, first, last in zip(ends[0].to_numpy().tolist(), *map(shortened, ends.columns[1:]), strict=True):
        words[at] = Words(first, last, tuple(frequent[starts[at] : starts[at + 1]]))
    return words
