"""Time single-column searches in a lake of 100,000 columns, made of open-data CSV files taken twice."""

import json
import random
import shlex
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import click
from open_data import copy_files
from product import COMMAND, run_json, timed

FEW, MANY = 200, 1000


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
        keys = random.Random(0).sample(keys, MANY)
        print(f"{len(columns):,} columns")

        def search(some: list[tuple[str, str]], *options: str) -> float:
            (work / "queries").write_text(
                "".join(json.dumps({"table": t, "columns": [c]}) + "\n" for t, c in some)
            )
            return timed(
                COMMAND, "search", "--queries", work / "queries", "--format", "json", *options, *store
            ).seconds

        print(f"first search, which builds the indexes: {search(keys[:20], '--no-semantic'):.1f} s")
        for options in (("--method", "exact"), ("--no-semantic",), ()):
            alone = [search([key], *options) for key in keys[:9]]
            # The difference of two runs leaves out all loading, the encoder's too.
            each = (search(keys, *options) - search(keys[:FEW], *options)) / (MANY - FEW)
            print(
                f"search {' '.join(options)}: {1000 * each:.1f} ms a query once loaded; "
                f"a whole process {median(alone):.2f} s (median), {max(alone):.2f} s at most"
            )
        if peer:
            seconds = float(subprocess.check_output(shlex.split(peer.format(columns=len(columns)))))
            print(f"peer: {1000 * seconds:.0f} ms a query")


if __name__ == "__main__":
    main()
