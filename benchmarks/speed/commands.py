"""Time the commands that have no benchmark of their own, and the Python API's calls.

python -m benchmarks speed commands DATA OPEN small|large

The small lake is the `chinook` schema with 10 open-data files. The large one is all of DATA/keys with --files of
them. Each half has a recipe of its own, so that `backfill` has joins to find. The catalog is the tests' stand-in on
loopback, which waits 10 ms before each reply. Its own work counts toward the time but not the CPU time. The encoder
is left out.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.fuzzy.rows import match_arguments
from benchmarks.harness.product import COMMAND, run, timed
from benchmarks.harness.stand_in import Server
from benchmarks.lakes.open_data import copy_files
from datahub_joins import JoinFinder
from datahub_joins.records.specs import Key
from datahub_joins.train.labels import read_labels, write_labels
from datahub_joins.train.matcher_labels import LabelledFiles

TASKS = {"small": "countries/cow_iso", "large": "magellan/amazon_walmart"}
ALBUM, TRACK, CUSTOMER = (f"keys/chinook/{name}" for name in ("Album", "Track", "Customer"))
Timer = Callable[..., None]


def make_lake(work: Path, schemas: list[Path], open_files: Path, count: int) -> None:
    labels = []
    for schema in schemas:
        shutil.copytree(schema / "lake", work / "lake/keys" / schema.name)
        for keys in read_labels(schema / "truth.csv"):
            labels.append(tuple(Key(f"keys/{schema.name}/{key.table}", key.columns) for key in keys))
    write_labels(work / "labels.csv", labels)
    copy_files(open_files, work / "lake/open", count)


def store_commands(command: Timer, task: LabelledFiles) -> None:
    command("joins", "--format", "json")
    command("joins", ALBUM)
    command("explain", TRACK, ALBUM)
    command("explain", ALBUM, CUSTOMER)
    command("path", ALBUM, CUSTOMER)
    command("path", ALBUM, TRACK, CUSTOMER, "--measure")
    command("report")
    for format_ in ("dbt", "dbml", "mermaid", "ossie", "sql"):
        command("export", "--format", format_)
    join = JoinFinder().joins(ALBUM)[0]
    command("review", "reject", "--local", join.id)
    command("review", "accept", "--local", join.id)
    command("review", "add", "--local", TRACK, ALBUM, "--left-on", "AlbumId", "--right-on", "AlbumId")
    command("review", "list", "--local")
    command("review", "export", "--local")
    command("check")
    command("changes")
    command("scan", "lake", "--no-semantic", "--dry-run")
    command(*match_arguments(task), "--no-semantic")


def training_commands(command: Timer, task: LabelledFiles) -> None:
    command("evaluate", "--labels", "labels.csv")
    with tempfile.TemporaryDirectory() as models:
        command("retrain", "ranker", "--labels", "labels.csv", "--models", models)
        command("retrain", "freyja", "--models", models)


def catalog_commands(command: Timer, task: LabelledFiles) -> None:
    server = Server(latency=0.01)

    def counted(*arguments: object) -> None:
        server.requests = 0
        command(*arguments, remark=lambda: f", {server.requests:,} requests")

    with tempfile.TemporaryDirectory() as stores:
        for half in ("keys", "open"):
            server.recipe(Path(f"{half}.yml"), lake=f"lake/{half}", store=Path(stores, half))
        counted("doctor", "open.yml")
        for recipe in ("keys.yml", "open.yml", "open.yml"):
            counted("ingest", recipe)
        for _ in range(2):
            counted("backfill", "--no-semantic", "--store", Path(stores, "backfill"))
        store = Path(stores, "keys")
        counted("review", "reject", JoinFinder(store).joins("chinook/Album")[0].id, "--store", store)
        counted("retract", "--yes")


def api_calls(command: Timer, task: LabelledFiles) -> None:
    """The second of two calls, in this process."""
    finder = JoinFinder(semantic=False, warn=lambda _: None)
    calls = {
        "scan": ["lake"],
        "joins": [],
        "search": [TRACK, "AlbumId"],
        "explain": [ALBUM, CUSTOMER],
        "path": [ALBUM, CUSTOMER],
        "report": [],
        "export": ["dbt"],
        "match": [*task.files, *task.columns],
        "accept": [finder.joins(ALBUM)[0]],
        "add": [TRACK, ALBUM, "AlbumId", "AlbumId"],
        "check": [],
    }
    for name, arguments in calls.items():
        getattr(finder, name)(*arguments)
        start = time.perf_counter()
        getattr(finder, name)(*arguments)
        print(f"JoinFinder.{name}: {time.perf_counter() - start:.3f} s", flush=True)


def print_cost(*arguments: object, remark: Callable[[], str] = str) -> None:
    cost = timed(COMMAND, *arguments)
    shown = " ".join(word for word in map(str, arguments) if not os.path.isabs(word))
    print(f"{shown:.60}: {cost}{remark()}", flush=True)


GROUPS = {
    "store": store_commands,
    "api": api_calls,
    "training": training_commands,
    "catalog": catalog_commands,
}
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("open_files", metavar="OPEN", type=FOLDER)
@click.argument("size", type=click.Choice(list(TASKS)))
@click.option("--files", default=1500, help="Open-data files in the large lake.")
@click.option("--only", multiple=True, type=click.Choice(list(GROUPS)))
@click.option("--keep", type=FOLDER, help="Make the lake and its store here, or use those of an earlier run.")
def main(data: Path, open_files: Path, size: str, files: int, only: list[str], keep: Path | None) -> None:
    schemas = sorted(
        truth.parent for truth in data.glob(f"keys/{'chinook' if size == 'small' else '*'}/truth.csv")
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(keep or scratch)
        if not Path("lake").exists():
            make_lake(Path(), schemas, open_files, 10 if size == "small" else files)
        run("scan", "lake", "--no-semantic")
        print(f"{len(list(Path('lake').rglob('*.csv'))):,} tables, {len(JoinFinder().joins()):,} joins")
        for name in only or GROUPS:
            GROUPS[name](print_cost, LabelledFiles.read(data / "fuzzy" / TASKS[size]))


if __name__ == "__main__":
    main()
