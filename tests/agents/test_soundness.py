import json

import duckdb
import pytest

from tests.agents.clients import agent_of
from tests.report.conftest import derived, odd, shop  # noqa: F401

ORDERS = "customers c JOIN orders o ON o.customer_id = c.id"
BOTH = f"{ORDERS} JOIN crm.tickets t ON t.customer_id = c.id"
STORES = "orders o JOIN stores s ON o.store_no = s.number"
TIERS = "orders o JOIN tiers t ON o.customer_id = t.customer_id"
SPENT = "(SELECT customer_id, sum(total) AS spent FROM orders GROUP BY {})"

SOUND = [
    "SELECT * FROM sales.orders, crm.customers WHERE customers.id = customer_id",
    f"SELECT c.email, sum(o.total), count(*), max(c.credit), count(DISTINCT c.id) FROM {ORDERS} GROUP BY 1",
    f"SELECT * FROM {STORES} AND s.region = o.region",
    f"SELECT * FROM {STORES} WHERE s.region = 1 AND o.region = 1",
    "SELECT * FROM lines JOIN products USING (sku)",
    "SELECT sum(l.quantity * p.price) FROM products p JOIN lines l ON l.sku = p.sku",
    "SELECT * FROM mails m JOIN customers c ON lower(trim(m.address)) = c.email",
    "SELECT * FROM payments p JOIN customers c ON replace(p.payer, 'cus_', '') = c.id",
    "SELECT * FROM payments p JOIN customers c ON substr(p.payer, 5) = CAST(c.id AS TEXT)",
    "SELECT * FROM notes n JOIN orders o ON n.about_id = o.id WHERE n.kind = 'Order'",
    f"SELECT sum(total) FROM {TIERS} AND o.day >= valid_from AND (o.day < valid_to OR valid_to IS NULL)",
    "SELECT sum(minutes) FROM crm.tickets JOIN tiers t USING (customer_id) WHERE t.is_current",
    f"SELECT sum(credit), sum(spent) FROM customers c JOIN {SPENT.format(1)} s ON s.customer_id = c.id",
    f"WITH s AS {SPENT.format('ALL')} SELECT sum(t.minutes) FROM crm.tickets t JOIN s USING (customer_id)",
    f"WITH s AS (SELECT o.customer_id, email FROM {ORDERS} GROUP BY 1, 2) "
    "SELECT sum(t.minutes) FROM s JOIN crm.tickets t USING (customer_id)",
    "SELECT sum(credit) FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)",
    "SELECT sum(credit) FROM customers WHERE id IN (SELECT customer_id FROM orders)",
    "SELECT sum(credit) FROM customers c SEMI JOIN orders o ON o.customer_id = c.id",
    "SELECT sum(credit) FROM customers c JOIN (SELECT *, row_number() OVER (PARTITION BY customer_id) AS n "
    "FROM orders) o ON o.customer_id = c.id AND n = 1",
    "SELECT sum(o.total) FROM orders o JOIN lines l ON l.order_id = o.id AND l.line = 0",
    "SELECT total / everything FROM orders, (SELECT sum(total) AS everything FROM orders)",
    f"SELECT * FROM {ORDERS} WHERE total = (SELECT max(total) FROM orders)",
    "SELECT * FROM orders, (SELECT avg(price) AS usual FROM products) WHERE total > usual",
    f"SELECT DISTINCT c.email FROM {BOTH}",
    f"SELECT 1 FROM {STORES} AND s.region = o.region JOIN customers c ON c.id = customer_id AND credit = area",
    "SELECT * FROM {{ ref('orders') }} o JOIN {{ source('crm', 'customers') }} c ON c.id = o.customer_id",
]
UNSOUND = [
    (f"SELECT 1 FROM {STORES} LIMIT 1", "missing_key_part", "Without region = region"),
    (f"SELECT 1 FROM {STORES} WHERE s.region = 1", "missing_key_part", "composite"),
    ("SELECT * FROM mails m JOIN customers c ON m.address = c.email", "missing_step", "`trim`"),
    ("SELECT * FROM mails m JOIN customers c ON trim(m.address) = c.email", "missing_step", "`lower`"),
    ("SELECT * FROM payments p JOIN customers c ON p.payer = c.id", "missing_step", "the prefix cus_"),
    ("SELECT * FROM notes n JOIN orders o ON n.about_id = o.id", "missing_condition", "kind is Order"),
    ("SELECT * FROM notes JOIN orders ON about_id = id AND kind = 'Customer'", "missing_condition", "Order"),
    (f"SELECT * FROM {TIERS}", "missing_condition", "every version"),
    ("SELECT * FROM lines l JOIN customers c ON c.id = l.quantity", "rejected_join", "rejected"),
    ("SELECT * FROM orders, customers", "cross_join", "No condition"),
    (f"SELECT * FROM {ORDERS} JOIN products p ON o.id = o.id", "cross_join", "ref/products"),
    ("FROM (SELECT email, max(total) FROM orders, customers GROUP BY 1)", "cross_join", "No condition"),
    (f"SELECT sum(c.credit) FROM {ORDERS}", "fan_out", "aggregate sales/orders"),
    (f"WITH x AS (SELECT c.* FROM {ORDERS}) SELECT avg(credit) FROM x", "fan_out", "`avg`"),
    (
        f"SELECT sum(credit) FROM customers JOIN {SPENT.format('1, region')} ON customer_id = id",
        "fan_out",
        "sum",
    ),
    (f"SELECT sum(o.total), sum(t.minutes) FROM {BOTH}", "two_children", "one row of crm/customers"),
    ("SELECT count(*) FROM orders JOIN crm.tickets USING (customer_id)", "two_children", "one key"),
    (
        f"WITH x AS (SELECT c.id, total FROM {ORDERS}) "
        "SELECT sum(total) FROM x JOIN crm.tickets t ON t.customer_id = x.id",
        "two_children",
        "crm/tickets",
    ),
    (f"SELECT 1; SELECT 1 FROM {STORES}", "missing_key_part", "composite"),
]
DOUBTFUL = [
    ("SELECT * FROM orders o JOIN customers c ON TRUE WHERE c.id = 3", "cross_join", "No condition"),
    (
        "SELECT * FROM orders o JOIN customers c ON o.id = c.id",
        "unknown_join",
        "join as sales/orders (customer_id)",
    ),
    (
        "SELECT * FROM orders o JOIN customers c ON o.custmer = c.id",
        "unknown_join",
        "column that the scanned",
    ),
    (
        "SELECT * FROM orders o JOIN customers c ON o.customer_id = c.id OR o.id = c.id",
        "unknown_join",
        "no equality",
    ),
    ("SELECT * FROM orders o JOIN customers c ON o.customer_id + 1 = c.id", "unverified_step", "customer_id"),
    ("SELECT * FROM payments p JOIN customers c ON substr(p.payer, 2) = c.id", "unverified_step", "payer"),
    (
        "SELECT * FROM orders o JOIN custmers c ON o.customer_id = c.id",
        "unknown_table",
        "mean crm/customers?",
    ),
    ("SELECT * FROM tickets t JOIN customers c ON t.customer_id = c.id", "unknown_table", "2 tables fit"),
    ("SELECT * FROM orders, customers WHERE customer_id = id", "unchecked", "each column's table"),
    (f"SELECT * FROM {BOTH}", "two_children", "EXISTS"),
    ("SELECT sum(p.price) FROM lines l JOIN products p USING (sku)", "fan_out", "Unless that is meant"),
]


