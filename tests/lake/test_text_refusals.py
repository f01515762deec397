"""A sound text file that cannot be read is not called damaged."""

import errno
import gzip
import io
import zipfile

import pytest

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake import limits
from tests.lake.reading import read, write

TEXT = "id,name\n1,Ann\n2,Bob\n"


def zipped(*names, header_byte=None):
    """`header_byte` is an offset in the first member's directory entry, and a value to put there."""
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        for name in names:
            archive.writestr(name, "" if name.endswith("/") else TEXT)
    data = bytearray(stored.getvalue())
    if header_byte:
        data[data.index(b"PK\x01\x02") + header_byte[0]] = header_byte[1]
    return bytes(data)


# A zstd frame with a window of 1 GB, and then its one block, stored as it is.
LONG_ZSTD = b"\x28\xb5\x2f\xfd\x00\xa0" + (len(TEXT) << 3 | 1).to_bytes(3, "little") + TEXT.encode()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv.zip", zipped("a.csv", "b.csv"), "zip archive of 2 files"),
        ("t.csv.zip", zipped("a.csv", header_byte=(8, 1)), "with a password"),
        ("t.csv.zip", zipped("a.csv", header_byte=(10, 9)), "compression method"),
        ("t.csv", zipped("[Content_Types].xml", "xl/workbook.xml"), "an Excel workbook"),
        ("t.csv.zst", LONG_ZSTD, "zstd --long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_archives_name_their_cause(tmp_path, name, content, cause):
    with pytest.raises(UnreadableTable, match=cause):
        read(write(tmp_path / name, content))


def test_a_zipped_folder_of_one_file_is_read(tmp_path):
    assert read(write(tmp_path / "t.csv.zip", zipped("out/", "out/t.csv"))).rows == [
        ("1", "Ann"),
        ("2", "Bob"),
    ]


@pytest.mark.parametrize(
    ("error", "cause"), [(OSError(errno.EIO, ""), "it cannot be read"), (MemoryError(), "fit in memory")]
)
def test_a_failing_machine_is_not_blamed_on_the_compression(tmp_path, monkeypatch, error, cause):
    def fail(*_):
        raise error

    monkeypatch.setattr(gzip.GzipFile, "read", fail)
    with pytest.raises(UnreadableTable, match=cause):
        read(write(tmp_path / "t.csv.gz", gzip.compress(TEXT.encode())))


def test_a_cell_just_past_the_limit_is_not_called_damaged(tmp_path):
    content = b"id,text\n1,a\n2," + b"x" * (limits.RECORD_BYTES + 10) + b"\n"
    with pytest.raises(UnreadableTable, match="a row is longer than the limit of 64 MB"):
        read(write(tmp_path / "t.csv", content))


@pytest.mark.parametrize(
    ("content", "extension"),
    [
        ('{"id": 1, "plan": "pro"}\n{"id": 2, "plan": "free"}\n', "json"),
        ('[\n {"id": 1}\n]', "json"),
        ({"id": [1]}, "parquet"),
    ],
)
def test_another_format_that_is_named_csv_is_refused_by_its_name(tmp_path, content, extension):
    with pytest.raises(UnreadableTable, match=f"give it the extension .{extension}"):
        read(write(tmp_path / "t.csv", content))
