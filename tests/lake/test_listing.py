import os
import subprocess
import sys

import pytest

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake import filesystem, find_tables, table_at
from datahub_joins.records.tables import Skipped
from datahub_joins.store import Store
from tests.lake.reading import read, write

CSV = "id,n\n1,2\n"


def names(lake):
    listing = find_tables(str(lake))
    assert not listing.skipped
    return [table.name for table in listing.tables]


def test_tables_are_named_by_path_and_keep_the_extension_only_to_differ(tmp_path):
    for path in ("sales/orders.csv", "a.csv", "a.tsv", "b.v2.CSV", "c/part-0.csv", "c.csv", "part-time.csv"):
        write(tmp_path / path, CSV)
    assert names(tmp_path) == ["a.csv", "a.tsv", "b.v2", "c", "c.csv", "part-time", "sales/orders"]


def test_stray_files_make_no_noise(tmp_path):
    strays = {
        "README.md": "# x",
        "LICENSE": "x",
        "logo.png": b"\x89PNG",
        "package.json": '{"contributors": [{"name": "a"}]}',
        "settings.json": '{"debug": true}',
        "numbers.json": "[1, 2]",
        "~$book.xlsx": "lock",
        ".git/x.csv": CSV,
        "__MACOSX/._t.csv": "x",
        "docs/v=1/README": "x",
        "t.csv": CSV,
    }
    for path, content in strays.items():
        write(tmp_path / path, content)
    assert names(tmp_path) == ["t"]


def test_files_beside_partitions_at_the_root_and_tables_below_them_stay_apart(tmp_path):
    for path in ("lookup.csv", "day=1/a.csv", "day=2/a.csv", "other/part-0.csv"):
        write(tmp_path / "lake" / path, CSV)
    assert names(tmp_path / "lake") == ["lake", "lookup", "other"]


def test_a_file_beside_partitions_of_its_format_is_part_of_their_table(tmp_path):
    for path in ("t/backfill.csv", "t/day=1/a.csv", "t/day=2/a.csv"):
        write(tmp_path / path, CSV)
    write(tmp_path / "t/summary.parquet", {"id": [1]})
    assert names(tmp_path) == ["t", "t/summary"]
    rows = read(find_tables(str(tmp_path)).tables[0]).rows
    assert rows == [("1", "2", None), ("1", "2", "1"), ("1", "2", "2")]


def test_a_store_inside_the_lake_adds_no_tables(tmp_path):
    for folder in ("copies", "store/copies", "store/counts/x", "store/crosswalks", "store/sales"):
        write(tmp_path / folder / "t.parquet", {"id": [1]})
    Store(tmp_path / "store").close()
    assert names(tmp_path) == ["copies/t", "store/sales/t"]


def test_every_data_file_beside_parts_belongs_to_their_table(tmp_path):
    for path in ("t/part-0.csv", "t/backfill.csv"):
        write(tmp_path / path, CSV)
    (table,) = find_tables(str(tmp_path)).tables
    assert len(read(table).rows) == 2


def test_a_lake_may_be_one_file_a_relative_path_or_a_file_uri(tmp_path, monkeypatch):
    path = write(tmp_path / "t.csv", CSV)
    monkeypatch.chdir(tmp_path)
    assert {find_tables(lake).tables[0].uri for lake in (".", "t.csv", f"file://{tmp_path}")} == {str(path)}
    store, inside = filesystem("t.csv")
    assert store.cat_file(inside) == CSV.encode()


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path / "elsewhere/t.csv", CSV)
    (tmp_path / "lake").mkdir()
    for name, target in {"linked": "elsewhere", "loop": "lake", "broken.csv": "nothing"}.items():
        (tmp_path / "lake" / name).symlink_to(tmp_path / target)
    assert names(tmp_path / "lake") == ["linked/t"]


def test_missing_lake_unknown_store_and_unknown_format(tmp_path):
    with pytest.raises(JoinsError, match="does not exist"):
        find_tables(str(tmp_path / "nothing"))
    with pytest.raises(JoinsError, match="not a known store"):
        find_tables("nothing://here")
    with pytest.raises(JoinsError, match="no data file of a known format"):
        table_at(str(write(tmp_path / "notes.md", "x")))


def test_a_folder_of_two_formats_needs_a_choice(tmp_path):
    write(tmp_path / "t/part-0.csv", CSV)
    write(tmp_path / "t/part-1.parquet", {"id": [5]})
    assert "mixes csv and parquet" in find_tables(str(tmp_path)).skipped[0].cause
    assert read(tmp_path / "t", format="parquet").rows == [("5",)]


def test_parts_with_no_common_column_are_refused(tmp_path):
    write(tmp_path / "part-0.csv", "name,city\nBob,Lima\n")
    write(tmp_path / "part-1.csv", "id,total\n1,2\n")
    with pytest.raises(UnreadableTable, match="share no column"):
        read(tmp_path)


def test_empty_parts_are_counted(tmp_path):
    write(tmp_path / "part-0.csv", "")
    write(tmp_path / "part-1.csv", CSV)
    result = read(tmp_path)
    assert (result.rows, result.notes) == ([("1", "2")], "empty files skipped: 1")


def test_sql_leaves_out_the_files_that_were_filtered(tmp_path):
    for day in "123":
        write(tmp_path / f"day={day}/f.csv", CSV)
    result = read(tmp_path, keep_file=lambda uri: "day=2" not in uri)
    assert ([row[2] for row in result.rows], result.copied) == (["1", "3"], False)


def test_sql_for_many_parts_is_short(tmp_path):
    for number in range(300):
        write(tmp_path / f"day={number % 10}/part-{number}.csv", CSV)
    write(tmp_path / "day=1/_SUCCESS", "")
    result = read(tmp_path)
    assert (len(result.rows), result.copied) == (300, False)
    assert len(result.relation) < len(str(tmp_path)) + 200


def test_reading_local_csv_loads_no_heavy_library(tmp_path):
    write(tmp_path / "t.csv", CSV)
    script = (
        "import sys; from datahub_joins.lake import *;"
        f"reader = open_table(find_tables({str(tmp_path)!r}).tables[0]); list(reader.batches(['id']));"
        "print(sorted({'boto3', 'obstore', 'duckdb', 'deltalake', 'pyiceberg', 'bs4'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_table_with_a_folder_that_cannot_be_listed_is_not_read_in_part(tmp_path, monkeypatch):
    for path in ("t/day=1/f.csv", "t/day=2/f.csv", "u.csv"):
        write(tmp_path / path, CSV)
    scandir = os.scandir

    def guarded(folder):  # Permissions would not stop a test that runs as root.
        if str(folder).endswith("day=2"):
            raise PermissionError(13, "Permission denied", folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", guarded)
    listing = find_tables(str(tmp_path))
    assert [table.name for table in listing.tables] == ["u"]
    assert listing.skipped == (Skipped("t", "one of its folders cannot be listed"),)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf_8(tmp_path):
    write(tmp_path / os.fsdecode(b"caf\xe9.csv"), CSV)
    assert find_tables(str(tmp_path)).skipped == (Skipped("caf?", "its path is not valid UTF-8; rename it"),)


def test_hudi_is_refused_rather_than_read_with_its_old_rows(tmp_path):
    for name in "ab":
        write(tmp_path / f"day=1/{name}.parquet", {"_hoodie_file_name": [name], "id": [1]})
    with pytest.raises(UnreadableTable, match="Hudi"):
        read(tmp_path)
