"""What holds for every database as a source."""

from dataclasses import replace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot

from datahub_joins import JoinFinder, JoinsError
from datahub_joins.databases.database_source import DatabaseSource
from datahub_joins.errors import TableUnavailable
from tests.databases import shop
from tests.databases.relay import relaying
from tests.databases.servers import PASSWORD
from tests.lakes import run, run_json

SLOW_VIEW = "CREATE VIEW slow AS SELECT max(a.order_id + b.order_id + c.order_id + d.order_id) AS n FROM " + (
    ", ".join(f"orders AS {alias}" for alias in "abcd")
)


def names(database, *tables):
    return tuple(database.prefix + table for table in tables)


def test_a_scan_finds_the_joins_and_sends_only_labelled_reads(database, finder, queries, warnings):
    joins = finder.scan(shop.load(database))
    assert (shop.named(joins), warnings) == (shop.JOINS, [])
    assert sorted(database.count(join.sql) for join in joins) == [299, 300]
    assert sorted(join.evidence.joined_rows for join in joins) == [299, 300]
    chain = finder.path("customers", "products", measure=True)
    assert database.count(chain.sql) == chain.rows.rows_out == 299 and chain.rows.measured
    assert {tuple(query.split()[:3]) for query in queries} == {("/*", "datahub-joins", "*/")}
    assert {query.split()[3] for query in queries} <= {"SELECT", "WITH", "SET", "COPY"}
    assert all(" TO STDOUT " in query for query in queries if " COPY " in query)


def test_the_connection_cannot_write(database, finder):
    if database.dialect == "trino":
        pytest.skip("Trino has no read-only session.")
    (table,) = (profile.table for profile in finder.profile(shop.load(database, "orders")).profiles())
    if database.has_users:
        database.run(f"GRANT DELETE ON orders TO {database.guest}")
    with finder.workspace() as workspace, pytest.raises(TableUnavailable, match="refused a query"):
        workspace.databases.rows(table, "DELETE FROM orders")
    assert database.count("SELECT 1 FROM orders") == 300


def test_patterns_views_and_the_dry_run(database, finder, queries):
    shop.load(database)
    database.run("CREATE VIEW recent AS SELECT * FROM orders WHERE order_id > 200")
    with_views = replace(finder, views=True)
    plan = with_views.plan(database.url, exclude=database.prefix + "prod*")
    assert tuple(read.table.name for read in plan) == names(database, "customers", "orders", "recent")
    assert not finder.store.exists()
    assert not any("products" in query or "customer_id" in query for query in queries)
    assert finder.profile(database.url).profiled == names(database, "customers", "orders", "products")
    assert [p.rows for p in with_views.profile(database.url, include="*recent").profiles()] == [100]


def test_only_what_changed_is_read_again(database, finder, queries):
    if not database.tells_changes:
        assert finder.profile(shop.load(database)).profiled == finder.profile(database.url).profiled
        return
    finder.scan(shop.load(database))
    queries.clear()
    assert shop.named(finder.scan(database.url)) == shop.JOINS
    assert not any("customer_id" in query for query in queries)
    for order in (1, 2):  # Each change keeps the table's size, and follows a scan at once.
        database.run(f"UPDATE orders SET product_id = 9999 WHERE order_id = {order}")
        again = finder.profile(database.url)
        assert database.prefix + "orders" in again.profiled
    assert len(again.unchanged) == (2 if database.has_users else 0)  # A file has one version.
    assert sorted(join.evidence.joined_rows for join in finder.scan(again)) == [298, 299]
    database.run("DROP TABLE products")
    assert finder.profile(database.url).removed == names(database, "products")


def test_a_large_table_is_sampled(database, finder):
    shop.load(database, orders=4000)
    small = replace(finder, max_table_bytes=40_000)
    sampled = small.profile(database.url)
    (orders,) = (profile for profile in sampled.profiles() if profile.share_read < 1)
    assert orders.rows < 2000 and orders.rows / orders.share_read == pytest.approx(4000, rel=0.25)
    joins = small.scan(sampled)
    assert shop.named(joins) == shop.JOINS
    assert all(not join.measured and join.match_rate > 0.99 for join in joins)


