"""Accepted and declared joins in the Quality tab, and the changes that a run names. Every run has an empty store."""

import json

import duckdb
import pytest

from datahub_joins.catalog.publish.assertions import assertion_urn
from datahub_joins.catalog.publish.pages import page_urn
from datahub_joins.catalog.state.catalog_records import CheckRecord
from tests.catalog.shop import customer_id, messages, run_pipeline, write_csv, write_orders
from tests.catalog.test_doctor import ingest

THEIRS = "urn:li:assertion:of-another-tool"


def keep_customers(site, numbers):
    rows = [(customer_id(n), f"c{n}@shop.test") for n in numbers]
    write_csv(site.lake / "customers.csv", ["customer_id", "email"], rows)


def results(site):
    runs = site.gms.quality_tab(site.urn("orders"))[assertion_urn(site.id)]
    return [run["result"] for run in runs]


def history(site):
    return [result["type"] for result in results(site)]


@pytest.fixture
def accepted(published):
    published.id = published.joins()["orders>customers"].id
    published.command("review", "accept", published.id)
    return published


def test_the_history_shows_a_break_until_its_level_is_accepted(accepted):
    site = accepted
    assert site.ingest().joins_checked == 1
    site.ingest()
    assert site.gms.writes == [] and history(site) == ["SUCCESS"]

    keep_customers(site, range(40))
    report = site.ingest()
    assert f"Join broken {site.joins()['orders>customers'].local_id}: Matches fell" in messages(
        report.warnings
    )
    failure = results(site)[-1]
    assert len(duckdb.sql(failure["nativeResults"]["SQL"]).fetchall()) == failure["unexpectedCount"] > 0
    assert "CU-" not in json.dumps(failure)
    write_orders(site.lake / "orders.csv", count=301)
    assert site.ingest().joins_broken == 1

    site.command("check", "--accept", site.id)
    assert site.ingest().joins_broken == 0 and site.gms.writes == []
    keep_customers(site, range(30))
    site.ingest()
    assert history(site) == ["SUCCESS", "FAILURE", "FAILURE", "SUCCESS", "FAILURE"]


def test_the_level_is_the_one_that_the_reviewer_saw_and_outlives_the_join(accepted):
    (accepted.lake / "customers.csv").unlink()
    accepted.ingest()
    assert "orders>customers" not in accepted.joins()
    assert results(accepted)[0]["nativeResults"]["Finding"] == "customers is gone."
    assert accepted.ingest().joins_broken == 1 and accepted.gms.writes == []
    assert "no level to accept" in accepted.command("check", "--accept", accepted.id, status=1)
    keep_customers(accepted, range(50))
    accepted.ingest()
    keep_customers(accepted, range(60))
    accepted.ingest()
    assert history(accepted) == ["FAILURE", "FAILURE", "SUCCESS"]


def test_check_and_a_recipe_share_the_levels_of_their_store(accepted):
    site = accepted
    site.ingest(store="kept")
    keep_customers(site, range(40))
    (check,) = json.loads(
        site.command("check", "--store", "kept", "--format", "json", status=1).splitlines()[0]
    )
    site.command("check", "--store", "kept", "--accept", check["id"])
    assert site.ingest().joins_broken == 0
    assert site.ingest(store="kept").joins_broken == 0
    site.command("check", "--store", "kept")


def test_a_new_store_takes_the_files_level_though_the_catalog_has_it(accepted):
    site = accepted
    site.ingest(store="kept")
    (site.folder / "decisions.yml").write_text(site.command("review", "export", "--store", "kept"))
    keep_customers(site, range(50))
    site.command("scan", site.lake, "--no-semantic", "--store", "ci")
    site.command("review", "import", "decisions.yml", "--store", "ci")
    assert "Matches fell" in site.command("check", "--store", "ci", status=1)


