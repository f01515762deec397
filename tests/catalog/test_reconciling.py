import random
import shutil

import pytest
from msgspec.structs import replace

from datahub_joins.catalog.publish.definitions import JOINS_PROPERTY, PROPERTIES, TABLES_PROPERTY
from datahub_joins.catalog.publish.pages import page_urn, query_and_job_urns
from datahub_joins.catalog.publish.reconcile import Wanted, reconcile
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.server.graph_client import Catalog, find_server
from datahub_joins.lake import reader
from tests.catalog.gms import removed
from tests.catalog.shop import SHOP_JOINS, dataset, messages, write_children, write_csv, write_orders


def test_an_unchanged_lake_writes_nothing_even_from_an_empty_store(site, monkeypatch):
    site.ingest(store=site.folder / "kept")
    assert set(site.joins()) == SHOP_JOINS
    monkeypatch.delattr(reader.TableReader, "batches")  # Nothing is read either.
    for store in (site.folder / "kept", None):
        report = site.ingest(store=store)
        assert (site.gms.writes, report.tables_profiled, report.tables_unchanged) == ([], 0, 4)
    site.backfill()
    assert site.gms.writes == []


def test_a_changed_table_leaves_the_joins_of_the_others_as_published(published):
    before = published.joins()
    write_csv(
        published.lake / "products.csv", ["sku", "price"], [(f"SKU{n * 13:04}X", "1.5") for n in range(39)]
    )
    report = published.ingest()
    after = published.joins()
    assert (report.tables_profiled, report.joins_updated) == (1, 1)
    assert after["orders>products"].match_rate < before["orders>products"].match_rate == 1
    assert [after[name] == before[name] for name in ("orders>customers", "orders>stores")] == [True, True]


def assert_retracted(site, join):
    assert join.id not in {live.id for live in site.joins().values()}
    assert removed(site.gms.entities[page_urn(join)])
    assert removed(site.gms.entities[query_and_job_urns(join.id)[0]])
    assert join.right.table not in site.values(join.left.table, TABLES_PROPERTY)
    assert site.values(join.right.table) == site.values(join.right.table, TABLES_PROPERTY) == []


def test_a_join_that_no_longer_holds_is_retracted_at_both_ends_and_can_return(published):
    join = published.joins()["orders>customers"]
    write_orders(published.lake / "orders.csv", customers=range(1000, 1060))
    assert published.ingest().joins_retracted == 1
    assert_retracted(published, join)
    assert len(published.entries("orders")) == 2
    write_orders(published.lake / "orders.csv")
    published.ingest()
    assert page_urn(join) in published.pages()


def test_a_table_that_is_gone_loses_its_record_and_joins_but_not_its_page(published):
    join = published.joins()["orders>products"]
    (published.lake / "products.csv").unlink()
    assert published.ingest().tables_gone == 1
    assert_retracted(published, join)
    assert "products" not in published.tables()
    assert not removed(published.gms.entities[published.urn("products")])


def test_a_table_that_is_soft_deleted_in_the_catalog_takes_its_joins_out_of_sight(published):
    join = published.joins()["orders>products"]
    published.gms.put(published.urn("products"), "status", {"removed": True})
    published.ingest(create_missing_tables=True)
    assert page_urn(join) not in published.pages()
    assert len(published.entries("orders")) == 2
    assert removed(published.gms.entities[published.urn("products")])


@pytest.mark.parametrize(
    "narrowing",
    [
        {"table_pattern": {"deny": ["customers"]}},
        {"table_pattern": {"allow": ["nothing"]}},
    ],
)
def test_a_narrowed_filter_retracts_nothing(published, narrowing):
    write_orders(published.lake / "orders.csv", count=310)
    published.ingest(**narrowing)
    assert set(published.joins()) == SHOP_JOINS
    assert len(published.pages()) == 3
    published.ingest(**narrowing)
    assert published.gms.writes == []


def test_a_narrowed_path_spec_retracts_nothing(published):
    published.ingest(path_specs=[{"include": f"{published.lake}/orders.csv"}])
    assert set(published.joins()) == SHOP_JOINS


def test_a_table_that_sat_a_run_out_meets_the_tables_that_came_meanwhile(published):
    write_children(published.lake, 1)
    published.catalog_tables()
    published.ingest(table_pattern={"deny": ["customers"]})
    published.ingest()
    assert "log0>customers" in published.joins()


def test_a_table_that_fails_to_read_retracts_nothing(published):
    (published.lake / "customers.csv").write_bytes(b"\x1f\x8b\x08\0\0\0\0\0" + bytes(range(256)))
    report = published.ingest()
    assert "Table skipped customers: " in messages(report.warnings)
    assert (set(published.joins()), published.gms.writes) == (SHOP_JOINS, [])


def test_an_empty_listing_retracts_nothing_without_the_flag(published):
    shutil.rmtree(published.lake)
    assert "allow_mass_retraction" in messages(published.ingest(fails=True).failures)
    assert published.gms.writes == []
    published.ingest(allow_mass_retraction=True)
    assert published.joins() == published.tables() == published.pages() == {}


def test_one_empty_listing_among_several_retracts_nothing(site):
    write_children(site.folder / "logs", 1)
    site.catalog_tables(site.folder / "logs")
    specs = [{"include": f"{site.folder}/{folder}/*.csv"} for folder in ("lake", "logs")]
    site.ingest(path_specs=specs)
    assert "logs/log0>lake/customers" in site.joins()
    shutil.rmtree(site.folder / "logs")
    assert "No tables found" in messages(site.ingest(path_specs=specs).warnings)
    assert site.gms.writes == []


