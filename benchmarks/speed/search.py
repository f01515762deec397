"""Time single-column searches in a lake of 100,000 columns, made of open-data CSV files taken twice."""

import random
import shlex
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

import click

from benchmarks.harness.product import COMMAND, run_json, timed
from benchmarks.lakes.open_data import copy_files
from datahub_joins import JoinFinder

QUERIES = 1000
LOADING = 200
"""The first queries are not timed, as they load the indexes and the encoder."""


@click.command(help=__doc__)
@click.argument("files", type=click.Path(exists=True, path_type=Path))
@click.option("--peer", help="A command that prints its seconds for one query against {columns} columns.")
def main(files: Path, peer: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        store = ("--store", work / "store")
        tables = run_json("profile", copy_files(files, work / "lake", 8000), *store)["tables"]
        columns = [(table["table"], column) for table in tables for column in table["columns"]]
        keys = [
            (t, c["name"]) for t, c in columns if c["kind"] in ("text", "integer") and c["distinct"] >= 10
        ]
        keys = random.Random(0).sample(keys, QUERIES)
        print(f"{len(columns):,} columns")

        def command(key: tuple[str, str]) -> float:
            return timed(COMMAND, "search", key[0], "--on", key[1], *store).seconds

        print(f"first searches, which build the indexes: {sum(map(command, keys[:20])):.1f} s for 20")
        alone = list(map(command, keys[20:60]))
        print(f"a whole process: median {median(alone):.2f} s, at most {max(alone):.2f} s")
        for method, semantic in (("exact", False), ("best", False), ("best", True)):
            finder = JoinFinder(work / "store", semantic=semantic)
            ends = [time.perf_counter() for _ in finder.search_many(keys, method=method)]
            each = [1000 * (end - start) for start, end in pairwise(ends[LOADING:])]
            print(
                f"{method}, semantic={semantic}: median {median(each):.1f} ms, mean {mean(each):.1f} ms, "
                f"{mean(ms > 15 for ms in each):.0%} over 15 ms"
            )
        if peer:
            seconds = float(subprocess.check_output(shlex.split(peer.format(columns=len(columns)))))
            print(f"peer: {1000 * seconds:.0f} ms a query")


if __name__ == "__main__":
    main()
