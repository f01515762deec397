"""One schema gives the same joins however it is stored."""

import random

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from datahub_joins.lake import Access, find_tables
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.store import Store
from tests.lake.logs import iceberg_catalog
from tests.lake.reading import DATABASE

REGIONS = ["north", "south", "east", "west"]
ORDERS, ORPHANS = 600, 12
draw = random.Random(1)
STORES = [(region, number) for region in REGIONS for number in draw.sample(range(100, 120), 12)]
SOLD_AT = draw.choices(STORES, k=ORDERS)
CUSTOMERS = [f"C{number}" for number in draw.sample(range(10_000, 99_999), 80)]
TABLES = {
    "customers": pa.table({"customer_id": CUSTOMERS, "credit": [draw.random() for _ in CUSTOMERS]}),
    "stores": pa.table(
        {
            "store_no": [number for _, number in STORES],
            "area": [draw.random() for _ in STORES],
            "region": [region for region, _ in STORES],
        }
    ),
    "orders": pa.table(
        {
            "order_id": draw.sample(range(500_000, 900_000), ORDERS),
            "customer_id": draw.choices(CUSTOMERS, k=ORDERS - ORPHANS) + ["C00000"] * ORPHANS,
            "store_no": [number for _, number in SOLD_AT],
            "region": [region for region, _ in SOLD_AT],
        }
    ),
}
EXPECTED = {
    ("orders", "customers", frozenset({("customer_id", "customer_id")})): ORDERS - ORPHANS,
    ("orders", "stores", frozenset({("region", "region"), ("store_no", "store_no")})): ORDERS,
}


def write_lake(folder, format):
    lake = folder / "lake/shop"
    lake.mkdir(parents=True)
    catalog = iceberg_catalog(folder) if format == "iceberg" else None
    for name, rows in TABLES.items():
        partitions = ["region"] if "region" in rows.column_names else []
        if format == "csv":
            pyarrow.csv.write_csv(rows, lake / f"{name}.csv")
        elif format == "parquet":
            pq.write_to_dataset(rows, lake / name, partitions, basename_template="part-{i}.parquet")
        elif format == "delta":  # The first version's files stay behind, and must not be read.
            for _ in range(2):
                write_deltalake(lake / name, rows, partition_by=partitions, mode="overwrite")
        else:
            table = catalog.create_table(f"shop.{name}", rows.schema)
            with table.update_spec() as spec:
                for column in partitions:
                    spec.add_identity(column)
            table.append(rows)
            table.overwrite(rows)
    return lake


def signature(join):
    pairs = frozenset(zip(join.left.columns, join.right.columns, strict=True))
    return join.left.table, join.right.table, pairs


@pytest.mark.parametrize("place", ["local", "s3"])
@pytest.mark.parametrize("format", ["csv", "parquet", "delta", "iceberg"])
def test_same_joins(tmp_path, s3, format, place):
    folder = write_lake(tmp_path, format)
    lake, access = str(folder), Access()
    if place == "s3":
        files = [path for path in folder.rglob("*") if path.is_file()]
        objects = {f"shop/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in files}
        lake, access = s3.bucket(f"as-{format}", objects) + "/shop", s3.access
        folder.rename(tmp_path / "out-of-reach")
    with Store(tmp_path / "store") as store:
        run = profile_lake(store, find_tables(lake, access), access=access)
        assert not run.skipped
        joins = find_joins(store, run.profiles(), access=access)
    found = {signature(join): join for join in joins}
    assert found.keys() == EXPECTED.keys()
    for key, matched in EXPECTED.items():
        join = found[key]
        assert (join.measured, join.cardinality, join.row_growth) == (True, "many-to-one", 1)
        assert join.match_rate == pytest.approx(matched / ORDERS)
        if place == "local":
            assert len(DATABASE.sql(join.sql).fetchall()) == matched
        else:
            assert f"{lake}/orders" in join.sql


@pytest.mark.parametrize("other", ["text", "bytes", "ids"])
def test_a_binary_key_joins(tmp_path, other):
    keys = [
        random.Random(key).randbytes(16) if other == "ids" else f"Ærø's {key}".encode() for key in CUSTOMERS
    ]
    parents = pa.array(keys, pa.string() if other == "text" else pa.binary())
    (tmp_path / "lake").mkdir()
    pq.write_table(pa.table({"customer_id": parents}), tmp_path / "lake/customers.parquet")
    pq.write_table(pa.table({"customer_id": keys * 3}), tmp_path / "lake/orders.parquet")
    with Store(tmp_path / "store") as store:
        (join,) = find_joins(store, profile_lake(store, find_tables(str(tmp_path / "lake"))).profiles())
    assert (join.match_rate, len(DATABASE.sql(join.sql).fetchall())) == (1, 3 * len(keys))
