"""What the encoder adds to `scan`: python -m benchmarks fuzzy scan DATA

First, (country, year) tables in two bodies' spellings, where it should add matches. Then the `keys` schemas,
where it should add no false reference.
"""

import csv
import random
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.fuzzy.rows import sidecar
from benchmarks.harness.product import run, run_json
from datahub_joins.train.matcher_labels import LabelledFiles

BODIES = ("cow_iso", "fao_eurostat", "fips_un", "gw_worldbank", "imf_ioc", "polity_un", "worldbank_iso")


def joins_of(lake: Path, store: Path, option: str) -> list[dict]:
    run("scan", lake, "--store", store, option)
    return run_json("joins", "--store", store)


def write_panels(task: LabelledFiles, lake: Path) -> None:
    rng = random.Random(0)
    lake.mkdir()
    with (
        (lake / "trade.csv").open("w", newline="") as left,
        (lake / "health.csv").open("w", newline="") as right,
    ):
        rows = [
            (name, year, round(rng.random(), 4)) for (name,) in task.keys[0] for year in range(2010, 2020)
        ]
        csv.writer(left).writerows([("country", "year", "exports"), *rows])
        rows = [
            (year, round(rng.random(), 4), name) for (name,) in task.keys[1] for year in range(2005, 2020)
        ]
        csv.writer(right).writerows([("period", "spending", "ref_area"), *rows])


def panels(data: Path, url: str) -> None:
    print("| Spellings | Option | Matching | Match rate | Rows | Right |\n|---|---|---|---|---|---|")
    for bodies in BODIES:
        task = LabelledFiles.read(data / "fuzzy/countries" / bodies)
        truth = {(task.keys[0][a][0], task.keys[1][b][0]) for a, b in task.matches}
        equal = len(set(task.keys[0]) & set(task.keys[1])) / len(set(task.keys[0]))
        print(f"| {bodies} | equal but for case | | {equal:.3f} | | |")
        with tempfile.TemporaryDirectory() as scratch:
            write_panels(task, Path(scratch, "lake"))
            for name, option in {"--no-semantic": "--no-semantic", "encoder": f"--endpoint={url}"}.items():
                found = joins_of(Path(scratch, "lake"), Path(scratch, "store"), option)
                join = next((join for join in found if len(join["left"]["columns"]) == 2), None)
                if join is None:
                    print(f"| {bodies} | {name} | not found | | | |")
                    continue
                rows = duckdb.sql(f"SELECT country, ref_area FROM ({join['sql']})").fetchall()
                right = sum(row in truth for row in rows)
                print(
                    f"| {bodies} | {name} | {join['matching']} | {join['match_rate']:.3f} |",
                    f"{len(rows)} | {right} |",
                )


def column_pairs(table: str, columns: list[str], other: str, others: list[str]) -> frozenset:
    return frozenset(frozenset({(table, a), (other, b)}) for a, b in zip(columns, others, strict=True))


def references(data: Path, url: str) -> None:
    schemas, fuzzy, false = sorted(data.glob("keys/*/truth.csv")), 0, 0
    for labels in schemas:
        with labels.open(newline="", encoding="utf-8") as file:
            declared = {column_pairs(a, x.split("|"), b, y.split("|")) for a, x, b, y, *_ in csv.reader(file)}
        with tempfile.TemporaryDirectory() as store:
            exact = {
                j["id"]: j["relation"] for j in joins_of(labels.parent / "lake", Path(store), "--no-semantic")
            }
            for join in joins_of(labels.parent / "lake", Path(store), f"--endpoint={url}"):
                if join["matching"] == "fuzzy":
                    added = join["relation"] == "reference" and exact.get(join["id"]) != "reference"
                    fuzzy += 1
                    false += (
                        added
                        and column_pairs(*join["left"].values(), *join["right"].values()) not in declared
                    )
                    print(labels.parent.name, join["left"], join["right"], join["relation"], file=sys.stderr)
    print(f"{len(schemas)} schemas: {fuzzy} fuzzy joins, of which {false} add an undeclared reference")


if __name__ == "__main__":
    with sidecar() as endpoint:
        panels(Path(sys.argv[1]), endpoint)
        references(Path(sys.argv[1]), endpoint)