def test_a_mass_retraction_stops_and_asks_for_a_flag(site):
    write_children(site.lake, 5)
    site.catalog_tables()
    site.ingest()
    (site.lake / "customers.csv").unlink()
    failure = messages(site.ingest(fails=True).failures)
    assert "would retract 6 of 8" in failure and "allow_mass_retraction: true" in failure
    assert site.gms.writes == []
    assert site.ingest(allow_mass_retraction=True).joins_retracted == 6


def visible(site):
    """What readers see, and which records there are."""
    tables = {urn: site.values(urn) for urn in site.live("urn:li:dataset:(urn:li:dataPlatform:file")}
    ours = {urn: sorted(aspects) for urn, aspects in (site.pages() | site.live("urn:li:query:")).items()}
    return (
        tables,
        ours,
        sorted(site.joins()),
        sorted(site.tables()),
        [urn in site.gms.entities for urn in PROPERTIES],
    )


def assert_converges(site, step):
    start = site.gms.snapshot()
    site.ingest(store=site.folder / "kept")
    writes, expected = list(site.gms.writes), visible(site)
    visible_ones = [w for w in writes if not isinstance(w, str) and w["entityType"] in ("dataset", "query")]
    # Several batches go at once, so any of the last writes may be the ones that are lost.
    last = max(n for n, write in enumerate(writes) if write not in visible_ones) + 1
    scattered = writes[:last] + random.Random(0).sample(writes[last:], (len(writes) - last) // 2)
    for survivors in [*(writes[:cut] for cut in range(1, min(last + 2, len(writes)), step)), scattered]:
        site.gms.restore(start)
        site.gms.lag()
        site.gms.replay(survivors)
        site.ingest()
        assert visible(site) == expected, f"killed after {len(survivors)} writes"


def test_a_first_run_killed_at_any_point_converges(site):
    assert_converges(site, step=2)


def test_a_retracting_run_killed_at_any_point_converges(published):
    (published.lake / "products.csv").unlink()
    write_orders(published.lake / "orders.csv", customers=range(1000, 1060))
    assert_converges(published, step=1)


def test_search_that_lags_hides_no_record(site):
    site.gms.lag()
    site.ingest()
    site.ingest()
    assert site.gms.writes == []
    join = site.joins()["orders>products"]
    (site.lake / "products.csv").unlink()
    site.ingest()
    assert_retracted(site, join)


@pytest.mark.parametrize("repair", ["ingest", "backfill"])
def test_what_another_writer_erased_comes_back(published, repair):
    before = published.gms.snapshot()
    published.gms.put(published.urn("orders"), "structuredProperties", {"properties": []})
    published.gms.delete(page_urn(published.joins()["orders>stores"]))
    getattr(published, repair)()
    assert published.gms.entities == before


def test_two_recipes_over_the_same_tables_do_not_undo_each_other(published):
    other = {
        "name": "other",
        "lineage": "off",
        "min_confidence": 0.999,
        "column_pattern": {"deny": [".*amount"]},
    }
    published.ingest(**other)
    assert {join.publisher for join in published.joins().values()} == {"shop"}
    for config in ({}, other):
        published.ingest(**config)
        assert published.gms.writes == []
    write_orders(published.lake / "orders.csv", count=310)
    for config in (other, {}):
        published.ingest(**config)
    for config in (other, {}):
        published.ingest(**config)
        assert published.gms.writes == []
    assert set(published.joins()) == SHOP_JOINS


def test_a_parent_of_500_children_stays_readable_and_each_child_keeps_its_edge(published):
    model = published.joins()["orders>customers"]
    children = {}
    for n in range(500):
        urn = dataset(f"lake/child{n}")
        published.gms.put(urn, "datasetProperties", {"name": f"child{n}"})
        children[f"{n:020}"] = replace(
            model, id=f"{n:020}", left=replace(model.left, table=urn, name=f"child{n}")
        )
    catalog = Catalog(find_server())
    ledger = StoredRecords(catalog)
    catalog.apply(reconcile(catalog, ledger, Wanted((), ledger.joins | children, {})).writes)
    entries = published.entries("customers")
    assert len(entries) == 11 and entries[-1].startswith("[and 491 more joins]")
    pages = published.pages()
    for join in children.values():
        assert {
            edge["dataset"] for edge in pages[page_urn(join)]["upstreamLineage"]["upstreams"]
        } == join.tables
        assert "/Documentation)" in published.values(join.left.table)[0]


def test_throttling_and_server_errors_are_retried(site):
    site.gms.faults = [429, None, 503, None, None, 500, *[None] * 9, 502]
    site.ingest()
    assert (site.gms.faults, set(site.joins())) == ([], SHOP_JOINS)


def test_a_server_that_cannot_be_read_gets_no_writes(published):
    (published.lake / "products.csv").unlink()
    published.gms.faults = [403]
    assert "DataHub refused a request" in messages(published.ingest(fails=True).failures)
    assert published.gms.writes == []


def test_a_soft_deleted_property_is_named(published):
    published.gms.put(JOINS_PROPERTY, "status", {"removed": True})
    assert f"{JOINS_PROPERTY} is soft-deleted" in messages(published.ingest(fails=True).failures)
