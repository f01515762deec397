"""Unusual objects, private certificates, expiring keys and refusals, on servers on loopback."""

import gzip
import random
import socket
from datetime import datetime, timedelta, timezone
from importlib.metadata import version

import boto3
import pyarrow as pa
import pytest
from datahub.ingestion.source.aws.aws_common import AwsEnvironment
from deltalake import write_deltalake
from moto.server import create_backend_app

from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake import Access, find_tables
from datahub_joins.storage.buckets import bucket_of, duckdb_uri, locate, storage_options
from datahub_joins.storage.files import is_gone, list_files, open_file
from tests.lake.conftest import serving
from tests.lake.logs import iceberg_catalog
from tests.lake.reading import read

CSV = b"id,n\n1,2\n"


@pytest.fixture(autouse=True)
def new_connections(monkeypatch, s3):
    monkeypatch.setattr("datahub_joins.storage.buckets._buckets", [])
    monkeypatch.setattr(s3, "intercept", None)


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """The objects of a Delta table and of an Iceberg table, each with one row, under a given folder."""
    folder, rows = tmp_path_factory.mktemp("logged"), pa.table({"id": [1], "n": [2]})
    write_deltalake(folder / "delta", rows)
    iceberg_catalog(folder).create_table("shop.t", rows.schema, f"file://{folder}/iceberg").append(rows)

    def objects(format, name):
        files = [path for path in (folder / format).rglob("*") if path.is_file()]
        return {f"{name}/{path.relative_to(folder / format)}": path.read_bytes() for path in files}

    return objects


def contents(lake, access):
    listing = find_tables(lake, access)
    assert listing.skipped == ()
    return {table.name: read(table, access).rows for table in listing.tables}


def recipe_access(s3, lake, aws=(), **settings):
    aws = {"aws_endpoint_url": s3.url, "aws_region": "us-east-1", **dict(aws)}
    return LakeJoinsConfig.model_validate({"lake": lake, "aws_config": aws, **settings}).access()


def refuse(status, code):
    return f"{status} No", [], f"<Error><Code>{code}</Code><Key>t/email=ann/part-0.csv</Key></Error>".encode()


@pytest.mark.parametrize("root", ["", "/lake"])
@pytest.mark.parametrize("odd", ["raw//b", "/b", "tab\tb", "./b", "raw/../b"])
def test_an_odd_key_is_read_and_not_taken_for_its_neighbour(s3, root, odd):
    rows = {"b": "1", "raw/b": "2", odd: "3"}
    objects = {f"{root}/{name}.csv"[1:]: f"key_{n},size_{n}\n{n},0\n".encode() for name, n in rows.items()}
    lake = s3.bucket(f"odd{len(root)}-{odd.encode().hex()}", objects) + root
    assert contents(lake, s3.access) == {name: [(n, "0")] for name, n in rows.items()}
    assert read(f"{lake}/{odd}.csv", s3.access).rows == [("3", "0")]


def test_any_keys_are_listed_and_read_as_they_are(s3):
    draw, steps = random.Random(3), ["", ".", "..", "a", "b c", "%2F", "é+", "\x7f", "x\ty", "#?"]
    keys = {"/".join(["lake", *draw.choices(steps, k=draw.randint(0, 3)), "t.csv"]) for _ in range(60)}
    filling = {f"lake/z/{n}": b"" for n in range(1001)}
    lake = s3.bucket("anything", {key: key.encode() for key in keys} | filling | {"lake/marker/": b""})
    files = {file.uri.removeprefix(f"{lake}/"): file for file in list_files(f"{lake}/lake", s3.access)}
    assert files.keys() == keys | filling.keys()
    for key in keys:
        with open_file(files[key], s3.access) as stream:
            assert stream.read() == key.encode()


def test_folder_markers_make_no_tables_but_an_empty_file_does(s3):
    markers = dict.fromkeys(["deep.csv/", "alone.parquet/", "both.csv/"], b"")
    files = {"deep.csv/y=1/m=1/part-0.csv": CSV, "both.csv": CSV, "empty.csv": b""}
    lake = s3.bucket("marked", markers | files)
    assert [file.uri for file in list_files(lake, s3.access)] == sorted(f"{lake}/{key}" for key in files)


