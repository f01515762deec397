import sys

import pytest
import yaml

from datahub_joins.catalog.publish.definitions import JOINS_PROPERTY
from datahub_joins.models.loading import Model
from tests.catalog.gms import TOKEN
from tests.catalog.policies import Grant
from tests.catalog.shop import write_children


def run_recipe(command, site, status, sink=None, transformers=(), **config):
    recipe = {
        "pipeline_name": "shop",
        "source": site.source(**config),
        "transformers": list(transformers),
        "sink": sink or {"type": "datahub-rest", "config": {"server": site.gms.url, "token": TOKEN}},
    }
    (site.folder / "recipe.yml").write_text(yaml.safe_dump(recipe))
    return site.command(command, "recipe.yml", status=status)


def doctor(site, status, **config):
    output = run_recipe("doctor", site, status, **config)
    assert site.gms.writes == []
    return output


def ingest(site, status, **config):
    return run_recipe("ingest", site, status, **config)


def assert_both_fail(site, message, **config):
    assert message in doctor(site, 1, **config)
    ingest(site, 1, **config)


def test_doctor_counts_what_a_run_would_do(site):
    output = doctor(site, 0)
    assert "4 of 4 tables are in the catalog" in output and "4 new or changed tables of 4" in output
    site.ingest()
    (site.lake / "products.csv").unlink()
    output = doctor(site, 0)
    assert "0 new or changed tables of 3" in output and "1 retracted with 1 tables that are gone" in output


def test_doctor_finds_urns_that_do_not_match(site):
    output = doctor(site, 1, env="DEV")
    assert "0 of 4 tables" in output and f"The catalog has {site.urn('customers')}" in output


def test_a_damaged_model_and_one_with_unknown_features(site, tmp_path):
    ranker = Model.load("ranker")
    (tmp_path / "ranker.txt").write_bytes(ranker.content()[:-500])
    assert_both_fail(site, "ranker.txt is damaged", models=str(tmp_path))
    newer = Model("ranker", ranker.trees.replace(f"={ranker.features[0]} ", "=unheard_of ", 1))
    (tmp_path / "ranker.txt").write_bytes(newer.content())
    assert_both_fail(site, "ranker.txt is damaged, or from a newer release", models=str(tmp_path))
    (tmp_path / "ranker.txt").write_bytes(Model("ranker", f"{ranker.trees}\n").content())
    assert f"Retrained ones in {tmp_path}: ranker." in doctor(site, 0, models=str(tmp_path))


@pytest.mark.parametrize("setting", ["store", "models"])
def test_a_folder_that_cannot_be_used(site, setting):
    assert_both_fail(site, "orders.csv", **{setting: str(site.lake / "orders.csv" / "folder")})


def test_the_crosswalks_folder_is_tried_and_left_as_it_was(site, tmp_path):
    embeddings = [{"type": "polyjoin-embeddings", "config": {"endpoint": site.gms.url, "retries": 0}}]
    output = doctor(site, 1, transformers=embeddings, crosswalks=str(site.lake / "orders.csv" / "folder"))
    assert "problem Crosswalks" in output and "problem Encoder" in output
    assert "ok      Crosswalks" in doctor(site, 1, transformers=embeddings, crosswalks=str(tmp_path))
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra(site, monkeypatch):
    import fastavro

    with (site.lake / "events.avro").open("wb") as file:
        schema = {"type": "record", "name": "event", "fields": [{"name": "id", "type": "long"}]}
        fastavro.writer(file, schema, [{"id": 1}])
    config = {"path_specs": [{"include": f"{site.lake}/*.avro"}], "create_missing_tables": True}
    assert "skipped:" not in doctor(site, 0, **config)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    monkeypatch.delitem(sys.modules, "datahub_joins.lake.formats.avro")
    monkeypatch.delattr("datahub_joins.lake.formats.avro", raising=False)
    assert "events would be skipped: Reading Avro needs the 'avro' extra" in doctor(site, 1, **config)


def test_a_cluster_without_its_extra(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert_both_fail(site, "needs the 'dask' extra", dask_scheduler="tcp://127.0.0.1:1")


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        ({"type": "flie"}, "no sink of type 'flie'"),
        ({"type": "file", "config": {"name": "out.json"}}, "filename: Field required"),
        ({"type": "file", "config": {"filename": "lake"}}, "cannot write the file lake"),
        ({"type": "file", "config": {"filename": "lake/orders.csv/out.json"}}, "cannot write the file"),
    ],
)
def test_a_bad_sink(site, sink, message):
    assert_both_fail(site, message, sink=sink)


def test_a_file_sink_is_left_alone(site):
    sink = {"type": "file", "config": {"filename": "new/out.json"}}
    doctor(site, 0, sink=sink)
    assert not (site.folder / "new").exists()
    ingest(site, 0, sink=sink)
    written = (site.folder / "new/out.json").read_bytes()
    doctor(site, 0, sink=sink)
    assert (site.folder / "new/out.json").read_bytes() == written


def test_another_secret_and_a_soft_deleted_property(published):
    assert_both_fail(published, "is not the secret", secret="another secret, which is long enough")
    published.gms.put(JOINS_PROPERTY, "status", {"removed": True})
    assert_both_fail(published, "is soft-deleted")


def test_a_mass_retraction(site):
    write_children(site.lake, 6)
    site.catalog_tables()
    site.ingest()
    (site.lake / "customers.csv").unlink()
    assert_both_fail(site, "would retract 7 of 9 published joins")
    doctor(site, 0, allow_mass_retraction=True)


@pytest.mark.parametrize(("version", "warns"), [("v1.4.0", True), ("v1.5.0", False)])
def test_an_old_servers_search_filter(site, version, warns, monkeypatch):
    answer = site.gms.answer

    def with_version(method, target, *rest):
        reply = answer(method, target, *rest)
        if target == "/config":
            reply["versions"]["acryldata/datahub"]["version"] = version
        return reply

    monkeypatch.setattr(site.gms, "answer", with_version)
    assert ("search filter" in doctor(site, 0)) == warns


def test_a_move_of_most_joins_to_other_urns(site):
    write_children(site.lake, 3)
    site.catalog_tables()
    site.ingest()
    assert_both_fail(site, "would retract 6 of 6 published joins", env="DEV", create_missing_tables=True)


def test_a_created_table_that_the_token_cannot_delete(site):
    write_children(site.lake, 1)
    site.ingest(create_missing_tables=True)
    (site.lake / "log0.csv").unlink()
    site.gms.policies.privileges.remove("DELETE_ENTITY")
    ours = "urn:li:platformResource:", "urn:li:assertion:datahub-joins-"
    site.gms.policies.grants = {Grant("DELETE_ENTITY", "URN", "STARTS_WITH", start) for start in ours}
    assert "lacks: Delete on the tables that create_missing_tables makes" in doctor(site, 1)
    site.ingest(fails=True)
