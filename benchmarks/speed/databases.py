"""Score and time a database as a source, on a local PostgreSQL server that you can throw away.

\b
python -m benchmarks speed databases keys URL DATA/keys
python -m benchmarks speed databases tpch URL PARQUET_FOLDER DATAHUB

URL is a superuser's, without a database, such as postgresql://postgres@127.0.0.1:5432. The databases that are
made there have names that start with `benchmark_`. DATAHUB is the `datahub` program of an environment with
acryl-datahub[postgres].
"""

import io
import json
import os
import re
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import click
import duckdb
import psutil
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.harness.product import COMMAND, timed
from datahub_joins import Join, JoinFinder
from datahub_joins.databases.server_connection import ServerConnection
from datahub_joins.lake import open_table, table_at
from datahub_joins.lake.formats.columnar import plain_type, sql_type
from datahub_joins.sources.arrow_text import as_text
from datahub_joins.sql.quoting import quote_name

FOLDER = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


def new_database(server: str, name: str, tables: dict[str, pa.RecordBatchReader]) -> str:
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        db.execute(f"DROP DATABASE IF EXISTS benchmark_{name}")
        db.execute(f"CREATE DATABASE benchmark_{name}")
    with psycopg.connect(url := f"{server}/benchmark_{name}", autocommit=True) as db:
        for table, batches in tables.items():
            columns = ", ".join(
                f"{quote_name(f.name)} {sql_type(plain_type(f.type))}" for f in batches.schema
            )
            db.execute(f"CREATE TABLE {quote_name(table)} ({columns})")
            with db.cursor().copy(f"COPY {quote_name(table)} FROM STDIN (FORMAT csv)") as copy:
                for batch in batches:
                    batch = batch.cast(pa.schema((f.name, plain_type(f.type)) for f in batch.schema))
                    csv.write_csv(batch, text := io.BytesIO(), csv.WriteOptions(include_header=False))
                    copy.write(text.getvalue())
        db.execute("VACUUM ANALYZE")
    return url


def typed(path: Path) -> pa.Table:
    """A CSV file as a database would hold it: with nulls, and with a type wherever that changes no value."""
    reader = open_table(table_at(str(path)))
    names = [column.name for column in reader.columns]
    rows = pa.Table.from_batches(reader.batches(names), pa.schema(dict.fromkeys(names, pa.string())))

    def column(cells: pa.ChunkedArray) -> pa.Array:
        texts = pa.array([cell or None for cell in cells.to_pylist()], pa.string())
        for kind in (pa.int64(), pa.date32(), pa.timestamp("us")):
            try:
                if as_text(values := texts.cast(kind)) == texts:
                    return values
            except pa.ArrowInvalid:
                pass
        return texts

    return pa.table(list(map(column, rows.columns)), names)


def described(joins: list[Join]) -> dict[frozenset, tuple]:
    """By the two sides, without their folders: the relation and the figures."""

    def sides(join: Join) -> frozenset:
        ends = (join.left, join.evidence.left_matched), (join.right, join.evidence.right_matched)
        return frozenset((key.table.rpartition("/")[2], key.columns, matched) for key, matched in ends)

    return {sides(join): (join.relation, join.matching, join.evidence.joined_rows) for join in joins}


def returned_rows(join: Join, url: str, tables: dict[str, pa.Table]) -> int:
    query = f"SELECT count(*) FROM ({join.sql}) AS joined"
    if join.sql.startswith("-- For PostgreSQL"):
        with psycopg.connect(url) as server:
            return server.execute(query).fetchall()[0][0]
    # DuckDB's postgres extension would have to be downloaded, so copies of the tables stand in for the attached ones.
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        for alias in re.findall(r"ATTACH '.*' AS (\w+)", join.sql):
            db.execute(f"ATTACH ':memory:' AS {alias}; CREATE SCHEMA {alias}.public")
            for key in (join.left, join.right):
                if (name := key.table.rpartition("/")[2]) in tables:
                    db.register("copied", tables[name])
                    db.execute(f"CREATE TABLE {alias}.public.{quote_name(name)} AS FROM copied")
        return db.sql(query).fetchall()[0][0]


def scan_watching_the_driver(finder: JoinFinder, roots: list, counts: Counter) -> list[Join]:
    """Counts all that measuring gets from the driver, which is through these two methods."""
    run, rows, batches = finder.profile(roots), ServerConnection.rows, ServerConnection.batches

    def counted_rows(connection: ServerConnection, query: str) -> list[tuple]:
        answer = rows(connection, query)
        is_counts = len(answer) == 1 and all(str(figure or 0).isdecimal() for figure in answer[0])
        counts["answers of one row of counts" if is_counts else "answers with keys"] += 1
        return answer

    def counted_batches(connection: ServerConnection, query: str, width: int) -> object:
        counts["answers with keys"] += 1
        return batches(connection, query, width)

    with mock.patch.multiple(ServerConnection, rows=counted_rows, batches=counted_batches):
        return finder.scan(run)


