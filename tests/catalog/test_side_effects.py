"""What the server makes of our writes and deletions, beyond the aspects that they name."""

import json
import time

import pytest
from datahub.emitter.mce_builder import make_schema_field_urn

from datahub_joins.catalog.admin import retraction
from datahub_joins.catalog.publish.definitions import PROPERTIES, TAGS
from datahub_joins.catalog.publish.pages import page_urn, query_and_job_urns
from datahub_joins.catalog.server.graph_client import Catalog
from tests.catalog.gms import removed
from tests.catalog.shop import dataset, messages, write_children

REPORT = dataset("warehouse/report")
JOB = "urn:li:dataJob:(urn:li:dataFlow:(spark,nightly,PROD),load)"
DAY = 24 * 3600


def column_lineage(upstream, downstream):
    entry = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    return {"fineGrainedLineages": [entry | {"upstreams": [upstream], "downstreams": [downstream]}]}


def refer_to(gms, table, column, way):
    ours, theirs = make_schema_field_urn(table, column), make_schema_field_urn(REPORT, "buyer")
    if way == "from the table":
        gms.put(REPORT, "upstreamLineage", {"upstreams": [{"dataset": table, "type": "TRANSFORMED"}]})
    elif way == "from a column":
        gms.put(REPORT, "upstreamLineage", {"upstreams": []} | column_lineage(ours, theirs))
    else:
        tables = {"inputDatasets": [], "outputDatasets": []}
        gms.put(JOB, "dataJobInputOutput", tables | column_lineage(theirs, ours))


def test_retract_leaves_other_sources_column_lineage(site):
    refer_to(site.gms, site.urn("orders"), "customer_id", "from a column")
    edges = set(site.gms.graph.edges)
    site.ingest(label_columns=True)
    site.command("retract", "--purge")
    assert site.gms.graph.edges == edges != set()


@pytest.mark.parametrize("way", ["from the table", "from a column", "into a column"])
@pytest.mark.parametrize("removal", ["retract", "files"])
def test_a_table_that_we_created_stays_while_another_source_has_an_edge_there(site, way, removal):
    write_children(site.lake, 2)
    site.ingest(create_missing_tables=True, lineage="direct" if removal == "files" else "join")
    refer_to(site.gms, site.urn("log0"), "customer_id", way)
    (edge,) = (edge for edge in site.gms.graph.edges if edge.writer in (REPORT, JOB))
    if removal == "retract":
        site.command("retract")
    else:
        for name in ("log0", "log1"):
            (site.lake / f"{name}.csv").unlink()
        site.ingest(create_missing_tables=True)
    assert [site.urn(name) in site.gms.entities for name in ("log0", "log1")] == [True, False]
    assert edge in site.gms.graph.edges and site.entries("log0") == []


def draw_column_edge(site, name):
    """As version 0.1.0 did in direct lineage."""
    join = site.joins()[name]
    job = query_and_job_urns(join.id)[1]
    parent, child = (make_schema_field_urn(end.table, end.columns[0].name) for end in (join.right, join.left))
    tables = {"inputDatasets": [join.right.table], "outputDatasets": [join.left.table]}
    site.gms.put(job, "dataJobInputOutput", tables | column_lineage(parent, child))


def test_direct_lineage_draws_no_column_edges_and_removes_old_ones(site):
    write_children(site.lake, 1)
    config = {"lineage": "direct", "create_missing_tables": True}
    site.ingest(**config)
    edges = set(site.gms.graph.edges)
    assert {edge.kind for edge in edges} == {"Consumes", "Produces"}
    draw_column_edge(site, "log0>customers")
    site.ingest(**config)
    assert site.gms.graph.edges == edges
    draw_column_edge(site, "log0>customers")
    site.command("retract")
    assert (site.urn("log0") in site.gms.entities, site.gms.graph.edges) == (False, set())


def test_a_purge_waits_for_search_and_so_brings_nothing_back(site, monkeypatch):
    before = site.gms.snapshot()
    write_children(site.lake, 1)
    site.ingest(create_missing_tables=True)
    site.gms.lag()
    with monkeypatch.context() as impatient:
        impatient.setattr(retraction, "_SEARCH_WAIT_SECONDS", 0, raising=False)
        assert "search still shows our properties on 5 " in site.command("retract", "--purge", status=1)
    assert site.gms.entities.keys() - before.keys() == set(PROPERTIES[:2])
    monkeypatch.setattr(time, "sleep", lambda _: site.gms.catch_up())
    site.command("retract", "--purge")
    assert site.gms.entities == before


@pytest.mark.parametrize("aspect", ["status", "structuredProperties"])
def test_our_patch_does_not_make_a_table_look_synchronised(site, aspect):
    orders, value = site.urn("orders"), {"removed": False} if aspect == "status" else {"properties": []}
    site.gms.put(orders, "subTypes", {"typeNames": ["Table"]}, runId="last-year", lastObserved=2000)
    site.gms.put(orders, aspect, value, runId="last-year", lastObserved=2000)
    last = site.gms.last_synchronised(orders)
    site.ingest()
    assert (len(site.entries("orders")), site.gms.last_synchronised(orders)) == (3, last)


