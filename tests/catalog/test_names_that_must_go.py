"""A name that was once published and may be a value leaves the catalog, and takes no decision with it."""

import json

import pytest

from datahub_joins.catalog.state.catalog_records import DecisionRecord
from tests.catalog.shop import customer_id, dataset, run_pipeline, write_csv, write_orders

CARD = "4000123412341234"


def write_payments(site, header):
    for table in range(6):
        rows = [(customer_id((n * 7 + table) % 60), 4000111100000000 + table * 1000 + n) for n in range(150)]
        write_csv(site.lake / f"pay{'abcdef'[table]}.csv", header, rows)


@pytest.mark.parametrize("publisher", ["recipe", "backfill"])
def test_a_column_that_is_now_named_by_its_position_keeps_its_rejection(site, publisher):
    config = {"create_missing_tables": True, "store": site.folder / "kept", "discover": publisher == "recipe"}
    write_payments(site, ["payer_customer_id", "card"])
    site.ingest(**config)
    site.backfill()
    site.command("review", "reject", site.joins()["paya>customers"].id)
    site.ingest(**config)  # The store now holds the decision too.

    write_payments(site, [customer_id(3), CARD])
    for _ in range(2):
        site.ingest(**config)
        assert "payer_customer_id" not in json.dumps(site.gms.entities)
    site.backfill()
    assert [(d.left.columns, d.verdict) for d in site.records(DecisionRecord)] == [(("field1",), "rejected")]
    assert "paya>customers" not in site.joins() and "payb>customers" in site.joins()


def test_partitions_that_become_one_table_are_no_mass_retraction_and_keep_their_rejection(site):
    for n in range(4):
        write_orders(site.lake / f"sales/owner=p{n}@private.test/part-0.csv", count=200 + n)
    specs = [{"include": f"{site.lake}/**/*.csv", "allow_double_stars": True}]
    run_pipeline({"type": "s3", "config": {"path_specs": specs}}, site.sink).raise_from_status()
    site.ingest(path_specs=specs)
    site.command("review", "reject", site.joins()["sales/owner=p0@private.test/part-0>products"].id)
    # Without the stock source's datasets, nothing shows the partitions' values but our own entities.
    for urn in [urn for urn in site.gms.entities if "private.test" in urn or ":container:" in urn]:
        site.gms.delete(urn)

    site.ingest(path_specs=specs, create_missing_tables=True)
    assert "private.test" not in json.dumps(site.gms.entities)
    assert [d.left.table for d in site.records(DecisionRecord)] == [dataset(site.lake / "sales")]
    assert "sales>customers" in site.joins() and "sales>products" not in site.joins()


def test_a_record_of_format_1_loses_its_names_though_its_table_is_filtered_out(published):
    stored = published.gms.entities[published.tables()["customers"].urn]["platformResourceInfo"]["value"]
    stored["blob"] = json.dumps(json.loads(stored["blob"]) | {"format": 1, "columns": [CARD], "basis": "old"})
    published.ingest(table_pattern={"deny": ["customers"]})
    assert CARD not in json.dumps(published.gms.entities)
