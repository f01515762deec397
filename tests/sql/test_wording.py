"""How the SQL reads, which tables it names, and what stands in its place where there is none."""

import bz2
import json

import pytest
import sqlglot
from msgspec.structs import replace
from sqlglot.dialects import DIALECTS

from datahub_joins import JoinFinder, JoinsError
from datahub_joins.sql.dialects import catalog_sql
from tests.report.lakes import command, count, finder_of, write
from tests.sql.test_joins import join_of, profiles


def test_a_plain_join_reads_as_a_person_would_write_it(lake):
    folder = lake.finder.store.parent / "lake"
    assert join_of(lake, "double_integer").sql.replace(str(folder), "").splitlines() == [
        "WITH double_integer_c AS (",
        "  FROM read_parquet('/double_integer_c.parquet')",
        "), double_integer_p AS (",
        "  FROM read_parquet('/double_integer_p.parquet')",
        ")",
        "SELECT *",
        "FROM double_integer_c",
        "JOIN double_integer_p",
        "  ON double_integer_c.key_id = double_integer_p.id",
    ]


@pytest.mark.parametrize("dialect", [None, "postgres", "trino", "spark"])
def test_only_a_path_or_a_pattern_makes_a_line_long(lake, dialect):
    lines = [line for join in lake.finder.joins(dialect=dialect) for line in join.sql.splitlines()]
    long = [
        line
        for line in lines
        if len(line) > 110 and not any(mark in line for mark in ("/lake/", "'^", "'(", "'[", "\\d"))
    ]
    assert [line for line in long if "crosswalks" not in line] == []


@pytest.mark.parametrize("dialect", [name.lower() for name in DIALECTS] + ["spark, version=3.5"])
def test_every_dialect_of_sqlglot_gets_a_plain_join(lake, dialect):
    join = join_of(lake, "plain")
    sql = catalog_sql(join, *profiles(lake, "plain_c", "plain_p"), ("a.b", "a.c"), dialect)
    assert [line.split()[0] for line in sql.splitlines()[-4:]] == ["SELECT", "FROM", "JOIN", "ON"]


def test_an_untested_dialect_says_so_and_gives_no_sql_that_it_cannot_vouch_for(lake):
    plain = join_of(lake, "integer_text", "snowflake").sql
    assert plain.startswith("-- For Snowflake, where this SQL is untested.")
    assert plain.endswith('ON CAST("INTEGER_TEXT_C"."KEY_ID" AS VARCHAR) = "INTEGER_TEXT_P"."ID"')
    assert "AS STRING) = `integer_text_p`.`id`" in join_of(lake, "integer_text", "bigquery").sql
    for kind, dialect, reason in (
        ("day_first", "presto", "needs the step `day-first-date`"),
        ("day_first", "redshift", "needs the step `day-first-date`"),
        ("struct", "snowflake", "is a struct's field"),
    ):
        sql = join_of(lake, kind, dialect).sql
        assert reason in sql.replace("\n--", "") and all(line.startswith("--") for line in sql.splitlines())


@pytest.mark.parametrize(
    "arguments",
    [
        ["joins", "staff"],
        ["joins", "staff", "--format", "json"],
        ["search", "plain_c", "--on", "key_id", "--no-semantic", "--format", "json"],
        ["path", "struct_c", "plain_c"],
        ["export", "--format", "sql", "staff"],
    ],
)
def test_a_command_takes_a_dialect(lake, arguments):
    printed = command(lake.finder, *arguments, "--dialect", "trino").stdout
    assert "-- For Trino." in printed and "read_parquet" not in printed
    refused = command(lake.finder, *arguments, "--dialect", "trinno")
    assert refused.exit_code == 2 and "Did you mean trino" in refused.stderr


def test_explain_the_report_and_a_search_from_an_outside_file_take_a_dialect(tmp_path):
    codes = [[f"K{n * 7919:x}", n] for n in range(50)]
    write(tmp_path / "lake", "crm/customers", ["customer_id", "age"], codes)
    for folder in ("lake", "outside"):
        write(tmp_path / folder, "orders", ["customer_id", "total"], codes * 3)
    finder = JoinFinder(tmp_path / "store", semantic=False)
    finder.scan(tmp_path / "lake")
    wanted = "FROM orders\nJOIN customers\n  ON orders.customer_id = customers.customer_id"
    explained = json.loads(
        command(finder, "explain", "orders", "customers", "--format=json", "--dialect=spark").stdout
    )
    assert explained["suggested"][0]["sql"].endswith(wanted)
    command(finder, "report", "-o", str(tmp_path / "joins.html"), "--dialect", "spark")
    assert json.dumps(wanted)[1:] in (tmp_path / "joins.html").read_text(encoding="utf-8")
    for join in finder.search(tmp_path / "outside/orders.csv", "customer_id", 2, dialect="spark"):
        assert len({table.name for table in sqlglot.parse_one(join.sql).find_all(sqlglot.exp.Table)}) == 2
    with pytest.raises(JoinsError, match="Did you mean trino"):
        finder.joins(dialect="trinno")


def test_a_comment_says_what_an_engines_table_must_keep(tmp_path):
    versions = [f"{major}.{minor}" for major in (1, 2) for minor in range(1, 21)]
    write(tmp_path / "lake", "releases", ["version", "name"], [[each, "x"] for each in versions])
    write(tmp_path / "lake", "bugs", ["version", "title"], [[each, "y"] for each in versions * 2])
    finder = finder_of(tmp_path, [("bugs", "releases", "version", "version")])
    sql = finder.joins(dialect="postgres")[0].sql
    assert "-- version of bugs must be text, since the spelling of its numbers matters." in sql
    assert "regexp" not in sql


def test_a_sampled_table_that_needs_a_copy_gets_the_reason(tmp_path):
    write(tmp_path / "lake", "customers", ["customer_id", "age"], [[f"K{n:x}z", n] for n in range(50)])
    orders = "customer_id,total\n" + "".join(f"K{n % 50:x}z,{n}\n" for n in range(20_000))
    (tmp_path / "lake/orders.csv.bz2").write_bytes(bz2.compress(orders.encode()))
    finder = JoinFinder(tmp_path / "store", semantic=False, max_table_bytes=10_000)
    (join,) = finder.scan(tmp_path / "lake")
    assert join.sql.startswith("-- No DuckDB SQL.") and "raise the byte budget" in join.sql.replace(
        "\n--", ""
    )


def test_a_record_of_release_0_1_0_gives_its_sql_unless_that_was_a_guess(lake):
    join = join_of(lake, "plain")
    left, right = (
        replace(table, table=table.table.out_of_reach(), relation_is_public=True)
        for table in profiles(lake, "plain_c", "plain_p")
    )
    assert catalog_sql(join, left, right, ("", ""), "duckdb") == f"-- For DuckDB.\n{join.sql}" and count(
        join.sql
    )
    guess = replace(left, relation="read_orc('/a.orc' /* may fail or differ, because it is ORC */)")
    assert catalog_sql(join, guess, right, ("", ""), "duckdb").startswith("-- No DuckDB SQL. The record of")
