"""A join through a derived key gives, in every engine, the rows that a plain model of it gives."""

import json
import random
from collections import Counter
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
import sqlglot

from datahub_joins.records.profiles import ColumnProfile, Spelling, TableProfile
from datahub_joins.records.specs import (
    WITH_ARGUMENT,
    Condition,
    JoinSpec,
    Period,
    Transform,
)
from datahub_joins.records.tables import Column, Table
from datahub_joins.sql.engines import engine_for
from datahub_joins.sql.expressions import Cell, text_of
from datahub_joins.sql.nested import nested_cell
from datahub_joins.sql.query_tables import engine_table
from datahub_joins.sql.statements import Link, query_sql
from datahub_joins.sql.transforms import path_sql, value_sql
from tests.report.lakes import operand, side
from tests.sql import model

ODD = 'it\'s "a\\d" ${env:HOME}%Y.*[x]\n\\'
ODD_FIELD = 'the "id".$[0] \\ %{x}'
CLEAN = ("trim", "null-words", "lower")
TIME = ("null-words", "year-first-date")
INVALID_JSON = [
    None,
    "",
    "7",
    "oops",
    '{"id": 1',
    "[1, 2",
    "{id: 1}",
    "[1 2]",
    '{"id": "\\x"}',
    "[[1}]",
    "[01]",
]
draw = random.Random(13)


def some(make, *others):
    return draw.choice([None, *others]) if draw.random() < 0.2 else make()


def number():
    return draw.randrange(8)


def several(make):
    return [some(make) for _ in range(draw.randrange(4))]


def line():
    return {
        "id": some(number),
        "size": draw.randrange(2),
        "price": number() / 2,
        "item": {"Code": f"K{number()}"},
    }


def time():
    return datetime(2024, 2, 27) + timedelta(hours=12 * draw.randrange(10))


def document():
    fields = {"id": some(number, "3"), ODD_FIELD: number(), "tags": f"{number()}|{number()}"}
    return json.dumps(fields | {"order": {"lines": some(lambda: several(line), 3, {"id": 3})}})


def random_row(n):
    return {
        "n": n,
        "id": some(number),
        "size": draw.randrange(2),
        "code": some(lambda: f"k{number()}", "NULL", ""),
        "padded": some(lambda: f"{number():0{draw.randint(1, 3)}}", "00A", "NULL"),
        "prefixed": some(lambda: f"{draw.choice(['cus_', 'CUS_', 'sup_', '', ODD])}{number()}", "NULL"),
        "glued": some(lambda: f"{draw.randrange(2)}{draw.choice(['', '-', ODD])}{number()}"),
        "ids": some(lambda: several(number)),
        "amounts": several(lambda: Decimal(f"{number()}.50")),
        "amount": f"{number()}.5",
        "codes": some(lambda: several(lambda: draw.choice([f" K{number()}", "NULL"]))),
        "lines": some(lambda: several(line)),
        "doc": some(document, *INVALID_JSON),
        "json_ids": some(lambda: json.dumps(several(lambda: some(number, "3", [3]))), *INVALID_JSON),
        "listed": some(lambda: str(several(lambda: f"K{number()}")), "", "{k1,k2}", "k1,,k1"),
        "odd_list": some(lambda: ODD.join(str(number()) for _ in range(3))),
        "kind": draw.choice(["Ticket", "ticket", ODD, None, "NULL", ""]),
        "is_current": some(lambda: draw.random() < 0.5),
        "day": some(lambda: time().date()),
        "day_number": some(lambda: int(f"{time():%Y%m%d}")),
        "year": 2024,
        "month": draw.choice([2, 3]),
        "at": some(time),
        "until": some(time, datetime(9999, 12, 31)),
        "zoned": some(lambda: (time() + timedelta(hours=1)).replace(tzinfo=timezone.utc)),
        "at_text": some(lambda: time().isoformat(), "NULL", ""),
        "until_text": some(lambda: str(time().date()), "NULL", "", "9999-12-31"),
    }


