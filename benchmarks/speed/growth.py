"""How a scan's time and memory grow with tables and rows, and what the hard shapes cost. All lakes are generated."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness.product import COMMAND, timed
from datahub_joins.store import Store

RANDOM = np.random.default_rng(0)
COUNTRIES = np.array(["".join(RANDOM.choice(list("aeiouklmnrst"), 8)) for _ in range(200)])


def alike_tables(count: int, lake: Path) -> None:
    """Every table has an id, a year and a country."""
    for i in range(count):
        rows = int(RANDOM.integers(50, 400))
        topic = "".join(RANDOM.choice(list("aeioubdfgklmnprst"), 9))
        columns = {
            "id": np.arange(1, rows + 1),
            "year": RANDOM.integers(1990, 2025, rows),
            "country": RANDOM.choice(COUNTRIES, rows),
        }
        columns |= {f"{topic}_{name}": RANDOM.random(rows).round(3) for name in ("rate", "share", "mean")}
        (lake / f"office{i // 50}").mkdir(exist_ok=True)
        pyarrow.csv.write_csv(pa.table(columns), lake / f"office{i // 50}/{topic}.csv")


def accounts(lake: Path, rows: int) -> None:
    pq.write_table(
        pa.table({"id": np.arange(1, rows + 1), "country": RANDOM.choice(COUNTRIES, rows)}),
        lake / "accounts.parquet",
    )


def events(first: int, rows: int) -> pa.Table:
    columns = {"id": np.arange(first, first + rows), "account_id": RANDOM.integers(1, 100_001, rows)}
    return pa.table(columns | {"amount": RANDOM.integers(0, 100_000, rows) / 100})


def long_table(millions: int, lake: Path) -> None:
    """Both its unique key and its foreign key get measured."""
    accounts(lake, 100_000)
    with pq.ParquetWriter(lake / "events.parquet", events(0, 1).schema) as writer:
        for i in range(millions):
            writer.write_table(events(1 + i * 10**6, 10**6))
    pq.write_table(
        pa.table({"event_id": RANDOM.integers(1, millions * 10**6, 50_000)}), lake / "refunds.parquet"
    )


def wide_table(lake: Path) -> None:
    accounts(lake, 100_000)
    answers = {f"answer_{i}": RANDOM.integers(1, 2 + i % 50, 5000) for i in range(1997)}
    pyarrow.csv.write_csv(pa.table(events(1, 5000).to_pydict() | answers), lake / "survey.csv")


def many_parts(lake: Path) -> None:
    accounts(lake, 100_000)
    (lake / "events").mkdir()
    for i in range(10_000):
        pq.write_table(events(1 + i * 100, 100), lake / f"events/part-{i:05}.parquet")


SHAPES: dict[str, Callable[[Path], None]] = {
    "1000-tables": partial(alike_tables, 1000),
    "10000-tables": partial(alike_tables, 10_000),
    "100000-tables": partial(alike_tables, 100_000),
    "5M-rows": partial(long_table, 5),
    "50M-rows": partial(long_table, 50),
    "2000-columns": wide_table,
    "10000-parts": many_parts,
}
_ONLY_IF_NAMED = ("100000-tables",)


@click.command(help=__doc__)
@click.argument("shapes", nargs=-1, type=click.Choice(list(SHAPES)))
def main(shapes: tuple[str, ...]) -> None:
    for shape in shapes or [shape for shape in SHAPES if shape not in _ONLY_IF_NAMED]:
        with tempfile.TemporaryDirectory() as lake, tempfile.TemporaryDirectory() as store:
            SHAPES[shape](Path(lake))
            cost = timed(COMMAND, "scan", lake, "--no-semantic", "--store", store)
            with Store(store) as scanned:
                joins = scanned.joins()
            print(f"{shape}: {cost}, {len(joins):,} joins, {sum(join.measured for join in joins):,} measured")


if __name__ == "__main__":
    main()
