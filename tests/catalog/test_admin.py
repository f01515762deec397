"""backfill, retract, review and doctor."""

import json
import shutil

import pytest
from msgspec.structs import replace

from datahub_joins.catalog.admin.column_descriptions import column_descriptions
from datahub_joins.catalog.publish import revision
from datahub_joins.catalog.publish.definitions import PROPERTIES, TAGS
from datahub_joins.catalog.publish.pages import page_urn
from datahub_joins.discover import discovery
from datahub_joins.store import Store
from tests.catalog.shop import SHOP_JOINS, customer_id, dataset, invoke, write_children, write_csv, write_shop


@pytest.fixture
def two_lakes(published):
    """A second recipe, whose table refers to the first's customers."""
    logs = published.folder / "logs"
    write_children(logs, 1)
    published.catalog_tables(logs)
    published.ingest(logs, name="logs")
    return published


def assert_settled(site, *arguments):
    for run in (
        site.ingest,
        lambda: site.ingest(site.folder / "logs", name="logs"),
        lambda: site.backfill(*arguments),
    ):
        run()
        assert site.gms.writes == []


def test_backfill_joins_across_recipes_and_nobody_undoes_it(two_lakes):
    site = two_lakes
    difference = site.backfill("--dry-run")
    assert "+ log0 (customer_id) → customers (customer_id): 100% of rows match (90 of 90)" in difference
    assert site.gms.writes == []
    site.gms.lag()
    site.backfill("--lineage", "direct")
    assert set(site.joins()) == SHOP_JOINS | {"log0>customers"}
    assert (len(site.entries("customers")), len(site.live("urn:li:dataJob:"))) == (2, 1)
    assert_settled(site, "--lineage", "direct")


def test_a_repeated_backfill_ranks_again_only_after_a_change(two_lakes, monkeypatch):
    site, runs = two_lakes, []
    real = discovery.discover_lake
    monkeypatch.setattr(discovery, "discover_lake", lambda *given: runs.append(1) or real(*given))

    def ranks(*arguments):
        runs.clear()
        site.command("backfill", "--store", "kept", *arguments)
        return bool(runs)

    assert [ranks("--dry-run"), ranks(), ranks()] == [True, False, False]
    site.gms.delete(site.joins()["log0>customers"].urn)
    assert [ranks(), ranks(), "log0>customers" in site.joins()] == [False, False, True]
    write_children(site.folder / "logs", 2)
    site.ingest(site.folder / "logs", name="logs", create_missing_tables=True)
    assert [ranks(), ranks(), "log1>customers" in site.joins()] == [True, False, True]
    assert [ranks("--min-confidence", "1"), ranks(), "log1>customers" in site.joins()] == [True, True, True]


def test_backfill_labels_estimates_and_never_replaces_a_measurement_with_one(two_lakes):
    site = two_lakes
    (site.folder / "logs").rename(site.folder / "away")
    assert "1 of 5 tables are out of reach" in site.backfill()
    join = site.joins()["log0>customers"]
    assert not join.measured and "an estimated" in site.values(join.left.table)[0]
    assert "estimates" in site.pages()[page_urn(join)]["datasetProperties"]["description"]
    site.backfill()
    assert site.gms.writes == []
    (site.folder / "away").rename(site.folder / "logs")
    site.backfill()
    measured = site.joins()["log0>customers"]
    assert measured.measured
    site.backfill("--no-measure")
    assert site.gms.writes == []
    site.backfill("--no-measure", "--min-confidence", "0.3")
    assert site.joins()["log0>customers"].evidence == measured.evidence


def test_backfill_without_the_data_retracts_no_measured_join_that_it_misses(two_lakes, monkeypatch):
    two_lakes.backfill()
    real = revision.find_joins
    monkeypatch.setattr(revision, "find_joins", lambda *a, **k: replace(real(*a, **k), joins=[]))
    two_lakes.backfill("--no-measure", "--min-confidence", "0.3")
    assert "log0>customers" in two_lakes.joins()
    two_lakes.backfill("--min-confidence", "0.3")
    assert "log0>customers" not in two_lakes.joins()


