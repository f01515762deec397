"""Typed formats give the values that their writers meant."""

import datetime as dt
import decimal
import gzip
import io
import json
import random
import uuid

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from datahub_joins.lake import find_tables, open_table, table_at
from datahub_joins.sources.arrow_text import as_text
from tests.lake.logs import iceberg_catalog
from tests.lake.reading import read, write

LONG = 2**60 + 1


def write_times(path, times, unit="us", zone=None, **options):
    orc.write_table(pa.table({"at": pa.array(times, pa.timestamp(unit, zone))}), path, **options)
    return path


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_orc_timestamps_of_any_year(tmp_path, zone):
    draw = random.Random(0)
    times = [dt.datetime.min, dt.datetime.max, dt.datetime(1677, 9, 21), dt.datetime(2262, 4, 12), None]
    times += [dt.datetime.min + draw.random() * (dt.datetime.max - dt.datetime.min) for _ in range(2_000)]
    times = [
        time and time.replace(year=2000, day=1) if time and time.year == 1969 else time for time in times
    ]
    path = write_times(tmp_path / "t.orc", times, zone=zone)
    (batch,) = open_table(table_at(str(path))).batches(["at"])
    assert batch.column(0).cast(pa.timestamp("us")).to_pylist() == times
    assert "2262 restored" in read(path).notes


def test_orc_far_date_after_the_first_stripe_and_in_a_struct(tmp_path):
    rows = [{"valid": {"to": dt.datetime(2020, 1, 1)}}] * 3_000 + [{"valid": {"to": dt.datetime(2999, 1, 1)}}]
    orc.write_table(pa.Table.from_pylist(rows), tmp_path / "t.orc", stripe_size=1, batch_size=1_000)
    assert orc.ORCFile(tmp_path / "t.orc").nstripes > 1
    assert read(tmp_path / "t.orc").rows[-1] == ("2999-01-01 00:00:00",)


def test_orc_nanoseconds_are_not_taken_for_far_dates(tmp_path):
    times = pa.array(range(10**18, 10**18 + 2_000), pa.timestamp("ns"))
    result = read(write_times(tmp_path / "t.orc", times, "ns"))
    assert [text for (text,) in result.rows] == as_text(times).to_pylist()


def test_orc_far_date_among_nanoseconds_is_left_empty_and_counted(tmp_path):
    with orc.ORCWriter(tmp_path / "t.orc") as writer:
        writer.write(
            pa.table(
                {"at": pa.array([7, (253_402_214_400 * 10**9 + 2**63) % 2**64 - 2**63], "timestamp[ns]")}
            )
        )
    result = read(tmp_path / "t.orc")
    assert result.rows == [("1970-01-01 00:00:00.000000007",), (None,)]
    assert "cannot hold them: 1" in result.notes


def test_bytes_are_text_only_where_they_are_utf8():
    cells = ["Besançon's".encode(), b"a\\b", b"\xe7", b"\0\0\0A", b"", None]
    spelled = ["Besançon's", "a\\b", "\\xE7", "\\x00\\x00\\x00A", "", None]
    assert as_text(pa.array(cells)).to_pylist() == spelled


def test_bytes_are_text_exactly_where_python_can_decode_them():
    draw = random.Random(0)
    edges = b"A\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf3\xf4\xf5"
    cells = [bytes(draw.choices(edges, k=draw.randint(1, 4))) for _ in range(20_000)]
    for cell, text in zip(cells, as_text(pa.array(cells)).to_pylist(), strict=True):
        assert (text.encode() == cell) == (cell.decode(errors="ignore").encode() == cell)


def test_binary_ids_stay_distinct():
    draw = random.Random(0)
    ids = {draw.randbytes(size) for size in (1, 2, 16) for _ in range(2_000)}
    assert len(set(as_text(pa.array(ids)).to_pylist())) == len(ids)


@pytest.mark.parametrize("format", ["parquet", "orc"])
@pytest.mark.parametrize(
    ("first", "second", "kind", "values"),
    [
        ([LONG], pa.nulls(1, pa.float64()), "BIGINT", [str(LONG), None]),
        (pa.nulls(1, pa.float64()), [7], "BIGINT", [None, "7"]),
        (pa.nulls(1, pa.string()), [7], "BIGINT", [None, "7"]),
        (pa.nulls(1, pa.float64()), [dt.date(2024, 1, 31)], "DATE", [None, "2024-01-31"]),
        ([7], [8.0, None], "DOUBLE", ["7.0", "8.0", None]),
        ([-LONG], [8.0, None, 0.5], "VARCHAR", [str(-LONG), "8", None, "0.5"]),
        ([decimal.Decimal(LONG)], [8.0], "VARCHAR", [str(LONG), "8"]),
    ],
)
def test_parts_whose_types_differ_because_of_nulls(tmp_path, format, first, second, kind, values):
    for number, cells in enumerate((first, second)):
        writer = orc if format == "orc" else pq
        writer.write_table(pa.table({"id": cells}), tmp_path / f"part-{number}.{format}")
    result = read(tmp_path)
    assert (result.columns[0].type, [value for (value,) in result.rows]) == (kind, values)