def test_the_files_level_goes_to_a_catalog_that_has_forgotten_it(accepted):
    site = accepted
    site.ingest()
    (site.folder / "decisions.yml").write_text(site.command("review", "export"))
    site.command("retract", "--publisher", "shop")
    keep_customers(site, range(50))
    assert site.ingest().joins_broken == 0
    assert "1 new decision" in site.command("review", "import", "decisions.yml")
    assert site.ingest().joins_broken == 1 and history(site) == ["SUCCESS", "FAILURE"]
    assert "0 new" in site.command("review", "import", "decisions.yml") and site.gms.writes == []


def test_a_join_of_an_unreadable_table_is_not_counted_as_checked(accepted):
    accepted.ingest()
    (accepted.lake / "customers.csv").write_bytes(b"")
    report = accepted.ingest()
    assert (report.joins_checked, report.joins_unchecked, history(accepted)) == (0, 1, ["SUCCESS"])


def test_a_run_prints_the_stores_id_and_commands_take_either(accepted):
    site = accepted
    keep_customers(site, range(50))
    (change,) = site.ingest(store="kept").changes()
    assert change.id != site.id and change.id in site.command("joins", "--store", "kept")
    assert change.id in site.command("check", site.id, "--store", "kept", status=1)
    site.command("scan", site.lake, "--no-semantic", "--store", "scanned")
    site.command("path", "orders", "customers", "--via", site.id, "--store", "scanned")
    assert "has the id" in site.command("check", "0" * 20, "--store", "kept", status=1)
    site.command("check", "--accept", change.id)
    assert site.ingest().joins_broken == 0
    site.command("review", "reject", change.id)
    assert "orders>customers" not in site.joins()
    other = site.joins()["orders>stores"].local_id
    assert "in the store and the catalog" in site.command("review", "reject", other, "--store", "kept")


def test_doctor_counts_the_records_that_the_catalog_lacks_though_the_store_is_current(site):
    recipe = {"pipeline_name": "shop", "source": site.source(store="kept"), "sink": site.sink}
    (site.folder / "recipe.yml").write_text(json.dumps(recipe))
    for command, records in ((["--dry-run"], 4), ([], 0)):
        site.command("ingest", "recipe.yml", *command)
        output = site.command("doctor", "recipe.yml")
        assert "0 new or changed tables" in output and f"{records} table records" in output


def test_a_new_prefix_is_published_and_fails_until_it_is_accepted(accepted):
    site, orders = accepted, accepted.lake / "orders.csv"
    site.ingest()
    orders.write_text(orders.read_text().replace(",CU-", ",acct:CU-"))
    assert site.ingest().joins_broken == 1 and site.joins()["orders>customers"].match_rate == 1
    site.command("check", "--accept", site.id)
    assert site.ingest().joins_broken == 0 and "acct:" in site.command("review", "list")
    assert history(site) == ["SUCCESS", "FAILURE", "SUCCESS"]


def test_a_run_that_search_has_not_indexed_is_not_doubled_and_a_lost_assertion_returns(accepted):
    accepted.gms.lag()
    accepted.ingest()
    accepted.ingest()
    accepted.gms.catch_up()
    assert history(accepted) == ["SUCCESS"]
    accepted.gms.delete(assertion_urn(accepted.id))
    accepted.backfill()
    assert history(accepted) == ["SUCCESS"]


@pytest.mark.parametrize("way", ["reject", "deny", "publisher", "retract"])
def test_ours_is_removed_with_its_history_and_nobody_elses(accepted, way):
    site, orders = accepted, accepted.urn("orders")
    site.gms.put(
        THEIRS, "assertionInfo", {"type": "CUSTOM", "customAssertion": {"type": "Join", "entity": orders}}
    )
    theirs = site.gms.snapshot()[THEIRS]
    site.ingest()
    assert len(site.gms.quality_tab(orders)) == 2
    if way == "deny":
        report = site.ingest(column_pattern={"deny": ["customers.customer_id"]})
        assert "customer_id" not in report.as_string()
    elif way == "reject":
        site.command("review", "reject", site.id)
    else:
        command = ["retract", *["--publisher", "shop"] * (way == "publisher")]
        assert "Join assertions to delete: 1." in site.command(*command, "--dry-run")
        site.command(*command)
    assert site.gms.quality_tab(orders) == {THEIRS: []} and site.gms.entities[THEIRS] == theirs
    assert (
        not site.records(CheckRecord)
        and not site.gms.runs
        and assertion_urn(site.id) not in site.gms.entities
    )