@pytest.mark.parametrize("sql", SOUND)
def test_sound_sql_gets_no_warning(agent, sql):
    answer = agent.ask("check_sql", sql=sql)
    assert answer["verdict"] == "sound", answer["problems"]


@pytest.mark.parametrize(
    ("verdict", "sql", "kind", "words"),
    [*(("unsound", *case) for case in UNSOUND), *(("doubtful", *case) for case in DOUBTFUL)],
)
def test_each_fault_is_named(agent, verdict, sql, kind, words):
    answer = agent.ask("check_sql", sql=sql)
    assert answer["verdict"] == verdict, answer["problems"]
    assert any(each["kind"] == kind and words in each["message"] for each in answer["problems"]), answer[
        "problems"
    ]


def test_a_faulty_join_comes_with_sql_that_is_sound(agent):
    (join,) = agent.ask("check_sql", sql="FROM payments p JOIN customers c ON p.payer = c.id")["joins"]
    assert (join["written"], join["status"]) == ("billing/payments (payer) = crm/customers (id)", "faulty")
    assert agent.ask("check_sql", sql=join["known"]["sql"])["verdict"] == "sound"


def test_half_a_key_gets_no_advice_to_aggregate(agent):
    problems = agent.ask("check_sql", sql=f"SELECT sum(total) FROM {STORES}")["problems"]
    assert [each["kind"] for each in problems] == ["missing_key_part"]


