"""How long each tool of `datahub-joins mcp` takes, from the SDK's client over standard input and output.

The store repeats one scanned lake under other names and values, so nothing large is scanned. Each copy also refers to
an earlier copy and to a hub, which makes one graph of them all.
"""

import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import anyio
import click
import numpy as np
import psutil
from mcp import Client, StdioServerParameters
from msgspec.structs import replace

from benchmarks.harness.product import COMMAND
from datahub_joins import JoinFinder
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.renaming import renamed_side
from datahub_joins.records.specs import JoinSpec
from datahub_joins.store import Store

DRAW = random.Random(0)
HUBS = 5


def copy_of(profile: TableProfile, word: str) -> TableProfile:
    salt = np.uint32(int.from_bytes(word.encode()[:4], "big") % 2**20)

    def column(each: ColumnProfile) -> ColumnProfile:
        name, sketch = f"{word}_{each.name}", np.sort(np.frombuffer(each.sketch, np.uint32) ^ salt).tobytes()
        return replace(each, column=replace(each.column, name=name, path=(name,)), sketch=sketch)

    name = f"{word}/{profile.name}"
    return replace(
        profile,
        table=replace(profile.table, name=name, uri=f"/lake/{name}.csv"),
        relation=f"read_csv('/lake/{name}.csv')",
        columns=tuple(map(column, profile.columns)),
        keys=tuple(tuple(f"{word}_{each}" for each in key) for key in profile.keys),
        derived=(),
    )


def between(join: Join, child: str, parent: str) -> Join:
    left, right = (
        renamed_side(side, f"{word}/{side.table}", {name: f"{word}_{name}" for name in side.columns})
        for side, word in ((join.spec.left, child), (join.spec.right, parent))
    )
    spec = JoinSpec(left, right)
    return replace(join, id=spec.id, left=left.key, right=right.key, spec=spec)


def fill(folder: Path, lake: Path, tables: int) -> tuple[list[str], list[Join]]:
    joins = JoinFinder(folder / "seed", semantic=False).scan(lake)
    with Store(folder / "seed") as seed, Store(folder / "store") as store:
        profiles = seed.profiles()
        words = ["".join(DRAW.choices("aeioubdfgklmnprst", k=9)) for _ in range(-(-tables // len(profiles)))]
        store.put_profiles((copy_of(profile, word), b"") for word in words for profile in profiles)
        all_joins = [between(join, word, word) for word in words for join in joins]
        for at, word in enumerate(words[1:], 1):
            all_joins.append(between(DRAW.choice(joins), word, DRAW.choice(words[:at])))
            all_joins.append(between(joins[0], word, DRAW.choice(words[: min(at, HUBS)])))
        store.replace_joins(all_joins)
        return sorted(store.fingerprints()), store.joins()


def questions(tables: list[str], joins: list[Join]) -> Iterator[tuple[str, str, dict]]:
    hub = statistics.mode(join.right.table for join in joins)
    joined = sorted({join.left.table for join in joins})
    for _ in range(100):
        word = DRAW.choice(tables).partition("/")[0]
        near = [table for table in joined if table.startswith(word)]
        yield "a table's joins", "table_joins", {"table": DRAW.choice(tables).replace("/", ".")}
        yield "a hub's joins", "table_joins", {"table": hub}
        yield "a misspelt name", "table_joins", {"table": DRAW.choice(tables) + "x"}
        yield "a query, 4 tables of one schema", "join_query", {"tables": DRAW.sample(near, 4)}
        yield "a query, 4 tables from anywhere", "join_query", {"tables": DRAW.sample(joined, 4)}
        yield "why not", "explain_join", dict(zip(("left", "right"), DRAW.sample(tables, 2), strict=True))


async def ask(store: Path, tables: list[str], joins: list[Join]) -> None:
    start, times = time.perf_counter(), {}
    async with Client(
        StdioServerParameters(command=COMMAND, args=["mcp", "--store", str(store)], env=dict(os.environ))
    ) as client:
        connected = time.perf_counter() - start
        await client.call_tool("table_joins", {"table": tables[0]})
        (server,) = psutil.Process().children()
        print(
            f"{len(tables):,} tables, {len(joins):,} joins: connected in {connected:.1f} s, first answer after "
            f"{time.perf_counter() - start:.1f} s ({sum(server.cpu_times()[:2]):.1f} s of CPU), "
            f"{server.memory_info().rss / 1e6:,.0f} MB"
        )

        async def timed(label: str, tool: str, arguments: dict) -> dict:
            before = time.perf_counter(), time.process_time() + sum(server.cpu_times()[:2])
            result = await client.call_tool(tool, arguments)
            after = time.perf_counter(), time.process_time() + sum(server.cpu_times()[:2])
            assert result.is_error == ("misspelt" in label), result.content
            times.setdefault(label, []).append(1000 * np.subtract(after, before))
            return result.structured_content

        for label, tool, arguments in questions(tables, joins):
            answer = await timed(label, tool, arguments)
            if label.endswith("one schema"):
                await timed("check that query", "check_sql", {"sql": answer["sql"]})
        JoinFinder(store).reject(joins[0].id)
        await timed("the first answer after a review", "table_joins", {"table": tables[0]})
    for label, each in times.items():
        wall, cpu = np.transpose(each)
        print(
            f"  {label}: median {np.median(wall):.0f} ms, p95 {np.percentile(wall, 95):.0f} ms, CPU {cpu.mean():.0f} ms"
        )


@click.command(help=__doc__)
@click.argument("lake", type=click.Path(exists=True, path_type=Path))
@click.option("--tables", "sizes", multiple=True, type=int, default=[10, 10_000])
def main(lake: Path, sizes: tuple[int, ...]) -> None:
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            anyio.run(ask, Path(folder, "store"), *fill(Path(folder), lake, size))


if __name__ == "__main__":
    main()
