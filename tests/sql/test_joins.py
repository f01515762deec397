"""Every kind of join gives the measured rows in every engine."""

import pyarrow.parquet as pq
import pytest

from datahub_joins.records.specs import Condition, JoinSpec, KeyExpression, Operand
from datahub_joins.sql.dialects import catalog_sql
from datahub_joins.sql.query_tables import engine_table
from datahub_joins.sql.statements import Link, query_sql
from datahub_joins.store import Store
from tests.report.lakes import count
from tests.sql.lake import JOINS, KEYS, ROWS


def counted(server, sql):
    return server.rows(f"SELECT count(*) FROM ({sql}) AS joined")[0][0]


def profiles(lake, *names):
    with Store(lake.finder.store) as store:
        return [store.profile(name) for name in names]


def join_of(lake, kind, dialect=None):
    return next(join for join in lake.finder.joins(dialect=dialect) if join.id == lake.joins[kind])


@pytest.mark.parametrize("kind", JOINS)
def test_over_the_files(lake, kind):
    join = join_of(lake, kind)
    assert count(f"SELECT 1 FROM ({join.sql})") == join.evidence.joined_rows == ROWS


@pytest.mark.parametrize("kind", JOINS)
def test_counting_a_query_reads_each_type_as_the_query_does(lake, kind):
    join = join_of(lake, kind)
    rows = (
        lake.finder.path(join.left.table, join.right.table, via=join.id, measure=True).rows
        if join.left.table != join.right.table
        else None
    )
    assert rows is None or (rows.measured, rows.rows_out) == (True, ROWS)


@pytest.mark.parametrize("kind", JOINS)
def test_over_an_engines_tables(loaded, lake, kind):
    join = join_of(lake, kind)
    names = join.left.table, join.right.table
    sql = catalog_sql(join, *profiles(lake, *names), names, loaded.dialect)
    if (loaded.dialect, kind) == ("spark", "accents"):
        assert sql.startswith("-- No Spark SQL. The column key_id needs the step `compose`")
    else:
        assert counted(loaded, sql) == join.evidence.joined_rows


@pytest.mark.parametrize(
    ("column", "equals", "rows"),
    [("about", "it's a \\", ROWS // 3), ("about", None, ROWS // 3), ("floor", "1", KEYS)],
)
def test_a_condition(loaded, lake, column, equals, rows):
    notes = KeyExpression("notes", (Operand("about_id"),), Condition(column, equals))
    spec = JoinSpec(notes, KeyExpression("plain_p", (Operand("id"),)))
    tables = [engine_table(table, (table.name,)) for table in profiles(lake, "notes", "plain_p")]
    assert counted(loaded, query_sql([Link(spec)], tables, loaded.dialect)) == rows


def test_a_path(loaded, lake):
    chain = lake.finder.path("struct_c", "plain_c", dialect=loaded.dialect)
    assert counted(loaded, chain.sql) == 2 * ROWS


@pytest.mark.parametrize("ends", [("vendors", "firms"), ("plain_p", "vendors")])
def test_a_crosswalk_is_read_as_a_file_or_the_comments_say_how_to_load_it(loaded, lake, ends):
    sql = lake.finder.path(*ends, dialect=loaded.dialect).sql
    if loaded.dialect in ("postgres", "trino"):
        lines, (join,) = sql.splitlines(), lake.finder.joins("vendors")
        assert all(line.startswith("--") for line in lines)
        assert f"Load {join.crosswalk} as the table walk, and then run this." in sql.replace("\n--", "")
        loaded.rows("DROP TABLE IF EXISTS walk")
        loaded.load("walk", pq.read_table(join.crosswalk))
        sql = "\n".join(line.removeprefix("--   ") for line in lines)
    assert counted(loaded, sql) == ROWS