def test_rows_that_repeat_without_a_sum_are_only_noted(agent):
    answer = agent.ask("check_sql", sql=f"SELECT * FROM {ORDERS}")
    assert [(each["kind"], each["severity"]) for each in answer["problems"]] == [("fan_out", "note")]
    (guess,) = agent.ask("check_sql", sql="FROM old.lines JOIN prod.ref.products USING (sku)")["problems"]
    assert guess["message"].startswith("old.lines was taken for sales/lines")
    assert agent.ask("check_sql", sql="SELECT * FROM anything")["verdict"] == "no_joins"


@pytest.mark.parametrize("lake", ["firm", "shop", "derived", "odd"])
def test_our_own_sql_is_recognised_in_each_dialect(request, lake):
    finder = request.getfixturevalue(lake)
    with agent_of(finder) as agent:
        for dialect in ("duckdb", "postgres", "trino", "spark"):
            for join in (join for join in finder.joins(dialect=dialect) if join.matching != "fuzzy"):
                answer = agent.ask("check_sql", sql=join.sql, dialect=dialect)
                found = [(each["status"], each["known"] and each["known"]["id"]) for each in answer["joins"]]
                assert (answer["verdict"], found) == ("sound", [("known", join.id)]), (
                    join.sql,
                    answer["problems"],
                )


def test_orphans_are_noted(derived):  # noqa: F811
    with agent_of(derived) as agent:
        answer = agent.ask(
            "check_sql", sql="FROM carts c JOIN buyers b ON replace(c.buyer, 'b_', '') = b.buyer"
        )
    (problem,) = answer["problems"]
    assert (answer["verdict"], problem["kind"]) == ("sound", "lost_rows") and "80%" in problem["message"]


def test_equality_on_a_fuzzy_key_is_doubtful(shop):  # noqa: F811
    with agent_of(shop) as agent:
        answer = agent.ask("check_sql", sql="FROM finance.orders JOIN suppliers ON vendor = supplier")
    assert [each["kind"] for each in answer["problems"]] == ["fuzzy_join"]


def test_the_sql_is_neither_run_nor_quoted(agent, tmp_path, caplog):
    doubling = ", ".join(f"t{n + 1} AS (SELECT 'planted' FROM t{n} a, t{n} b)" for n in range(30))
    scripts = [
        f"COPY (SELECT 'planted') TO '{tmp_path}/out.csv'",
        "SELECT * FROM orders o JOIN customers c ON 'planted' || o.total = c.email WHERE c.email = 'planted1'",
        "SELECT * FROM notes JOIN orders ON about_id = id AND kind = 'planted'",
        "SELECT * FROM orders JOIN read_csv('s3://bucket/calls/name=planted/part.csv') USING (id)",
        "SELEC 'planted' FORM (",
        "-- planted",
        f"WITH {doubling} SELECT * FROM t30",
        "(" * 5000 + "'planted'",
    ]
    results = [agent.call("check_sql", sql=sql) for sql in scripts]
    assert [result.is_error for result in results] == [False] * 4 + [True] * 4
    assert "planted" not in json.dumps([result.model_dump(mode="json") for result in results]) + caplog.text
    assert not list(tmp_path.iterdir())


def test_a_sum_is_flagged_just_when_running_the_query_repeats_its_rows(firm, agent, draw):
    joins = [join for join in firm.joins() if join.matching == "exact" and not join.spec.is_derived]
    db, outcomes = duckdb.connect(), set()
    for table in {key.table for join in joins for key in (join.left, join.right)}:
        file = firm.store.parent / "lake" / f"{table}.csv"
        db.execute(
            f'CREATE TABLE "{table}" AS SELECT *, row_number() OVER () AS n FROM read_csv(?)', [str(file)]
        )
    for _ in range(60):
        tables = [draw.choice(joins).left.table]
        clause = f'FROM "{tables[0]}"'
        for _ in range(draw.randint(1, 3)):
            join = draw.choice([j for j in joins if (j.left.table in tables) != (j.right.table in tables)])
            tables += {join.left.table, join.right.table} - set(tables)
            pairs = zip(join.left.columns, join.right.columns, strict=True)
            on = " AND ".join(f'"{join.left.table}".{a} = "{join.right.table}".{b}' for a, b in pairs)
            clause += f' JOIN "{tables[-1]}" ON {on}'
        summed = f'"{draw.choice(tables)}".n'
        ((repeats,),) = db.sql(f"SELECT count(*) > count(DISTINCT {summed}) {clause}").fetchall()
        verdict = agent.ask("check_sql", sql=f"SELECT sum({summed}) {clause}")["verdict"]
        assert (verdict != "sound") == repeats, (summed, clause)
        outcomes.add(repeats)
    assert outcomes == {True, False}