def test_delta_folders_with_characters_that_urls_reserve(s3, logged):
    names = ["a=b", "a+b(1)"]
    if not version("deltalake").startswith("0."):
        names += ["no #1", "50%25", "why?", "año"]
    lake = s3.bucket("reserved", {key: data for name in names for key, data in logged("delta", name).items()})
    assert contents(lake, s3.access) == {name: [("1", "2")] for name in names}


def test_a_delta_table_under_an_odd_key_is_skipped_with_the_cause(s3, logged):
    listing = find_tables(s3.bucket("odd-delta", logged("delta", "a//d") | {"t.csv": CSV}), s3.access)
    assert [table.name for table in listing.tables] == ["t"]
    assert "empty step" in listing.skipped[0].cause


@pytest.mark.parametrize("way", ["verify", "verify_ssl", "AWS_CA_BUNDLE"])
def test_a_ca_bundle_serves_every_format(private_s3, logged, monkeypatch, way):
    lake = private_s3.bucket("private", logged("delta", "d") | logged("iceberg", "i") | {"t.csv": CSV})
    if way == "AWS_CA_BUNDLE":
        monkeypatch.setenv(way, private_s3.verify)
    access = {
        "verify": Access({"s3": private_s3.options | {"verify": private_s3.verify}}),
        "verify_ssl": recipe_access(private_s3, lake, verify_ssl=private_s3.verify),
        "AWS_CA_BUNDLE": recipe_access(private_s3, lake),
    }[way]
    assert contents(lake, access) == {name: [("1", "2")] for name in "dit"}


def test_a_missing_ca_bundle_is_not_a_missing_lake(s3, tmp_path):
    access = Access({"s3": s3.options | {"verify": str(tmp_path / "none.pem")}})
    with pytest.raises(JoinsError, match=r"CA bundle .* cannot be read"):
        find_tables("s3://unused/lake", access)
    assert not is_gone("s3://unused/lake", access)


@pytest.mark.parametrize("lake", ["s3://unused/by-obstore", "s3://unused/by//boto3"])
def test_a_failed_connection_is_named(s3, private_s3, lake):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for cause, options in {
            "connection was refused": {"endpoint_url": f"http://127.0.0.1:{closed.getsockname()[1]}"},
            "unknown certificate authority": {"endpoint_url": private_s3.url},
            "not valid for this host": {
                "endpoint_url": private_s3.url.replace("127.0.0.1", "localhost"),
                "verify": private_s3.verify,
            },
        }.items():
            with pytest.raises(JoinsError, match=cause):
                find_tables(lake, Access({"s3": s3.options | options | {"retries": 0}}))


@pytest.mark.parametrize("folder", ["t", "odd//t"])
@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (403, "InvalidObjectState", "is archived"),
        (400, "ExpiredToken", "token has expired"),
        (403, "InvalidAccessKeyId", "does not accept the credentials"),
        (400, "AuthorizationHeaderMalformed", "another region"),
        (418, "Unheard", "answered HTTP 418"),
    ],
)
def test_a_refusal_is_named_without_the_partition_or_the_url(s3, folder, status, code, cause):
    lake = s3.bucket(f"refusing{len(folder)}", {f"{folder}/email=ann/part-0.csv": CSV})
    (table,) = find_tables(lake, s3.access).tables
    s3.intercept = lambda request: refuse(status, code)
    with pytest.raises(UnreadableTable, match=cause) as raised:
        read(table, Access({"s3": s3.options | {"retries": 0}}))
    assert "=ann" not in str(raised.value) and "127.0.0.1" not in str(raised.value)


@pytest.mark.skipif(version("deltalake").startswith("0."), reason="deltalake 0.x gives only the status")
def test_an_archived_delta_log_is_named(s3, logged):
    lake = s3.bucket("cold-log", logged("delta", "d"))
    s3.intercept = lambda request: (
        request["PATH_INFO"].endswith(".json") and refuse(403, "InvalidObjectState")
    )
    assert "is archived" in find_tables(lake, s3.access).skipped[0].cause


