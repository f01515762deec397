"""Opt in by setting DATAHUB_JOINS_TEST_SERVER, and DATAHUB_JOINS_TEST_TOKEN if the server needs one.

Use a server that can be thrown away: the test ends with `retract`, which removes every recipe's joins.
"""

import os

import pytest

from datahub_joins.catalog.publish.definitions import JOINS_PROPERTY
from datahub_joins.catalog.server.graph_client import Catalog, find_server
from tests.catalog.gms import TOKEN
from tests.catalog.shop import SECRET, dataset, invoke, run_pipeline, write_shop


def round_trip(folder, server, token, monkeypatch):
    for name, value in {"GMS_URL": server, "GMS_TOKEN": token, "JOINS_SECRET": SECRET}.items():
        monkeypatch.setenv(f"DATAHUB_{name}", value)
    write_shop(folder / "lake")
    sink = {"type": "datahub-rest", "config": {"server": server, "token": token or None}}
    orders = dataset(folder / "lake/orders.csv")

    def ingest(store):
        config = {"lake": str(folder / "lake"), "store": str(folder / store), "create_missing_tables": True}
        pipeline = run_pipeline({"type": "lake-joins", "config": config}, sink)
        pipeline.raise_from_status()
        return pipeline.source.get_report()

    def entries():
        stored = Catalog(find_server()).read([orders], ["structuredProperties"]).get(orders, {})
        assignments = stored.get("structuredProperties", {}).get("properties", [])
        return sum(len(a["values"]) for a in assignments if a["propertyUrn"] == JOINS_PROPERTY)

    try:
        assert (ingest("first").joins_added, entries()) == (3, 3)
        assert ingest("second").writes == 0
        assert "Writes: 0." in invoke("backfill", "--store", folder / "third", "--include", folder.name)
        (folder / "lake/products.csv").unlink()
        assert (ingest("fourth").joins_retracted, entries()) == (1, 2)
    finally:
        invoke("retract")
    assert Catalog(find_server()).existing([orders]) == set()


@pytest.mark.skipif("DATAHUB_JOINS_TEST_SERVER" not in os.environ, reason="needs a DataHub server")
def test_a_round_trip_on_a_real_server(tmp_path, monkeypatch):
    token = os.environ.get("DATAHUB_JOINS_TEST_TOKEN", "")
    round_trip(tmp_path, os.environ["DATAHUB_JOINS_TEST_SERVER"], token, monkeypatch)


def test_the_same_round_trip_on_the_stand_in(tmp_path, monkeypatch, gms):
    gms.hold()
    round_trip(tmp_path, gms.url, TOKEN, monkeypatch)
