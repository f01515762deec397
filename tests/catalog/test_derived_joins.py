"""Joins whose keys need a step, from the recipe through review to `retract`."""

import json
import random

import duckdb
import pytest

from datahub_joins import JoinFinder
from datahub_joins.catalog.publish.definitions import COLUMN_PROPERTY, TAGS
from datahub_joins.catalog.publish.pages import page_urn, query_and_job_urns
from datahub_joins.catalog.state.catalog_records import DecisionRecord, JoinRecord
from datahub_joins.catalog.state.sealing import Sealer
from tests.catalog.shop import SECRET, Site, invoke, write_csv

TICKET = "<b>Ticket</b>"
SETTINGS = {"create_missing_tables": True, "label_columns": True}
FOUND = {"invoices>accounts": 240, "notes>tickets": 200, "notes>articles": 100, "polls>wards": 200}


def write_desk(parents, children):
    draw = random.Random(3)
    accounts, tickets, articles = (draw.sample(range(1_000, 90_000), 80) for _ in range(3))
    wards = [(f"{area:02}", f"{ward:03}") for area in range(1, 13) for ward in draw.sample(range(1, 200), 9)]
    write_csv(parents / "accounts.csv", ["account_id", "plan"], [(n, f"plan {n % 3}") for n in accounts])
    write_csv(parents / "tickets.csv", ["id", "urgency"], [(n, n % 4) for n in tickets])
    write_csv(parents / "articles.csv", ["id", "topic"], [(n, f"topic {n % 5}") for n in articles])
    write_csv(parents / "wards.csv", ["area_code", "ward_code", "size"], [(*ward, "1.5") for ward in wards])
    invoices = [(f"IN{n:04}", f"acct_{draw.choice(accounts)}") for n in range(240)]
    write_csv(children / "invoices.csv", ["invoice_no", "account_id"], invoices)
    about = [(TICKET, tickets), (TICKET, tickets), ("Article", articles)] * 100
    notes = [(f"N{n:04}", kind, draw.choice(ids)) for n, (kind, ids) in enumerate(about)]
    write_csv(children / "notes.csv", ["note_no", "about_type", "about_id"], notes)
    polls = [(f"P{n:04}", "".join(draw.choice(wards))) for n in range(200)]
    write_csv(children / "polls.csv", ["poll_no", "ward_code"], polls)