def test_backfill_filters_retract_nothing_and_its_threshold_does(two_lakes):
    site = two_lakes
    site.backfill("--exclude", "log0")
    assert site.gms.writes == []
    site.backfill()
    site.backfill("--include", "/lake/")
    assert site.gms.writes == []
    assert "- log0 (customer_id)" in site.backfill("--min-confidence", "1")
    assert set(site.joins()) == SHOP_JOINS


def test_a_recipe_retracts_backfills_join_when_its_table_is_gone(two_lakes):
    two_lakes.backfill()
    (two_lakes.lake / "customers.csv").unlink()
    two_lakes.ingest()
    assert "log0>customers" not in two_lakes.joins()
    assert two_lakes.values(dataset(two_lakes.folder / "logs/log0.csv")) == []
    two_lakes.backfill()
    assert "log0>customers" not in two_lakes.joins()


def test_backfill_stops_before_a_mass_retraction(site):
    write_children(site.lake, 3)
    site.catalog_tables()
    site.ingest(discover=False)
    assert site.joins() == {}
    site.backfill()
    assert len(site.joins()) == 6
    assert "--allow-mass-retraction" in site.backfill("--min-confidence", "1", status=1)
    assert site.gms.writes == []
    site.backfill("--min-confidence", "1", "--allow-mass-retraction")
    assert site.joins() == {}


