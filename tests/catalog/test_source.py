import json
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from click.testing import CliRunner
from datahub.entrypoints import datahub
from datahub.ingestion.run.pipeline import PipelineInitError

from datahub_joins.catalog.admin.recipe_files import open_pipeline
from datahub_joins.catalog.publish.definitions import COLUMN_PROPERTY, JOINS_PROPERTY, TABLES_PROPERTY
from datahub_joins.catalog.publish.pages import page_urn, query_and_job_urns
from datahub_joins.catalog.source import LakeJoinsSource
from datahub_joins.catalog.transformer import PolyJoinEmbeddings
from datahub_joins.models.loading import Models
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.train.calibration import calibrated
from tests.catalog import reference
from tests.catalog.gms import TOKEN
from tests.catalog.shop import (
    SHOP_JOINS,
    customer_id,
    dataset,
    invoke,
    messages,
    run_pipeline,
    write_children,
    write_shop,
)
from tests.catalog.strict import Refused, next_aspect

ROOT = Path(__file__).parents[2]


def test_a_join_is_a_page_with_lineage_a_query_and_an_entry_on_both_tables(site):
    report = site.ingest()
    assert (report.tables_listed, report.tables_profiled, report.joins_added) == (4, 4, 3)
    join = site.joins()["orders>stores"]
    page, query = site.pages()[page_urn(join)], site.gms.entities[query_and_job_urns(join.id)[0]]
    assert page["datasetProperties"]["name"] == "orders ⋈ stores"
    assert {field["fieldPath"] for field in page["schemaMetadata"]["fields"]} == {"region", "store_no"}
    assert [sorted(edge["upstreams"]) for edge in page["upstreamLineage"]["fineGrainedLineages"]] == [
        [f"urn:li:schemaField:({site.urn(table)},{column})" for table in ("orders", "stores")]
        for column in join.left.key.columns
    ]
    sql = query["queryProperties"]["statement"]["value"]
    assert sql.startswith("-- orders JOIN stores\n-- ON ")
    assert len(duckdb.sql(sql).fetchall()) == join.evidence.joined_rows == 300
    (entry,) = site.entries("stores")
    assert entry.startswith("referenced by [orders](dataset/urn%3Ali%3Adataset%3A%28")
    assert set(site.values(site.urn("orders"), TABLES_PROPERTY)) == set(
        map(site.urn, ["customers", "products", "stores"])
    )


def test_the_only_write_on_a_table_is_a_patch_of_our_properties(site):
    site.ingest()
    on_tables = [write for write in site.gms.writes if ":dataPlatform:file," in write["entityUrn"]]
    assert len(on_tables) == 4
    assert {(write["changeType"], write["aspectName"]) for write in on_tables} == {
        ("PATCH", "structuredProperties")
    }


def test_a_table_that_the_server_does_not_know_is_counted_and_skipped(site):
    write_children(site.lake, 1)
    report = site.ingest()
    assert (list(report.tables_not_in_catalog), report.tables_profiled) == ([site.urn("log0")], 4)
    assert site.urn("log0") not in site.gms.entities

    site.ingest(create_missing_tables=True)
    created = [write for write in site.gms.writes if write["changeType"] == "CREATE"]
    assert {write["entityUrn"] for write in created} == {site.urn("log0")}
    assert len(site.entries("log0")) == 1
    site.ingest(create_missing_tables=True)
    assert site.gms.writes == []


def edges(site):
    pages = [aspects.get("upstreamLineage", {}).get("upstreams", []) for aspects in site.pages().values()]
    jobs = [aspects["dataJobInputOutput"] for aspects in site.live("urn:li:dataJob:").values()]
    return (
        sum(map(len, pages)),
        len(site.live("urn:li:query:")),
        sorted((j["inputDatasets"], j["outputDatasets"]) for j in jobs),
    )


