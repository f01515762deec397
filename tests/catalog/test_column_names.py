"""Which names of columns the catalog holds, and how a denied column leaves it."""

import json

import pytest

from datahub_joins.catalog.state.catalog_records import FORMAT_VERSION
from datahub_joins.catalog.state.sealing import Sealer
from tests.catalog.shop import SECRET, SHOP_JOINS, write_children

DENY = {"deny": [r"customers\.customer_id"]}


def sealed_columns(site, table):
    return [column.name for column in Sealer(SECRET).open(site.tables()[table]).profile.columns]


def ours(site):
    """All that we wrote, as text."""
    marks = ("datahub-joins", "virtual-join")
    entities = site.gms.entities.items()
    return json.dumps(
        [a if any(m in urn for m in marks) else a.get("structuredProperties") for urn, a in entities]
    )


def test_only_the_columns_of_joins_are_in_the_clear(published):
    assert "customer_id" in ours(published)
    assert not [name for name in ("email", "amount", "order_id") if name in ours(published)]
    assert sealed_columns(published, "customers") == ["customer_id", "email"]


def test_a_record_of_format_1_opens_and_loses_its_names_when_its_table_is_read(published):
    urn = published.tables()["customers"].urn
    stored = published.gms.entities[urn]["platformResourceInfo"]["value"]
    old = json.loads(stored["blob"]) | {
        "format": 1,
        "columns": ["customer_id", "email"],
        "fingerprint": "old",
    }
    stored["blob"] = json.dumps(old)
    published.ingest()
    rewritten = json.loads(published.gms.entities[urn]["platformResourceInfo"]["value"]["blob"])
    assert rewritten["format"] == FORMAT_VERSION and "email" not in ours(published)
    assert published.joins().keys() == SHOP_JOINS


@pytest.mark.parametrize(
    "trouble", ["none", "accepted", "unreadable", "filtered out", "partner filtered out"]
)
def test_a_denied_column_takes_its_joins_with_it(published, trouble):
    filters = {"filtered out": ["customers"], "partner filtered out": ["orders"]}
    config = {"column_pattern": DENY, "table_pattern": {"deny": filters.get(trouble, [])}}
    if trouble == "accepted":
        published.command("review", "accept", published.joins()["orders>customers"].id)
    if trouble == "unreadable":
        (published.lake / "customers.csv").write_bytes(b"\x1f\x8b broken")
    assert published.ingest(**config).joins_retracted == 1
    assert published.joins().keys() == SHOP_JOINS - {"orders>customers"}
    assert len(published.pages()) == 2 and not published.entries("customers")
    assert sealed_columns(published, "customers") == ["email"]
    published.backfill()
    assert "orders>customers" not in published.joins()
    published.ingest(**config)
    assert "orders>customers" not in published.joins()


def test_denying_most_joins_is_no_mass_retraction_and_allowing_them_brings_them_back(site):
    write_children(site.lake, 6)
    site.catalog_tables()
    site.ingest()
    before = site.joins().keys()
    assert site.ingest(column_pattern={"deny": [r".*\.customer_id"]}).joins_retracted == 7
    site.ingest()
    assert site.joins().keys() == before


def test_a_denied_column_takes_the_joins_of_backfill_too(site):
    site.ingest(discover=False)
    site.backfill()
    site.ingest(discover=False, column_pattern=DENY)
    assert site.joins().keys() == SHOP_JOINS - {"orders>customers"}


def test_a_recipe_that_still_reads_the_column_keeps_its_own_join(published):
    published.ingest(name="other", column_pattern=DENY)
    published.ingest(name="other", column_pattern=DENY)
    assert published.joins().keys() == SHOP_JOINS


def test_review_checks_columns_against_the_schema_without_the_secret(published, monkeypatch):
    monkeypatch.delenv("DATAHUB_JOINS_SECRET")
    add = ("review", "add", "orders", "stores", "--left-on", "region", "--right-on")
    assert "stores has no column regoin. It has" in published.command(*add, "regoin", status=1)
    assert "accepted, in the catalog" in published.command(*add, "region")