def test_backfill_can_write_a_file_instead(two_lakes):
    two_lakes.backfill("--output", "out.json")
    assert two_lakes.gms.writes == []
    two_lakes.gms.replay(json.loads((two_lakes.folder / "out.json").read_text()))
    assert "log0>customers" in two_lakes.joins()
    assert_settled(two_lakes)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("DATAHUB_JOINS_SECRET", "another secret, long enough", "is not the secret"),
        ("DATAHUB_JOINS_SECRET", "", "openssl rand"),
        ("DATAHUB_GMS_TOKEN", "expired", "Unauthorized"),
        ("DATAHUB_GMS_URL", "", "datahub init"),
    ],
)
def test_backfill_says_what_is_wrong(published, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    assert message in published.backfill(status=1)
    assert published.gms.writes == []


def test_backfill_leaves_out_the_records_of_another_secret(published, monkeypatch):
    write_children(published.folder / "logs", 1)
    with monkeypatch.context() as other:
        other.setenv("DATAHUB_JOINS_SECRET", "another secret, long enough")
        published.ingest(published.folder / "logs", name="logs", create_missing_tables=True)
    assert "are left out: logs" in published.backfill()
    assert published.gms.writes == []


def add_other_peoples_work(site):
    gms, orders = site.gms, site.urn("orders")
    steward = "urn:li:structuredProperty:steward"
    types = {
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
    }
    gms.put(steward, "propertyDefinition", {"qualifiedName": "steward", **types})
    gms.put(
        orders,
        "structuredProperties",
        {"properties": [{"propertyUrn": steward, "values": [{"string": "x"}]}]},
    )
    gms.put(
        orders, "upstreamLineage", {"upstreams": [{"dataset": site.urn("customers"), "type": "TRANSFORMED"}]}
    )
    gms.put(orders, "editableDatasetProperties", {"description": "One row an order."})


def without_bare_columns(entities):
    """A patch makes an entity for a column, whose key stays."""
    return {urn: aspects for urn, aspects in entities.items() if aspects.keys() != {"schemaFieldKey"}}


def without_definitions(entities):
    return {urn: aspects for urn, aspects in without_bare_columns(entities).items() if urn not in PROPERTIES}


@pytest.mark.parametrize("lagging", [False, True])
def test_after_ingest_backfill_and_retract_the_catalog_is_as_it_was(site, lagging):
    add_other_peoples_work(site)
    before = site.gms.snapshot()
    if lagging:
        site.gms.lag()
    write_children(site.folder / "logs", 1)
    site.ingest(label_columns=True)
    site.ingest(site.folder / "logs", name="logs", create_missing_tables=True)
    site.backfill("--lineage", "direct")
    site.command("review", "reject", site.joins()["orders>products"].id)
    for urn, aspects in before.items():
        assert {n: v for n, v in site.gms.entities[urn].items() if n != "structuredProperties"} == {
            n: v for n, v in aspects.items() if n != "structuredProperties"
        }
    assert "nothing was removed" in site.command("retract", "--dry-run")
    assert site.gms.writes == []
    site.command("retract")
    assert without_definitions(site.gms.entities) == before
    assert site.gms.entities.keys() >= set(PROPERTIES)
    site.ingest()
    assert set(site.joins()) == SHOP_JOINS
    site.command("retract", "--purge")
    assert without_bare_columns(site.gms.entities) == before


def test_installing_works_again_after_a_purge(published, monkeypatch):
    published.command("retract", "--purge")
    monkeypatch.setattr("time.strftime", lambda *_: "29990101000000")  # At least a second later.
    published.ingest()
    assert len(published.entries("orders")) == 3


def test_retract_stopped_at_any_point_can_be_run_again(site):
    before = site.gms.snapshot()
    site.ingest()
    installed = site.gms.snapshot()
    site.command("retract", "--purge")
    writes = list(site.gms.writes)
    for requests in range(8, 16 + 2 * len(writes), 4):
        site.gms.restore(installed)
        site.gms.faults = [None] * requests + [403]
        invoke("retract", "--purge", status=None)
        site.gms.faults = []
        site.command("retract", "--purge")
        assert site.gms.entities == before, f"stopped at request {requests}"


def test_a_table_that_we_created_stays_once_somebody_has_added_to_it(site):
    write_children(site.lake, 2)
    site.ingest(create_missing_tables=True)
    site.gms.put(site.urn("log0"), "editableDatasetProperties", {"description": "Ours now."})
    site.command("retract")
    assert [site.urn(name) in site.gms.entities for name in ("log0", "log1")] == [True, False]


def test_retracting_one_publisher_leaves_the_others(two_lakes):
    two_lakes.backfill()
    assert "The publishers: backfill, logs, shop" in two_lakes.command(
        "retract", "--publisher", "x", status=1
    )
    two_lakes.command("retract", "--publisher", "logs")
    two_lakes.backfill()
    assert (set(two_lakes.joins()), "log0" in two_lakes.tables()) == (SHOP_JOINS, False)


def listed(store):
    joins = json.loads(invoke("joins", "--store", store, "--format", "json"))
    return {f"{join['left']['table']}>{join['right']['table']}": join["id"] for join in joins}


def verdicts(store):
    with Store(store) as opened:
        return {f"{d.left.table}>{d.right.table}": d.verdict for d in opened.decisions()}


def test_review_works_with_a_store_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path / "lake")
    invoke("scan", "lake", "--no-semantic")
    ids = listed(".datahub-joins")
    last = list(ids)[-1]
    assert "accepted, in the store." in invoke("review", "accept", ids[last])
    invoke("review", "reject", next(iter(ids.values())))
    assert ": 0% of rows match" in invoke(
        "review", "add", "customers", "products", "--left-on", "email", "--right-on", "sku"
    )
    invoke("scan", "lake", "--no-semantic")
    after = list(listed(".datahub-joins"))
    assert (set(after[:2]), after[2:]) == ({last, "customers>products"}, [list(ids)[1]])
    invoke("review", "accept", next(iter(ids.values())))
    assert set(listed(".datahub-joins")) == {*ids, "customers>products"}
    assert "No join has the id" in invoke("review", "accept", "nonsense", status=1)
    wrong = invoke("review", "add", "orders", "stores", "--left-on", "x", "--right-on", "region", status=1)
    assert "orders has no column x" in wrong


def test_decisions_outlive_the_store(site):
    site.ingest(store="kept")
    assert "in the store and the catalog" in site.command(
        "review", "reject", listed("kept")["orders>products"], "--store", "kept"
    )
    site.command("review", "accept", site.joins()["orders>stores"].id)  # From a machine without a store.
    assert len(site.pages()) == 2 and site.entries("products") == []
    assert (
        site.entries("orders")[0].startswith("references [stores]")
        and " · accepted\n" in site.entries("orders")[0]
    )
    shutil.rmtree("kept")
    write_shop(site.lake)
    site.ingest(store="fresh")
    assert set(site.joins()) == set(listed("fresh")) == SHOP_JOINS - {"orders>products"}
    assert verdicts("fresh") == {"orders>products": "rejected", "orders>stores": "accepted"}


def test_a_decision_in_the_store_reaches_the_catalog_with_the_next_run(site):
    site.ingest(store="kept")
    site.command("review", "reject", listed("kept")["orders>products"], "--store", "kept", "--local")
    assert site.gms.writes == []
    site.ingest(store="kept")
    write_shop(site.lake)
    site.ingest()
    assert "orders>products" not in site.joins()