ROWS = {name: [random_row(n) for n in range(60)] for name in ("facts", "dims", "others")}
NATIVE_LISTS = ("ids", "amounts", "codes", "lines")
ID, CODE = side("dims", "id"), side("dims", operand("code", steps=("null-words",)))
LINE_ID = operand("lines", "items", "field:id")
TYPED_PERIOD = Period(operand("at"), operand("until"))
TEXT_PERIOD = Period(operand("at_text", steps=TIME), operand("until_text", steps=TIME))


def facts(*operands, **more):
    return side("facts", *operands, **more)


JOINS = {
    "unpad": (facts(operand("padded", "unpad", steps=CLEAN)), side("dims", operand("id", "unpad"))),
    "pad": (facts("padded"), side("dims", operand("id", "pad:2"))),
    "prefix": (facts(operand("prefixed", "drop-prefix:cus_", steps=CLEAN)), ID),
    "odd prefix": (facts(operand("prefixed", f"drop-prefix:{ODD}", "unpad")), ID),
    "only with a prefix": (facts(operand("prefixed", f"with-prefix:{ODD}")), ID),
    "glue": (facts("glued"), side("dims", "size", "id", glue="")),
    "odd glue": (facts("glued"), side("dims", "size", operand("padded", "unpad", steps=CLEAN), glue=ODD)),
    "list": (facts(operand("ids", "items")), ID),
    "list of decimals": (facts(operand("amounts", "items")), side("dims", "amount")),
    "list of texts": (facts(operand("codes", "items", steps=CLEAN)), CODE),
    "list of structs": (facts(LINE_ID), ID),
    "struct in a list": (facts(operand("lines", "items", "field:item", "field:Code", steps=CLEAN)), CODE),
    "two fields of an item": (
        facts(LINE_ID, operand("lines", "items", "field:size")),
        side("dims", "id", "size"),
    ),
    "a fraction of an item": (
        facts(LINE_ID, operand("lines", "items", "field:price")),
        side("dims", "id", "amount"),
    ),
    "a list and a column": (facts(LINE_ID, "size"), side("dims", "id", "size")),
    "two lists": (facts(operand("ids", "items")), side("dims", LINE_ID)),
    "json field": (facts(operand("doc", "field:id")), ID),
    "odd json field": (facts(operand("doc", f"field:{ODD_FIELD}")), ID),
    "json array": (facts(operand("json_ids", "items")), ID),
    "deep json": (facts(operand("doc", "field:order", "field:lines", "items", "field:id")), ID),
    "delimited": (facts(operand("listed", "split:,", steps=CLEAN)), CODE),
    "odd delimiter": (facts(operand("odd_list", f"split:{ODD}")), ID),
    "delimited in json": (facts(operand("doc", "field:tags", "split:|")), ID),
    "day": (facts(operand("at", "day", steps=TIME)), side("dims", "day")),
    "zoned day": (facts(operand("zoned", "day")), side("dims", operand("day", "day"))),
    "day number": (facts(operand("at_text", "day", steps=TIME)), side("dims", operand("day_number", "day"))),
    "month": (facts(operand("zoned", "month")), side("dims", operand("day", "month"))),
    "year and month": (
        facts(operand("at", "month")),
        side("dims", "year", operand("month", "pad:2"), glue="-"),
    ),
    "type label": (facts("id", condition=Condition("kind", "Ticket")), ID),
    "odd label": (facts("id", condition=Condition("kind", ODD)), ID),
    "number label": (facts("id", condition=Condition("size", "1")), ID),
    "current flag": (facts("id"), side("dims", "id", condition=Condition("is_current", "true"))),
    "open end": (facts("id"), side("dims", "id", condition=Condition("until", None))),
    "null word": (facts("id"), side("dims", "id", condition=Condition("until_text", None))),
    "period": (facts("id", moment=operand("at")), side("dims", "id", period=TYPED_PERIOD)),
    "closed period": (
        facts("id", moment=operand("at", "day")),
        side("dims", "id", period=Period(operand("day"), operand("until", steps=TIME), end_included=True)),
    ),
    "text period": (
        facts("id", moment=operand("at_text", steps=TIME)),
        side("dims", "id", period=TEXT_PERIOD),
    ),
    "zoned moment": (
        facts("id", moment=operand("zoned", steps=TIME)),
        side("dims", "id", period=TEXT_PERIOD),
    ),
}


