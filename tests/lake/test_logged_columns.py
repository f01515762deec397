"""The log of a Delta or Iceberg table names its columns, and the SQL still reads the table's own files."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, Field, write_deltalake

from datahub_joins.lake import table_at
from datahub_joins.lake.file_source import FileSource
from tests.lake.logs import iceberg_catalog, new_deltalake
from tests.lake.reading import DATABASE, read, write


@pytest.mark.parametrize("marked", [[0], [1], [0, 1]])
def test_a_column_that_only_files_hold(tmp_path, marked):
    write_deltalake(tmp_path, pa.table({"id": [1, 1], "k": ["0", "1"]}), partition_by=["k"])
    for key in marked:
        write(next(tmp_path.glob(f"k={key}/*")), {"_change_type": ["insert"], "id": [1]})
    result = read(tmp_path)
    assert (result.names, result.rows, result.copied) == (["id", "k"], [("1", "0"), ("1", "1")], False)


@new_deltalake
def test_a_column_that_no_file_holds_and_then_one_does(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1], "k": ["a"]}), partition_by=["k"])
    before = table_at(str(tmp_path))
    DeltaTable(tmp_path).alter.add_columns(Field("n", "long"))
    result = read(tmp_path)
    assert (result.rows, result.columns[1].type, result.copied) == ([("1", None, "a")], "BIGINT", False)
    assert table_at(str(tmp_path)).fingerprint != before.fingerprint

    write_deltalake(tmp_path, pa.table({"id": [2], "k": ["b"], "n": [7]}), mode="append")
    assert read(tmp_path).rows == [("1", None, "a"), ("2", "7", "b")]
    sampled = FileSource().open(table_at(str(tmp_path)), most_bytes=1).relation
    assert DATABASE.sql(f"SELECT n FROM {sampled} ORDER BY id").fetchall() == [(None,), (7,)]


def test_iceberg_columns_added_since_the_last_write(tmp_path):
    rows = pa.table({"id": [1]})
    table = iceberg_catalog(tmp_path).create_table("shop.t", rows.schema)
    table.append(rows)
    with table.update_schema() as schema:
        schema.union_by_name(pa.schema([("at", pa.timestamp("us", "UTC")), ("price", pa.decimal128(9, 2))]))
    result = read(tmp_path / "lake/shop/t")
    assert (result.names, result.rows, result.copied) == (["id", "at", "price"], [("1", None, None)], False)