def test_a_timeout_is_a_warning(database, finder, warnings):
    shop.load(database)
    database.run(SLOW_VIEW)
    hasty = replace(finder, views=True, statement_timeout=database.short_timeout)
    assert len(hasty.profile(database.url).profiled) == 3
    (warning,) = warnings
    assert warning.startswith(f"skipped {database.prefix}slow: a query ran past the statement timeout")


def test_no_error_quotes_a_value(database, finder, warnings):
    shop.load(database, "customers")
    failing = {
        "sqlite": "json_extract('{}', customer_id)",
        "mariadb": "(SELECT customer_id FROM customers)",
    }.get(database.dialect, "CAST(customer_id AS INTEGER)")
    database.run(f"CREATE VIEW broken AS SELECT {failing} AS n FROM customers")
    replace(finder, views=True).profile(database.url)
    (warning,) = warnings
    assert "broken: the database refused a query" in warning and "kust" not in warning


def test_collations_and_padding_change_no_figure(database, finder, tmp_path):
    parents = ["abc", "Abc", "ábc", "abc ", "def", "ghi"]
    children = ["abc", "abc", "ABC", "ábc", "abc ", "def", "DÉF", "ghi  ", "xyz"]
    (tmp_path / "lake").mkdir()
    for name, codes, width in (("parents", parents, 6), ("children", children, 9)):
        database.run(
            f'CREATE TABLE {name} (code {database.loose_text}, "Fixed Code" CHAR({width}))',
            f"INSERT INTO {name} VALUES " + ", ".join(f"('{code}', '{code.strip()}')" for code in codes),
        )
        copy = pa.table({"code": codes, "Fixed Code": [code.strip() for code in codes]})
        pq.write_table(copy, tmp_path / "lake" / f"{name}.parquet")
    files = JoinFinder(tmp_path / "of_files", semantic=False)
    files.profile(tmp_path / "lake")
    finder.profile(database.url)
    for keys in (("code", "code"), ("Fixed Code", "Fixed Code"), ("code", "Fixed Code")):
        wanted, found = (each.add("children", "parents", *keys) for each in (files, finder))
        assert found.measured and found.spec.left.steps == wanted.spec.left.steps
        assert (found.match_rate, found.row_growth) == (wanted.match_rate, wanted.row_growth)
        if "sqlite_scan" not in found.sql:  # SQLite cannot put É in lower case.
            assert database.count(found.sql) == wanted.evidence.joined_rows


def test_foreign_keys_are_declared_joins(database, finder):
    if not database.has_foreign_keys:
        pytest.skip("It has none.")
    visits = "CREATE TABLE visits (n INTEGER, x INTEGER, y INTEGER{})"
    fill = "INSERT INTO visits VALUES (1, 2, 1), (2, 2, 1), (3, NULL, 1)"
    database.run(
        'CREATE TABLE "Rooms" (a INTEGER, "B" INTEGER, PRIMARY KEY (a, "B"))',
        'INSERT INTO "Rooms" VALUES (1, 1), (1, 2), (2, 1)',
        visits.format(', FOREIGN KEY (y, x) REFERENCES "Rooms" (a, "B")'),
        fill,
    )
    (join,) = (join for join in finder.scan(database.url) if join.origin == "declared")
    assert (join.left.columns, join.right.columns) == (("y", "x"), ("a", "B"))
    assert database.count(join.sql) == join.evidence.joined_rows == 2
    database.run("DROP TABLE visits", visits.format(""), fill)
    assert "declared" not in {join.origin for join in finder.scan(database.url)}


def test_a_join_across_sources_is_measured_from_grouped_counts(database, finder, tmp_path, queries):
    (lake := tmp_path / "lake").mkdir()
    pq.write_table(shop.tables()["customers"], lake / "customers.parquet")
    profiled = finder.profile([lake, shop.load(database, "orders")])
    queries.clear()
    (join,) = finder.scan(profiled)
    assert (join.measured, join.evidence.left_rows, join.evidence.joined_rows) == (True, 300, 299)
    assert all("GROUP BY" in query for query in queries if " AS c0" in query)
    assert PASSWORD not in join.sql and "guest" not in join.sql
    if database.dialect == "duckdb":
        assert len(duckdb.sql(join.sql).fetchall()) == 299
    else:
        way = {"sqlite": "sqlite_scan(", "trino": "--dialect trino"}.get(database.dialect, "READ_ONLY);")
        assert way in join.sql.replace("\n--", "")
    (for_trino,) = finder.joins(dialect="trino")
    assert {
        table.name for table in sqlglot.parse_one(for_trino.sql, "trino").find_all(sqlglot.exp.Table)
    } == {
        "orders",
        "customers",
    }


