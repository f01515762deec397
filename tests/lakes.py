"""Write small lakes, scan them, and check a join by running its SQL."""

import csv
import json

import duckdb
import pytest
from click.testing import CliRunner

from datahub_joins.cli import main
from datahub_joins.lake import find_tables, table_at
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.profile.profiler import profile_table
from datahub_joins.store import Store


def write(lake, name, columns):
    path = lake / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def profile_of(folder, columns):
    return profile_table(table_at(str(write(folder, "table", columns))))[0]


def scan(lake, **options):
    with Store(lake.parent / "store") as store:
        return find_joins(store, profile_lake(store, find_tables(str(lake))).profiles(), **options)


def named(joins, relation=None):
    """Each join as `child.a+b > parent.x+y`, its column pairs in the order of the child's names."""
    names = set()
    for join in (join for join in joins if relation in (None, join.relation)):
        left, right = zip(*sorted(zip(join.left.columns, join.right.columns, strict=True)), strict=True)
        names.add(f"{join.left.table}.{'+'.join(left)} > {join.right.table}.{'+'.join(right)}")
    return names


def confirm(join):
    """The SQL gives as many rows as the figures say."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        ((rows,),) = db.sql(f"SELECT count(*) FROM ({join.sql})").fetchall()
    assert join.measured
    assert rows == pytest.approx(join.evidence.left_rows * join.match_rate * join.row_growth)
    return rows


def run(store, *arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--store", str(store)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(store, *arguments):
    return json.loads(run(store, *arguments, "--format", "json").stdout)


def write_shop(lake, draw):
    """Customers, products and orders, with ids that all start at 1 and small numbers as decoys."""
    write(
        lake, "customers", {"id": range(1, 61), "name": [f"firm {draw.getrandbits(32):x}" for _ in range(60)]}
    )
    write(
        lake, "products", {"id": range(1, 41), "title": [f"item {draw.getrandbits(32):x}" for _ in range(40)]}
    )
    orders = {
        "id": range(1, 501),
        "customer_id": draw.choices(range(1, 61), k=500),
        "product_id": draw.choices(range(1, 41), k=500),
        "quantity": draw.choices(range(1, 9), k=500),
        "rating": draw.choices(range(1, 6), k=500),
    }
    write(lake, "orders", orders)
    return orders


SHOP = {"orders.customer_id > customers.id", "orders.product_id > products.id"}
