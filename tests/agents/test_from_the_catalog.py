import re
import shutil
from itertools import combinations
from unittest.mock import Mock

import pytest

from datahub_joins.agents.catalog_origin import CatalogOrigin
from datahub_joins.agents.mcp_server import server_of
from datahub_joins.catalog.server.graph_client import find_server
from tests.agents.clients import connected, started
from tests.catalog.conftest import gms, prepared, published, site  # noqa: F401
from tests.catalog.gms import Status
from tests.catalog.shop import SECRET, customer_id, write_csv
from tests.report.lakes import count

# ruff: noqa: F811

PARTIAL = "SELECT amount FROM orders o JOIN stores s ON o.store_no = s.store_no"


def agent_of_catalog(secret=SECRET, refresh=0):
    """With no time between refreshes, each question waits for one."""
    return connected(server_of(CatalogOrigin(find_server(), secret, refresh)))


def partners(agent, table):
    return sorted(join["partner"] for join in agent.ask("table_joins", table=table)["joins"])


def test_it_answers_without_the_lake_and_writes_nothing(published):
    site, away = published, published.folder / "away"
    site.gms.writes.clear()
    site.lake.rename(away)
    with agent_of_catalog(refresh=300) as agent:
        assert partners(agent, site.urn("orders")) == ["customers", "products", "stores"]
        assert agent.ask("table_joins", table="orders")["urn"] == site.urn("orders")
        assert "No scanned table" in agent.error(
            "table_joins", table=site.urn("orders").replace("PROD", "DEV")
        )
        assert agent.ask("check_sql", sql=PARTIAL)["problems"][0]["kind"] == "missing_key_part"
        assert agent.ask("explain_join", left="stores", right="products")["connected_through"] == ["orders"]
        sql = agent.ask("join_query", tables=["orders", "stores", "customers"])["sql"]
    away.rename(site.lake)
    assert count(sql) == 300
    assert not site.gms.writes


def test_it_follows_runs_and_reviews_and_keeps_the_measured_steps(published):
    site = published
    with agent_of_catalog() as agent:
        assert partners(agent, "customers") == ["orders"]
        rows = [(f"V{n:04}", f" {customer_id(n % 60).lower()}") for n in range(200)]
        write_csv(site.lake / "visits.csv", ["visit_id", "customer_id"], rows)
        site.catalog_tables()
        site.ingest()
        assert count(agent.ask("join_query", tables=["visits", "customers"])["sql"]) == 200
        site.command("review", "reject", site.joins()["orders>customers"].id)
        assert partners(agent, "customers") == ["visits"]
        checked = agent.ask("check_sql", sql="FROM orders JOIN customers USING (customer_id)")
        assert checked["problems"][0]["kind"] == "rejected_join"
        site.command("review", "reject", "--column", "*_sku")
        assert partners(agent, "products") == []
        checked = agent.ask("check_sql", sql="FROM orders JOIN products ON product_sku = sku")
        assert "by the pattern" in checked["problems"][0]["message"]
        assert "The pattern" in agent.ask("explain_join", left="orders", right="products")["remarks"][0]


def test_the_command_puts_no_cell_value_and_no_literal_in_an_answer_an_error_or_its_log(published, tmp_path):
    tables, log = ["orders", "customers", "products", "stores"], tmp_path / "log"
    scripts = [
        f"{PARTIAL} AND s.region = 'north'",
        "SELECT 'north' FROM FROM",
        "SELECT 'north",
        "VACUUM 'north'",
    ]
    with log.open("w") as errors, started("--catalog", log=errors) as agent:
        results = [agent.call("table_joins", table=table) for table in tables]
        for left, right in combinations(tables, 2):
            results += (
                agent.call("explain_join", left=left, right=right),
                agent.call("join_query", tables=[left, right]),
            )
        assert not any(result.is_error for result in results)
        results += [agent.call("check_sql", sql=sql) for sql in scripts]
    assert [result.is_error for result in results[-4:-1]] == [False, True, True]
    said = log.read_text() + "".join(result.model_dump_json() for result in results)
    assert not re.findall(r"CU-\d|OR-\d|SKU\d|@shop|north|south", said)


def test_without_the_secret_all_but_the_query_works(published):
    with agent_of_catalog("", refresh=300) as agent:
        assert partners(agent, "orders") == ["customers", "products", "stores"]
        assert agent.ask("check_sql", sql=PARTIAL)["verdict"] == "unsound"
        assert agent.ask("check_sql", sql=f"{PARTIAL} AND o.region = s.region")["verdict"] == "sound"
        assert "SECRET" in agent.ask("explain_join", left="stores", right="products")["notes"][0]
        assert "Join orders (customer_id)" in agent.error("join_query", tables=["orders", "customers"])


def test_tables_of_one_name_are_told_apart(published):
    site, other = published, published.folder / "other"
    shutil.copytree(site.lake, other)
    site.catalog_tables(other)
    site.ingest(other, name="other")
    with agent_of_catalog(refresh=300) as agent:
        assert "2 tables fit" in agent.error("table_joins", table="customers")
        (partner,) = partners(agent, "other.customers")
    assert partner.endswith("/other/orders")


@pytest.mark.parametrize("secret", [SECRET, ""])
def test_no_route_crosses_environments_through_a_table_that_both_use(site, secret):
    lake = site.folder / "twins"
    for environment, own in (("prod", range(60)), ("dev", range(100, 140))):
        customers = [(customer_id(n), f"c{n}@shop.test") for n in own]
        orders = [
            (f"{environment}{n}", customers[n % 37][0], f"SKU{n % 31 * 13:04}X") for n in range(5 * len(own))
        ]
        write_csv(lake / environment / "customers.csv", ["customer_id", "email"], customers)
        write_csv(lake / environment / "orders.csv", ["order_id", "customer_id", "sku"], orders)
    shutil.copy(site.lake / "products.csv", lake)
    site.ingest(
        path_specs=[{"include": f"{lake}/{glob}.csv"} for glob in ("*", "*/*")], create_missing_tables=True
    )
    with agent_of_catalog(secret, refresh=300) as agent:

        def way_to(table):
            return agent.ask("explain_join", left="prod/customers", right=table)["connected_through"]

        assert partners(agent, "products") == ["dev/orders", "prod/orders"]
        assert (way_to("products"), way_to("dev/customers")) == (["prod/orders"], [])
        assert "different environments" in agent.error("join_query", tables=["prod.orders", "dev.customers"])


def test_it_sees_a_change_to_a_table_without_joins(published):
    site = published
    with agent_of_catalog() as agent:
        for header in (["planet_id", "moons"], ["planet_id", "rings"]):
            write_csv(site.lake / "planets.csv", header, [(n, n % 3) for n in range(8)])
            site.ingest(create_missing_tables=True)
            assert agent.ask("table_joins", table="planets")["columns"] == header


def test_an_empty_catalog_is_an_error_that_says_what_to_do(site):
    with agent_of_catalog() as agent:
        assert "Run a recipe" in agent.error("table_joins", table="orders")


def test_the_last_reading_serves_while_the_catalog_refuses(published, monkeypatch):
    with agent_of_catalog() as agent:
        assert not agent.ask("table_joins", table="orders")["notes"]
        monkeypatch.setattr(published.gms, "answer", Mock(side_effect=Status(401, "The token has expired.")))
        answer = agent.ask("table_joins", table="orders")
    assert answer["total_joins"] == 3 and "token has expired" in answer["notes"][0]
