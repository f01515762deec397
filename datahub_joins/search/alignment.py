"""Which columns of another table hold a query's key, judged by whole rows of the two samples."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from datahub_joins.search.samples import Query, TableSample

_OPTIONS = 3
_FEW_ROWS = 15
_CHOICES = 24
_SHORTEST_TYPO = 4
_QUERY_ROWS = 100
_PRIOR_ROWS = 0.2
_SOME_CREDIT = 0.1
_NUMBERS = ("integer", "decimal")


class Alignment(NamedTuple):
    columns: tuple[str, ...]
    credit: float
    """From 0 to 1: how far the query's rows agree with some row, in two cells or more, beyond chance.

    It allows a typo anywhere, in codes too, so it may order a search and never counts as a match.
    """
    belief: float
    """From 0 to 1: how surely the rows that agree do so by more than chance."""


def row_step(query: TableSample) -> int:
    """A long query is compared by every so many rows."""
    return len(query.raw) // _QUERY_ROWS + 1


def beyond_chance(anchor: np.ndarray, rest: np.ndarray) -> tuple[float, float]:
    """How many of the query's rows agree with some row in both respects, and Cohen's kappa for that.

    Of the rows that find their `anchor` cell, some would agree in the `rest` of the key even if that were shuffled.
    Where all would, as in a table of every country and year, nothing speaks against the join, and kappa is 1.
    """
    partners = anchor.sum(axis=1)
    found = np.minimum(partners, 1)
    paired = float(np.minimum((anchor * rest).sum(axis=1), 1).sum())
    by_chance = float(found @ (1 - (1 - rest.mean(axis=1)) ** np.maximum(partners, 1)))
    return paired, (max(paired - by_chance, 0) + _PRIOR_ROWS) / (found.sum() - by_chance + _PRIOR_ROWS)


def _equal(ours: Sequence[str | None], theirs: Sequence[str | None], *, typos: bool) -> np.ndarray:
    a, b = [cell or "" for cell in ours], [cell or "\0\0" for cell in theirs]
    edits = process.cdist(a, b, scorer=OSA.distance, score_cutoff=1, dtype=np.uint8)
    return edits <= np.array([typos and len(cell) >= _SHORTEST_TYPO for cell in a])[:, None]


def agreement(query: TableSample, ours: str, table: TableSample, theirs: str) -> np.ndarray:
    """For each pair of sample rows, whether the two cells are equal or, unless numbers, a typo apart."""
    rows = slice(None, None, row_step(query))
    typos = query.profile.column(ours).kind not in _NUMBERS
    agree = _equal(query.written[ours][rows], table.written[theirs], typos=typos)
    if query.written[ours] is not query.cells[ours] or table.written[theirs] is not table.cells[theirs]:
        agree |= _equal(query.cells[ours][rows], table.cells[theirs], typos=False)
    return agree


def _credits(agreements: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Each query row's credit. The key's columns come first and have weights; the others only confirm a row."""
    cells, width = np.array(agreements), len(weights)
    rows = cells.shape[2]
    rarity = np.log(np.maximum(cells.mean(axis=2), 1 / rows))
    by_chance = rows * np.exp(np.einsum("cqr,cq->qr", cells, rarity))
    agreeing = np.average(cells[:width], axis=0, weights=weights)
    credit = (cells.sum(axis=0) >= 2) * agreeing / (1 + by_chance) ** 3
    return credit.max(axis=1)


def align(query: Query, table: TableSample, shares: np.ndarray) -> Alignment | None:
    """`shares` has a row for each column of the query: the share of its values in each of the table's."""
    sample, width = query.sample, len(query.key.columns)
    ours, theirs = list(sample.cells), list(table.cells)
    likeness = process.cdist(ours, theirs, scorer=fuzz.ratio, processor=str.lower) / 100
    fit = shares * (1 + 0.2 * likeness)
    # Among a few rows, the right column may share no value at all.
    few_rows = min(sample.profile.rows, table.profile.rows) <= _FEW_ROWS
    options = []
    for row, named in zip(fit[:width], likeness, strict=False):
        best = [at for at in np.argsort(-row)[:_OPTIONS].tolist() if row[at] > 0.3 * row.max()]
        namesake = int(named.argmax())
        alike = named[namesake] >= (0.6 if best else 0.3) and (few_rows or row[namesake] > 0)
        options.append([*best, namesake] if alike and namesake not in best else best)

    @cache
    def compared(at: int, other: int) -> np.ndarray:
        return agreement(sample, ours[at], table, theirs[other])

    choices = [choice for choice in itertools.product(*options) if len(set(choice)) == width]
    overlaps = {choice: float(fit[range(width), choice].mean()) for choice in choices}
    tried = sorted(choices, key=lambda choice: -overlaps[choice])[:_CHOICES]
    if not tried or not table.profile.rows:
        return None
    # A column with few values says little of which row is meant.
    weights = np.array([sample.profile.column(name).distinct for name in ours[:width]]) ** 2.0
    cells = {choice: [compared(*pair) for pair in enumerate(choice)] for choice in tried}
    chosen = max(tried, key=lambda choice: _credits(cells[choice], weights).mean() + 0.05 * overlaps[choice])
    beside = {int(fit[at].argmax()): at for at in range(width, len(ours)) if fit[at].any()}
    context = [compared(at, other) for other, at in beside.items() if other not in chosen]
    credits = _credits(cells[chosen] + context, weights)
    anchor = cells[chosen].pop(query.anchor)
    # A row that finds its anchor, and nothing else that agrees, suggests that the credited rows agree by chance.
    credited = credits > _SOME_CREDIT
    credit = float(credits.mean() * credited.sum() / max((credited | anchor.any(axis=1)).sum(), 1))
    _, belief = beyond_chance(anchor, np.all(cells[chosen], axis=0))
    return Alignment(tuple(theirs[at] for at in chosen), credit, belief)
