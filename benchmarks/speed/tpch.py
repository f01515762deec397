"""Whole-process times on TPC-H as Parquet, beside DuckDB's SUMMARIZE and DataHub's own lake profiler."""

import json
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.harness.product import COMMAND, timed, timed_recipe

SUMMARIZE = """
import duckdb, pathlib, sys
for path in pathlib.Path(sys.argv[1]).glob("*.parquet"):
    duckdb.execute("SUMMARIZE FROM read_parquet(?)", [str(path)]).fetchall()
"""


@click.command(help=__doc__)
@click.argument("lake", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--datahub/--no-datahub", default=True, help="Time DataHub's profiler, which is slow.")
def main(lake: Path, datahub: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        profile = timed(COMMAND, "profile", lake, "--store", work / "store")
        print(f"profile: {profile}")
        print(
            f"discovering and measuring: {timed(COMMAND, 'scan', lake, '--no-semantic', '--store', work / 'store')}"
        )
        timed_recipe(
            work, {"type": "lake-joins", "config": {"lake": str(lake), "store": str(work / "store")}}
        )
        proposals = json.loads((work / "metadata.json").read_text())
        records = sum(len(json.dumps(p)) for p in proposals if p["entityType"] == "platformResource")
        print(
            f"catalog records: {records / sum(file.stat().st_size for file in lake.iterdir()):.3%} of the lake"
        )
        peers = {"SUMMARIZE": timed(sys.executable, "-c", SUMMARIZE, lake)}
        if datahub:
            config = {"path_specs": [{"include": f"{lake}/*.parquet"}], "profiling": {"enabled": True}}
            peers["DataHub's profiler"] = timed_recipe(work, {"type": "s3", "config": config})
            if '"datasetProfile"' not in (work / "metadata.json").read_text():
                sys.exit("DataHub's profiler wrote no profile.")
        for name, cost in peers.items():
            print(f"{name}: {cost}; profile is {cost.seconds / profile.seconds:.2f}x as fast")


if __name__ == "__main__":
    main()
