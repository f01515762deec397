"""Environments never join, and what `backfill` finds never displaces what a recipe has published."""

import random
import shutil

import pytest

from datahub_joins.catalog.publish import revision
from datahub_joins.catalog.publish.definitions import TAGS
from datahub_joins.catalog.publish.pages import page_urn, query_and_job_urns
from datahub_joins.catalog.state import catalog_records
from datahub_joins.catalog.state.catalog_records import JoinRecord, env_in
from tests.catalog.shop import customer_id, dataset, write_children, write_csv

CREATING = {"create_missing_tables": True}
MAPPED = {"pattern": r".*/(\w+)\.csv", "platform": "glue", "name": r"shop.\1", "env": "DEV"}


def crossing(site):
    return [join for join in site.records(JoinRecord) if env_in(join.left.table) != env_in(join.right.table)]


def add_logs(site, count=1, **settings):
    """Another recipe, whose tables refer to the shop's customers and have no parent of their own."""
    write_children(site.folder / "logs", count)
    site.ingest(site.folder / "logs", name="logs", **CREATING, **settings)


@pytest.mark.parametrize("discover", [True, False])
@pytest.mark.parametrize(
    "folder, settings",
    [
        ("copy", {"env": "DEV"}),
        ("lake", {"env": "QA", "platform_instance": "eu.PROD"}),
        ("lake", {"urn_mapping": [MAPPED]}),
    ],
)
def test_each_environment_gets_the_same_joins_and_none_across(site, folder, settings, discover):
    shutil.copytree(site.lake, site.folder / "copy")
    site.ingest(discover=discover)
    site.ingest(site.folder / folder, name="other", discover=discover, **CREATING, **settings)
    site.backfill()
    assert crossing(site) == []
    assert (
        sorted(join.right.name for join in site.records(JoinRecord))
        == ["customers"] * 2 + ["products"] * 2 + ["stores"] * 2
    )


@pytest.mark.parametrize("env, joins", [("DEV", False), ("PRD", True)])
def test_a_child_finds_no_parent_in_another_environment(published, env, joins):
    add_logs(published, env=env)
    published.backfill()
    assert ("log0>customers" in published.joins()) == joins


@pytest.fixture
def crossed(published, monkeypatch):
    """The catalog as a `backfill` that knew no environments left it."""
    add_logs(published, 6, env="DEV")
    with monkeypatch.context() as patch:
        for module in (revision, catalog_records):
            patch.setattr(module, "environment_of", lambda urn: "PROD")
        published.backfill()
    assert len(crossing(published)) == 6
    return published


@pytest.mark.parametrize("arguments", [(), ("--no-measure",), ("--exclude", "logs")])
def test_backfill_retracts_its_joins_across_environments_unasked(crossed, arguments):
    assert "- log0 in DEV (customer_id) → customers in PROD (customer_id)" in crossed.backfill(*arguments)
    assert crossing(crossed) == []
    assert (len(crossed.entries("customers")), len(crossed.pages())) == (1, 3)


def test_an_accepted_join_across_environments_stays_and_names_them(crossed):
    by_command, by_tag = crossed.joins()["log0>customers"], crossed.joins()["log1>customers"]
    crossed.command("review", "accept", by_command.id)
    crossed.gms.entities[page_urn(by_tag)]["globalTags"] = {"tags": [{"tag": TAGS["accepted"]}]}
    crossed.backfill()
    assert {join.id for join in crossing(crossed)} == {by_command.id, by_tag.id}
    assert [") in DEV" in entry for entry in crossed.entries("customers")] == [True, True, False]
    assert ") in PROD" in crossed.values(by_tag.left.table)[0]
    name = crossed.pages()[page_urn(by_tag)]["datasetProperties"]["name"]
    assert name == "log1 in DEV ⋈ customers in PROD"


def test_a_decision_in_the_store_goes_to_each_environment_that_reads_the_files(site):
    site.ingest(store="kept")
    site.ingest(name="dev", env="DEV", **CREATING)
    keys = "--left-on", "store_no", "--right-on", "store_no"
    site.command("review", "add", "orders", "stores", *keys, "--store", "kept")
    decisions = site.records(catalog_records.DecisionRecord)
    assert sorted((env_in(d.left.table), env_in(d.right.table)) for d in decisions) == [
        ("DEV", "DEV"),
        ("PROD", "PROD"),
    ]


def test_backfill_takes_no_edge_and_no_entry_from_a_recipe(site):
    rng = random.Random(2)
    visits = [(f"V{n:04}", customer_id(rng.randrange(70)), f"GT-{rng.randrange(30):03}") for n in range(200)]
    write_csv(site.lake / "visits.csv", ["visit_id", "buyer", "gate_id"], visits)
    write_children(site.lake, 8)
    site.ingest(max_drawn_joins=1, **CREATING)
    drawn, entries = site.live("urn:li:query:").keys(), site.entries("customers")
    assert len(entries) == 10 and query_and_job_urns(site.joins()["visits>customers"].id)[0] in drawn

    other = site.folder / "other"
    write_csv(other / "gates.csv", ["gate_id", "lane"], [(f"GT-{n:03}", n % 3) for n in range(30)])
    write_csv(other / "calls.csv", ["call_id", "customer_id"], [(n, customer_id(n % 60)) for n in range(200)])
    site.ingest(other, name="other", **CREATING)
    site.backfill()
    assert {"visits>gates", "calls>customers"} <= site.joins().keys()
    assert drawn <= site.live("urn:li:query:").keys()
    *listed, more = site.entries("customers")
    assert listed == entries and more.startswith("[and 1 more join]")

    site.command("review", "accept", *(site.joins()[name].id for name in ("visits>gates", "calls>customers")))
    assert drawn <= site.live("urn:li:query:").keys()
    assert "accepted" in site.entries("customers")[0] and site.entries("customers")[1:] == entries
    assert len(site.values(dataset(other / "gates.csv"))) == 1
