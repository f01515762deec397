"""The policies in recipes/policies: they are enough, no grant is spare, and `doctor` misses none."""

import json

import pytest

from tests.catalog.policies import ACTOR, Grant, grants_of
from tests.catalog.shop import SHOP_JOINS, run_pipeline
from tests.catalog.test_doctor import doctor, ingest
from tests.report.lakes import ROOT


def apply_policies(site, name):
    """As docs/privileges.md says. From then on, the token has only what the applied policies grant."""
    text = (ROOT / f"recipes/policies/{name}.json").read_text(encoding="utf-8")
    text = text.replace("urn:li:corpuser:datahub-joins", ACTOR)
    file = site.folder / "policies.json"
    file.write_text(text.replace("dataPlatform:s3,lake/", f"dataPlatform:file,{str(site.lake).strip('/')}/"))
    # `datahub ingest mcps` reads the file with this source.
    source = {"type": "file", "config": {"path": str(file)}}
    run_pipeline(source, {"type": "file", "config": {"filename": "read.json"}}).raise_from_status()
    policies = site.gms.policies
    policies.privileges = set()
    for proposal in json.loads((site.folder / "read.json").read_text()):
        if proposal["aspectName"] == "dataHubPolicyInfo":
            policies.grants |= grants_of(proposal["aspect"]["json"])
    return policies


def test_the_shipped_policies_are_enough_and_no_grant_is_spare(site):
    policies = apply_policies(site, "run")
    doctor(site, 0, label_columns=True, lineage="direct")
    ingest(site, 0, label_columns=True, lineage="direct")
    ingest(site, 0, label_columns=True)
    assert site.joins().keys() == SHOP_JOINS
    assert site.live("urn:li:dataHubExecutionRequest:") and site.live("urn:li:dataHubIngestionSource:")
    site.command("review", "reject", site.joins()["orders>stores"].id)
    site.command("review", "accept", site.joins()["orders>customers"].id)
    site.backfill()
    (site.lake / "products.csv").unlink()
    ingest(site, 0, label_columns=True)
    assert site.joins().keys() == {"orders>customers"}
    site.command("retract", "--publisher", "shop")
    ingest(site, 0, label_columns=True)
    assert policies.denied == []
    assert policies.grants - policies.indispensable == set()

    apply_policies(site, "retract")
    site.command("retract", "--purge")
    assert not site.pages() and not site.joins() and not site.entries("orders")
    site.gms.restore({})
    doctor(site, 0, create_missing_tables=True)
    ingest(site, 0, create_missing_tables=True)
    assert site.urn("orders") in site.gms.entities
    site.command("retract")
    assert not site.live("urn:li:dataset:")
    assert policies.denied == []
    assert policies.grants - policies.indispensable == set()


def test_doctor_misses_no_grant_that_a_run_needs(site):
    policies = apply_policies(site, "run")
    whole = policies.grants
    doctor(site, 0, label_columns=True)
    for grant in sorted(whole):
        policies.grants = whole - {grant}
        lineage = "join" if "query" in grant.value else "direct"
        output = doctor(site, int(grant.privilege != "EXECUTE_ENTITY"), label_columns=True, lineage=lineage)
        assert "lacks: " in output or "unauthorized" in output, grant


@pytest.mark.parametrize(
    ("privilege", "entity_type", "status"),
    [
        ("EDIT_ENTITY", "dataHubIngestionSource", 1),
        ("EDIT_ENTITY", "dataHubExecutionRequest", 1),
        ("EXECUTE_ENTITY", "dataHubIngestionSource", 0),
    ],
)
def test_doctor_and_ingest_agree_on_the_runs_own_report(published, privilege, entity_type, status):
    policies = apply_policies(published, "run")
    policies.grants = {g for g in policies.grants if g.privilege != privilege or entity_type not in g.value}
    assert f"urn:li:{entity_type}:" in doctor(published, status)
    ingest(published, status)


def test_doctor_asks_only_for_what_this_recipe_needs(published):
    policies = apply_policies(published, "run")
    defining = {grant for grant in policies.grants if grant[:3] == ("EDIT_ENTITY", "URN", "EQUALS")}
    policies.grants -= defining | {grant for grant in policies.grants if "schemaField" in grant.value}
    policies.privileges = {"VIEW_ENTITY_PAGE"}
    doctor(published, 0)
    ingest(published, 0)
    assert "Delete on the tables that create_missing_tables" in doctor(
        published, 1, create_missing_tables=True
    )


def test_doctor_tells_whether_usage_may_be_read(site):
    apply_policies(site, "run")
    assert "may not read all queries, views and siblings, dbt's tests" in doctor(site, 0)
    assert "Usage" not in doctor(site, 0, read_usage=False)
    apply_policies(site, "usage")
    assert "may read the catalog's queries" in doctor(site, 0)


def test_a_token_without_the_assertions_policy_still_publishes_the_joins(published):
    policies = apply_policies(published, "run")
    policies.grants = {grant for grant in policies.grants if "assertion" not in grant.value}
    published.command("review", "accept", published.joins()["orders>customers"].id)
    (published.lake / "products.csv").unlink()
    assert "may not write their assertions" in ingest(published, 1)
    assert len(published.joins()) == len(published.pages()) == 2


def test_one_table_outside_the_policy_is_named(site):
    policies = apply_policies(site, "run")
    policies.grants = {grant for grant in policies.grants if "dataPlatform:file" not in grant.value}
    policies.privileges = {"VIEW_ENTITY_PAGE"}
    for name in ("customers", "orders", "products"):
        policies.grants.add(Grant("EDIT_ENTITY", "URN", "EQUALS", site.urn(name)))
    assert f"lacks: Edit Entity on the tables, such as {site.urn('stores')}." in doctor(site, 1)
    ingest(site, 1)


def test_editing_every_dataset_is_not_enough(site):
    policies = site.gms.policies
    policies.privileges -= {"EDIT_ENTITY"}
    policies.grants = {Grant("EDIT_ENTITY", "TYPE", "EQUALS", kind) for kind in ("dataset", "tag", "dataJob")}
    output = doctor(site, 1)
    assert "Edit Entity on our records" in output and "Edit Entity on join queries" in output
    ingest(site, 1)


@pytest.mark.parametrize("enforced", [True, False])
def test_a_server_without_authentication_needs_no_policy(site, enforced):
    site.gms.policies.privileges, site.gms.policies.enforced = set(), enforced
    doctor(site, int(enforced))
    ingest(site, int(enforced))
