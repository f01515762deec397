"""In a large graph, the few tables through which a cheap tree may pass."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from datahub_joins.graph.hops import CROSSING_COST, cost_of, parent_of
from datahub_joins.graph.steiner import MOST_TREES, SLACK
from datahub_joins.records.joins import Join

_MOST_PAIRED = 6
_TABLES_BETWEEN = 30


class Surroundings:
    """Each table has two states: the second is reached from a child, so leaving it for a child is a crossing."""

    def __init__(
        self, partners: Mapping[str, Mapping[str, Sequence[Join]]], crossing_cost: Callable[[str], float]
    ) -> None:
        self._names = sorted(partners)
        self._numbers = numbers = {name: number for number, name in enumerate(self._names)}
        self._crossing = np.array(list(map(crossing_cost, self._names)))
        arcs = []
        for table, joined in partners.items():
            for other, joins in joined.items():
                cost, parent = min((1 + cost_of(join), parent_of(join) or "") for join in joins)
                start, end = 2 * numbers[table], 2 * numbers[other] + (parent == other)
                arcs += [
                    (start, end, cost),
                    (start + 1, end, cost + crossing_cost(table) * (parent == table)),
                ]
        starts, ends, costs = np.array(arcs).reshape(-1, 3).T
        self._arcs = csr_array(
            (costs, (starts.astype(np.int32), ends.astype(np.int32))), (2 * len(numbers),) * 2
        )

    def of(
        self,
        named: Sequence[str],
        inner: Sequence[str],
        closed: Collection[str],
        cut: Collection[tuple[str, str]],
    ) -> set[str]:
        """The tables on the best few routes between each two of these, and from all of them to a centre.

        No route enters a `closed` table, or goes straight between the two of a `cut` pair.
        """
        tables = [*inner, *named]
        starts = [2 * self._numbers[table] for table in tables]
        far, before = dijkstra(self._without(closed, cut), indices=starts, return_predecessors=True)
        plain, narrowed = far[:, ::2], far[:, 1::2]
        least = np.minimum(plain, narrowed)
        total = least.sum(axis=0)
        crossings = np.maximum((narrowed < plain).sum(axis=0) - 1, 0) * self._crossing
        meetings = [
            (origin, table) for table in _best(total + crossings, MOST_TREES) for origin in range(len(tables))
        ]
        pairs = [pair for pair in itertools.combinations(range(len(tables)), 2) if pair[0] < _MOST_PAIRED]
        for a, b in pairs:
            crossed = narrowed[a] + np.minimum(plain[b], narrowed[b] + self._crossing)
            # Of equally good routes, take those that are near the other tables too.
            through = np.minimum(plain[a] + least[b], crossed) + total / 1000
            meetings += itertools.product((a, b), _best(through, max(_TABLES_BETWEEN // len(pairs), 3)))
        found = set(tables)
        for origin, table in meetings:
            for state in (2 * table, 2 * table + 1):
                if far[origin, state] <= least[origin, table] + self._crossing[table]:
                    while state >= 0:
                        found.add(self._names[state // 2])
                        state = before[origin, state]
        return found

    def _without(self, closed: Collection[str], cut: Collection[tuple[str, str]]) -> csr_array:
        if not (closed or cut):
            return self._arcs
        arcs, is_closed = self._arcs.copy(), np.zeros(len(self._names), bool)
        is_closed[[self._numbers[table] for table in closed if table in self._numbers]] = True
        arcs.data[is_closed[arcs.indices // 2]] = np.inf
        for pair in cut:
            for a, b in itertools.permutations(map(self._numbers.__getitem__, pair)):
                leaving = slice(arcs.indptr[2 * a], arcs.indptr[2 * a + 2])
                arcs.data[leaving][arcs.indices[leaving] // 2 == b] = np.inf
        return arcs


def _best(costs: np.ndarray, count: int) -> list[int]:
    near = np.flatnonzero((costs <= costs.min() + SLACK + CROSSING_COST) & np.isfinite(costs))
    return near[np.argsort(costs[near], kind="stable")[:count]].tolist()