def test_each_lineage_mode_undoes_the_last(published):
    direct = [
        ([published.urn(parent)], [published.urn("orders")]) for parent in ("customers", "products", "stores")
    ]
    for mode, expected in [("direct", (0, 0, direct)), (False, (0, 0, [])), ("join", (6, 3, []))]:
        published.ingest(lineage=mode)
        assert edges(published) == expected
        assert len(published.pages()) == 3
    assert not any("upstreamLineage" in published.gms.entities[published.urn(t)] for t in published.tables())


def test_column_labels_are_opt_in(published):
    field = f"urn:li:schemaField:({published.urn('orders')},product_sku)"
    assert COLUMN_PROPERTY not in published.gms.entities
    published.ingest(label_columns=True)
    assert published.values(field, COLUMN_PROPERTY) == ["products.sku"]
    published.ingest()
    assert published.values(field, COLUMN_PROPERTY) == []


def test_a_mapping_moves_the_suggestions_and_names_the_tables_in_the_sql(published):
    glue = {
        name: f"urn:li:dataset:(urn:li:dataPlatform:glue,aws.shop.{name},PROD)" for name in published.tables()
    }
    for urn in glue.values():
        published.gms.put(urn, "datasetProperties", {})
    rule = {"pattern": r".*/(\w+)\.csv", "platform": "glue", "name": r"shop.\1", "platform_instance": "aws"}
    published.ingest(urn_mapping=[rule], sql_dialect="spark")
    assert (len(published.values(glue["orders"])), published.entries("orders")) == (3, [])
    assert {record.table for record in published.tables().values()} == set(glue.values())
    query = published.gms.entities[query_and_job_urns(published.joins()["orders>products"].id)[0]]
    assert query["queryProperties"]["statement"]["value"] == (
        "-- orders JOIN products\n-- ON product_sku = sku\n-- For Spark.\n"
        "SELECT *\nFROM shop.orders\nJOIN shop.products\n  ON orders.product_sku = products.sku"
    )


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("[version=2.0].[type=struct].[type=struct].buyer.[type=string].customer_id",) * 2,
        ("Buyer.Customer_Id",) * 2,
        ("buyer",) * 2,
    ],
)
def test_a_struct_field_goes_under_the_catalogs_own_path(site, stored, expected):
    buyers = [{"customer_id": customer_id(n % 60)} for n in range(200)]
    pq.write_table(
        pa.table({"visit_code": [f"V{n}x" for n in range(200)], "buyer": buyers}),
        site.lake / "visits.parquet",
    )
    urn = dataset(site.lake / "visits.parquet")
    schema = site.gms.entities[site.urn("orders")]["schemaMetadata"]
    site.gms.put(urn, "schemaMetadata", schema | {"fields": [schema["fields"][0] | {"fieldPath": stored}]})
    site.ingest(path_specs=[{"include": f"{site.lake}/*.*"}], sql_dialect="trino")
    join = site.joins()["visits>customers"]
    (edge,) = site.pages()[page_urn(join)]["upstreamLineage"]["fineGrainedLineages"]
    assert edge["upstreams"][0] == f"urn:li:schemaField:({urn},{expected})"
    assert "ON visits.buyer.customer_id = " in join.sql


def test_the_file_passes_datahubs_check_and_a_strict_server_takes_it(site):
    file = site.folder / "out.json"
    source = site.source(create_missing_tables=True, label_columns=True)
    run_pipeline(source, {"type": "file", "config": {"filename": str(file)}}).raise_from_status()
    assert CliRunner().invoke(datahub, ["check", "metadata-file", str(file)]).exit_code == 0
    owned = site.gms.snapshot()[site.urn("orders")]
    site.gms.replay(json.loads(file.read_text()))
    assert set(site.joins()) == SHOP_JOINS
    assert site.gms.entities[site.urn("orders")].items() > owned.items()