def test_a_redirect_names_the_region_as_the_cause(s3):
    s3.intercept = lambda request: refuse(301, "PermanentRedirect")
    with pytest.raises(JoinsError, match="another region"):
        find_tables("s3://unused/lake", s3.access)


def test_requester_pays(s3, logged):
    lake = s3.bucket("paid", logged("delta", "d") | {"t.csv": CSV, "a//b.csv": CSV})
    s3.intercept = lambda request: "HTTP_X_AMZ_REQUEST_PAYER" not in request and refuse(403, "AccessDenied")
    with pytest.raises(JoinsError, match="requester_pays"):
        find_tables(lake, recipe_access(s3, lake))
    access = recipe_access(s3, lake, requester_pays=True)
    assert contents(lake, access) == {name: [("1", "2")] for name in ("a//b", "d", "t")}


def test_a_recipes_role_is_assumed_again_when_its_keys_run_out(s3, monkeypatch):
    # DataHub would ask the machine's metadata address who and where it is.
    common = "datahub.ingestion.source.aws.aws_common"
    monkeypatch.setattr(f"{common}.get_current_identity", lambda: (None, None))
    monkeypatch.setattr(f"{common}.detect_aws_environment", lambda: AwsEnvironment.UNKNOWN)
    monkeypatch.setattr("datahub_joins.storage.aws._KEY_LIFETIME", timedelta(0))
    lake = s3.bucket("assumed", {"t.csv": CSV})
    with serving(create_backend_app("sts")) as sts:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", sts.url)
        access = recipe_access(s3, lake, {"aws_role": "arn:aws:iam::123456789012:role/reader"})
        signers = []
        for _ in range(2):
            access.options["s3"]["session"].__self__._credentials_expiration = datetime.now(timezone.utc)
            s3.signers.clear()
            assert read(f"{lake}/t.csv", access).rows == [("1", "2")]
            signers.append(storage_options(lake, access)[1]["aws_access_key_id"])
            assert s3.signers == {signers[-1]}
    assert len(set(signers)) == 2


@pytest.mark.parametrize("options", [{"key": "hmac", "secret": "secret"}, {"anonymous": True}])
def test_google_objects_with_gzip_content_encoding(s3, options):
    lake = s3.bucket("transcoded").replace("s3:", "gs:")
    boto3.client("s3", "us-east-1", endpoint_url=s3.url).put_object(
        Bucket="transcoded", Key="t.csv", Body=gzip.compress(CSV), ContentEncoding="gzip", ACL="public-read"
    )

    def decompress(request):
        plain = "gzip" not in request.get("HTTP_ACCEPT_ENCODING", "")
        return plain and request["PATH_INFO"].endswith(".csv") and ("200 OK", [], CSV)

    s3.intercept = decompress
    assert contents(lake, Access({"gs": options | {"endpoint_url": s3.url}})) == {"t": [("1", "2")]}


@pytest.mark.parametrize("spelling", ["https://{0}.blob.{1}/raw/a/t.csv", "abfss://raw@{0}.dfs.{1}/a/t.csv"])
@pytest.mark.parametrize(
    ("account", "domain", "authority"),
    [
        ("shop", "core.usgovcloudapi.net", "https://login.microsoftonline.us"),
        ("shop", "core.chinacloudapi.cn", "https://login.chinacloudapi.cn"),
        ("onelake", "fabric.microsoft.com", None),
    ],
)
def test_azures_other_clouds_are_parsed_and_not_contacted(spelling, account, domain, authority):
    uri = spelling.format(account, domain)
    assert duckdb_uri(uri) == f"az://{account}.blob.{domain}/raw/a/t.csv"
    config = bucket_of(locate(uri), Access({"az": {"account_key": "c2VjcmV0"}})).settings["config"]
    assert (config["endpoint"], config.get("authority_host")) == (
        f"https://{account}.blob.{domain}",
        authority,
    )


def test_an_unknown_azure_host_is_not_taken_for_a_container():
    with pytest.raises(JoinsError, match="An Azure host must be"):
        locate("abfss://raw@shop.dfs.example.invalid/t.csv")
