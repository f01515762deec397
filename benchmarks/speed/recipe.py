"""A recipe, `retract` and `backfill` against a `scan`, on generated tables that all join to each other.

The stand-in for DataHub's server holds the tables already. It runs in this process and each command in another,
so their CPU times are told apart.
"""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.harness.product import COMMAND, Cost, run_json, timed, timed_recipe
from benchmarks.harness.stand_in import Server
from benchmarks.speed.growth import alike_tables
from datahub_joins.catalog.server.schema_fields import schema
from tests.catalog import strict
from tests.catalog.shop import dataset

STEPS = ("file", "recipe", "again", "retract", "backfill")


def catalog_tables(server: Server, lake: Path) -> None:
    for file in lake.rglob("*.csv"):
        names = file.read_text().partition("\n")[0].replace('"', "").split(",")
        fields = schema(file.stem, "urn:li:dataPlatform:file", [(name, "text") for name in names])
        server.put(dataset(file), "datasetProperties", {"name": file.stem})
        server.put(dataset(file), "schemaMetadata", fields)


class Times(NamedTuple):
    wall: float
    cpu: float


def measure(title: str, server: Server, run: Callable[[], Cost], scan: Times | None = None) -> Times:
    server.requests, before = 0, os.times()
    server.writes.clear()
    cost = run()
    user, system, children_user, children_system, _ = (a - b for a, b in zip(os.times(), before, strict=True))
    times = Times(cost.seconds, children_user + children_system)
    print(f"{title}: {cost}, {times.cpu:.2f} s of CPU")
    if scan:
        print(f"  {times.wall / scan.wall:.2f}x the scan's time, {times.cpu / scan.cpu:.2f}x its CPU")
    if server.requests:
        print(
            f"  server: {user + system:.2f} s of CPU, {server.requests:,} requests, {len(server.writes):,} writes"
        )
    return times


@click.command(help=__doc__)
@click.argument("steps", nargs=-1, type=click.Choice(STEPS))
@click.option("--tables", default=3000)
@click.option("--latency", default=0.01, help="The seconds that each request waits.")
@click.option(
    "--schemas/--no-schemas",
    default=True,
    help="Whether the stand-in checks each aspect against its schema, which is most of its work.",
)
def main(steps: tuple[str, ...], tables: int, latency: float, schemas: bool) -> None:
    if not schemas:
        strict.stored_form = lambda _, value: value
    work = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
    (lake := work / "lake").mkdir()
    alike_tables(tables, lake)
    server, steps = Server(latency), steps or STEPS
    catalog_tables(server, lake)
    unpublished = server.snapshot()

    def command(title: str, *arguments: object, scan: Times | None = None) -> Times:
        return measure(title, server, partial(timed, COMMAND, *arguments), scan)

    def recipe(name: str, **config: object) -> Path:
        config |= {"lake": lake, "store": work / name, "create_missing_tables": False}
        return server.recipe(work / f"{name}.yml", **config)

    scanning = "scan", lake, "--no-semantic", "--store", work / "scanned"
    scan = command("scan", *scanning)
    print(f"{tables:,} tables, {len(run_json('joins', '--store', work / 'scanned')):,} joins")
    if "file" in steps:
        source = {"type": "lake-joins", "config": {"lake": str(lake), "store": str(work / "filed")}}
        measure("recipe into a file", server, partial(timed_recipe, work, source), scan)
    if {"recipe", "again", "retract"}.intersection(steps):
        command("recipe into the server", "ingest", recipe("whole"), scan=scan)
    if "again" in steps:
        rescan = command("scan, nothing changed", *scanning)
        command("recipe, nothing changed", "ingest", recipe("whole"), scan=rescan)
    if "retract" in steps:
        command("retract", "retract", "--yes")
    if "backfill" in steps:
        server.restore(unpublished)
        command("recipe without discovery", "ingest", recipe("records", discover=False), scan=scan)
        for title in ("backfill", "backfill, nothing changed"):
            command(title, "backfill", "--no-semantic", "--store", work / "backfill", scan=scan)


if __name__ == "__main__":
    main()