@pytest.mark.parametrize(
    "fault",
    [
        {"entityUrn": "urn:li:dataset:(urn:li:dataPlatform:s3,a,b,PROD)"},
        {"aspectName": "queryProperties"},
        {"aspectName": "unheardOf"},
        {"aspect": {"json": {"removed": False, "extra": 1}}},
        {
            "aspectName": "upstreamLineage",
            "aspect": {"json": {"upstreams": [{"dataset": "urn:li:dataset:x", "type": "VIEW"}]}},
        },
        {
            "aspectName": "structuredProperties",
            "changeType": "PATCH",
            "aspect": {"json": [{"op": "remove", "path": f"/properties/{JOINS_PROPERTY}/"}]},
        },
    ],
)
def test_the_strict_checks_can_fail(fault):
    sound = {
        "entityType": "dataset",
        "entityUrn": dataset("a"),
        "changeType": "UPSERT",
        "aspectName": "status",
    }
    sound["aspect"] = {"json": {"removed": False}}
    assert next_aspect(sound, None) == {"removed": False}
    with pytest.raises(Refused):
        next_aspect(sound | fault, None)


def test_create_only_writes_stay_so_when_the_client_speaks_openapi(site):
    write_children(site.lake, 1)
    api = {"server": site.gms.url, "token": TOKEN, "openapi_ingestion": True}
    run_pipeline(site.source(create_missing_tables=True), site.sink, datahub_api=api).raise_from_status()
    changes = [w["changeType"] for w in site.gms.writes if w["entityUrn"] == site.urn("log0")]
    assert changes == ["CREATE", "CREATE", "PATCH"]


def test_datahubs_own_transformers_and_summary_work_with_our_proposals(site, capsys):
    tagging = {
        "type": "pattern_add_dataset_tags",
        "config": {"tag_pattern": {"rules": {".*": ["urn:li:tag:x"]}}},
    }
    run_pipeline(site.source(), site.sink, transformers=[tagging]).pretty_print_summary()
    assert "globalTags" not in site.gms.entities[site.urn("orders")]
    assert "'joins_added': 3" in capsys.readouterr().out
    assert [page["globalTags"]["tags"] for page in site.pages().values()] == [[{"tag": "urn:li:tag:x"}]] * 3


def test_a_dry_run_writes_nothing(site):
    recipe = site.folder / "recipe.yml"
    recipe.write_text(yaml.safe_dump({"source": site.source(), "sink": site.sink}))
    assert "3 added" in site.command("ingest", recipe, "--dry-run")
    assert site.gms.writes == []


def test_a_file_sink_with_a_server_reads_it_and_writes_only_the_file(published):
    (published.lake / "products.csv").unlink()
    published.gms.writes.clear()
    file = published.folder / "out.json"
    api = {"server": published.gms.url, "token": TOKEN}
    sink = {"type": "file", "config": {"filename": str(file)}}
    run_pipeline(published.source(), sink, datahub_api=api, pipeline_name="shop").raise_from_status()
    assert published.gms.writes == []
    published.gms.replay(json.loads(file.read_text()))
    assert set(published.joins()) == SHOP_JOINS - {"orders>products"}
    write_shop(published.lake)
    published.ingest()
    assert set(published.joins()) == SHOP_JOINS


def test_a_server_needs_the_secret_and_the_same_one(published, monkeypatch):
    monkeypatch.setenv("DATAHUB_JOINS_SECRET", "another secret, long enough")
    assert "is not the secret" in messages(published.ingest(fails=True).failures)
    assert published.gms.writes == []
    monkeypatch.delenv("DATAHUB_JOINS_SECRET")
    with pytest.raises(PipelineInitError, match="openssl rand -hex 32"):
        published.ingest()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "either path_specs or lake"),
        ({"lake": "x", "sql_dialect": "trinno"}, "Did you mean trino"),
        ({"lake": "x", "table_pattern": {"deny": ["("]}}, "is not a regular expression"),
        (
            {"lake": "x", "urn_mapping": [{"pattern": "a", "platform": "glue", "name": r"\1"}]},
            "invalid group",
        ),
        (
            {"lake": "x", "credential": {"hmac_access_secret": "hunter2"}},
            "credential.hmac_access_id: Field required",
        ),
        ({"lake": "${NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE"),
        ({"lake": "no/such/lake"}, "no/such/lake does not exist"),
    ],
)
def test_a_bad_recipe_gets_a_clear_error(tmp_path, monkeypatch, config, message):
    monkeypatch.chdir(tmp_path)
    recipe = {"source": {"type": "lake-joins", "config": config}, "sink": {"type": "blackhole"}}
    Path("recipe.yml").write_text(yaml.safe_dump(recipe))
    output = invoke("ingest", "recipe.yml", status=1)
    assert message in output and "hunter2" not in output