def test_a_level_moves_with_its_tables(accepted):
    accepted.ingest()
    keep_customers(accepted, range(40))
    report = accepted.ingest(env="DEV", create_missing_tables=True)
    (moved,) = accepted.records(CheckRecord)
    assert (
        report.joins_broken == 1
        and moved.left.table.endswith(",DEV)")
        and moved.baseline.level.match_rate == 1
    )
    assert accepted.gms.quality_tab(accepted.urn("orders")) == {}


def test_backfill_says_which_pages_it_would_hide(published):
    join = published.joins()["orders>stores"]
    published.gms.delete(join.urn)
    output = published.backfill("--dry-run")
    assert f"{page_urn(join)}: this page is taken down" in output and "Other pages hidden: 1." in output


def test_retract_tells_join_pages_from_the_tables_that_we_created(site):
    site.gms.restore({})
    site.ingest(create_missing_tables=True)
    site.command("review", "accept", site.joins()["orders>customers"].id)
    site.ingest(create_missing_tables=True)
    output = site.command("retract")
    assert (
        "Join pages to delete: 3." in output and "create_missing_tables made to delete: 4, such as" in output
    )
    assert not site.live("urn:li:dataset:") and not site.live("urn:li:assertion:")


def test_backfill_checks_the_joins_that_it_publishes(site):
    site.ingest(discover=False)
    site.backfill()
    site.id = site.joins()["orders>customers"].id
    site.command("review", "accept", site.id)
    keep_customers(site, range(50))
    site.ingest(discover=False)
    output = site.backfill()
    assert f"[weakened {site.id}]" in output and f"{site.id} is broken" in output
    assert history(site) == ["FAILURE"]


def test_ingest_and_its_dry_run_name_the_changes_from_the_catalogs_figures(published):
    site, ids = published, {name: join.local_id for name, join in published.joins().items()}
    keep_customers(site, range(54))
    write_csv(site.lake / "products.csv", ["sku", "price"], [(f"SKU{n * 13:04}X", n) for n in range(39, 99)])
    recipe = {"pipeline_name": "shop", "source": site.source(), "sink": site.sink}
    (site.folder / "recipe.yml").write_text(json.dumps(recipe))
    dry = site.command("ingest", "recipe.yml", "--dry-run").splitlines()
    assert site.gms.writes == []
    lost, weakened, summary = ingest(site, 0).splitlines()
    assert [lost, weakened] == dry[:2] and "(1 weakened), 1 retracted" in summary
    assert lost.endswith(f"[lost {ids['orders>products']}]") and "(300 of 300); now " in lost
    assert weakened.startswith("~ orders (customer_id) → customers (customer_id): before, 100% of rows match")


def test_without_a_server_the_store_knows_the_last_run(site):
    def run():
        sink = {"type": "datahub-lite", "config": {"type": "sqlite", "config": {"file": "lite.db"}}}
        pipeline = run_pipeline(site.source(store="kept"), sink)
        pipeline.raise_from_status()
        return pipeline.source.get_report()

    (id_,) = (each.id for each in run().changes() if each.spec.right.table == "customers")
    site.command("review", "accept", id_, "--store", "kept", "--local")
    keep_customers(site, range(54))
    report = run()
    assert [(each.change, each.id) for each in report.changes()] == [("weakened", id_)]
    assert report.joins_broken == 1 and id_ in report.as_string() and run().changes() == []
