"""The SQL and the row counts of a table of which only a part is read."""

import duckdb
import pytest

from datahub_joins.lake import table_at
from datahub_joins.lake.file_source import FileSource
from tests.lake.reading import DATABASE, write

CSV = "id,n\n1,2\n"


def sampled_relation(table):
    return FileSource().open(table, most_bytes=1).relation


def test_assumed_sql_covers_files_that_were_never_opened(tmp_path):
    for day in ("1", "__HIVE_DEFAULT_PARTITION__"):
        unopened = write(tmp_path / f"day={day}/f.csv", CSV)
    table = table_at(str(tmp_path))
    write(unopened, "id,n\n30,40\n")  # Opening it now would be refused as a change.
    relation = sampled_relation(table)
    assert DATABASE.sql(f"FROM {relation} ORDER BY id").fetchall() == [("1", "2", "1"), ("30", "40", None)]


def test_assumed_sql_fails_clearly_when_the_head_shows_that_a_copy_is_needed(tmp_path):
    table = table_at(str(write(tmp_path / "t.csv", CSV.encode("utf-16"))))
    with pytest.raises(duckdb.Error, match="because it is saved as utf-16"):
        DATABASE.sql(f"FROM {sampled_relation(table)}").fetchall()
