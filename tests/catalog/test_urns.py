import gzip
import json
from pathlib import Path

import boto3
import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.urns import default_urn, survey
from datahub_joins.records.tables import DataFile, Table
from datahub_joins.storage.access import is_gone
from datahub_joins.storage.buckets import bucket_of, locate
from tests.catalog.shop import SHOP_JOINS, Site, dataset, run_pipeline, write_csv, write_shop
from tests.lake.logs import iceberg_catalog

AZURE = "https://account.blob.core.windows.net/box"
ROWS = pa.table({"id": [1, 2, 3]})
SPECS = [
    [{"include": "ROOT/flat/*.csv"}],
    [{"include": "ROOT/flat/*.*", "exclude": ["**/B*"]}],
    [{"include": "ROOT/flat/a.csv"}, {"include": "ROOT/deep/*/{table}/*/*.parquet"}],
    [
        {
            "include": "ROOT/deep/{area}/{table}/{partition_key[0]}={partition[0]}/*.parquet",
            "table_name": "{area}.{table}",
        }
    ],
    [{"include": "ROOT/deep/sales/{table}", "tables_filter_pattern": {"deny": ["Returns"]}}],
    [{"include": "ROOT/**/*.parquet", "allow_double_stars": True}],
    [{"include": "ROOT/bare/{table}/*", "default_extension": "csv"}],
]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    root = tmp_path_factory.mktemp("urns") / "lake"
    for name in ("flat/a.csv", "flat/Big Name (v2), final.csv", "flat/_hidden.csv", "bare/t/chunk"):
        write_csv(root / name, ["id"], [[1], [2]])
    (root / "flat/a.csv.gz").write_bytes(gzip.compress(b"id\n1\n"))
    for folder in ("sales/orders/day=1", "sales/orders/day=2", "sales/Returns/day=1", "hr/staff/day=1"):
        (root / "deep" / folder).mkdir(parents=True)
        pq.write_table(ROWS, root / "deep" / folder / "part-0.parquet")
    return root


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    client = boto3.client("s3", "us-east-1", endpoint_url=endpoint)

    def upload(folder, bucket):
        client.create_bucket(Bucket=bucket)
        for path in filter(Path.is_file, folder.rglob("*")):
            client.put_object(Bucket=bucket, Key=path.relative_to(folder).as_posix(), Body=path.read_bytes())

    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
    yield {"aws_endpoint_url": endpoint, "aws_region": "us-east-1", **keys}, upload, client
    server.stop()


def ours(**settings):
    config = LakeJoinsConfig.model_validate(settings)
    found = survey(config, config.access(), shown=set)  # As if the stock source had run.
    assert found.skipped == []
    return {located.table.name: located.urn for located in found.tables}


def assert_as_stock(file, root, specs, **settings):
    settings["path_specs"] = [spec | {"include": spec["include"].replace("ROOT", root)} for spec in specs]
    run_pipeline({"type": "s3", "config": settings}, {"type": "file", "config": {"filename": str(file)}})
    stock = {p["entityUrn"] for p in json.loads(file.read_text()) if p["entityType"] == "dataset"}
    assert stock and sorted(ours(**settings).values()) == sorted(stock)


@pytest.mark.parametrize("specs", SPECS)
def test_local_urns_are_those_of_the_stock_source(lake, specs, tmp_path, monkeypatch):
    assert_as_stock(tmp_path / "stock.json", str(lake), specs)
    monkeypatch.chdir(lake.parent)
    naming = {"platform_instance": "Main", "env": "DEV", "convert_urns_to_lowercase": True}
    assert_as_stock(tmp_path / "stock.json", "lake", specs, **naming)


def test_s3_urns_are_those_of_the_stock_source(lake, s3, tmp_path):
    aws, upload, _ = s3
    upload(lake, "bucket")
    for specs in SPECS[1:5]:
        assert_as_stock(
            tmp_path / "stock.json", "s3://bucket", specs, aws_config=aws, platform_instance="main"
        )


def test_a_recipe_on_s3_publishes_and_retracts_beside_the_stock_source(s3, gms, tmp_path):
    aws, upload, client = s3
    site = Site(tmp_path, gms)
    write_shop(site.lake)
    upload(site.lake, "shop")
    config = {"path_specs": [{"include": "s3://shop/*.csv"}], "aws_config": aws}
    run_pipeline({"type": "s3", "config": config}, site.sink).raise_from_status()
    site.ingest(**config)
    assert set(site.joins()) == SHOP_JOINS
    assert all(join.measured and "'s3://shop/orders.csv'" in join.sql for join in site.joins().values())
    client.delete_object(Bucket="shop", Key="products.csv")
    assert site.ingest(**config).joins_retracted == 1