def test_the_connection_test_lists_the_lake(tmp_path):
    write_shop(tmp_path / "lake")
    assert LakeJoinsSource.test_connection({"lake": str(tmp_path / "lake")}).basic_connectivity.capable
    failed = LakeJoinsSource.test_connection({"lake": str(tmp_path / "absent")}).basic_connectivity
    assert (failed.capable, "does not exist" in failed.failure_reason) == (False, True)


def lite_names(file):
    query = "SELECT json_extract(metadata, '$.name') FROM metadata_aspect_v2 WHERE aspect_name = ?"
    with sqlite3.connect(file) as db:
        return {name for (name,) in db.execute(query, ["datasetProperties"])}


def test_the_local_recipe_runs_twice_and_on_another_lake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = yaml.safe_load((ROOT / "recipes/local.yml").read_text())
    assert recipe.pop("transformers")[0]["type"] == "polyjoin-embeddings"  # It has tests of its own.
    Path("local.yml").write_text(yaml.safe_dump(recipe))
    write_shop(Path("first"))
    write_shop(Path("second"))
    Path("second/stores.csv").unlink()
    monkeypatch.setenv("RUN", "out")
    for lake, summary in [("first", "4 profiled"), ("./first", "4 unchanged"), ("second", "3 profiled")]:
        monkeypatch.setenv("LAKE", lake)
        assert summary in invoke("ingest", "local.yml")
        assert ("orders ⋈ stores" in lite_names("out/catalog.db")) == (lake != "second")
        assert any(
            proposal["changeType"] == "PATCH"
            for proposal in json.loads(Path("out/metadata.json").read_text())
        )
    assert len(json.loads(invoke("joins", "--store", "out/store", "--format", "json"))) == 2


def test_datahubs_own_lite_sink_takes_the_pages(site):
    sink = {"type": "datahub-lite", "config": {"config": {"file": "lite.db"}}}
    run_pipeline(site.source(), sink).raise_from_status()
    assert "orders ⋈ stores" in lite_names("lite.db")


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("recipes/**/*.yml")), ids=lambda path: path.name)
def test_each_recipe_loads(recipe, gms, tmp_path, monkeypatch):
    monkeypatch.setenv("LAKE", str(tmp_path))
    monkeypatch.setenv("RUN", str(tmp_path))
    monkeypatch.setenv("PGPASSWORD", "never sent")
    pipeline = open_pipeline(recipe)
    with pipeline.exit_stack, pipeline.inner_exit_stack:
        stock = recipe.parent.name.removeprefix("beside-")
        assert pipeline.source_type == (stock if recipe.name == "tables.yml" else "lake-joins")
        embeds = any(isinstance(each, PolyJoinEmbeddings) for each in pipeline.transformers)
        assert embeds == (recipe.name in ("local.yml", "sidecar.yml"))


def test_the_recipe_reference_is_current():
    assert (ROOT / "docs/recipe.md").read_text(encoding="utf-8") == reference.page(), (
        "run python -m tests.catalog.reference"
    )


def test_a_retrained_ranker_reaches_the_recipe_through_the_shared_location(site):
    site.ingest(models=str(site.folder / "models"))
    before = {name: join.confidence for name, join in site.joins().items()}
    hesitant = calibrated(Models.load().ranker, np.full(10, 0.99), np.arange(10) < 8)
    ModelShelf(str(site.folder / "models")).install("ranker.txt", hesitant.content())
    site.ingest(models=str(site.folder / "models"))
    after = {name: join.confidence for name, join in site.joins().items()}
    assert after and all(confidence < before[name] for name, confidence in after.items())