def profile(name):
    relation = duckdb.from_arrow(pa.Table.from_pylist(ROWS[name]))
    columns = tuple(
        ColumnProfile(Column(column, (column,), str(kind)), "text", Spelling(), 0, 0, b"", b"")
        for column, kind in zip(relation.columns, relation.types, strict=True)
    )
    return TableProfile(Table(name, name, "parquet", ()), "", "", 0, columns, (), name, 0)


def sql_of(links, dialect):
    names = [links[0].sides[0].table, *(link.sides[1].table for link in links)]
    return query_sql(links, [engine_table(profile(name), (name,)) for name in names], dialect)


@pytest.fixture(scope="session")
def with_rows(server):
    for name, rows in ROWS.items():
        server.load(name, pa.Table.from_pylist(rows))
    return server


def check(server, *links):
    """Returns the rows, with those that only a left join gives."""
    names = [links[0].sides[0].table, *(link.sides[1].table for link in links)]
    wanted = Counter(
        tuple(row["n"] for row in rows) for rows in model.joined(links, [ROWS[n] for n in names])
    )
    sql = sql_of(links, server.dialect)
    selected = next(line for line in sql.splitlines() if line.startswith("SELECT"))
    assert selected == "SELECT " + (", ".join(f"{name}.*" for name in names) if "_item" in sql else "*")
    aliases = ", ".join(f"{name}.n AS {name}_n" for name in names)
    found = server.rows(sql.replace(selected, f"SELECT {aliases}", 1))
    assert wanted and Counter(row for row in found if not (links[-1].outer and row[-1] is None)) == wanted
    return found


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("kind", JOINS)
def test_a_join(with_rows, kind, backward):
    check(with_rows, Link(JoinSpec(*JOINS[kind]), backward))


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("kind", JOINS)
def test_a_left_join_has_the_same_pairs_and_keeps_every_row(with_rows, kind, backward):
    link = Link(JoinSpec(*JOINS[kind]), backward, outer=True)
    assert {n for n, _ in check(with_rows, link)} == {row["n"] for row in ROWS[link.sides[0].table]}


@pytest.mark.parametrize("kind", ["list", "list of structs", "json array", "odd delimiter"])
def test_a_chain_enters_and_leaves_a_table_through_a_list(with_rows, kind):
    listed = JOINS[kind][0]
    check(
        with_rows,
        Link(JoinSpec(listed, ID), backward=True),
        Link(JoinSpec(listed, side("others", "id")), start=1),
    )


@pytest.mark.parametrize("kind", [kind for kind, (left, _) in JOINS.items() if left.operands[0].path])
def test_measuring_follows_the_same_path(kind):
    value, rows = JOINS[kind][0].operands[0], pa.Table.from_pylist(ROWS["facts"])
    text = f"to_json({value.column})" if pa.types.is_list(rows[value.column].type) else value.column
    inside = path_sql(text, value.path)
    values = duckdb.from_arrow(rows).select(f"unnest({inside if value.is_list else f'[{inside}]'}) AS x")
    found = Counter(text for (text,) in values.select(value_sql("x", value)).fetchall())
    wanted = Counter(
        model.value_of(x, value) for row in ROWS["facts"] for x in model.inside(row[value.column], value.path)
    )
    del found[None], wanted[None]
    assert found == wanted


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "redshift", "mysql", "athena", "databricks"])
def test_an_untested_dialect_has_sql_that_parses(dialect):
    # Athena's queries are Trino's, but older sqlglot reads their backslashes as Hive's escapes.
    grammar = "trino" if dialect == "athena" else dialect
    rewritten = [(facts(operand("code", f"{name}:6")), ID) for name in model.REWRITES]
    for number, sides in enumerate([*JOINS.values(), *rewritten]):
        sql = sql_of([Link(JoinSpec(*sides), backward=bool(number % 2))], dialect)
        if dialect == "redshift" and sides[0].operands[0].is_list and sides[0].columns[0] not in NATIVE_LISTS:
            assert sql.startswith("-- No Redshift SQL.")
            continue
        assert "where this SQL is untested" in sql
        assert {"facts", "dims"} <= {
            t.name.lower() for t in sqlglot.parse_one(sql, grammar).find_all(sqlglot.exp.Table)
        }


