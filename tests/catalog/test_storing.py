"""A run that ends well has had its writes stored, and one that cannot store them says so."""

import io
import json
import subprocess
import sys
import time
from contextlib import closing

import fastavro
import pytest
from datahub.ingestion.api.common import PipelineContext
from datahub.metadata.schemas import getMetadataChangeProposalSchema
from urllib3.util import Retry

from datahub_joins.catalog.publish.pages import page_urn, query_and_job_urns
from datahub_joins.catalog.server.graph_client import Catalog, find_server
from datahub_joins.catalog.server.writes import Proposal, Write
from datahub_joins.catalog.source import LakeJoinsSource
from tests.catalog.gms import TOKEN, Gms, removed
from tests.catalog.shop import SHOP_JOINS, dataset, invoke, messages, run_pipeline, write_children

OWNER = {"type": "simple_add_dataset_ownership", "config": {"owner_urns": ["urn:li:corpuser:steward"]}}


@pytest.fixture(autouse=True)
def behind(gms):
    """The server's queue is not consumed."""
    gms.hold()


def default_sink(site):
    return {"type": "datahub-rest", "config": {"server": site.gms.url, "token": TOKEN}}


@pytest.mark.parametrize("way", ["the default sink", "no sink", "a transformer"])
def test_nothing_of_ours_waits_in_the_queue(site, way):
    sink = None if way == "no sink" else default_sink(site)
    transformers = [OWNER] if way == "a transformer" else []
    run_pipeline(site.source(), sink, transformers=transformers).raise_from_status()
    assert (site.gms.queue, len(site.pages()), len(site.entries("orders"))) == ([], 3, 3)
    assert ["ownership" in page for page in site.pages().values()] == [bool(transformers)] * 3
    assert "ownership" not in site.gms.entities[site.urn("orders")]


def test_transformers_reach_a_page_that_is_drawn_beside_a_retraction(site):
    site.ingest(max_drawn_joins=2)
    before = site.live("urn:li:query:").keys()
    first = next(join for join in site.joins().values() if query_and_job_urns(join.id)[0] in before)
    (site.lake / f"{first.right.name}.csv").unlink()
    site.ingest(max_drawn_joins=2, transformers=[OWNER])
    (new,) = (join for join in site.joins().values() if query_and_job_urns(join.id)[0] not in before)
    assert (
        "ownership" in site.pages()[page_urn(new)] and "ownership" not in site.gms.entities[page_urn(first)]
    )


@pytest.mark.parametrize("aspect", ["platformResourceInfo", "viewProperties", "structuredProperties"])
@pytest.mark.parametrize(("fate", "said"), [("refuses", "A validator refused"), ("drops", "did not store")])
def test_a_write_that_is_refused_or_dropped_fails_the_run(site, aspect, fate, said):
    setattr(site.gms, fate, lambda proposal: proposal["aspectName"] == aspect)
    failures = messages(run_pipeline(site.source(), default_sink(site)).source.get_report().failures)
    assert said in failures and aspect in failures
    site.gms.refused.clear()


def test_a_write_that_another_publisher_overtakes_is_sent_again(gms):
    lost = iter([True])
    gms.drops = lambda _: next(lost, False)
    Catalog(find_server()).apply([Write(dataset("a"), "status", {"removed": False})])
    assert gms.entities[dataset("a")]["status"] == {"removed": False}


def test_many_writes_go_in_batches_and_are_all_stored(gms):
    gms.requests_left = 1000
    writes = [Write(dataset(f"t{n}"), "datasetProperties", {"name": str(n)}) for n in range(450)]
    Catalog(find_server()).apply(writes)
    assert (len(gms.entities), 1000 - gms.requests_left) == (450, 1 + 5 + 5)


