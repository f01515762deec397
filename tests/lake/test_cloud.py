import functools
import pickle
import random
import sys

import boto3
import pytest

from datahub_joins.errors import JoinsError, MissingExtra, UnreadableTable
from datahub_joins.lake import Access, filesystem, find_tables, open_table, table_at
from datahub_joins.storage.buckets import bucket_of, duckdb_uri, locate
from tests.lake.reading import read, write

CSV = b"id,n\n1,2\n"


def test_more_objects_than_one_page_of_a_listing(s3):
    objects = {f"lake/t{n:04}.csv": CSV for n in range(1100)}
    objects |= {f"lake/z/day={n}/a b+c.csv": CSV for n in range(3)}
    objects |= {"lake/": b"", "lake/z/": b"", "lake/z_$folder$": b"", "lake-old/t.csv": CSV}
    listing = find_tables(s3.bucket("many", objects) + "/lake/", s3.access)
    assert (len(listing.tables), listing.skipped) == (1101, ())
    result = read(listing.tables[-1], s3.access)
    assert result.rows == [("1", "2", day) for day in "012"]
    assert result.relation.startswith("read_csv('s3://many/lake/z/day=*/*.csv'")


def test_keys_that_need_escaping(s3):
    keys = ["a%20b.csv", "é [1]#?.csv", "d=12%3A00/f.csv"]
    listing = find_tables(s3.bucket("escaped", dict.fromkeys(keys, CSV)), s3.access)
    assert [read(table, s3.access).rows for table in listing.tables] == [
        [("1", "2")],
        [("1", "2", "12:00")],
        [("1", "2")],
    ]


def test_a_small_file_takes_one_request_and_large_ones_few(s3, tmp_path):
    draw = random.Random(0)
    cells = [draw.randbytes(500).hex() for _ in range(5000)]
    parquet = write(tmp_path / "t.parquet", {"id": list(range(5000)), "text": cells}).read_bytes()
    text = "\n".join(["text", *cells]).encode()
    lake = s3.bucket("ranges", {"a.csv": CSV, "b.csv": text, "c.parquet": parquet})
    small, large, columnar = (read(table, s3.access).rows for table in find_tables(lake, s3.access).tables)
    assert (small, large) == ([("1", "2")], [(cell,) for cell in cells])
    assert [row[1] for row in columnar] == cells
    assert s3.requests["/ranges/a.csv"] == 1
    assert s3.requests["/ranges/b.csv"] < 10


@pytest.mark.parametrize("rows", [10, 1500, 6000])
def test_one_reading_fetches_each_byte_of_text_once(s3, rows):
    cells = [f"cell{n:01000}" for n in range(rows)]
    text = "\n".join(["id,text", *(f"{n},{cell}" for n, cell in enumerate(cells))]).encode()
    lines = "\n".join(f'{{"id": {n}, "text": "{cell}"}}' for n, cell in enumerate(cells)).encode()
    # Spark's parts are one table by their names, so the listing opens none of them.
    parts = {f"c/part-0000{n}-3f2b8c1e-5d4a-4b6f-9a7c-0e1d2c3b4a59-c000.csv": text for n in range(2)}
    objects = {"a.csv": text, "b.jsonl": lines, **parts}
    for table in find_tables(s3.bucket(f"once{rows}", objects), s3.access).tables:
        batches = open_table(table, s3.access).batches(["text"])
        assert [cell for batch in batches for cell in batch[0].to_pylist()] == cells * len(table.files)
    assert [s3.sent[f"/once{rows}/{key}"] for key in objects] == list(map(len, objects.values()))


def test_a_pass_that_fails_leaves_no_half_of_the_text_to_the_next(s3):
    content = b"id,text\n" + b"1,a long enough cell\n" * 300_000
    (table,) = find_tables(s3.bucket("halved", {"t.csv": content}), s3.access).tables
    reader = open_table(table, s3.access)
    s3.denied.add("/halved/t.csv")
    with pytest.raises(UnreadableTable, match="access is denied"):
        list(reader.batches(["id"]))
    s3.denied.remove("/halved/t.csv")
    assert sum(map(len, reader.batches(["id"]))) == 300_000


