"""Time `check` after a table has changed, beside dbt and bare queries in DuckDB.

python -m benchmarks speed check [--dbt PROGRAM]

A child in Parquet refers to four parents. Each tool tests the four references and the parents' uniqueness, as a new
process. Times are CPU seconds, the least of three runs taken in turn.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import duckdb

from datahub_joins import JoinFinder

PARENTS = ("customer", "product", "store", "courier")


def cpu_seconds(command: list[str], folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_orders(lake: Path, rows: int, keys: int) -> None:
    columns = ", ".join(f"hash(range, {at}) % {keys} AS {name}_id" for at, name in enumerate(PARENTS))
    duckdb.sql(f"COPY (SELECT range AS id, {columns} FROM range({rows})) TO '{lake}/orders.parquet'")


def write_dbt_project(folder: Path) -> None:
    def reference(name: str) -> dict:
        return {"relationships": {"arguments": {"to": f"source('lake', '{name}')", "field": "id"}}}

    tables = [{"name": name, "columns": [{"name": "id", "data_tests": ["unique"]}]} for name in PARENTS]
    tables.append(
        {"name": "orders", "columns": [{"name": f"{n}_id", "data_tests": [reference(n)]} for n in PARENTS]}
    )
    source = {"name": "lake", "meta": {"external_location": "lake/{name}.parquet"}, "tables": tables}
    files = {
        "dbt_project.yml": {
            "name": "shop",
            "profile": "shop",
            "flags": {"send_anonymous_usage_stats": False},
        },
        "profiles.yml": {"shop": {"target": "it", "outputs": {"it": {"type": "duckdb"}}}},
        "models/sources.yml": {"sources": [source]},
    }
    (folder / "models").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def compare(folder: Path, rows: int, keys: int, dbt: str | None) -> None:
    (lake := folder / "lake").mkdir()
    for name in PARENTS:
        duckdb.sql(f"COPY (SELECT range AS id FROM range({keys})) TO '{lake}/{name}.parquet'")
    write_orders(lake, rows, keys)
    finder = JoinFinder(folder / ".datahub-joins", semantic=False)
    finder.profile(lake)
    for name in PARENTS:
        finder.add("orders", name, f"{name}_id", "id")
    finder.scan(lake)
    check = [sys.executable, "-m", "datahub_joins", "check"]
    unchanged = min(cpu_seconds(check, folder) for _ in range(3))
    write_orders(lake, rows + 1, keys)

    queries = "".join(
        f"SELECT count(*) FROM 'lake/orders.parquet' o ANTI JOIN 'lake/{name}.parquet' p ON o.{name}_id = p.id;"
        f"SELECT count(*) - count(DISTINCT id) FROM 'lake/{name}.parquet';"
        for name in PARENTS
    )
    commands = {
        "check": check,
        "DuckDB": [sys.executable, "-c", f"import duckdb; duckdb.execute({queries!r})"],
    }
    if dbt:
        write_dbt_project(folder)
        commands["dbt test"] = [os.path.abspath(dbt), "test"]
    runs = [{name: cpu_seconds(command, folder) for name, command in commands.items()} for _ in range(3)]
    times = ", ".join(f"{name} {min(run[name] for run in runs):.2f}" for name in commands)
    print(f"{rows:,} rows, {keys:,} keys a parent: {times}; check with nothing changed {unchanged:.2f}")


@click.command(help=__doc__)
@click.option("--dbt", metavar="PROGRAM", help="The `dbt` of an environment with dbt-duckdb.")
def main(dbt: str | None) -> None:
    for size in ((10_000, 500), (5_000_000, 200_000)):
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), *size, dbt)


if __name__ == "__main__":
    main()
