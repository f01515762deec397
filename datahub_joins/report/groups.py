"""The groups that a lake's tables fall into by their joins, each around its hub."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import networkx

from datahub_joins.records.joins import Join

_WHOLE = 60
"""Up to this many tables that are tied together stay one group. More are split where the ties are fewest."""


@dataclass(frozen=True)
class Group:
    name: str
    hub: str
    tables: list[str]


def groups_of(joins: Sequence[Join]) -> list[Group]:
    """Largest first. Each table that has a join is in exactly one.

    References make the groups, because a shared key such as a country's code ties unrelated databases
    together. Shared keys group only the tables that have no reference.
    """
    every, references = _graph(joins), _graph([join for join in joins if join.relation == "reference"])
    rest = every.copy()
    rest.remove_nodes_from(table for table in references if references.degree(table))
    communities = [each for graph in (references, rest) for each in _communities(graph) if len(each) > 1]
    placed = {table: min(members) for members in communities for table in members}

    def standing(table: str) -> tuple:
        return -len(references.adj.get(table, ())), -every.degree(table), table

    groups = defaultdict(list)
    for table in sorted(every, key=standing):
        # One that is in no community goes with its best-joined partner, or stays alone if it joins only itself.
        leader = table if table in placed else min(every[table], key=standing, default=table)
        groups[placed.get(leader, table)].append(table)
    return _named(sorted(groups.values(), key=lambda tables: (-len(tables), tables[0])))


def _graph(joins: Sequence[Join]) -> networkx.Graph:
    """Sorted, so that the groups do not depend on the order of the joins."""
    graph = networkx.Graph(sorted((join.left.table, join.right.table) for join in joins))
    graph.remove_edges_from(list(networkx.selfloop_edges(graph)))
    return graph


def _communities(graph: networkx.Graph) -> Iterator[set[str]]:
    for component in networkx.connected_components(graph):
        if len(component) <= _WHOLE:
            yield component
        else:
            ties = networkx.Graph(graph.edges(sorted(component)))
            yield from networkx.community.louvain_communities(ties, seed=0)


def _named(groups: list[list[str]]) -> list[Group]:
    """By the folder or schema of most of its tables, or by its hub if that would not tell it from another."""
    folders = [_main_folder(tables) for tables in groups]
    uses = Counter(folders)
    return [
        Group(folder if folder and uses[folder] == 1 else tables[0], tables[0], tables)
        for folder, tables in zip(folders, groups, strict=True)
    ]


def _main_folder(tables: Sequence[str]) -> str:
    ((folder, count),) = Counter(table.rpartition("/")[0] for table in tables).most_common(1)
    return folder if 2 * count > len(tables) else ""