@pytest.mark.parametrize("kind", ["unpad", "glue", "list", "json field", "month"])
def test_a_dialect_without_functions_gets_the_reason(kind):
    sql = sql_of([Link(JoinSpec(*JOINS[kind]))], "tsql")
    assert sql.startswith("-- No TSQL SQL. The column ") and all(
        line[:2] == "--" for line in sql.splitlines()
    )


@pytest.mark.parametrize(
    ("kind", "joined"),
    [
        ("day", 'JOIN dims ON CAST(facts."at" AS DATE) = dims.day'),
        (
            "list of structs",
            "CROSS JOIN unnest(facts.lines) AS _item(value) JOIN dims ON _item.value.id = dims.id",
        ),
        ("current flag", "JOIN dims ON facts.id = dims.id AND dims.is_current = TRUE"),
        ("open end", "JOIN dims ON facts.id = dims.id AND dims.until IS NULL"),
    ],
)
def test_typed_columns_are_joined_in_the_plain_way(kind, joined):
    assert " ".join(sql_of([Link(JoinSpec(*JOINS[kind]))], "duckdb").split()).endswith(f"FROM facts {joined}")


def damaged_json():
    """Documents with a character put in, taken out or replaced."""
    valid = ['{"id": 1, "a": [true, {"b": null}, -1.5e3, "x\\n\\u00e9"]}', '{ "a":{},"id":"k\\"" }']
    for _ in range(300):
        text = draw.choice(valid)
        at = draw.randrange(text.index("id") + 2, len(text))
        yield text[:at] + draw.choice(["", *'[]{}":0e- \\x']) + text[at + draw.randrange(2) :]


def test_invalid_json_gives_no_value_and_no_error(server):
    texts = sorted(set(damaged_json()))
    if server.dialect == "spark":  # It ignores what follows a whole document.
        texts = [text for text in texts if text.count("}") <= 2]
    server.load("documents", pa.table({"x": texts}))
    path = operand("x", "field:id").path
    cell = nested_cell(engine_for(server.dialect), Cell("x", "VARCHAR", (), "The column x"), path, "")
    found = dict(server.rows(f"SELECT x, {cell.sql} AS y FROM documents"))
    wanted = {text: model.text_of(*model.inside(text, path)) for text in texts}
    assert 30 < sum(value is None for value in wanted.values()) < len(texts) - 30
    assert found == wanted


def random_texts():
    pieces = [*"00019/-_. \nmMx€٣", "Mar", "december", "2024", "03", "1709251200", "123", "cus_", "😀", ODD]
    texts = {"".join(draw.choices(pieces, k=draw.randint(1, 4))) for _ in range(400)}
    return sorted(texts | {"", "1709251199999", "9999999999", "2024-03-01 08:30\r", "2024m03", str(date.max)})


TEXTS = random_texts()


@pytest.fixture(scope="session")
def with_texts(server):
    server.load("spellings", pa.table({"x": TEXTS}))
    return server


@pytest.mark.parametrize("name", model.REWRITES)
def test_a_rewrite(with_texts, name):
    for argument in ["6"] if name == "pad" else ["cus_", ".", "😀", ODD] if name in WITH_ARGUMENT else [""]:
        cell = Cell("x", "VARCHAR", (), "The column x", (Transform(name, argument),))
        found = with_texts.rows(
            f"SELECT x, {text_of(engine_for(with_texts.dialect), cell)} AS y FROM spellings"
        )
        assert dict(found) == {text: model.REWRITES[name](text, argument) for text in TEXTS}
