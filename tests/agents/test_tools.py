import shutil

import pytest

from datahub_joins import JoinFinder
from tests.agents.clients import agent_of, started
from tests.lakes import run, write, write_shop
from tests.report.conftest import odd, shop  # noqa: F401
from tests.report.lakes import count


def test_a_client_starts_the_command_and_gets_four_described_read_only_tools(firm):
    with started("--store", firm.store, "--dialect", "trino") as agent:
        tools = agent.tools()
        sql = agent.ask("join_query", tables=["lines", "customers"])["sql"]
    assert [tool.name for tool in tools] == ["table_joins", "join_query", "explain_join", "check_sql"]
    assert all(tool.annotations.read_only_hint and tool.description and tool.output_schema for tool in tools)
    assert sql.startswith("-- For Trino")


def test_a_tables_joins_are_told_from_its_side_and_come_in_pages(agent):
    answer = agent.ask("table_joins", table="customers")
    joins = {join["partner"]: join for join in answer["joins"]}
    assert (answer["columns"], answer["total_joins"]) == (["id", "email", "credit"], 4)
    orders = joins["sales/orders"]
    assert (orders["on"], orders["cardinality"], orders["sql"]) == (["id = customer_id"], "one-to-many", None)
    assert count(joins["crm/mails"]["sql"]) == count(joins["billing/payments"]["sql"]) == 12
    assert agent.ask("table_joins", table="customers", limit=2, offset=1)["joins"] == answer["joins"][1:3]


@pytest.mark.parametrize(
    "name",
    [
        "crm/tickets",
        ' prod."CRM".`tickets` ',
        "crm_tickets",
        "crm/tickets.csv",
        "s3://lake/crm/tickets/*.parquet",
        "urn:li:dataset:(urn:li:dataPlatform:s3,bucket/crm/tickets.csv,PROD)",
    ],
)
def test_a_table_is_named_as_an_agent_would(agent, name):
    assert agent.ask("table_joins", table=name)["table"] == "crm/tickets"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"table": "tickets"}, "such as billing/tickets, crm/tickets"),
        ({"table": "sales.order"}, "Did you mean sales/orders"),
        ({"table": ""}, "names such as billing/payments"),
        ({"table": "orders", "dialect": "postgress"}, "postgres?"),
    ],
)
def test_a_wrong_name_gets_advice(agent, arguments, advice):
    assert advice in agent.error("table_joins", **arguments)


def test_a_query_for_several_tables_runs_and_passes_the_check(agent):
    answer = agent.ask("join_query", tables=["sales.lines", "customers", "stores"], left_joins=True)
    assert [join["partner"] for join in answer["joins"]] == ["sales/orders", "crm/customers", "ref/stores"]
    assert "LEFT JOIN" in answer["sql"] and count(answer["sql"]) == 48
    assert agent.ask("check_sql", sql=answer["sql"])["verdict"] == "sound"
    assert "billing/tickets" in agent.error("join_query", tables=["orders", "billing.tickets"])


def test_another_route_is_taken_by_its_via(shop):  # noqa: F811
    with agent_of(shop) as agent:
        first = agent.ask("join_query", tables=["sales.orders", "customers"])
        other = agent.ask(
            "join_query", tables=["sales.orders", "customers"], via=first["other_routes"][0]["via"]
        )
    assert {*first["joins"][0]["on"], *other["joins"][0]["on"]} == {"buyer = customer", "payer = customer"}
    assert "--via" not in str(first)


def test_why_not_gives_the_rejection_and_the_way_round(agent):
    answer = agent.ask("explain_join", left="lines", right="customers")
    assert (answer["suggested"], answer["connected_through"]) == ([], ["sales/orders"])
    assert answer["not_suggested"][0]["join"] == "sales/lines (quantity) → crm/customers (id)"
    (join,) = agent.ask("explain_join", left="stores", right="orders")["suggested"]
    assert join["on"] == ["region = region", "number = store_no"]
    assert agent.ask("explain_join", left="billing.tickets", right="mails")["remarks"]


@pytest.mark.parametrize("lake", ["firm", "odd"])
def test_no_answer_holds_a_cell_value_not_even_a_partition(request, lake):
    finder = request.getfixturevalue(lake)
    tables = sorted({key.table for join in finder.joins() for key in (join.left, join.right)})[:5]
    with agent_of(finder) as agent:
        results = [agent.call("table_joins", table=table) for table in tables]
        assert not any(result.is_error for result in results)
        for left, right in ((a, b) for a in tables for b in tables):
            results.append(agent.call("explain_join", left=left, right=right))
            assert not results[-1].is_error
            results.append(agent.call("join_query", tables=[left, right]))
    assert not any("planted" in result.model_dump_json().lower() for result in results)


def test_it_follows_scans_and_reviews_and_keeps_the_last_scan_during_the_next(tmp_path, draw):
    lake, finder = tmp_path / "lake", JoinFinder(tmp_path / "store", semantic=False)
    orders = write_shop(lake, draw)
    finder.scan(lake)
    with agent_of(finder) as agent:

        def partners():
            answer = agent.ask("table_joins", table="orders")
            return sorted(join["partner"] for join in answer["joins"]), bool(answer["notes"])

        assert partners() == (["customers", "products"], False)
        finder.reject(finder.joins("products")[0])
        assert partners() == (["customers"], False)
        write(lake, "orders", {name: cells for name, cells in orders.items() if name != "customer_id"})
        profiled = finder.profile(lake)
        assert partners() == (["customers"], True)
        finder.scan(profiled)
        assert partners() == ([], False)
        shutil.rmtree(finder.store)
        assert "There is no store" in agent.error("table_joins", table="orders")
        finder.scan(lake)
        assert partners() == (["products"], False)


def test_a_wrong_start_ends_at_once(tmp_path):
    assert "There is no store" in run(tmp_path, "mcp", status=1).stderr
    assert "not both" in run(tmp_path, "mcp", "--catalog", status=2).stderr
