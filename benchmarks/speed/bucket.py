"""`scan --no-semantic` of a bucket that answers after 30 ms, against the same files on disk.

python -m benchmarks speed bucket FOLDER WORK

A seeded draw of the CSV files under FOLDER is written to WORK in each format, and kept there for later runs.
"""

import contextlib
import os
import random
import tempfile
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness.product import COMMAND, Cost, run_json, timed, timed_recipe
from benchmarks.harness.slow_bucket import SlowBucket

FORMATS = "parquet", "csv", "series", "delta", "iceberg"
_PARTS = 3
_PLAIN_TYPES = pa.int64(), pa.float64(), pa.string()


def write_table(rows: pa.Table, lake: Path, name: str, format: str) -> None:
    """In three parts or commits. `series` is Parquet under names that leave a doubt whether it is one table."""
    size = -(-rows.num_rows // _PARTS)
    parts = [rows.slice(at * size, size) for at in range(_PARTS)]
    if format == "delta":
        from deltalake import write_deltalake

        for part in parts:
            write_deltalake(lake / name, part, mode="append")
    elif format == "iceberg":
        from pyiceberg.catalog.sql import SqlCatalog

        catalog = SqlCatalog("lake", uri="sqlite://", warehouse=lake.as_uri())
        catalog.create_namespace("all")
        table = catalog.create_table(("all", "t"), rows.schema, (lake / name).as_uri())
        for part in parts:
            table.append(part)
    else:
        (lake / name).mkdir(parents=True)
        for at, part in enumerate(parts):
            stem = f"part-{at:05}" if format == "parquet" else f"export_{at + 1}"
            pq.write_table(part, lake / name / f"{stem}.parquet")


def write_lake(folder: Path, files: list[Path], lake: Path, format: str) -> None:
    for file in files:
        name = file.relative_to(folder).with_suffix("").as_posix()
        if format == "csv":
            (lake / name).parent.mkdir(parents=True, exist_ok=True)
            (lake / f"{name}.csv").write_bytes(file.read_bytes())
            continue
        with contextlib.suppress(pa.ArrowInvalid):
            rows = pyarrow.csv.read_csv(file)
            plain = [field for field in rows.schema if field.name and field.type in _PLAIN_TYPES]
            if plain and rows.num_rows > 2 * _PARTS and len(set(rows.column_names)) == rows.num_columns:
                write_table(rows.select([field.name for field in plain]), lake, name, format)


def figures(store: Path) -> list:
    return [
        (j["id"], j["confidence"], j["match_rate"], j["measured"])
        for j in run_json("joins", "--store", store)
    ]


def stock_source(bucket: SlowBucket, lake: Path, work: Path) -> Cost:
    """DataHub's `s3` source with profiling on, on a lake of Parquet parts."""
    depths = {len(part.relative_to(lake).parts) - 2 for part in lake.rglob("*.parquet")}
    specs = [{"include": f"s3://lake/{'*/' * depth}{{table}}/*.parquet"} for depth in sorted(depths)]
    config = {"path_specs": specs, "aws_config": bucket.aws_config, "profiling": {"enabled": True}}
    cost = timed_recipe(work, {"type": "s3", "config": config})
    profiles = (work / "metadata.json").read_text().count('"datasetProfile"')
    print(f"DataHub's s3 source wrote {profiles:,} profiles.")
    return cost


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--format", "formats", type=click.Choice(FORMATS), multiple=True, default=FORMATS)
@click.option("--tables", default=430)
@click.option("--rate", type=float, help="The requests a second past which the bucket throttles.")
@click.option("--datahub", is_flag=True, help="Time DataHub's s3 source on the Parquet lake, which is slow.")
def main(
    folder: Path, work: Path, formats: tuple[str, ...], tables: int, rate: float | None, datahub: bool
) -> None:
    files = sorted(folder.rglob("*.csv"))
    random.Random(1).shuffle(files)
    for format in formats:
        lake = work / f"{format}-{tables}"
        if not lake.exists():
            write_lake(folder, files[: tables * (_PARTS if format == "csv" else 1)], lake, format)
        bucket = SlowBucket(lake, rate=rate)
        os.environ |= {name.upper(): value for name, value in bucket.aws_config.items()}
        sizes = [path.stat().st_size for path in lake.rglob("*") if path.is_file()]
        with tempfile.TemporaryDirectory() as stores:
            disk, remote = (
                timed(COMMAND, "scan", root, "--no-semantic", "--store", Path(stores, store))
                for root, store in ((lake, "disk"), ("s3://lake", "bucket"))
            )
            same = figures(Path(stores, "disk")) == figures(Path(stores, "bucket"))
        print(
            f"{format}: {len(sizes):,} files, {sum(sizes) / 1e6:.0f} MB. Disk {disk}; bucket {remote}: "
            f"{remote.seconds / disk.seconds:.2f}x. {bucket.requests:,} requests, {bucket.throttled:,} throttled, "
            f"{bucket.sent.total() / sum(sizes):.2f} times the bytes. {'The same' if same else 'Other'} joins.",
            flush=True,
        )
        if datahub and format == "parquet":
            with tempfile.TemporaryDirectory() as scratch:
                peer = stock_source(bucket, lake, Path(scratch))
            print(f"It took {peer}: {peer.seconds / remote.seconds:.1f} times the scan.")


if __name__ == "__main__":
    main()
