import duckdb
import pyarrow as pa
import pytest
from pyarrow import orc

from datahub_joins.lake import assumed_relation, grown_relation, open_table, table_at
from tests.lake.reading import DATABASE, read, write

CSV = "id,n\n1,2\n"
INTEGERS, WIDER = {"id": [1]}, {"id": [1], "n": [2]}


def grow(folder, old, new):
    extension = "csv" if isinstance(new, str) else "parquet"
    for day, content in enumerate(old):
        write(folder / f"day={day}/f.{extension}", content)
    earlier = table_at(str(folder))
    relation = read(earlier).relation
    write(folder / f"day=9/f.{extension}", new)
    return grown_relation(table_at(str(folder)), earlier, relation)


@pytest.mark.parametrize(
    ("old", "new"),
    [([CSV, CSV], CSV), (["", CSV], CSV), ([INTEGERS, INTEGERS], INTEGERS), ([INTEGERS, WIDER], WIDER)],
)
def test_a_grown_table_gets_the_sql_of_a_whole_read(tmp_path, old, new):
    assert grow(tmp_path, old, new) == read(tmp_path).relation


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([CSV], "id;n\n1;2\n"),
        ([CSV], "id,n\n1\n3,4\n"),
        ([CSV], "id,n,more\n1,2,3\n"),
        (["id,n\n1\n3,4\n", CSV], CSV),
        (["id,n\n1,2\n,\n", CSV], CSV),
        ([INTEGERS], {"id": [2.5]}),
        ([{"id": ["a"]}, INTEGERS], INTEGERS),
    ],
)
def test_growth_that_changes_how_the_table_is_read_is_not_guessed(tmp_path, old, new):
    assert grow(tmp_path, old, new) is None


def test_a_rewritten_file_is_not_growth(tmp_path):
    write(tmp_path / "part-0.csv", CSV)
    earlier = table_at(str(tmp_path))
    relation = read(earlier).relation
    write(tmp_path / "part-0.csv", CSV + "3,4\n")
    assert grown_relation(table_at(str(tmp_path)), earlier, relation) is None


def test_assumed_sql_covers_files_that_were_never_opened(tmp_path):
    for day in ("1", "__HIVE_DEFAULT_PARTITION__"):
        unopened = write(tmp_path / f"day={day}/f.csv", CSV)
    table = table_at(str(tmp_path))
    write(unopened, "id,n\n30,40\n")  # Opening it now would be refused as a change.
    relation = assumed_relation(table, like=table.files[:1])
    assert DATABASE.sql(f"FROM {relation} ORDER BY id").fetchall() == [("1", "2", "1"), ("30", "40", None)]


def test_assumed_sql_fails_clearly_when_the_head_shows_that_a_copy_is_needed(tmp_path):
    table = table_at(str(write(tmp_path / "t.csv", CSV.encode("utf-16"))))
    with pytest.raises(duckdb.Error, match="because it is saved as utf-16"):
        DATABASE.sql(f"FROM {assumed_relation(table, like=table.files)}").fetchall()


def test_footers_state_the_rows_and_text_does_not(tmp_path):
    for number, ids in enumerate(([1, 2], [3, 4, 5])):
        write(tmp_path / f"parts/part-{number}.parquet", {"id": ids})
    orc.write_table(pa.table({"id": [1, 2, 3]}), tmp_path / "t.orc")
    write(tmp_path / "t.csv", "id\n1\n")
    stated = [open_table(table_at(str(tmp_path / name))).stated_rows for name in ("parts", "t.orc", "t.csv")]
    assert stated == [5, 3, None]