@pytest.fixture
def desk(tmp_path, gms, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = Site(tmp_path, gms)
    write_desk(site.lake, site.lake)
    site.ingest(store="kept", **SETTINGS)
    return site


def rows(site):
    """Those with a partner. Where some rows take no part, the published SQL keeps them too."""
    inner = {name: join.sql.replace("LEFT JOIN", "JOIN") for name, join in site.joins().items()}
    return {name: len(duckdb.sql(sql).fetchall()) for name, sql in inner.items()}


def upstream_columns(site, join):
    edges = site.pages()[page_urn(join)]["upstreamLineage"]["fineGrainedLineages"]

    def name(urn):
        return urn.rpartition(",")[2][:-1]

    return {name(edge["downstreams"][0]): list(map(name, edge["upstreams"])) for edge in edges}


def test_every_place_says_the_step_and_a_second_night_writes_nothing(desk):
    assert rows(desk) == FOUND
    joins = desk.joins()
    step = "account_id without the prefix acct_"
    escaped = step.replace("_", r"\_")
    invoice = joins["invoices>accounts"]
    page = desk.pages()[page_urn(invoice)]["datasetProperties"]
    query = desk.gms.entities[query_and_job_urns(invoice.id)[0]]["queryProperties"]["statement"]["value"]
    assert f"\n{escaped} " in desk.entries("invoices")[0] and desk.entries("accounts")[0].endswith(escaped)
    assert escaped in page["description"] and step in page["customProperties"]["derivation"]
    assert f"-- ON {step} = account_id\n" in query
    (label,) = desk.values(f"urn:li:schemaField:({desk.urn('invoices')},account_id)", COLUMN_PROPERTY)
    assert label == f"accounts.account_id ({step} = account_id)"
    assert r"\<b\>Ticket" in desk.entries("tickets")[0] and TICKET not in desk.entries("tickets")[0]

    assert upstream_columns(desk, joins["notes>articles"]) == {
        "about_id = id": ["about_id", "about_type", "id"]
    }
    assert upstream_columns(desk, joins["polls>wards"]) == {
        "ward_code = area_code + ward_code": ["ward_code", "area_code", "ward_code"]
    }
    desk.ingest(**SETTINGS)
    assert desk.gms.writes == []
    desk.backfill()
    assert desk.gms.writes == []
    desk.command("retract", "--purge")
    assert [urn for urn in desk.gms.entities if not urn.startswith("urn:li:schemaField:")] == []


def test_the_commands_say_the_step(desk):
    step = "about_id where about_type is Article = id"
    (join,) = json.loads(invoke("joins", "articles", "--derived", "--format", "json", "--store", "kept"))
    assert (join["derivation"], join["spec"]["left"]["condition"]["equals"]) == (step, "Article")
    title = "notes (about_id where about_type is Article) → articles (id)"
    assert step in invoke("joins", "--store", "kept")
    for command in (("explain", "notes", "articles"), ("review", "reject", join["id"])):
        assert title in invoke(*command, "--store", "kept")
    assert f"Rejected in review: {title}" in invoke("explain", "notes", "articles", "--store", "kept")
    assert sorted(desk.joins()) == sorted(FOUND.keys() - {"notes>articles"})


def test_tags_decide_one_type_at_a_time_and_outlive_the_store(desk):
    joins = desk.joins()
    for name, verdict in (("notes>tickets", "rejected"), ("polls>wards", "accepted")):
        desk.gms.entities[page_urn(joins[name])]["globalTags"] = {"tags": [{"tag": TAGS[verdict]}]}
    desk.ingest(**SETTINGS)
    desk.ingest(**SETTINGS, min_confidence=1)
    assert rows(desk) == {"polls>wards": 200}
    desk.command("review", "accept", joins["notes>tickets"].id)
    desk.ingest(**SETTINGS)
    assert rows(desk) == FOUND and desk.joins()["notes>tickets"].origin == "accepted"


def test_retraining_takes_no_derived_join_for_a_pair_of_plain_keys(desk):
    desk.command("review", "accept", *(join.id for join in desk.joins().values()), "--store", "kept")
    assert "needs labelled references" in invoke("retrain", "ranker", "--store", "kept", status=1)


def test_decisions_follow_their_tables_to_new_urns(desk):
    desk.command("review", "reject", desk.joins()["notes>tickets"].id)
    desk.ingest(**SETTINGS, env="QA")
    assert sorted(desk.joins()) == sorted(FOUND.keys() - {"notes>tickets"})


@pytest.mark.parametrize("readable", [True, False])
def test_a_denied_column_takes_its_prefix_and_its_labels_out_of_the_catalog(desk, readable):
    joins = desk.joins()
    desk.command("review", "accept", joins["invoices>accounts"].id, joins["notes>articles"].id)
    for name in () if readable else ("invoices", "notes"):
        (desk.lake / f"{name}.csv").write_bytes(b"\0\1\2" * 50)
    denied = {"deny": [r"invoices\.account_id", r"notes\.about_type"]}
    desk.ingest(store="kept", column_pattern=denied, **SETTINGS)
    everything = str(desk.gms.entities) + str([Sealer(SECRET).open(r) for r in desk.tables().values()])
    assert "polls>wards" in desk.joins()
    assert [word for word in ("acct", "Article", "Ticket") if word in everything] == []


@pytest.mark.parametrize("arguments", [(), ("--no-measure",)])
def test_backfill_finds_them_across_recipes(tmp_path, gms, arguments):
    site = Site(tmp_path, gms)
    write_desk(site.lake, tmp_path / "events")
    site.ingest(**SETTINGS)
    site.ingest(tmp_path / "events", name="events", **SETTINGS)
    assert "(account_id without the prefix acct_) → accounts (account_id): " in site.backfill(*arguments)
    assert rows(site) == FOUND
    site.backfill(*arguments)
    assert site.gms.writes == []


def write_versions(lake):
    versions = [
        (f"R{rep}", f"{2020 + n}-01-01", f"{2021 + n}-01-01" * (n < 2)) for rep in range(4) for n in range(3)
    ]
    write_csv(lake / "reps.csv", ["badge", "since", "until"], versions)
    sales = [(f"rep=R{n % 4}", f"{2020 + n % 5}-01-01") for n in range(40)]
    write_csv(lake / "sales.csv", ["seller", "sold_on"], sales)


@pytest.mark.parametrize("store", ["kept", "none"])
@pytest.mark.parametrize(
    "options, count",
    [
        ("--at sold_on --valid-from since --valid-to until", 40),
        ("--at sold_on --valid-from since --valid-to until --end-included", 56),
        ("--right-where-null until", 40),
        ("--right-where since=2021-01-01 --left-where sold_on=2024-01-01", 8),
    ],
)
def test_an_added_join_is_published_with_its_steps(tmp_path, gms, monkeypatch, store, options, count):
    monkeypatch.chdir(tmp_path)
    site = Site(tmp_path, gms)
    write_versions(site.lake)
    site.ingest(store="kept", min_confidence=1, **SETTINGS)
    add = "review", "add", "sales", "reps", "--left-on", "seller", "--right-on", "badge", "--store", store
    site.command(*add, "--left-step", "drop-prefix:wrong", *options.split())
    site.command(*add, "--left-step", "drop-prefix:rep=", *options.split())
    site.ingest(min_confidence=1, **SETTINGS)
    (join,), (decision,) = site.records(JoinRecord), site.records(DecisionRecord)
    assert (join.id, join.origin, join.evidence.joined_rows) == (decision.id, "accepted", count)
    assert rows(site) == {"sales>reps": count}
    if "--at" in options:
        assert upstream_columns(site, join)["sold_on between since and until"] == [
            "sold_on",
            "since",
            "until",
        ]


def test_an_added_period_keeps_its_rows_in_the_next_scan(tmp_path):
    versions = [(f"R{n % 2}", f"16/03/{2020 + n // 2}", f"15/03/{2021 + n // 2}") for n in range(6)]
    write_csv(tmp_path / "lake/reps.csv", ["badge", "since", "until"], versions)
    sales = [(f"R{n % 2}", f"{2021 + n % 3}-03-15 09:30:00") for n in range(30)]
    write_csv(tmp_path / "lake/sales.csv", ["seller", "sold_at"], sales)
    finder = JoinFinder(tmp_path / "store", semantic=False)
    finder.scan(tmp_path / "lake", min_confidence=1)
    period = {"at": "sold_at", "valid_from": "since", "valid_to": "until", "end_included": True}
    added = finder.add("sales", "reps", "seller", "badge", **period)
    (found,) = finder.scan(tmp_path / "lake", min_confidence=1)
    assert [len(duckdb.sql(join.sql).fetchall()) for join in (added, found)] == [30, 30]


def test_the_api_adds_and_rejects_derived_joins(tmp_path):
    write_csv(
        tmp_path / "lake/zones.csv", ["area", "no"], [(a, n) for a in ("EU", "US") for n in range(1, 6)]
    )
    visits = [(f"EU-{n % 6:03}", json.dumps([{"no": n % 5 + 1}, {"no": 9}])) for n in range(30)]
    write_csv(tmp_path / "lake/visits.csv", ["zone", "stops"], visits)
    finder = JoinFinder(tmp_path / "store", semantic=False)
    finder.scan(tmp_path / "lake", min_confidence=1)
    glued = finder.add("visits", "zones", "ZONE", ["area", "no"], right_steps="no=pad:3", glue="-")
    nested = finder.add(
        "visits", "zones", "stops", "no", left_steps=["items", "field:no"], right_where=("area", "US")
    )
    assert [len(duckdb.sql(join.sql).fetchall()) for join in (glued, nested)] == [25, 30]
    finder.reject(glued)
    assert [join.id for join in finder.scan(tmp_path / "lake", min_confidence=1)] == [nested.id]
    finder.accept(glued.id)
    assert {join.sql for join in finder.joins(derived=True)} == {glued.sql, nested.sql}