@pytest.mark.parametrize("run", ["ingest", "backfill"])
def test_a_tag_decides_and_a_later_command_overrules_it(published, run):
    joins = published.joins()
    for name, verdict in (("orders>products", "rejected"), ("orders>stores", "accepted")):
        published.gms.put(page_urn(joins[name]), "globalTags", {"tags": [{"tag": TAGS[verdict]}]})
    getattr(published, run)()
    assert {name: join.origin for name, join in published.joins().items()} == {
        "orders>customers": "inferred",
        "orders>stores": "accepted",
    }
    published.command("review", "accept", joins["orders>products"].id)
    published.ingest()
    assert published.joins()["orders>products"].origin == "accepted"
    published.ingest()
    assert published.gms.writes == []


def test_a_join_added_without_a_store_is_measured_by_the_next_run(published):
    published.command(
        "review", "add", published.urn("customers"), "products", "--left-on", "email", "--right-on", "sku"
    )
    published.ingest()
    join = published.joins()["customers>products"]
    assert (join.origin, join.measured, join.match_rate) == ("accepted", True, 0)
    published.ingest()
    assert published.gms.writes == []


def test_declared_foreign_keys_are_marked_while_they_are_declared(published):
    def key(child, column, parent, target):
        fields = [
            [f"urn:li:schemaField:({published.urn(t)},{c})"] for t, c in ((child, column), (parent, target))
        ]
        return {
            "name": "fk",
            "sourceFields": fields[0],
            "foreignFields": fields[1],
            "foreignDataset": published.urn(parent),
        }

    orders = published.urn("orders")
    schema = published.gms.entities[orders]["schemaMetadata"]
    keys = [key("orders", "product_sku", "products", "sku"), key("orders", "order_id", "customers", "email")]
    published.gms.put(orders, "schemaMetadata", schema | {"foreignKeys": keys})
    published.ingest(store="kept")
    assert [" · declared" in entry for entry in published.entries("orders")] == [True, True, False, False]
    assert verdicts("kept") == {"orders>products": "declared", "orders>customers": "declared"}
    published.gms.put(orders, "schemaMetadata", schema)
    published.ingest(store="kept")
    assert ([" · declared" in entry for entry in published.entries("orders")], verdicts("kept")) == (
        [False] * 3,
        {},
    )


def test_descriptions_come_from_sources_edits_and_terms(site):
    site.ingest(store="kept")
    orders, term = site.urn("orders"), "urn:li:glossaryTerm:sku"
    schema = site.gms.entities[orders]["schemaMetadata"]
    described = [field | {"description": "From the source."} for field in schema["fields"][:2]]
    site.gms.put(orders, "schemaMetadata", schema | {"fields": described})
    site.gms.put(
        term, "glossaryTermInfo", {"name": "SKU", "definition": "A unit of stock.", "termSource": "INTERNAL"}
    )
    terms = {"terms": [{"urn": term}], "auditStamp": {"time": 0, "actor": "urn:li:corpuser:robot"}}
    edits = [
        {"fieldPath": "customer_id", "description": "Edited."},
        {"fieldPath": "product_sku", "glossaryTerms": terms},
    ]
    site.gms.put(orders, "editableSchemaMetadata", {"editableSchemaFieldInfo": edits})
    with Store("kept") as store:
        assert column_descriptions(store.profiles()) == {
            ("orders", "order_id"): "From the source.",
            ("orders", "customer_id"): "Edited.",
            ("orders", "product_sku"): "SKU: A unit of stock.",
        }


def test_backfill_gives_no_second_parent_to_a_key_that_has_one_in_its_own_recipe(two_lakes):
    site, logs = two_lakes, two_lakes.folder / "logs"
    site.backfill()
    # These lack some of the children's keys, so the other lake's customers rank higher.
    write_csv(logs / "members.csv", ["customer_id", "tier"], [(customer_id(n), n % 3) for n in range(57)])
    site.ingest(logs, name="logs", create_missing_tables=True)
    site.backfill()
    assert [name for name in site.joins() if name.startswith("log0>")] == ["log0>members"]
    site.backfill()
    assert site.gms.writes == []
