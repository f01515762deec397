"""The tables and columns that a search goes on to score."""

import bisect
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from datahub_joins.discover.index.column_index import INTEGER, ColumnIndex
from datahub_joins.discover.index.key_vectors import key_text
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.search.index import SearchIndex
from datahub_joins.search.samples import Query

_SPARE = 15
_NAMESAKES = 8
_NEIGHBOURS = 8
_LEAST_STEPPED = 0.55


def similar_keys(index: SearchIndex, query: TableProfile, columns: Sequence[str], k: int) -> list[Key]:
    """Somewhat more than `k` keys of other tables, whose sketches or names are like the query's."""
    most = k + max(k // 2, _SPARE)
    key = [query.columns.index(query.column(name)) for name in columns]
    ours = ColumnIndex([query], np.array(key))
    own, near = _place(index, query)
    scored = []
    for column in key:
        found, common = index.overlapping(ours, column, near)
        size = ours.distinct[column]
        score = common / np.sqrt(size * index.distinct[found]) + common / size / 4
        # All counters overlap, so the nearer table is the better guess.
        if ours.kind[column] == INTEGER:
            score += 1 / (1 + np.abs(found - near) / 200)
        apart = index.table[found] != own
        scored.append((found[apart], score[apart]))
    if len(key) > 1:
        return _composite_keys(index, scored, most)
    ((found, score),) = scored
    named, terms = index.namesakes(ours, near)
    # A namesake must share a value too, unless its sketch is too short to show that.
    overlaps = np.isin(named, found, kind="table")
    likely = (overlaps | (index.sketched_share[named] < 1)) & (index.table[named] != own)
    named, likeness = named[likely], terms[likely] + 1 / (2 + np.abs(named[likely] - near))
    by_values, by_name = found[np.argsort(-score)], named[np.argsort(-likeness)]
    chosen = np.union1d(by_values[:most], by_name[: max(_NAMESAKES, most // 3)])
    return [_key(index, [column]) for column in chosen]


def stepped_keys(index: SearchIndex, query: TableProfile, columns: Sequence[str]) -> list[Key]:
    """A few columns of other tables that may match the query's key once one of the two has taken a step."""
    ours, (own, near) = ColumnIndex([query], np.zeros(0, np.int64)), _place(index, query)
    forms = ours.forms([ours.number(0, name) for name in columns])
    matches = [index.deriving(ours, form, near) for form in forms]
    for form in (form for form in forms if ours.derived[form]):
        found, common = index.overlapping(ours, form, near)
        matches.append((found, common / np.minimum(ours.distinct[form], index.distinct[found])))
    chosen: set[int] = set()
    for found, share in matches:
        score = (share + 1 / (2 + np.abs(found - near) / 200)) * (index.table[found] != own)
        chosen.update(found[best] for best in np.argsort(-score)[:_NAMESAKES] if score[best] > _LEAST_STEPPED)
    return [_key(index, [column]) for column in sorted(chosen)]


def _place(index: SearchIndex, query: TableProfile) -> tuple[int, int]:
    """The query's table, or -1 if it is outside the lake, and a column that lies where it would."""
    own = bisect.bisect_left(index.tables, query.name)
    near = int(index.first_column[min(own, len(index.tables) - 1)])
    return own if query.name in index.profiles else -1, near


def _composite_keys(index: SearchIndex, scored: list[tuple[np.ndarray, np.ndarray]], most: int) -> list[Key]:
    """The tables with a different overlapping column for each of the query's, in the best arrangement."""
    scores, best = np.zeros((len(scored), len(index.table))), np.zeros((len(scored), len(index.tables)))
    for at, (found, score) in enumerate(scored):
        scores[at, found] = score
        np.maximum.at(best[at], index.table[found], score)
    weakest, keys = best.min(axis=0), []
    for table in np.argsort(-weakest)[: min(most, np.count_nonzero(weakest))]:
        first, end = index.first_column[table : table + 2]
        rows, positions = linear_sum_assignment(scores[:, first:end], maximize=True)
        if len(rows) == len(scored) and scores[rows, first + positions].all():
            keys.append(_key(index, first + positions))
    return keys


def _key(index: SearchIndex, columns: Sequence[int]) -> Key:
    table = index.table[columns[0]]
    profile, first = index.profiles[index.tables[table]], index.first_column[table]
    return Key(profile.name, tuple(profile.columns[column - first].name for column in columns))


def similar_tables(
    index: SearchIndex, query: Query, most: int, known: Sequence[Key]
) -> dict[str, np.ndarray]:
    """Other tables whose samples have the query's cells, that lie near its vector, or that have a known key.

    Each comes with the share of each query column's values (a row) that each of its own columns has.
    """
    width, shares = len(query.key.columns), query.shares
    hit = np.flatnonzero(shares.any(axis=0))
    numbers, starts = np.unique(index.table[hit], return_index=True)
    best = np.sqrt(np.maximum.reduceat(shares[:, hit], starts, axis=1))
    scores = best[:width].sum(axis=0) + 0.25 * best[width:].sum(axis=0)
    nearest = (index.tables[table] for table in numbers[np.argsort(-scores, kind="stable")[: most + 1]])
    tables = {name: index.of_table(shares, name).copy() for name in nearest}
    hints = [(key, list(range(width))) for key in known]
    if width == 1 and index.encoder and index.vectors.keys:
        vector = index.encoder.embed([key_text(query.sample.cells, query.key.columns)])
        hints += [(key, [0]) for key in index.vectors.neighbours(vector, _NEIGHBOURS)[0]]
    for key, rows in hints:
        names = [column.name for column in index.profiles[key.table].columns]
        own = tables.setdefault(key.table, np.zeros((len(shares), len(names))))
        own[np.ix_(rows, [names.index(name) for name in key.columns])] += 0.01
    return {name: own for name, own in tables.items() if not query.is_own(index.profiles[name])}