def test_parts_whose_types_cannot_hold_each_others_values(tmp_path):
    write(tmp_path / "part-0.parquet", {"n": [-1], "at": pa.array([1], pa.timestamp("ns"))})
    write(tmp_path / "part-1.parquet", {"n": pa.array([2**63], pa.uint64()), "at": [dt.datetime(9999, 1, 1)]})
    assert read(tmp_path).rows == [
        ("-1", "1970-01-01 00:00:00.000000001"),
        (str(2**63), "9999-01-01 00:00:00"),
    ]


def avro_bytes(kind, cells, **options):
    schema = {"type": "record", "name": "Row", "fields": [{"name": "x", "type": kind, "doc": "????????"}]}
    stream = io.BytesIO()
    fastavro.writer(stream, schema, [{"x": cell} for cell in cells], **options)
    return stream.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_every_codec_of_the_avro_specification(tmp_path, codec):
    assert read(write(tmp_path / "t.avro", avro_bytes("long", [1, 2], codec=codec))).rows == [("1",), ("2",)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"mark", b"\xff\xfe\0\x80"),
        (b"????????", b"Latin \xe9."),
        (b'"doc": "????????"', b'"default": "none"'),
    ],
)
def test_avro_headers_that_fastavro_refuses(tmp_path, old, new):
    content = avro_bytes("long", [1], metadata={"origin": "mark"})
    assert old in content
    assert read(write(tmp_path / "t.avro", content.replace(old, new))).rows == [("1",)]


def test_avro_bytes_among_text(tmp_path):
    fixed = {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}
    write(tmp_path / "id.avro", avro_bytes(fixed, [uuid.UUID(int=1).bytes]))
    write(tmp_path / "town.avro", avro_bytes(["bytes", "string"], ["Åre".encode(), "Oslo"]))
    assert read(tmp_path / "id.avro").rows == [(str(uuid.UUID(int=1)),)]
    assert read(tmp_path / "town.avro").rows == [("Åre",), ("Oslo",)]


def rewrite_data(folder, change):
    for path in folder.rglob("*.parquet"):
        pq.write_table(change(pq.ParquetFile(path).read()), path, store_schema=False)


@pytest.mark.parametrize("nullable", [True, False])
@pytest.mark.parametrize("key", ["north", 7, dt.date(2024, 1, 31)])
def test_iceberg_partition_column_that_older_files_leave_out(tmp_path, nullable, key):
    schema = pa.schema([("id", pa.int64()), pa.field("k", pa.scalar(key).type, nullable)])
    table = iceberg_catalog(tmp_path).create_table("shop.t", schema)
    with table.update_spec() as spec:
        spec.add_identity("k")
    table.append(pa.table({"id": [1, 2], "k": [key] * 2}, schema))
    rewrite_data(tmp_path, lambda rows: rows.drop_columns("k"))
    table.append(pa.table({"id": [3], "k": [key]}, schema))
    assert sorted(read(tmp_path / "lake/shop/t").rows) == [(id, str(key)) for id in "123"]
    assert read(tmp_path / "lake/shop/t", names=["k"]).rows == [(str(key),)] * 3


def test_iceberg_default_of_a_nested_field(tmp_path):
    rows = pa.table({"at": [{"city": "Oslo"}]})
    table = iceberg_catalog(tmp_path).create_table("shop.t", rows.schema)
    table.append(rows)
    newest = max((tmp_path / "lake/shop/t/metadata").glob("*.json"))
    metadata = json.loads(newest.read_text())
    added = {"id": 3, "name": "land", "type": "string", "required": False, "initial-default": "NO"}
    metadata["schemas"][0]["fields"][0]["type"]["fields"].append(added)
    write(newest, json.dumps(metadata))
    assert read(tmp_path / "lake/shop/t").rows == [("Oslo", "NO")]


@pytest.mark.parametrize("marked", [True, False])
def test_iceberg_uuids_are_text_however_the_files_mark_them(tmp_path, marked):
    rows = pa.table({"id": pa.array([uuid.UUID(int=1).bytes], pa.uuid())})
    iceberg_catalog(tmp_path).create_table("shop.t", rows.schema).append(rows)
    if not marked:
        bare = pa.schema([pa.field("id", pa.binary(16), metadata={"PARQUET:field_id": "1"})])
        rewrite_data(tmp_path, lambda rows: rows.cast(bare))
    assert read(tmp_path / "lake/shop/t").rows == [(str(uuid.UUID(int=1)),)]


@pytest.mark.parametrize("ending", [".metadata.json.gz", ".gz.metadata.json"])
def test_iceberg_metadata_that_is_compressed(tmp_path, ending):
    rows = pa.table({"id": [1, 2]})
    table = iceberg_catalog(tmp_path).create_table("shop.t", rows.schema)
    table.append(rows)
    table.delete("id = 1")
    folder = tmp_path / "lake/shop/t"
    for path in sorted(folder.glob("metadata/*.json")):
        write(path.with_name(path.name.replace(".metadata.json", ending)), gzip.compress(path.read_bytes()))
        path.unlink()
    (found,) = find_tables(str(tmp_path / "lake")).tables
    assert (found.name, read(found).rows) == ("shop/t", [("2",)])
