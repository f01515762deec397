"""A store, a retrained model and a catalog, as version 0.1.0 left them.

It ran a recipe with the transformer on the example lake, in the bucket `released`. One join was then rejected and one
accepted, and FREYJA's model was retrained. `joins.json` is what `joins --format json` printed.
"""

import json
import sys
import tarfile
from pathlib import Path

import duckdb
import pytest

from datahub_joins import JoinFinder
from datahub_joins.catalog.publish.pages import page_urn
from datahub_joins.catalog.state.catalog_records import DecisionRecord, JoinRecord
from datahub_joins.catalog.state.sealing import Sealer
from datahub_joins.models.loading import Models
from tests.catalog.conftest import gms  # noqa: F401
from tests.catalog.shop import SECRET, Site, run_pipeline
from tests.lake.conftest import s3  # noqa: F401
from tests.lakes import run_json
from tests.report.lakes import EXAMPLE

LAKE = "s3://released/lake"
FUZZY, REJECTED = "finance/invoices>ref/suppliers", "sales/order_lines>ref/products"


@pytest.fixture
def folder(tmp_path, monkeypatch, s3):  # noqa: F811
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        for member in (member for member in archive if member.isfile()):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    files = [path for path in EXAMPLE.rglob("*.csv") if path.parent.name != "support"]  # As 0.1.0 had them.
    s3.bucket("released", {f"lake/{path.relative_to(EXAMPLE)}": path.read_bytes() for path in files})
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def site(folder, gms):  # noqa: F811
    gms.restore(json.loads((folder / "catalog.json").read_text()))
    return Site(folder, gms)


def test_the_store_lists_the_same_joins_without_a_scan(folder):
    released = json.loads((folder / "joins.json").read_text())
    listed = run_json(folder / "store", "joins")
    added = {
        "queries": 0,
        "left_keyless": None,
        "right_keyless": None,
        "sampled": False,
        "left_guessed": None,
    }
    assert [{field: join["evidence"].pop(field) for field in added} for join in listed] == [added] * 4
    assert [
        {field: new[field] for field in old} for old, new in zip(released, listed, strict=True)
    ] == released


def test_the_store_serves_every_reader_without_a_scan(folder):
    finder = JoinFinder(folder / "store", semantic=False)
    sql = finder.path("ref/stores", "sales/order_lines").sql.replace(LAKE, str(EXAMPLE))
    assert len(duckdb.sql(sql).fetchall()) == 336
    assert finder.export("mermaid").count(" : ") == 4 and "supplier_name" in finder.report().read_text()
    assert finder.explain("sales/order_lines", "ref/products").rejected
    assert finder.search("ref/products", "supplier_id")[0].right.table == "ref/suppliers"
    assert finder.search("ref/suppliers", "supplier_name", method="freyja")
    with finder.workspace() as workspace:
        assert workspace.models.freyja != Models.load().freyja


def test_a_scan_of_that_store_keeps_the_ids_and_the_decisions(folder):
    released = {
        j["id"]: j["origin"] for j in json.loads((folder / "joins.json").read_text()) if not j["crosswalk"]
    }
    joins = JoinFinder(folder / "store", semantic=False).scan(LAKE)
    assert {join.id: join.origin for join in joins}.items() >= released.items()
    assert "accepted" in released.values()
    assert REJECTED not in {f"{join.left.table}>{join.right.table}" for join in joins}


def test_the_records_open_and_backfill_changes_no_join(site):
    before = site.records(JoinRecord)
    profiles = [Sealer(SECRET).open(record).profile for record in site.tables().values()]
    assert (len(profiles), sum(profile.rows for profile in profiles), len(before)) == (8, 616, 4)
    assert "0 added, 0 updated, 0 retracted" in site.backfill("--no-semantic")
    assert site.records(JoinRecord) == before


@pytest.mark.parametrize("store", ["store", "empty"])
def test_the_recipe_goes_on_with_the_same_joins_pages_and_decisions(site, store, monkeypatch):
    ids, pages, decisions = (
        {n: j.id for n, j in site.joins().items()},
        set(site.pages()),
        site.records(DecisionRecord),
    )
    config = {"lake": LAKE, "store": store, "create_missing_tables": True}
    monkeypatch.setitem(sys.modules, "torch", None)  # Without an encoder, the fuzzy join stays as it is.
    embeddings = [{"type": "polyjoin-embeddings", "config": {}}]
    source = {"type": "lake-joins", "config": config}
    run_pipeline(source, site.sink, pipeline_name="shop", transformers=embeddings).raise_from_status()
    assert FUZZY in ids and {name: join.id for name, join in site.joins().items()} == ids
    assert (set(site.pages()), site.records(DecisionRecord)) == (pages, decisions)
    for name, join in site.joins().items():
        # The fuzzy join is held as it was, since no encoder answers.
        headline = "96% of rows with a key match, some by guess" if name == FUZZY else "100% of rows match"
        sentence = site.pages()[page_urn(join)]["datasetProperties"]["description"].partition("\n")[0]
        assert sentence.endswith(f": {headline}.")
        assert not any("[details]" in entry for table in join.tables for entry in site.values(table))


def test_retract_removes_all_of_it(site):
    site.command("retract", "--purge")
    assert site.gms.entities == {}
