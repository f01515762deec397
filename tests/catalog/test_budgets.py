import time

import pyarrow as pa
import pyarrow.parquet as pq

from datahub_joins.catalog.publish.pages import page_urn
from tests.catalog.shop import SHOP_JOINS, customer_id, write_orders, write_shop
from tests.catalog.test_column_names import sealed_columns


def test_runs_under_a_budget_retract_nothing_and_catch_up(published):
    write_shop(published.lake)
    budget = 2 * (published.lake / "orders.csv").stat().st_size + 100
    waiting = []
    for _ in range(4):
        waiting.append(published.ingest(max_run_bytes=budget).tables_waiting)
        assert set(published.joins()) == SHOP_JOINS
    assert waiting[0] > 0 and waiting[-1] == 0 and published.gms.writes == []
    versions = {record.table: record.version for record in published.tables().values()}
    for join in published.joins().values():
        assert join.measured and all(end.version == versions[end.table] for end in (join.left, join.right))


def test_a_sampled_table_has_estimates_until_the_limit_is_raised(site):
    write_orders(site.lake / "orders.csv", count=3000)
    site.ingest(max_table_bytes="50KB")
    join = site.joins()["orders>customers"]
    assert not join.measured and "an estimated" in site.entries("customers")[0]
    site.ingest(max_table_bytes="50KB")
    assert site.gms.writes == []
    site.ingest()
    assert site.joins()["orders>customers"].evidence.left_rows == 3000
    description = site.pages()[page_urn(join)]["datasetProperties"]["description"]
    assert (
        f"- Measured: {time.gmtime(site.joins()['orders>customers'].evidence.measured_at).tm_year}-"
        in description
    )


def add_days(folder, days):
    for day in days:
        (folder / f"day={day:03}").mkdir(parents=True)
        rows = {
            "visit_code": [f"V{day}x{n}" for n in range(60)],
            "customer_id": list(map(customer_id, range(60))),
        }
        pq.write_table(pa.table(rows), folder / f"day={day:03}/part-0.parquet")


def test_a_table_that_gains_one_partition_is_measured_again_at_once(site):
    config = {
        "path_specs": [{"include": f"{site.lake}/*.csv"}, {"include": f"{site.lake}/{{table}}/*/*.parquet"}]
    }
    config["create_missing_tables"] = True
    add_days(site.lake / "visits", range(30))
    site.ingest(**config)
    add_days(site.lake / "visits", [30])
    site.ingest(**config)
    assert site.joins()["visits>customers"].evidence.left_rows == 1860


def test_a_recipe_profiles_and_measures_on_a_dask_cluster(site):
    from distributed import Client, LocalCluster, get_task_stream

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(site.folder / "dask")}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster), get_task_stream() as tasks:
        site.ingest(dask_scheduler=cluster.scheduler_address, column_pattern={"deny": [".*email"]})
    assert len(tasks.data) >= 2 and sealed_columns(site, "customers") == ["customer_id"]
    assert {name for name, join in site.joins().items() if join.measured} == SHOP_JOINS