def test_a_store_that_does_not_answer_is_not_taken_for_an_empty_one(s3, gms):
    aws, _, client = s3
    client.create_bucket(Bucket="empty")
    for endpoint, gone in ((aws["aws_endpoint_url"], True), (gms.url, False)):  # The second answers 401.
        config = LakeJoinsConfig.model_validate(
            {"lake": "x", "aws_config": aws | {"aws_endpoint_url": endpoint}}
        )
        assert is_gone("s3://empty/orders", config.access()) == gone


def test_tables_are_named_as_the_commands_name_them(lake):
    assert set(ours(path_specs=[{"include": f"{lake}/flat/*.*"}])) == {
        "a.csv",
        "a.csv.gz",
        "Big Name (v2), final",
    }
    by_spec = ours(path_specs=[{"include": f"{lake}/deep/*/{{table}}/*/*.parquet"}])
    assert by_spec == ours(lake=f"{lake}/deep")
    assert by_spec["sales/orders"] == dataset(lake / "deep/sales/orders")


def test_delta_and_iceberg_tables_get_the_urns_of_their_own_sources(tmp_path):
    deltalake.write_deltalake(tmp_path / "lake/events", ROWS)
    catalog = iceberg_catalog(tmp_path)
    catalog.create_table("shop.orders", ROWS.schema).append(ROWS)
    iceberg = "urn:li:dataset:(urn:li:dataPlatform:iceberg,shop.orders,PROD)"
    delta = dataset(tmp_path / "lake/events").replace(":file,", ":delta-lake,")
    assert set(ours(lake=str(tmp_path / "lake")).values()) == {delta, iceberg}
    properties = {"test": {"type": "sql", **catalog.properties}}
    assert ours(lake="iceberg://test", catalog=properties) == {"shop/orders": iceberg}


def test_a_path_spec_reads_a_delta_folder_through_its_log(tmp_path):
    for _ in range(2):
        deltalake.write_deltalake(tmp_path / "events", ROWS, mode="overwrite")
    config = LakeJoinsConfig.model_validate({"path_specs": [{"include": f"{tmp_path}/{{table}}/*.parquet"}]})
    (located,) = survey(config, config.access()).tables
    assert (located.table.format, located.urn) == ("delta", dataset(tmp_path / "events"))


@pytest.mark.parametrize(
    ("uri", "dataset_id"),
    [
        ("gs://bucket/sales/orders", "gcs,bucket/sales/orders"),
        ("https://account.blob.core.windows.net/box/sales/orders", "abs,box/sales/orders"),
        ("abfss://box@account.dfs.core.windows.net/sales/orders", "abs,box/sales/orders"),
        ("s3a://bucket/orders.csv", "s3,bucket/orders.csv"),
    ],
)
def test_urns_in_other_stores(uri, dataset_id):
    assert (
        default_urn(Table("orders", uri, "csv", ()))
        == f"urn:li:dataset:(urn:li:dataPlatform:{dataset_id},PROD)"
    )


@pytest.mark.parametrize(
    ("root", "credentials", "dataset_id"),
    [
        (
            "gs://box",
            {"credential": {"hmac_access_id": "id", "hmac_access_secret": "c2VjcmV0"}},
            "gcs,box/orders",
        ),
        (
            AZURE,
            {"azure_config": {"account_name": "account", "container_name": "box", "account_key": "c2VjcmV0"}},
            "abs,box/orders",
        ),
        (
            AZURE,
            {
                "azure_config": {
                    "account_name": "account",
                    "connection_string": "AccountName=account;AccountKey=c2VjcmV0",
                }
            },
            "abs,box/orders",
        ),
    ],
)
def test_gcs_and_azure_are_configured_as_in_their_own_sources(monkeypatch, root, credentials, dataset_id):
    """No such server runs here, so the listing is given, and the client is made but sends nothing."""
    monkeypatch.delattr("boto3.Session.client")
    files = [DataFile(f"{root}/orders/day={day}/a.parquet", 9, "1") for day in (1, 2)]
    monkeypatch.setattr("datahub_joins.catalog.recipe.path_specs.files_if_any", lambda *_: files)
    settings = {"path_specs": [{"include": f"{root}/{{table}}/*/*.parquet"}], **credentials}
    assert ours(**settings) == {"orders": f"urn:li:dataset:(urn:li:dataPlatform:{dataset_id},PROD)"}
    client = bucket_of(locate(root), LakeJoinsConfig.model_validate(settings).access()).settings
    assert (
        "c2VjcmV0"
        in (client["credential_provider"]() if "credential" in credentials else client["config"]).values()
    )


def test_a_urn_that_is_too_long_or_taken_is_skipped(tmp_path):
    for name in ("é" * 100, "Orders", "orders"):
        write_csv(tmp_path / f"{name}.csv", ["id"], [[1]])
    config = LakeJoinsConfig.model_validate({"lake": str(tmp_path), "convert_urns_to_lowercase": True})
    causes = [entry.cause for entry in survey(config, config.access()).skipped]
    assert causes == ["it has the same URN as Orders", "its URN is longer than DataHub's 512 bytes"]
