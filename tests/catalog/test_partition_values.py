"""A partition's value is a cell, so it may reach the catalog only in a dataset that is already there."""

import json

import deltalake
import duckdb
import pyarrow as pa
import pytest

from tests.catalog.shop import Site, customer_id, dataset, run_pipeline, write_csv, write_orders, write_shop

OWNERS = ["ann@private.test", "bob@private.test"]


@pytest.fixture
def site(tmp_path, gms):
    site = Site(tmp_path, gms)
    write_shop(site.lake)
    (site.lake / "orders.csv").unlink()
    for owner in OWNERS:
        write_orders(site.lake / f"orders/owner={owner}/part-0.csv")
    return site


def every_file(site):
    return [{"include": f"{site.lake}/**/*.csv", "allow_double_stars": True}]


def ingest_lake(site, **config):
    config |= {"lake": str(site.lake), "create_missing_tables": True, "store": str(site.folder / "store")}
    pipeline = run_pipeline({"type": "lake-joins", "config": config}, site.sink, pipeline_name="shop")
    pipeline.raise_from_status()
    return pipeline.source.get_report()


def assert_private(site, report, caplog):
    assert "private.test" not in json.dumps(site.gms.entities, default=str) + report.as_string() + caplog.text


@pytest.mark.parametrize("include", ["**/*.csv", "orders/{table}/*.csv", "orders/*/*.csv"])
def test_partitions_become_one_table_at_the_folder_above(site, caplog, include):
    specs = [{"include": f"{site.lake}/{each}", "allow_double_stars": True} for each in (include, "*.csv")]
    report = site.ingest(path_specs=specs, create_missing_tables=True)
    assert site.joins()["orders>customers"].left.table == dataset(site.lake / "orders")
    assert_private(site, report, caplog)


def test_a_warning_of_a_missing_table_quotes_no_value(site, caplog):
    report = site.ingest(path_specs=every_file(site))
    assert dataset(site.lake / "orders") in report.tables_not_in_catalog
    assert_private(site, report, caplog)


def test_datasets_that_the_stock_source_has_ingested_keep_their_urns(site):
    run_pipeline({"type": "s3", "config": {"path_specs": every_file(site)}}, site.sink).raise_from_status()
    site.ingest(path_specs=every_file(site))
    children = {join.left.table for join in site.joins().values()}
    assert {dataset(site.lake / f"orders/owner={owner}/part-0.csv") for owner in OWNERS} <= children


@pytest.mark.parametrize("include", ["**/*.csv", "apps/*/{table}/*.csv"])
def test_different_tables_below_a_partition_are_refused(site, caplog, include):
    write_csv(site.lake / f"apps/tenant={OWNERS[0]}/staff/a.csv", ["staff_no", "grade"], [[1, "x"]])
    write_csv(site.lake / f"apps/tenant={OWNERS[0]}/rooms/a.csv", ["room", "floor"], [["a", 1]])
    specs = [{"include": f"{site.lake}/{each}", "allow_double_stars": True} for each in (include, "*.csv")]
    report = site.ingest(path_specs=specs, create_missing_tables=True)
    assert "would show a partition" in report.as_string()
    assert_private(site, report, caplog)


def test_a_delta_table_below_a_partition_is_refused_in_a_lake(site, caplog):
    deltalake.write_deltalake(site.lake / "apps/tenant=private.test/events", pa.table({"id": [1]}))
    report = ingest_lake(site)
    assert "apps/tenant=*/events" in report.as_string()
    assert_private(site, report, caplog)


def test_tables_that_share_a_folder_get_their_own_urns_and_regrouped_files_lose_theirs(site):
    write_orders(site.lake / "raw/sales_0_0_0.csv")
    write_csv(site.lake / "raw/staff_0_0_0.csv", ["staff_no", "grade"], [[1, "x"]])
    ingest_lake(site)
    assert "raw/sales_0_0_0>customers" in site.joins()
    write_orders(site.lake / "raw/sales_0_1_0.csv")
    ingest_lake(site, allow_mass_retraction=True)
    assert site.joins()["raw/sales>customers"].left.table == dataset(site.lake / "raw/sales")
    assert "raw/sales_0_0_0>customers" not in site.joins()


@pytest.mark.parametrize("layout", ["{t}_0_{n}_0.csv", "2025-03-1{n}/{t}.csv", "day={n}/{t}/a.csv"])
def test_published_sql_reads_only_its_own_table_of_a_shared_folder(site, layout):
    for n in (0, 1):
        rows = [[f"V{n}{row:03}", customer_id(row % 60)] for row in range(100)]
        write_csv(site.lake / "raw" / layout.format(t="visits", n=n), ["visit_id", "customer_id"], rows)
        write_csv(site.lake / "raw" / layout.format(t="staff", n=n), ["staff_no", "grade"], [[n, "x"]])
    ingest_lake(site)
    sql = site.joins()["raw/visits>customers"].sql
    assert "/* " not in sql and len(duckdb.sql(sql).fetchall()) == 200