def test_the_server_gets_what_the_sdk_would_send(gms, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    table, tag = (
        dataset("größe"),
        {"op": "add", "path": "/tags/urn:li:tag:x", "value": {"tag": "urn:li:tag:x"}},
    )
    writes = [
        Write(table, "datasetProperties", {"name": 'a "⋈" b'}),
        Write(table, "status", {"removed": False}, "CREATE"),
        Write(table, "subTypes", {"typeNames": ["x"]}, version="1"),
        Write(table, "globalTags", [tag], "PATCH"),
    ]
    graph = find_server()
    Catalog(graph).apply(writes, "run")
    ours, gms.writes = gms.writes, []
    gms.restore({})
    graph.emit_mcps([Proposal(write, "run") for write in writes])
    assert ours == gms.writes and len(ours) == 4


def test_large_writes_are_split_into_requests_that_the_server_takes(gms):
    writes = [Write(dataset(f"t{n}"), "datasetProperties", {"name": '"' * 250_000}) for n in range(20)]
    Catalog(find_server()).apply(writes)
    assert len(gms.entities) == 20


@pytest.mark.parametrize("exempt", [False, True])
def test_requests_take_the_proxy_that_the_environment_names(gms, monkeypatch, exempt):
    """The proxy is a second stand-in, which keeps what it should pass on."""
    with closing(Gms()) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1" if exempt else "elsewhere.invalid")
        Catalog(find_server()).apply([Write(dataset("a"), "status", {"removed": False})])
    assert (len(gms.writes), len(proxy.writes)) == (exempt, not exempt)


def test_avro_takes_every_kind_of_proposal_as_the_kafka_sink_gives_it(site):
    config = site.source(create_missing_tables=True, label_columns=True)["config"]
    schema = fastavro.parse_schema(json.loads(getMetadataChangeProposalSchema()))
    changes = set()
    with LakeJoinsSource.create(config, PipelineContext("run")) as source:
        for proposal in (unit.metadata for unit in source.get_workunits()):
            encoded = io.BytesIO()
            fastavro.schemaless_writer(encoded, schema, proposal.to_obj(tuples=True))
            decoded = fastavro.schemaless_reader(io.BytesIO(encoded.getvalue()), schema)
            assert decoded["aspect"]["value"] == proposal.aspect.value
            changes.add(decoded["changeType"])
    assert changes == {"CREATE", "UPSERT", "PATCH"}


def late_writes(site):
    """What version 0.1.0 left in the queue."""
    kinds = ("dataset", "query", "schemaField")
    return [w for w in site.gms.writes if w["entityType"] in kinds and w["changeType"] != "CREATE"]


@pytest.mark.parametrize("repair", ["ingest", "backfill"])
def test_a_rejected_page_that_arrived_late_is_taken_down(site, repair):
    site.gms.lag()
    site.ingest()
    late, join = late_writes(site), site.joins()["orders>products"]
    site.command("review", "reject", join.id)
    site.gms.replay(late)
    getattr(site, repair)()
    assert (len(site.pages()), site.entries("products")) == (2, [])
    assert removed(site.gms.entities[query_and_job_urns(join.id)[0]])


def test_a_second_retract_finds_what_arrived_after_the_first(site):
    before = site.gms.snapshot()
    write_children(site.lake, 1)
    site.ingest(create_missing_tables=True, label_columns=True)
    late = late_writes(site)
    site.command("retract")
    site.gms.replay(late)
    assert site.urn("log0") in site.gms.entities
    site.command("retract", "--purge")
    assert {u: a for u, a in site.gms.entities.items() if a.keys() != {"schemaFieldKey"}} == before


@pytest.mark.parametrize("command", ["ingest", "backfill", "review", "retract"])
def test_a_server_that_dies_ends_in_one_message_and_the_next_run_completes(published, command, monkeypatch):
    monkeypatch.setattr(Retry, "get_backoff_time", lambda _: 0)
    site, gms, join = published, published.gms, published.joins()["orders>products"]
    recipe = {"pipeline_name": "shop", "source": site.source(lineage="direct"), "sink": default_sink(site)}
    (site.folder / "recipe.yml").write_text(json.dumps(recipe))
    gms.delete(page_urn(site.joins()["orders>stores"]))
    arguments = {
        "ingest": ["ingest", "recipe.yml"],
        "backfill": ["backfill", "--store", "kept"],
        "review": ["review", "reject", join.id],
        "retract": ["retract"],
    }[command]

    def outcome():
        reports = site.live("urn:li:dataHub")  # DataHub's own account of each run.
        return site.live("urn:li:").keys() - reports.keys(), site.entries("orders")

    start, gms.requests_left = gms.snapshot(), 1000
    invoke(*arguments)
    expected, requests = outcome(), 1000 - gms.requests_left
    for answered in (requests // 2, requests - 4):
        gms.restore(start)
        gms.requests_left = answered
        error = invoke(*arguments, status=1).partition("Error: ")[2]
        assert error.startswith(f"DataHub at {gms.url} does not answer (") and error.count("\n") == 1
        gms.requests_left = 1000
        invoke(*arguments)
        assert outcome() == expected


def test_datahubs_own_command_fails_briefly_when_the_server_dies(site):
    sink = default_sink(site)
    sink["config"]["retry_max_times"] = 1
    (site.folder / "recipe.yml").write_text(json.dumps({"source": site.source(), "sink": sink}))
    site.gms.requests_left = 20
    # Without the SDK's checks for a newer release, which ask public sites.
    program = (
        "from datahub.upgrade import upgrade; upgrade.retrieve_version_stats = lambda *_, **__: None;"
        "from datahub.entrypoints import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, "ingest", "-c", "recipe.yml"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 1 and "does not answer" in result.stdout and len(result.stdout) < 20_000
    site.gms.requests_left = 1000
    site.ingest(name=None)
    assert (set(site.joins()), len(site.pages())) == (SHOP_JOINS, 3)


def test_ingest_does_not_warn_of_the_sinks_own_defaults(site, caplog):
    (site.folder / "recipe.yml").write_text(json.dumps({"source": site.source(), "sink": default_sink(site)}))
    invoke("ingest", "recipe.yml")
    assert [record.getMessage() for record in caplog.records if record.levelname == "WARNING"] == []