@pytest.mark.parametrize("lineage", ["join", "direct"])
def test_dates_are_refreshed_before_the_clean_up_but_not_in_each_run(site, monkeypatch, lineage):
    site.ingest(lineage=lineage)
    join, start = site.joins()["orders>stores"], time.time()
    query, job = query_and_job_urns(join.id)
    for days, writes in ((20, False), (100, True), (105, False)):
        monkeypatch.setattr(time, "time", lambda days=days: start + days * DAY)
        assert bool(site.ingest(lineage=lineage).writes) == writes
    entities = site.gms.entities
    if lineage == "join":
        stamps = [edge["auditStamp"] for edge in entities[page_urn(join)]["upstreamLineage"]["upstreams"]]
        stamps.append(entities[query]["queryProperties"]["lastModified"])
    else:
        edges = entities[job]["dataJobInputOutput"]
        stamps = [edge["lastModified"] for edge in edges["inputDatasetEdges"] + edges["outputDatasetEdges"]]
    assert {round((stamp["time"] / 1000 - start) / DAY) for stamp in stamps} == {90}


def test_an_unchanged_run_names_the_aspects_that_it_reads_of_datasets(published, monkeypatch):
    asked, read = [], published.gms._read
    monkeypatch.setattr(published.gms, "_read", lambda *a: asked.append(a) or read(*a))
    published.ingest()
    assert {bool(names) for urn, names, *_ in asked if urn.startswith("urn:li:dataset:")} == {True}


def entities_of(site, join):
    return {
        u: site.gms.entities[u]
        for u in (page_urn(join), *query_and_job_urns(join.id))
        if u in site.gms.entities
    }


def test_a_retracted_join_keeps_no_names_but_keeps_what_people_added(published):
    published.ingest(lineage="direct")
    join = published.joins()["orders>products"]
    page = page_urn(join)
    published.gms.put(page, "globalTags", {"tags": [{"tag": TAGS["rejected"]}]})
    refer_to(published.gms, page, "", "from the table")
    published.ingest(lineage="direct")
    left = entities_of(published, join)
    assert len(left) == 3 and all(map(removed, left.values())) and left[page]["globalTags"]["tags"]
    assert not [name for name in ("sku", "products", "orders") if name in json.dumps(left)]
    assert [edge.source for edge in published.gms.graph.around(page, "INCOMING")] == [REPORT]
    assert published.ingest(lineage="direct").writes == 0


def test_the_names_go_from_a_page_that_was_only_soft_deleted(published):
    join = published.joins()["orders>products"]
    whole = json.loads(json.dumps(entities_of(published, join)))
    (published.lake / "products.csv").unlink()
    published.ingest()
    old = {urn: aspects | {"status": {"removed": True}} for urn, aspects in whole.items()}
    published.gms.restore(published.gms.entities | old)
    published.ingest()
    assert "sku" not in json.dumps(entities_of(published, join))


def columns(site, name):
    return [field["fieldPath"] for field in site.gms.entities[site.urn(name)]["schemaMetadata"]["fields"]]


HIDING = {"column_pattern": {"deny": [r".*\.entry\d_code"]}}


def test_a_schema_that_we_created_follows_the_profile_until_another_source_writes_it(site):
    write_children(site.lake, 2)
    site.ingest(create_missing_tables=True)
    theirs = site.gms.snapshot()[site.urn("log1")]["schemaMetadata"]
    theirs["fields"][0]["description"] = "From the warehouse."
    site.gms.put(site.urn("log1"), "schemaMetadata", theirs)
    site.ingest(**HIDING)
    assert columns(site, "log0") == ["customer_id"]
    assert site.ingest(**HIDING).writes == 0
    site.command("retract")
    assert site.urn("log0") not in site.gms.entities
    assert site.gms.entities[site.urn("log1")]["schemaMetadata"] == theirs


def test_a_schema_that_another_source_writes_during_the_run_is_not_overwritten(site, monkeypatch):
    write_children(site.lake, 1)
    site.ingest(create_missing_tables=True)
    theirs, apply = site.gms.entities[site.urn("stores")]["schemaMetadata"], Catalog.apply

    def overtaken(*arguments):
        site.gms.put(site.urn("log0"), "schemaMetadata", theirs)
        apply(*arguments)

    monkeypatch.setattr(Catalog, "apply", overtaken)
    assert "Expected version" in messages(site.ingest(fails=True, **HIDING).failures)
    assert columns(site, "log0") == columns(site, "stores")
    site.gms.refused.clear()


@pytest.mark.parametrize("how", ["its files are gone", "its publisher is retracted"])
def test_retract_leaves_a_table_as_it_was_though_its_record_went_earlier(site, how):
    before = site.gms.snapshot()[site.urn("products")]
    site.ingest()
    if how == "its files are gone":
        (site.lake / "products.csv").unlink()
        site.ingest()
    else:
        site.command("retract", "--publisher", "shop")
    site.command("retract", "--purge")
    assert site.gms.entities[site.urn("products")] == before
    assert not site.live("urn:li:platformResource:")
