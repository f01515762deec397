"""Rank other tables' keys for one key, from profiles alone."""

import bisect
import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from datahub_joins.discover.discovery import join_of
from datahub_joins.discover.estimates import estimate
from datahub_joins.discover.index.column_index import INTEGER, TEXT, ColumnIndex
from datahub_joins.discover.index.lake_index import NEARLY_UNIQUE, Lake
from datahub_joins.discover.index.name_similarity import Names
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.propose.overlaps import LEAST_CONTAINMENT
from datahub_joins.discover.rank.profile_features import freyja_quality, key_features
from datahub_joins.discover.rank.shared_keys import by_chance, telling
from datahub_joins.discover.select import Contender
from datahub_joins.models.loading import Models
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.search.shortlist import Finder

_SPARE = 15
_NAMESAKES = 8
_SIBLINGS = 0.5
_BY_CHANCE = 0.3

Place = tuple[int, tuple[int, ...]]
"""A table's number, and positions in it."""


class Searcher:
    """`tables` are the lake's names in order, as `finder` numbers them, and `profile` loads one."""

    def __init__(
        self, tables: Sequence[str], profile: Callable[[str], TableProfile], finder: Finder, models: Models
    ) -> None:
        self._tables = tables
        self._profile = functools.lru_cache(maxsize=4096)(profile)
        self._finder = finder
        self._models = models

    def search(self, query: TableProfile, columns: Sequence[str], k: int) -> list[Join]:
        """The best `k`, with estimated figures."""
        key = [[column.name for column in query.columns].index(name) for name in columns]
        places = self._shortlist(query, key, k + max(k // 2, _SPARE))
        if not places:
            return []
        numbers = {table: i for i, table in enumerate(sorted({table for table, _ in places}), 1)}
        profiles = [query, *(self._profile(self._tables[table]) for table in numbers)]
        first = np.cumsum([0, *(len(profile.columns) for profile in profiles)])
        candidates = Candidates.of((key, first[numbers[t]] + np.array(found)) for t, found in places)
        lake = Lake(profiles, only=np.union1d(key, candidates.members()[1]))
        candidates = candidates[
            lake.key_like[candidates.right[:, 0]] | ~lake.key_like[key].all() | (len(key) > 1)
        ]
        return _best(lake, candidates, self._confidence(lake, candidates), k) if len(candidates) else []

    def _confidence(self, lake: Lake, candidates: Candidates) -> np.ndarray:
        """The likeliest of: the query refers to the key, the key refers to the query, both name the same things."""
        count = len(candidates)
        both_ways = candidates + Candidates(candidates.right, candidates.left)
        features = key_features(lake, self._models.freyja, both_ways)
        unique = np.array([_is_unique(lake, right) for _, right in both_ways.pairs()])
        possible = unique & (features["least_containment"] >= LEAST_CONTAINMENT)
        reference = (self._models.shortlist.predict(features) * possible).reshape(2, count).max(axis=0)
        same_things = (
            (self._models.shared.predict(features) * np.where(by_chance(features), _BY_CHANCE, 1))
            .reshape(2, count)
            .max(axis=0)
        )
        left, right, starts = candidates.members()
        things, ids = telling(lake), lake.names.identifier & ~lake.names.bare_identifier
        # Two children of one parent overlap as any counters do, and only their names tell.
        siblings = (
            _SIBLINGS * features["least_name_fit"][:count] ** 4 * ids[left[starts]] * ids[right[starts]]
        )
        same_things = np.where(
            np.logical_or.reduceat(things[left] & things[right], starts), same_things, siblings
        )
        held, covered = features["least_containment"].reshape(2, count)
        jaccard = held * covered / np.maximum(held + covered - held * covered, 1e-9)
        # Among keys that are surely the same thing, the one that shares the most is the most useful.
        return (
            np.maximum(reference, same_things) ** 0.5
            * np.maximum(held, covered) ** 0.25
            * (0.8 + 0.2 * jaccard)
        )

    def _shortlist(self, query: TableProfile, key: Sequence[int], most: int) -> list[Place]:
        finder, index = self._finder, ColumnIndex([query], np.array(key))
        own = bisect.bisect_left(self._tables, query.name)
        near = int(finder.first_column[min(own, len(self._tables) - 1)]) if self._tables else 0
        own = own if self._tables[own : own + 1] == [query.name] else -1
        scored = []
        for column in key:
            found, common = finder.overlapping(index, column, near)
            sizes = index.distinct[column], finder.distinct[found]
            score = common / np.sqrt(sizes[0] * sizes[1]) + common / sizes[0] / 4
            if (
                index.kind[column] == INTEGER
            ):  # All counters overlap, so the nearer table is the better guess.
                score += 1 / (1 + np.abs(found - near) / 200)
            apart = finder.table[found] != own
            scored.append((found[apart], score[apart]))
        if len(key) > 1:
            return self._aligned(scored, most)
        ((found, score),) = scored
        named, words = finder.namesakes(Names(index).terms(index.asked, with_table=False)[0], near)
        likely = (np.isin(named, found) | (finder.sampled[named] < 1)) & (finder.table[named] != own)
        named, words = named[likely], words[likely] + 1 / (2 + np.abs(named[likely] - near))
        chosen = np.union1d(
            found[np.argsort(-score)[:most]], named[np.argsort(-words)[: max(_NAMESAKES, most // 3)]]
        )
        tables = finder.table[chosen]
        return [
            (t, (p,))
            for t, p in zip(tables.tolist(), (chosen - finder.first_column[tables]).tolist(), strict=True)
        ]

    def _aligned(self, scored: list[tuple[np.ndarray, np.ndarray]], most: int) -> list[Place]:
        """The tables with a different overlapping column for each of the query's, in the best arrangement."""
        finder = self._finder
        best = np.zeros((len(scored), len(self._tables)))
        for row, (found, score) in zip(best, scored, strict=True):
            np.maximum.at(row, finder.table[found], score)
        weakest = best.min(axis=0)
        places = []
        for table in np.argsort(-weakest)[: min(most, np.count_nonzero(weakest))].tolist():
            first, end = np.searchsorted(finder.table, [table, table + 1])
            scores = np.zeros((len(scored), end - first))
            for row, (found, score) in zip(scores, scored, strict=True):
                own = slice(*np.searchsorted(found, [first, end]))
                row[found[own] - first] = score[own]
            rows, positions = linear_sum_assignment(scores, maximize=True)
            if len(rows) == len(scored) and scores[rows, positions].all():
                places.append((table, tuple(positions.tolist())))
        return places


def freyja_search(lake: Lake, models: Models, table: int, column: str, k: int) -> list[Join]:
    """FREYJA alone: other tables' columns by predicted quality, which stands in `confidence`.

    Text is not tried on numbers, which FREYJA's own code leaves out.
    """
    asked, text = lake.number(table, column), lake.kind == TEXT
    others = np.flatnonzero((lake.table != table) & (lake.distinct > 0) & (text == text[asked]))
    query = np.full(len(others), asked)
    quality = freyja_quality(lake, models.freyja, query, others)
    return _best(lake, Candidates.single(query, others), np.clip(quality, 1e-4, 1), k)


def _is_unique(lake: Lake, key: Sequence[int]) -> bool:
    if len(key) == 1:
        return bool(lake.uniqueness[key[0]] >= NEARLY_UNIQUE)
    return any(set(unique) <= set(key) for unique in lake.keys[lake.table[key[0]]])


def _best(lake: Lake, candidates: Candidates, confidence: np.ndarray, k: int) -> list[Join]:
    best = np.argsort(-confidence, kind="stable")[:k]
    best = best[confidence[best] > 0]
    chosen = candidates[best]
    if len(chosen) == 0:
        return []
    return [
        join_of(
            lake,
            Contender(left, right, "reference" if _is_unique(lake, right) else "shared", chance, figures, {}),
        )
        for (left, right), chance, figures in zip(
            chosen.pairs(), confidence[best], estimate(lake, chosen), strict=True
        )
    ]