def test_throttling_is_retried_and_then_named(s3):
    lake = s3.bucket("slow", {"t.csv": CSV})
    s3.throttles = 2
    (table,) = find_tables(lake, s3.access).tables
    s3.throttles = 2
    assert read(table, s3.access).rows == [("1", "2")]
    s3.throttles = 2
    with pytest.raises(UnreadableTable, match="kept throttling"):
        read(table, Access({"s3": s3.options | {"retries": 1}}))
    assert s3.throttles == 0


def test_a_denied_key_fails_its_table_alone(s3):
    lake = s3.bucket("guarded", {"closed.csv": CSV, "open.csv": CSV})
    s3.denied.add("/guarded/closed.csv")
    closed, opened = find_tables(lake, s3.access).tables
    with pytest.raises(UnreadableTable, match="access is denied"):
        read(closed, s3.access)
    assert read(opened, s3.access).rows == [("1", "2")]


def test_a_lake_that_is_denied_or_missing_is_an_error_not_an_empty_lake(s3):
    lake = s3.bucket("locked", {"t.csv": CSV})
    for missing in (f"{lake}/nothing", "s3://no-such-bucket"):
        with pytest.raises(JoinsError, match="does not exist"):
            find_tables(missing, s3.access)
    s3.denied.add("/locked")
    with pytest.raises(JoinsError, match="access is denied"):
        find_tables(lake, s3.access)


def test_an_object_rewritten_with_the_same_size(s3):
    uri = s3.bucket("moving", {"t.csv": CSV}) + "/t.csv"
    before = table_at(uri, s3.access)
    s3.bucket("moving", {"t.csv": CSV.replace(b"2", b"3")})
    assert table_at(uri, s3.access).fingerprint != before.fingerprint
    with pytest.raises(UnreadableTable, match="changed"):
        read(before, s3.access)


def test_fsspec_can_write_list_and_remove(s3):
    store, path = filesystem(s3.bucket("written") + "/models/", s3.access)
    with store.open(f"{path}/a.bin", "wb") as stream:
        stream.write(b"abc")
    assert store.ls(path, detail=False) == ["written/models/a.bin"]
    assert store.cat_file(f"{path}/a.bin") == b"abc"
    store.rm(f"{path}/a.bin")
    assert not store.exists(f"{path}/a.bin")


def test_a_session_gives_the_credentials_and_the_bucket_its_region(s3):
    client = boto3.client("s3", "eu-west-1", endpoint_url=s3.url)
    client.create_bucket(Bucket="irish", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    client.put_object(Bucket="irish", Key="t.csv", Body=CSV)
    session = functools.partial(boto3.Session, "from-session", "secret", region_name="us-east-1")
    access = pickle.loads(pickle.dumps(Access({"s3": {"session": session, "endpoint_url": s3.url}})))
    s3.signers.clear()
    assert read("s3a://irish/t.csv", access).rows == [("1", "2")]
    assert s3.signers == {"from-session"}
    assert bucket_of(locate("s3://irish"), access).settings["config"]["region"] == "eu-west-1"


def test_google_hmac_keys_use_the_s3_interface(s3):
    s3.bucket("google", {"t.csv": CSV})
    access = Access({"gs": {"key": "hmac", "secret": "secret", "endpoint_url": s3.url}})
    (table,) = find_tables("gs://google", access).tables
    assert (table.uri, read(table, access).rows) == ("gs://google/t.csv", [("1", "2")])


@pytest.mark.parametrize(
    "uri", ["https://shop.blob.core.windows.net/raw/a/t.csv", "abfss://raw@shop.dfs.core.windows.net/a/t.csv"]
)
def test_azure_uris(uri):
    assert duckdb_uri(uri) == "az://shop.blob.core.windows.net/raw/a/t.csv"


def test_unknown_options_a_missing_extra_and_hidden_secrets(s3, monkeypatch):
    access = Access({"s3": s3.options | {"secret_key": "hunter2"}})
    with pytest.raises(JoinsError, match=r"Unknown s3 options \['secret_key'\]"):
        find_tables("s3://unused", access)
    assert "hunter2" not in repr(access)
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(MissingExtra, match="'s3' extra"):
        find_tables("s3://unused", s3.access)