def joins_in_two_folders(work: Path, url: str, moved: list[Path]) -> list[Join]:
    """Folders count in ranking, so this tells their effect from that of the database."""
    (folder := work / url.rpartition("/")[2] / "public").mkdir(parents=True)
    for path in moved:
        (folder / path.name).write_bytes(path.read_bytes())
    return JoinFinder(work / "of folders", semantic=False).scan([folder.parent, work / "lake"])


@main.command()
@click.argument("server")
@click.argument("schemas", type=FOLDER)
@click.argument("only", nargs=-1)
def keys(server: str, schemas: Path, only: tuple[str, ...]) -> None:
    """Each schema in files, in PostgreSQL without constraints, and with every other table in each."""
    totals = {"all in PostgreSQL": Counter({"answers with keys": 0}), "half there": Counter()}
    for schema in sorted(each for each in schemas.iterdir() if not only or each.name in only):
        files = sorted((schema / "lake").iterdir())
        tables = {path.stem: typed(path) for path in files}
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            wanted = described(JoinFinder(work / "of files", semantic=False).scan(schema / "lake"))
            (work / "lake").mkdir()
            for path in files[::2]:
                (work / "lake" / path.name).write_bytes(path.read_bytes())
            halves = {path.stem: tables[path.stem] for path in files[1::2]}
            for (layout, total), own, more in zip(
                totals.items(), (tables, halves), ([], [work / "lake"]), strict=True
            ):
                url = new_database(
                    server, schema.name, {name: table.to_reader() for name, table in own.items()}
                )
                joins = scan_watching_the_driver(
                    JoinFinder(work / layout, semantic=False), [url, *more], total
                )
                found = described(joins)
                counts = {
                    "joins of the files": len(wanted),
                    "the same": len(found.items() & wanted.items()),
                    "others": len(found.items() - wanted.items()),
                    "statements": len(joins),
                    "with the measured rows": sum(
                        j.measured and returned_rows(j, url, own) == j.evidence.joined_rows for j in joins
                    ),
                }
                total.update(counts)
                print(f"{schema.name}, {layout}: {counts}", flush=True)
                if more and found != wanted:
                    is_same = found == described(joins_in_two_folders(work, url, files[1::2]))
                    print(f"  the same as with files in those two folders: {is_same}")
                for sides, facts in found.items() ^ wanted.items():
                    print("  found" if found.get(sides) == facts else "  missed", sorted(sides), facts)
    for layout, total in totals.items():
        print(f"{layout}: {dict(total)}")


@main.command()
@click.argument("server")
@click.argument("lake", type=FOLDER)
@click.argument("datahub", type=click.Path(exists=True))
def tpch(server: str, lake: Path, datahub: str) -> None:
    """Whole-process times of `profile`, and of DataHub's `postgres` source with its default profiling."""
    files = {path.stem: pq.ParquetFile(path) for path in lake.glob("*.parquet")}
    readers = {
        n: pa.RecordBatchReader.from_batches(f.schema_arrow, f.iter_batches()) for n, f in files.items()
    }
    url = new_database(server, "tpch", readers)
    with psycopg.connect(url) as db:
        postmaster = psutil.Process(db.info.backend_pid).parent()

    def cpu_seconds() -> tuple[float, float]:
        time.sleep(1)  # The server's time counts once its sessions have ended.
        ours, theirs = resource.getrusage(resource.RUSAGE_CHILDREN), postmaster.cpu_times()
        return ours.ru_utime + ours.ru_stime, theirs.children_user + theirs.children_system

    def report(name: str, *command: object) -> None:
        before, cost, after = cpu_seconds(), timed(*command), cpu_seconds()
        client, server = (end - start for start, end in zip(before, after, strict=True))
        print(f"{name}: {cost}; CPU {client:.1f} s here and {server:.1f} s in the server", flush=True)

    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        report("profile", COMMAND, "profile", url, "--store", work / "store")
        report("profile again", COMMAND, "profile", url, "--store", work / "store")
        config = {
            "sqlalchemy_uri": url,
            "host_port": "",
            "database": "benchmark_tpch",
            "profiling": {"enabled": True},
        }
        recipe = {
            "source": {"type": "postgres", "config": config},
            "sink": {"type": "file", "config": {"filename": str(work / "metadata.json")}},
        }
        (work / "recipe.yml").write_text(json.dumps(recipe))
        report("DataHub's profiler", datahub, "ingest", "-c", work / "recipe.yml", "--no-default-report")
        aspects = json.loads((work / "metadata.json").read_text())
        profiles = [each["aspect"]["json"] for each in aspects if each.get("aspectName") == "datasetProfile"]
        if sum(bool(profile.get("fieldProfiles")) for profile in profiles) < len(files):
            sys.exit("DataHub's profiler did not profile the columns of every table.")


if __name__ == "__main__":
    main()
