"""Which tree of joins is chosen."""

import itertools
import random
from collections import Counter

import pytest
from scipy.cluster.hierarchy import DisjointSet

from datahub_joins import JoinsError
from datahub_joins.graph import routing
from datahub_joins.graph.routing import Request, Router
from datahub_joins.graph.steiner import Edge, Node, TreeSearch
from datahub_joins.records.joins import Placement
from tests.graph.graphs import random_references, reference


def best(router, tables, via=(), avoid=()):
    return {hop.join for hop in router.trees(Request.of(tables, via, avoid))[0]}


def tables_in(tree):
    return {key.table for join in tree for key in (join.left, join.right)}


def cost_of_tree(nodes, edges, ends, inner):
    """None unless the edges are a tree over the wanted nodes whose leaves are all among `ends`."""
    degrees = Counter(node for edge in edges for node in edge.ends)
    groups = DisjointSet(degrees)
    is_tree = all(groups.merge(*edge.ends) for edge in edges) and groups.n_subsets == 1
    if (
        not is_tree
        or not degrees.keys() >= {*ends, *inner}
        or any(n == 1 for v, n in degrees.items() if v not in ends)
    ):
        return None
    children = Counter(edge.parent for edge in edges)
    own = (nodes[v].cost + nodes[v].crossing_cost * max(children[v] - 1, 0) for v in degrees)
    return sum(own) + sum(edge.cost for edge in edges)


@pytest.mark.parametrize("seed", range(40))
def test_the_tree_is_the_cheapest_of_all(seed):
    draw = random.Random(seed)
    ends, inner = list(range(draw.randint(2, 4))), [4] * (seed % 3 == 0)
    nodes = [Node(0, 0.5) if node in ends + inner else Node(1, 3) for node in range(7)]
    pairs = draw.sample(list(itertools.combinations(range(7), 2)), 9)
    edges = [Edge(pair, draw.random(), draw.choice([*pair, None])) for pair in pairs]
    every = (each for size in range(1, 7) for each in itertools.combinations(edges, size))
    costs = sorted(filter(None, (cost_of_tree(nodes, each, ends, inner) for each in every)))
    trees = TreeSearch(nodes, edges).cheapest(ends, inner)
    found = [cost_of_tree(nodes, [edges[at] for at in tree], ends, inner) for tree in trees]
    assert found == pytest.approx([cost for cost in costs[:5] if cost <= costs[0] + 1.5])


def test_a_large_graph_gives_the_trees_that_a_search_of_all_of_it_would(monkeypatch):
    draw = random.Random(0)
    router = Router(random_references(draw, 120), {})
    requests = [[f"t{n}" for n in draw.sample(range(120), 4)] for _ in range(20)]
    requests = [(tables[: 2 + at % 2], [], tables[3:]) for at, tables in enumerate(requests)]

    def answer(request):
        try:
            return best(router, *request)
        except JoinsError:
            return None

    quick = list(map(answer, requests))
    monkeypatch.setattr(routing, "_SMALL_GRAPH", 200)
    assert quick == list(map(answer, requests)) and sum(map(bool, quick)) > 15


@pytest.mark.parametrize("others", [0, 100])
def test_a_wide_star_finds_the_one_fact_that_has_every_dimension(others):
    dimensions = [f"d{n:02}" for n in range(12)]
    joins = [reference("sales", each, 0.9) for each in dimensions]
    joins += [reference("returns", each) for each in dimensions[:8]]
    joins += [reference(f"log{n}", each) for n in range(others) for each in dimensions[n % 9 : n % 9 + 3]]
    assert tables_in(best(Router(joins, {}), dimensions)) == {"sales", *dimensions}


@pytest.mark.parametrize("others", [0, 100])
def test_via_is_on_the_way_and_an_avoided_join_is_gone_around(others):
    direct = reference("orders", "regions")
    joins = [
        direct,
        reference("orders", "stores"),
        reference("stores", "regions"),
        reference("stores", "owners"),
    ]
    router = Router(joins + [reference(f"log{n}", "regions") for n in range(others)], {})
    assert best(router, ["orders", "regions"]) == {direct}
    for via, avoid in (["stores"], []), ([], [direct]), ([joins[2]], []):
        assert best(router, ["orders", "regions"], via, avoid) == set(joins[1:3])
    with pytest.raises(JoinsError, match="No route joins orders and regions"):
        best(router, ["orders", "regions"], ["owners"], [])


def test_no_route_changes_layers_by_way_of_a_table_that_both_use():
    joins = [
        reference(f"{layer}/orders", parent)
        for layer in ("raw", "clean")
        for parent in ("days", f"{layer}/shops")
    ]
    joins += [reference("raw/notes", "days"), reference("mart/sales", "clean/shops")]
    places = {
        f"{layer}/{table}": Placement(family, zone, ())
        for zone, layer in enumerate(["raw", "clean"])
        for family, table in enumerate(["orders", "shops"])
    }
    router = Router(joins, places)
    with pytest.raises(JoinsError, match=r"different layers\. Take raw/shops in place of clean/shops"):
        best(router, ["raw/orders", "clean/shops"])
    with pytest.raises(JoinsError, match="within one environment and layer"):
        best(router, ["raw/shops", "mart/sales"])
    assert tables_in(best(router, ["mart/sales", "days"])) > {"clean/orders", "clean/shops"}


def test_a_table_that_is_named_again_takes_its_next_role():
    roles = [reference("flights", "airports", 1 - n / 10, f"role{n}") for n in range(3)]
    router = Router([*roles, reference("airports", "airports", column="hub")], {})
    assert best(router, ["flights", "airports", "airports"]) == set(roles[:2])
    assert best(router, ["flights", "airports", "airports"], roles[1:]) == set(roles[1:])
    with pytest.raises(JoinsError, match="No route"):
        best(router, ["flights", "airports"], roles[1:])


def test_a_table_reaches_itself_by_a_self_join_or_through_one_that_refers_to_it_twice():
    roles = {reference("flights", "airports", column=column) for column in ("origin", "destination")}
    others, hub = [*roles, reference("shops", "airports")], reference("airports", "airports", column="hub")
    assert best(Router(others, {}), ["airports", "airports"]) == roles
    router = Router([*others, hub], {})
    assert best(router, ["airports", "airports"]) == {hub}
    assert best(router, ["airports", "airports"], ["flights"]) == roles
    with pytest.raises(JoinsError, match="no further join"):
        Router(others, {}).trees(Request.of(["airports", "airports"], avoid=["flights"]))