def test_no_key_crosses_the_wire_while_joins_are_measured(server, finder):
    if server.dialect == "trino":
        pytest.skip("Its answers are compressed. test_same_as_files.py shows that no rows are read.")
    shop.load(server)
    with relaying(server.port) as relay:
        profiled = finder.profile(server.via(relay.port))
        assert b"kust" in relay.answers
        relay.answers.clear()
        assert all(join.measured for join in finder.scan(profiled))
        assert relay.answers and b"kust" not in relay.answers
        assert relay.most_lines <= 2  # One may still be closing when the next opens.


def test_a_lost_connection_retracts_nothing(server, finder, warnings, tmp_path):
    (lake := tmp_path / "lake").mkdir()
    pq.write_table(pa.table({"n": [0.5]}), lake / "other.parquet")
    shop.load(server)
    with relaying(server.port) as relay:
        roots = [lake, server.via(relay.port)]
        before = finder.scan(roots)
        server.run("INSERT INTO orders SELECT * FROM orders WHERE order_id = 1")
        relay.cut_at = b"order_id"
        assert shop.named(finder.scan(roots)) == shop.named(before) == shop.JOINS
        assert "orders: the server cannot be reached, or the connection was lost" in warnings[0]
    warnings.clear()
    assert shop.named(finder.scan(roots)) == shop.JOINS
    assert "cannot be reached" in warnings[0]
    with pytest.raises(JoinsError, match="cannot be read, so the store is left as it was"):
        finder.scan(roots[1])
    assert shop.named(finder.joins()) == shop.JOINS


def test_a_denied_table_keeps_its_profile_and_its_joins(server, finder, warnings):
    if not server.has_users:
        pytest.skip("It has no users.")
    before = finder.scan(shop.load(server))
    server.deny("customers")
    assert finder.scan(server.url) == before
    assert warnings == [f"skipped {server.prefix}customers: access is denied"]


def test_later_commands_take_the_password_from_the_environment(server, tmp_path, monkeypatch, caplog):
    if not server.has_users:
        pytest.skip("It has no users.")
    caplog.set_level("DEBUG")
    store, add = tmp_path / "store", ("review", "add", "--local", "--left-on", "order_id", "--right-on")
    outputs = [run(store, "scan", shop.load(server), "--no-semantic").output]
    outputs.append(run(store, *add, "product_id", "orders", "products").output)
    assert "estimates" in outputs[-1] and "DATAHUB_JOINS_DATABASES" in outputs[-1]
    outputs.append(run(store, "scan", server.url.replace(PASSWORD, f"{PASSWORD}x"), status=1).output)
    assert "the login was refused" in outputs[-1]

    monkeypatch.setenv("DATAHUB_JOINS_DATABASES", server.url)
    assert "estimates" not in run(store, *add, "customer_id", "orders", "customers").output
    found = run_json(store, "search", "products", "--on", "product_id", "--measure", "--no-semantic")
    assert found and all(join["measured"] for join in found)
    assert "3 unchanged" in run(store, "profile", server.url.replace(f":{PASSWORD}", "")).output
    outputs.append(run(store, "explain", "orders", "customers").output)
    assert PASSWORD not in "".join([*outputs, caplog.text])
    assert not any(PASSWORD.encode() in file.read_bytes() for file in store.rglob("*") if file.is_file())


def test_a_fault_while_measuring_leaves_estimates_and_says_so(database, finder, warnings, monkeypatch):
    profiled = finder.profile(shop.load(database))
    rows = DatabaseSource.rows
    monkeypatch.setattr(
        DatabaseSource, "rows", lambda source, table, _: rows(source, table, "SELECT nothing(")
    )
    joins = finder.scan(profiled)
    assert shop.named(joins) == shop.JOINS and not any(join.measured for join in joins)
    assert "orders are estimates: the database refused a query" in warnings[0]
    monkeypatch.undo()
    assert all(join.measured for join in finder.scan(profiled))
