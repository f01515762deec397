"""What years of nightly runs bring: edited recipes, second recipes, and records that somebody deletes."""

import shutil

import openpyxl

from datahub_joins.catalog.publish.pages import page_urn, query_and_job_urns
from tests.catalog.gms import removed
from tests.catalog.shop import (
    SHOP_JOINS,
    customer_id,
    messages,
    run_pipeline,
    write_children,
    write_orders,
    write_shop,
)

GLUE = {"pattern": r".*/(\w+)\.csv", "platform": "glue", "name": r"shop.\1"}


def assert_settled(site, *recipes):
    for config in recipes or [{}]:
        site.ingest(**config)
        assert site.gms.writes == []


def test_a_join_whose_record_was_deleted_comes_back(published):
    entries = published.entries("orders")
    published.gms.delete(published.joins()["orders>products"].urn)
    published.backfill()
    published.ingest()
    assert (set(published.joins()), published.entries("orders")) == (SHOP_JOINS, entries)
    assert_settled(published)


def test_a_join_whose_record_was_deleted_leaves_no_page_once_it_no_longer_holds(published):
    join = published.joins()["orders>customers"]
    published.gms.delete(join.urn)
    write_orders(published.lake / "orders.csv", customers=range(1000, 1060))
    published.ingest()
    assert all(
        removed(published.gms.entities[urn]) for urn in (page_urn(join), query_and_job_urns(join.id)[0])
    )
    assert published.entries("customers") == []
    assert_settled(published)


def test_a_renamed_recipe_takes_the_joins_over_once_the_old_one_is_retracted(published):
    published.ingest(name="renamed")
    published.command("retract", "--publisher", "shop")
    published.ingest(name="renamed")
    assert {name: join.publisher for name, join in published.joins().items()} == dict.fromkeys(
        SHOP_JOINS, "renamed"
    )
    assert len(published.pages()) == 3
    assert_settled(published, {"name": "renamed"})


def test_after_a_rejection_one_run_settles_the_other_joins(published):
    published.command("review", "reject", published.joins()["orders>products"].id)
    report = published.ingest()
    assert (report.joins_added, report.joins_retracted) == (0, 0)
    assert_settled(published)


def test_two_filters_under_one_name_come_to_rest(site):
    halves = [{"table_pattern": {kind: ["orders|stores"]}} for kind in ("allow", "deny")]
    for config in halves * 2:
        site.ingest(**config)
    assert_settled(site, *halves)


def test_urn_settings_that_match_no_table_retract_nothing(published):
    assert len(published.ingest(env="DEV").tables_not_in_catalog) == 4
    assert (set(published.joins()), published.gms.writes) == (SHOP_JOINS, [])


def test_decisions_follow_their_tables_to_new_urns(published):
    joins = published.joins()
    published.command("review", "reject", joins["orders>products"].id)
    published.command("review", "accept", joins["orders>stores"].id)
    for name in published.tables():
        published.gms.put(
            f"urn:li:dataset:(urn:li:dataPlatform:glue,shop.{name},PROD)", "datasetProperties", {}
        )
    published.ingest(urn_mapping=[GLUE])
    assert {name: join.origin for name, join in published.joins().items()} == {
        "orders>customers": "inferred",
        "orders>stores": "accepted",
    }
    assert_settled(published, {"urn_mapping": [GLUE]})


def test_a_spec_that_matches_nothing_does_not_shield_its_neighbours(site):
    specs = [{"include": f"{site.lake}/*.{extension}"} for extension in ("csv", "parquet")]
    site.ingest(path_specs=specs)
    (site.lake / "products.csv").unlink()
    assert site.ingest(path_specs=specs).joins_retracted == 1


def test_a_recipe_that_stops_discovering_hands_its_joins_to_backfill(published):
    published.ingest(discover=False)
    assert set(published.joins()) == SHOP_JOINS
    write_orders(published.lake / "orders.csv", customers=range(1000, 1060))
    published.ingest(discover=False)
    published.backfill()
    assert set(published.joins()) == SHOP_JOINS - {"orders>customers"}
    assert_settled(published, {"discover": False})


def test_a_recipe_cannot_take_backfills_name(site):
    assert "another pipeline_name" in messages(site.ingest(name="backfill", fails=True).failures)


def test_a_renamed_table_gets_its_joins_under_the_new_name(published):
    (published.lake / "products.csv").rename(published.lake / "product.csv")
    published.catalog_tables()
    published.ingest()
    assert set(published.joins()) == SHOP_JOINS - {"orders>products"} | {"orders>product"}
    assert (published.entries("products"), len(published.pages())) == ([], 3)


def test_an_accepted_join_goes_with_its_column_and_returns_with_it(published):
    published.command("review", "accept", published.joins()["orders>products"].id)
    products = published.lake / "products.csv"
    products.write_text("\n".join(line.split(",")[1] for line in products.read_text().splitlines()))
    published.ingest()
    assert "orders>products" not in published.joins()
    assert_settled(published)
    write_shop(published.lake)
    published.ingest()
    assert published.joins()["orders>products"].origin == "accepted"


def test_a_sheet_that_leaves_its_workbook_takes_its_joins_along(site):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("visits")):
        sheet.append([f"{sheet.title}_code", "customer_id"])
        for n in range(150):
            sheet.append([f"{sheet.title}{n}x", customer_id(n % 60)])
    source = {"type": "lake-joins", "config": {"lake": str(site.lake), "create_missing_tables": True}}
    for expected in (True, False):
        book.save(site.lake / "book.xlsx")
        run_pipeline(source, site.sink).raise_from_status()
        assert ("book/visits>customers" in site.joins(), "book/visits" in site.tables()) == (expected,) * 2
        book.remove(book.worksheets[-1])


def test_a_new_secret_keeps_joins_and_decisions(published, monkeypatch):
    write_children(published.folder / "logs", 1)
    logs = {"lake": published.folder / "logs", "name": "logs", "create_missing_tables": True}
    published.ingest(**logs)
    published.backfill()
    published.command("review", "reject", published.joins()["orders>products"].id)
    before = set(published.joins())
    monkeypatch.setenv("DATAHUB_JOINS_SECRET", "another secret, long enough")
    for config in (logs, {"name": "shop"}):
        published.command("retract", "--publisher", config["name"])
        published.ingest(**config)
    published.backfill()
    assert set(published.joins()) == before
    assert_settled(published, logs, {})


def test_a_child_whose_parent_is_gone_meets_the_parents_rival(site):
    shutil.copy(site.lake / "products.csv", site.lake / "catalogue.csv")
    site.catalog_tables()
    site.ingest()
    parent = next(name for name in ("products", "catalogue") if f"orders>{name}" in site.joins())
    (site.lake / f"{parent}.csv").unlink()
    site.ingest()
    assert len(site.entries("orders")) == 3
    assert_settled(site)
