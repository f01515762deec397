"""Patterns and files of decisions, with a catalog."""

import json

from tests.catalog.shop import SHOP_JOINS, write_children


def test_a_pattern_retracts_at_once_and_outlives_the_store(published):
    site = published
    assert "fits 1 suggestion" in site.command("review", "reject", "--to", "customers")
    assert site.joins().keys() == SHOP_JOINS - {"orders>customers"}
    write_children(site.lake, 2)
    site.catalog_tables()
    site.ingest()
    site.backfill()
    assert not any("customers" in join for join in site.joins())
    assert not site.ingest().writes
    (entry,) = json.loads(site.command("review", "list", "--format", "json"))
    site.command("review", "accept", entry["id"])
    site.ingest()
    assert {"orders>customers", "log0>customers"} <= site.joins().keys()


def test_a_pattern_in_the_store_reaches_the_catalog_without_counting_as_a_mass_retraction(site):
    write_children(site.lake, 12)
    site.catalog_tables()
    site.ingest(store=".datahub-joins")
    site.command("review", "reject", "--column", "customer_id", "--local")
    site.ingest(store=".datahub-joins")
    site.ingest()
    assert site.joins().keys() == SHOP_JOINS - {"orders>customers"}


def test_a_file_with_both_verdicts_goes_to_the_catalog(published):
    site, file = published, published.folder / "decisions.yml"
    file.write_text(
        "accepted: [{left: orders, left_on: [product_sku], right: products, right_on: [sku]}]\n"
        "rejected: [{left: orders, left_on: [customer_id], right: customers, right_on: [customer_id]}]\n"
        "rejected_patterns: [{table: orders}]\n"
    )
    assert "3 new decisions" in site.command("review", "import", file)
    assert {name: join.origin for name, join in site.joins().items()} == {"orders>products": "accepted"}
    file.write_text(site.command("review", "export"))
    assert "0 new decisions" in site.command("review", "import", file) and not site.gms.writes
