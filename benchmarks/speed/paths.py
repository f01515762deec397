"""Time the choice of a tree in a graph that is in memory, as the server for agents holds it.

python -m benchmarks speed paths [--tables N]

The graph is connected, and a third of its references lead to five hubs, which is the hard case. Times are CPU times.
On a graph small enough to search whole, it also counts how often looking only near the tables finds the best tree.
"""

import random
import statistics
import time
from unittest import mock

import click

from datahub_joins.graph import routing, steiner
from datahub_joins.graph.routing import Request, Router
from tests.graph.graphs import random_references


def nearby(draw: random.Random, partners: dict[str, list[str]], count: int) -> list[str]:
    """Tables that a short walk passes, like those of a real question."""
    table, chosen = draw.choice(list(partners)), set()
    while len(chosen) < count:
        table = draw.choice(partners[table])
        chosen.update([table] * (draw.random() < 0.6))
    return sorted(chosen)


def requests(draw: random.Random, joins: list, count: int, number: int) -> dict[str, list[Request]]:
    partners: dict[str, list[str]] = {}
    for join in joins:
        partners.setdefault(join.left.table, []).append(join.right.table)
        partners.setdefault(join.right.table, []).append(join.left.table)
    return {
        "near": [Request.of(nearby(draw, partners, count)) for _ in range(number)],
        "anywhere": [Request.of(draw.sample(list(partners), count)) for _ in range(number)],
    }


@click.command(help=__doc__)
@click.option("--tables", "size", default=10_000, show_default=True)
def main(size: int) -> None:
    draw = random.Random(0)
    joins = random_references(draw, size, hubs=5)
    start = time.process_time()
    router = Router(joins, {})
    _ = router.surroundings
    print(f"{size:,} tables and {len(joins):,} joins are indexed in {time.process_time() - start:.2f} s")
    for count in (2, 3, 4, 6, 10):
        for kind, asked in requests(draw, joins, count, 20).items():
            times = []
            for request in asked:
                start = time.process_time()
                router.trees(request)
                times.append(1000 * (time.process_time() - start))
            print(
                f"{count:2} tables {kind:8}: median {statistics.median(times):5.1f} ms, most {max(times):5.1f} ms"
            )

    joins = random_references(draw, 200, hubs=5)
    router = Router(joins, {})
    for count in (2, 3, 4, 5):
        asked = [request for each in requests(draw, joins, count, 15).values() for request in each]
        quick = [router.trees(request)[0] for request in asked]
        with mock.patch.object(routing, "_SMALL_GRAPH", 200), mock.patch.object(steiner, "_MOST_WORK", 10**9):
            same = sum(tree == router.trees(request)[0] for tree, request in zip(quick, asked, strict=True))
        print(f"{count} of 200 tables: the best tree in {same} of {len(asked)}")


if __name__ == "__main__":
    main()
