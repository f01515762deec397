import json
import subprocess
import sys

import duckdb
import pytest
from click.testing import CliRunner

from datahub_joins.cli import main
from tests.lakes import run, run_json, write, write_shop


@pytest.fixture
def store(tmp_path, draw):
    write_shop(tmp_path / "lake", draw)
    run(tmp_path / "store", "scan", tmp_path / "lake", "--no-semantic")
    return tmp_path / "store"


def test_joins_have_the_documented_shape_and_sql_that_runs(store):
    (join,) = run_json(store, "joins", "customers")
    assert (
        join.items()
        >= {
            "left": {"table": "orders", "columns": ["customer_id"]},
            "right": {"table": "customers", "columns": ["id"]},
            "relation": "reference",
            "matching": "exact",
            "match_rate": 1,
            "measured": True,
            "cardinality": "many-to-one",
            "row_growth": 1,
        }.items()
    )
    assert len(join["id"]) == 20 and 0.5 < join["confidence"] <= 1
    assert len(duckdb.sql(join["sql"]).fetchall()) == 500
    assert "orders (customer_id)  customers (id)  100%" in run(store, "joins").stdout


def test_search_finds_the_parent_and_the_child(store):
    assert run_json(store, "search", "orders", "--on", "customer_id")[0]["right"] == {
        "table": "customers",
        "columns": ["id"],
    }
    first = run_json(store, "search", "products", "--on", "id", "-k", "1")
    assert [(join["right"]["columns"], join["cardinality"], join["row_growth"]) for join in first] == [
        (["product_id"], "one-to-many", 12.5)
    ]


@pytest.mark.parametrize("method", ["exact", "freyja"])
def test_search_for_a_file_outside_the_lake(store, tmp_path, method):
    names = duckdb.sql(f"SELECT name FROM '{tmp_path}/lake/customers.csv' LIMIT 45").fetchall()
    outside = write(tmp_path, "mine", {"firm": [name.upper() for (name,) in names] + ["firm unknown"] * 5})
    guess = run_json(store, "search", outside, "--on", "firm", "--method", method)[0]
    measured = run_json(store, "search", outside, "--on", "firm", "--method", method, "--measure")[0]
    assert guess["right"] == measured["right"] == {"table": "customers", "columns": ["name"]}
    assert (guess["measured"], measured["measured"], measured["match_rate"]) == (False, True, 0.9)
    assert len(duckdb.sql(guess["sql"]).fetchall()) == 45


def test_many_queries_give_one_array_a_line(store, tmp_path):
    queries = tmp_path / "queries.jsonl"
    queries.write_text(
        "".join(f'{{"table": "orders", "columns": ["{c}_id"]}}\n\n' for c in ("customer", "product"))
    )
    lines = run(store, "search", "--queries", queries, "-k", "1", "--format", "json").stdout.splitlines()
    assert [json.loads(line)[0]["right"]["table"] for line in lines] == ["customers", "products"]
    queries.write_text('{"table": "orders"}')
    assert (
        "line 1: Object missing required field `columns`"
        in run(store, "search", "--queries", queries, status=1).stderr
    )


def test_explain_gives_reasons_for_and_against(store):
    assert "The name customer_id points to customers." in run(store, "explain", "customers", "orders").stdout
    against = run(store, "explain", "customers", "products").stdout
    assert "No join of customers and products is suggested." in against
    assert "products (id)" in against


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["joins", "ordres"], 1, "no table ordres. Did you mean orders?"),
        (["search", "orders", "--on", "custmer"], 1, "orders has no column custmer. It has customer_id"),
        (["search", "orders"], 2, "Give a TABLE with --on"),
        (["search", "orders", "--on", "id", "--on", "rating", "--method", "freyja"], 1, "FREYJA's takes 1"),
        (["scan", "no/such/folder"], 1, "no/such/folder"),
    ],
)
def test_mistakes_get_a_message_and_lose_nothing(store, arguments, status, message):
    assert message in run(store, *arguments, status=status).stderr
    assert len(run_json(store, "joins")) == 2


def test_a_missing_store_is_not_created(tmp_path):
    assert "Run `datahub-joins scan LAKE` first" in run(tmp_path / "none", "joins", status=1).stderr
    assert not (tmp_path / "none").exists()


def test_an_unreadable_table_is_a_warning(store, tmp_path):
    (tmp_path / "lake/broken.parquet").write_bytes(b"PAR1 cut short")
    result = run(store, "scan", tmp_path / "lake", "--no-semantic")
    assert "Warning: skipped broken: " in result.stderr
    assert "0 profiled, 3 unchanged, 0 removed, 1 skipped. Joins: 2" in result.stderr


def test_control_characters_in_a_name_do_not_reach_the_terminal(tmp_path, draw):
    orders = write_shop(tmp_path / "lake", draw)
    write(tmp_path / "lake", "orders", {"customer_id\x1b\x07": orders["customer_id"], "n": orders["id"]})
    printed = run(tmp_path / "store", "scan", tmp_path / "lake", "--no-semantic").stdout
    assert "customer_id\\x1b\\x07" in printed and "\x07" not in printed


def test_help_imports_nothing_heavy_and_every_command_has_an_example():
    code = "import sys; from datahub_joins.cli import main; "
    code += "main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )
    assert "click" in loaded and not loaded & {"numpy", "pyarrow", "duckdb", "datahub", "lightgbm", "torch"}
    for command in (
        "profile",
        "scan",
        "joins",
        "search",
        "explain",
        "evaluate",
        "retrain freyja",
        "retrain ranker",
    ):
        assert (
            f"datahub-joins {command}"
            in CliRunner().invoke(main, [*command.split(), "--help"]).stdout.split("Example")[1]
        )


def test_an_empty_file_that_is_all_there_is_to_read(store, tmp_path):
    (tmp_path / "lake/a.csv").touch()
    assert "skipped a: it is empty" in run(store, "profile", tmp_path / "lake").stderr


def test_joins_are_not_explained_from_an_outdated_scan(store, tmp_path):
    write(tmp_path / "lake", "customers", {"id": range(1, 99), "name": [f"firm {i}" for i in range(98)]})
    run(store, "profile", tmp_path / "lake")
    assert "Run `datahub-joins scan`" in run(store, "explain", "orders", "customers", status=1).stderr
    for command in (["joins"], ["report", "-o", tmp_path / "joins.html"], ["export", "--format", "sql"]):
        assert "Run `datahub-joins scan`" in run(store, *command).stderr


def test_a_bad_query_keeps_the_answers_in_step(store, tmp_path):
    queries = tmp_path / "queries.jsonl"
    queries.write_text(
        "".join(f'{{"table": "{table}", "columns": ["id"]}}\n' for table in ("nope", "products"))
    )
    result = run(store, "search", "--queries", queries, "-k", "1", "--format", "json", status=1)
    assert [len(json.loads(line)) for line in result.stdout.splitlines()] == [0, 1]
    assert "query 1: The store has no table nope" in result.stderr
