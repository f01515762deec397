"""`path --measure` gives the rows that its query returns, or says that it has estimated them."""

import random
import sqlite3

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datahub_joins import JoinFinder
from tests.report.lakes import command, count, finder_of, write

JOINS = [
    ("sales", "shops", "shop", "shop"),
    ("returns", "shops", "shop", "shop"),
    ("shops", "towns", "town", "town"),
]


def rows_of(seed):
    """Every key has nulls and orphans, and some parents have no child."""
    draw = random.Random(seed)

    def keys(prefix, among, size):
        return draw.choices([None, *(f"{prefix}{n}" for n in range(2, among + 2))], k=size)

    return {
        "sales": {"sale": range(200), "shop": keys("s", 12, 200)},
        "returns": {"back": range(30), "shop": keys("s", 12, 30)},
        "shops": {"shop": [f"s{n}" for n in range(12)], "town": keys("t", 5, 12)},
        "towns": {"town": [f"t{n}" for n in range(5)], "size": range(5)},
    }


def in_files(folder, tables):
    for name, columns in tables.items():
        write(folder / "lake", name, columns, zip(*columns.values(), strict=True))
    return finder_of(folder, JOINS), lambda sql: duckdb.sql(sql).fetchall()


def in_sqlite(folder, tables):
    db = sqlite3.connect(folder / "shop.sqlite")
    for name, columns in tables.items():
        db.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        db.executemany(f"INSERT INTO {name} VALUES (?, ?)", zip(*columns.values(), strict=True))
    db.commit()
    finder = JoinFinder(folder / "store", semantic=False)
    finder.profile(folder / "shop.sqlite")
    for join in JOINS:
        finder.add(*join)
    return finder, lambda sql: db.execute(sql).fetchall()


@pytest.mark.parametrize("make", [in_files, in_sqlite])
def test_the_counts_are_those_of_the_query(tmp_path, make):
    finder, run = make(tmp_path, rows_of(1))
    for tables in ("sales", "towns", "returns"), ("towns", "returns", "sales"), ("shops", "sales", "returns"):
        inner, left = (finder.path(*tables, left=left, measure=True) for left in (False, True))
        for chain in inner, left:
            rows = run(chain.sql)
            assert chain.rows.measured and chain.rows.rows_out == len(rows)
            assert chain.rows.rows_kept == len({row[0] for row in rows})
        assert left.rows.rows_kept == inner.rows.rows_in > inner.rows.rows_kept
        # Each table has two columns, of which the first is never null.
        rows = run(left.sql)
        for number, step in enumerate(left.rows.steps, 1):
            assert step.unmatched == left.rows.rows_in - len(
                {r[0] for r in rows if r[2 * number] is not None}
            )


def test_the_command_says_where_rows_are_lost(tmp_path):
    tables = rows_of(1)
    finder, _ = in_files(tmp_path, tables)
    lost = sum(shop not in tables["shops"]["shop"] for shop in tables["sales"]["shop"])
    printed = command(finder, "path", "sales", "towns", "--measure").stderr
    assert f"Rows in: 200 of sales\n  With shops: {200 - lost} rows; {lost} of sales are lost here" in printed

    (tmp_path / "lake/towns.csv").unlink()
    rows = finder.path("sales", "towns", measure=True).rows
    assert not rows.measured and "could not be read" in rows.note and rows.steps[0].unmatched == lost


def test_only_the_first_table_is_sampled_and_the_figures_say_so(tmp_path):
    draw = random.Random(0)
    write(tmp_path / "lake", "shops", ["shop", "size"], [(f"s{n}", n) for n in range(30)])
    sales = pa.table({"shop": [f"s{draw.randrange(40)}" for _ in range(200_000)]})
    pq.write_table(sales, tmp_path / "lake/sales.parquet", row_group_size=100)
    exact = count(finder_of(tmp_path, JOINS[:1]).path("sales", "shops").sql)
    finder = JoinFinder(
        tmp_path / "store", max_table_bytes=(tmp_path / "lake/sales.parquet").stat().st_size // 4
    )
    sampled, estimated = (
        finder.path(*ends, measure=True).rows for ends in (("sales", "shops"), ("shops", "sales"))
    )
    assert "scaled up from" in sampled.note and "sales is over the read budget" in estimated.note
    for rows in sampled, estimated:
        assert not rows.measured and rows.rows_out == pytest.approx(exact, rel=0.02)
