"""Find a composite key that other tables write in other words: translated, abbreviated or by an alias.

This is PolyJoin's search. Key vectors choose the tables and their columns, and cell vectors pair the rows.
"""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from datahub_joins.discover.index.key_vectors import key_text
from datahub_joins.encoder.protocol import Encoder, Vectors
from datahub_joins.search.alignment import Alignment, agreement, beyond_chance, row_step
from datahub_joins.search.index import SearchIndex
from datahub_joins.search.samples import LakeSamples, Query, TableSample

_MOST_CELLS = 3_000
"""The distinct cells that one search has embedded. It takes the nearest tables first."""
_KEPT_VECTORS = 50_000
_TEMPERATURE = 0.05
_NO_PARTNER = 0.4
"""The likeness at which a cell as likely has no partner, from 0 for unrelated cells to 1 for equal ones."""
_LEAST_PAIRED = 0.01
"""The share of the shorter sample's rows that must pair up."""


class _Pairing(NamedTuple):
    """A table's columns for those of the query's key."""

    table: TableSample
    columns: tuple[str, ...]


class MeaningAligner:
    """Keeps the vectors that it has fetched, for the next query."""

    def __init__(self, index: SearchIndex, samples: LakeSamples, encoder: Encoder) -> None:
        self._index, self._samples, self._encoder = index, samples, encoder
        self._vectors: dict[str, Vectors] = {}

    def align(self, query: Query, most: int, settled: Container[str]) -> dict[str, Alignment]:
        """By table, the keys whose rows mean the query's, of the `most` nearest tables that are not `settled`."""
        if len(self._vectors) > _KEPT_VECTORS:
            self._vectors.clear()
        names = query.key.columns
        wordy = [at for at, name in enumerate(names) if query.sample.is_wordy(name)]
        nearest = [table for table in self._nearest_tables(query, wordy, most) if table not in settled]
        tables = [each for each in self._samples.of(nearest).values() if not query.is_own(each.profile)]
        pairings = list(self._pairings(query, wordy, tables))
        cells = {cell for at in wordy for cell in query.sample.distinct(names[at])[0]} if pairings else set()
        afforded = []
        for pairing in pairings:
            new = {cell for at in wordy for cell in pairing.table.distinct(pairing.columns[at])[0]} - cells
            if len(cells) + len(new) <= _MOST_CELLS:
                cells |= new
                afforded.append(pairing)
        self._fetch(sorted(cells))
        found = {each.table.profile.name: self._pair_rows(query, wordy, each) for each in afforded}
        return {table: alignment for table, alignment in found.items() if alignment}

    def _fetch(self, texts: Sequence[str]) -> None:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._encoder.embed(new), strict=True))

    def _embed(self, texts: Sequence[str]) -> Vectors:
        self._fetch(texts)
        return np.array([self._vectors[text] for text in texts])

    def _nearest_tables(self, query: Query, wordy: list[int], most: int) -> list[str]:
        """The tables that have a key near the query's, and columns near its columns of words.

        Numbers, dates and codes are compared by their letters, so a table must share some with each such column.
        """
        index, width = self._index, len(query.key.columns)
        possible = np.ones(len(index.tables), bool)
        for at in set(range(width)) - set(wordy):
            possible &= np.bincount(index.table, query.shares[at], len(index.tables)) > 0
        if not possible.any():
            return []
        keys, tables = index.all_vectors
        if not keys.keys:
            return []
        whole = sorted(query.key.columns, key=lambda name: query.key.columns.index(name) not in wordy)
        asked = [whole, *([query.key.columns[at]] for at in query.name_positions)]
        cosines = self._embed([key_text(query.sample.cells, key) for key in asked]) @ keys.vectors.T
        best = np.full((len(index.tables), len(asked)), -np.inf)
        np.maximum.at(best, tables, cosines.T)
        scores = np.where(possible, best[:, 0] + best[:, 1:].mean(1), -np.inf)
        return [index.tables[at] for at in np.argsort(-scores, kind="stable")[:most] if scores[at] > -np.inf]

    def _pairings(self, query: Query, wordy: list[int], tables: list[TableSample]) -> Iterator[_Pairing]:
        """Columns of words pair up by their vectors, and all columns by the values that they share."""
        if not tables:
            return
        ours = self._embed([key_text(query.sample.cells, [query.key.columns[at]]) for at in wordy])
        self._fetch([text for table in tables for text in table.wordy_texts.values()])
        for table in tables:
            names, texts = list(table.cells), table.wordy_texts
            if len(texts) < len(wordy):
                continue
            shares = self._index.of_table(query.shares[: len(query.key.columns)], table.profile.name)
            fit = np.where(shares > 0, shares, -len(shares) * 2.0)
            places = np.ix_(wordy, [names.index(name) for name in texts])
            fit[wordy] = -len(shares) * 2.0
            fit[places] = shares[places] + ours @ self._embed(list(texts.values())).T
            rows, chosen = linear_sum_assignment(fit, maximize=True)
            if len(rows) == len(fit) and fit[rows, chosen].min() >= -1:
                yield _Pairing(table, tuple(names[at] for at in chosen))

    def _pair_rows(self, query: Query, wordy: list[int], pairing: _Pairing) -> Alignment | None:
        sample, table, chances = query.sample, pairing.table, []
        for at, (ours, theirs) in enumerate(zip(query.key.columns, pairing.columns, strict=True)):
            if at in wordy:
                (left, left_rows), (right, right_rows) = sample.distinct(ours), table.distinct(theirs)
                # The anchor finds the row. The other cells only have to be its likeliest ones.
                floor = _NO_PARTNER if at == query.anchor else 0
                same = _chances_of_same(self._embed(left), self._embed(right), floor)
                chances.append(np.pad(same, (0, 1))[left_rows[:: row_step(sample)]][:, right_rows])
            else:
                chances.append(agreement(sample, ours, table, theirs))
        first = chances.pop(query.anchor)
        # A column that the encoder cannot read should not hide what the others show.
        evidence = np.array([beyond_chance(first, other) for other in chances])
        paired = float(evidence.prod(axis=1).mean())
        if paired < _LEAST_PAIRED * min(first.shape):
            return None
        return Alignment(pairing.columns, paired / len(first), float(evidence[:, 1].mean()))


def _chances_of_same(left: Vectors, right: Vectors, floor: float) -> np.ndarray:
    """How likely each two cells mean one thing: a softmax over the rivals of both, and over having no partner."""
    cosines = left @ right.T
    usual = min(float(cosines.mean()), 0.99)
    odds = np.exp((np.minimum((cosines - usual) / (1 - usual), 1) - floor) / _TEMPERATURE)
    return odds / (1 + odds.sum(0) + odds.sum(1, keepdims=True) - odds)
