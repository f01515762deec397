"""The cheapest trees that connect some nodes of a small graph.

This is the best-first dynamic programme of Ding et al., "Finding Top-k Min-Cost Connected Trees in Databases"
(2007), with a lower bound as in A*. A tree either grows by an edge at its tip, or merges with another of that tip.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

MOST_TREES = 5
SLACK = 1.5
"""A tree that costs this much more than the best is no alternative to it."""
_MOST_WORK = 10_000
"""The work is the graph's size, tripled for each node to connect. Nodes past this are added one by one."""


class Edge(NamedTuple):
    ends: tuple[int, int]
    cost: float
    parent: int | None
    """The end to which the other refers."""


class Node(NamedTuple):
    cost: float
    crossing_cost: float
    """What each child after its first costs."""
    barred: int = 0
    """A bit for each node that may not be in one tree with it."""


class Tree(NamedTuple):
    cost: float
    parts: int
    """A bit for each node, and after those a bit for each edge."""
    tip: int
    parents: int
    """A bit for each node that has a child."""
    barred: int


class TreeSearch:
    def __init__(self, nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
        self._nodes, self._edges = nodes, edges
        self._leaving: list[list[tuple[int, int, float, int | None]]] = [[] for _ in nodes]
        for number, ((a, b), cost, parent) in enumerate(edges, len(nodes)):
            self._leaving[a].append((b, 1 << number, cost + nodes[b].cost, parent))
            self._leaving[b].append((a, 1 << number, cost + nodes[a].cost, parent))
        self._distances: dict[int, list[float]] = {}

    def cheapest(
        self, ends: Sequence[int], inner: Sequence[int] = (), edges: Collection[int] = ()
    ) -> list[list[int]]:
        """The edges of each tree, best first. It has the `edges` and all these nodes, and only `ends` as leaves."""
        self._distances = {node: self._distances_to(node) for node in (*ends, *inner)}
        exact = int(math.log(_MOST_WORK / len(self._nodes), 3))
        root, *first = ends[: max(exact - len(inner), 2)]
        wanted = _bits([root, *first, *inner, *(len(self._nodes) + edge for edge in edges)])
        starts = [Tree(0, 1 << node, node, 0, self._nodes[node].barred) for node in first]
        trees = filter(
            None, (self._extended(tree, ends) for tree in self._search(starts, wanted, root, MOST_TREES))
        )
        found = {tree.parts >> len(self._nodes): tree.cost for tree in sorted(trees, reverse=True)}
        limit = min(found.values(), default=0) + SLACK
        return [list(_members(parts)) for parts in reversed(found) if found[parts] <= limit]

    def _extended(self, tree: Tree, ends: Sequence[int]) -> Tree | None:
        while missing := [node for node in ends if not tree.parts >> node & 1]:
            nodes = [node for node in _members(tree.parts) if node < len(self._nodes)]
            goal = min(missing, key=lambda end: min(self._distances[end][node] for node in nodes))
            grown = next(self._search([tree._replace(tip=node) for node in nodes], 1 << goal, goal, 1), None)
            if grown is None:
                return None
            tree = grown
        return tree

    def _search(self, starts: Iterable[Tree], wanted: int, root: int, most: int) -> Iterator[Tree]:
        """The trees that have all that is wanted, in order of cost. Each is finished at the `root`."""
        goals = [(1 << node, far) for node, far in self._distances.items() if wanted >> node & 1]

        def least_cost(tree: Tree) -> float:
            return tree.cost + max((far[tree.tip] for bit, far in goals if not tree.parts & bit), default=0)

        queue = sorted((least_cost(tree), tree) for tree in starts)
        seen, visits = set(), Counter[tuple[int, int, int]]()
        settled: dict[int, list[Tree]] = defaultdict(list)
        limit, found = math.inf, 0
        while queue and found < most:
            bound, tree = heapq.heappop(queue)
            if bound > limit:
                return
            has, tip = tree.parts & wanted, tree.tip
            state = tip, has, tree.parents >> tip & 1
            if (tip, tree.parts) in seen or visits[state] == most:
                continue
            seen.add((tip, tree.parts))
            visits[state] += 1
            if has == wanted and tip == root:
                limit, found = min(limit, tree.cost + SLACK), found + 1
                yield tree
                continue
            larger = self._merged(tree, settled[tip]) + ([] if tip == root else self._grown(tree))
            if tree.parts != 1 << tip:
                settled[tip].append(tree)
            for each in larger:
                if (bound := least_cost(each)) <= limit and bound < math.inf:
                    heapq.heappush(queue, (bound, each))

    def _grown(self, tree: Tree) -> list[Tree]:
        grown, closed = [], tree.parts | tree.barred
        for node, edge, cost, parent in self._leaving[tree.tip]:
            if not closed >> node & 1:
                parents = tree.parents
                if parent is not None:
                    cost += self._nodes[parent].crossing_cost * (parents >> parent & 1)
                    parents |= 1 << parent
                parts, barred = tree.parts | edge | 1 << node, tree.barred | self._nodes[node].barred
                grown.append(Tree(tree.cost + cost, parts, node, parents, barred))
        return grown

    def _merged(self, tree: Tree, others: Sequence[Tree]) -> list[Tree]:
        tip, node, closed = tree.tip, self._nodes[tree.tip], tree.parts | tree.barred
        return [
            Tree(
                tree.cost + other.cost - node.cost + node.crossing_cost * bool(tree.parents & other.parents),
                tree.parts | other.parts,
                tip,
                tree.parents | other.parents,
                tree.barred | other.barred,
            )
            for other in others
            if other.parts & closed == 1 << tip
        ]

    def _distances_to(self, goal: int) -> list[float]:
        """The least that a tree must still pay to reach the goal from each tip."""
        far, queue = [math.inf] * len(self._nodes), [(0.0, goal)]
        while queue:
            distance, node = heapq.heappop(queue)
            if far[node] == math.inf:
                far[node] = distance
                for other, _, cost, _ in self._leaving[node]:
                    if far[other] == math.inf:
                        step = cost - self._nodes[other].cost + self._nodes[node].cost
                        heapq.heappush(queue, (distance + step, other))
        return far


def _bits(numbers: Iterable[int]) -> int:
    return sum(1 << number for number in set(numbers))


def _members(bits: int) -> Iterator[int]:
    return (number for number in range(bits.bit_length()) if bits >> number & 1)
