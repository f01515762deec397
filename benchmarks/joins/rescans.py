"""Check that a lake gives the same joins whatever ran before.

python -m benchmarks joins rescans LAKE ...

It edits one table a night. A rescan with the store kept, and a recipe's night from an empty store, are each compared
with a first run on that night's lake.
"""

import csv
import random
import shutil
import tempfile
from pathlib import Path

import click

from benchmarks.harness.product import run, run_json
from benchmarks.harness.stand_in import Server


def edit(table: Path, draw: random.Random) -> None:
    with table.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    kept = rows[: max(int(len(rows) * draw.choice([0.98, 0.9, 0.5])), 1)]
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *kept, *rows[: draw.choice([0, 2])]])


def undated(joins: list[dict]) -> list[dict]:
    for join in joins:
        join["evidence"]["measured_at"] = join["published_at"] = None
    return sorted(joins, key=lambda join: join["id"])


def scanned(lake: Path, store: Path) -> list[dict]:
    run("scan", lake, "--no-semantic", "--store", store)
    return undated(run_json("joins", "--store", store))


def published(lake: Path, server: Server) -> list[dict]:
    with tempfile.TemporaryDirectory() as work:
        settings = {"lake": lake, "store": Path(work, "store"), "allow_mass_retraction": True}
        run("ingest", server.recipe(Path(work, "recipe.yml"), **settings))
    return undated(server.joins())


@click.command(help=__doc__)
@click.argument(
    "lakes", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--nights", default=6)
def main(lakes: tuple[Path, ...], nights: int) -> None:
    for original in lakes:
        with tempfile.TemporaryDirectory() as folder:
            work, draw, nightly = Path(folder), random.Random(0), Server()
            lake = shutil.copytree(original, work / "lake")
            joins, rescans, catalogs = scanned(lake, work / "kept"), 0, 0
            published(lake, nightly)
            for night in range(nights):
                edit(lake / f"{draw.choice(joins)[draw.choice(['left', 'right'])]['table']}.csv", draw)
                joins = scanned(lake, work / "kept")
                rescans += joins == scanned(lake, work / f"first{night}")
                catalogs += published(lake, nightly) == published(lake, Server())
            print(
                f"{original}: of {nights} nights, {rescans} rescans and {catalogs} catalogs equal a first run's"
            )


if __name__ == "__main__":
    main()
