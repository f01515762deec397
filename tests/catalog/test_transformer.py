import errno
import json
import random
import sys
from contextlib import ExitStack
from pathlib import Path

import duckdb
import httpx
import msgspec
import numpy as np
import pytest
from datahub.ingestion.run.pipeline import Pipeline, PipelineInitError

from datahub_joins import JoinFinder
from datahub_joins.catalog.state.catalog_records import to_aspect
from datahub_joins.catalog.state.sealing import Sealer
from datahub_joins.discover.index.key_vectors import TableVectors
from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.models.loading import Models, matcher_file
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.train.calibration import calibrated
from tests.catalog.shop import SECRET, SHOP_JOINS, messages, run_pipeline, write_children, write_csv
from tests.catalog.strict import Status
from tests.encoder.tiny import tiny_backbone
from tests.lake.conftest import s3  # noqa: F401
from tests.sidecar.servers import scripted, sidecar

FUZZY = "surveys>towns"


@pytest.fixture(scope="module")
def sidecars(tmp_path_factory):
    """Two sidecars with different models."""
    folder = tmp_path_factory.mktemp("backbones")
    with ExitStack() as stack:
        yield [stack.enter_context(sidecar(tiny_backbone(folder / str(seed), seed))) for seed in (0, 1)]


def embeddings(endpoint, retries=1):
    return [{"type": "polyjoin-embeddings", "config": {"endpoint": endpoint, "retries": retries}}]


def town_names():
    rng = random.Random(3)

    def word():
        return "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4)).title()

    return [f"{word()} {word()}" for _ in range(60)]


def write_surveys(folder, rows=120):
    """Nearly all of the towns have gained a word, so it is a habit of the list."""
    names = [f"{name} Town" if n % 20 else name for n, name in enumerate(town_names())]
    write_csv(folder / "surveys.csv", ["town", "score"], [(names[n % 60], f"{n}.5") for n in range(rows)])


@pytest.fixture
def towns(site):
    write_csv(site.lake / "towns.csv", ["town", "height"], [(name, "1.25") for name in town_names()])
    write_surveys(site.lake)
    site.catalog_tables()
    return site


def vectors(site, name):
    (packed,) = Sealer(SECRET).open(site.tables()[name]).cached["key-vectors"].values()
    return msgspec.msgpack.decode(packed, type=TableVectors)


def test_one_run_ends_with_vectors_in_the_records_and_fuzzy_joins_published(towns, sidecars):
    run = {"transformers": embeddings(sidecars[0]), "crosswalks": str(towns.folder / "crosswalks")}
    towns.ingest(**run)
    join = towns.joins()[FUZZY]
    assert set(towns.joins()) == SHOP_JOINS | {FUZZY}
    assert towns.entries("surveys")[0].startswith("fuzzily matches") and join.match_rate > 0.9
    embedded = vectors(towns, "towns")
    assert embedded.keys == (("town",),)
    assert embedded.vectors[:16] not in towns.tables()["towns"].sealed
    sent = str(towns.gms.writes).lower()
    assert not any(name.lower() in sent for name in town_names())

    assert (towns.ingest(**run).tables_profiled, towns.gms.writes) == (0, [])
    write_csv(towns.lake / "products.csv", ["sku"], [["SKU0000X"]])
    towns.ingest(**run)
    assert towns.joins()[FUZZY] == join
    assert len(duckdb.sql(join.sql).fetchall()) == join.evidence.joined_rows
    write_surveys(towns.lake, rows=130)
    assert towns.ingest(**run).tables_profiled == 1
    assert towns.joins()[FUZZY].evidence.left_rows == 130


def test_an_accepted_fuzzy_join_stays_fuzzy_in_a_run_from_an_empty_store(towns, sidecars):
    run = {"transformers": embeddings(sidecars[0]), "crosswalks": str(towns.folder / "crosswalks")}
    towns.ingest(**run)
    first = towns.joins()[FUZZY]
    towns.command("review", "accept", first.id)
    write_csv(towns.lake / "surveys.csv", ["town", "score"], [(name, "1.5") for name in town_names() * 2])
    towns.ingest(**run)
    join = towns.joins()[FUZZY]
    assert (join.origin, join.sql, join.match_rate) == ("accepted", first.sql, 1)
    assert len(duckdb.sql(join.sql).fetchall()) == 120


def test_a_new_encoder_brings_a_re_embedding_even_from_an_empty_store(towns, sidecars):
    towns.ingest(transformers=embeddings(sidecars[0]))
    old, encoder = vectors(towns, "towns"), towns.tables()["towns"].encoder
    assert towns.ingest(transformers=embeddings(sidecars[1])).tables_with_vectors == 6
    assert vectors(towns, "towns").vectors != old.vectors
    (new,) = {record.encoder for record in towns.tables().values()}
    assert new != encoder


@pytest.mark.parametrize("dies_at", ["/info", "/embed"])
@pytest.mark.parametrize("discover", [True, False])
def test_a_dead_sidecar_fails_the_run_and_nothing_is_written(towns, sidecars, dies_at, discover):
    """Without discovery it dies in the middle of the stream, where the pipeline would only log the error."""
    towns.ingest(transformers=embeddings(sidecars[0]))
    write_surveys(towns.lake, rows=130)
    info = httpx.get(f"{sidecars[0]}/info").json()
    with scripted(lambda path, _: (200, info) if path == "/info" != dies_at else (503, {})) as dead:
        transformers = embeddings(dead, retries=0)
        report = towns.ingest(transformers=transformers, discover=discover, fails=True)
    assert dead in messages(report.failures) and towns.gms.writes == []
    assert report.tables_profiled == (dies_at == "/embed")
    towns.ingest(transformers=embeddings(sidecars[0]))
    assert towns.joins()[FUZZY].evidence.left_rows == 130


def test_a_new_crosswalk_location_reaches_the_sql_but_not_in_a_dry_run(towns, sidecars):
    towns.ingest(transformers=embeddings(sidecars[0]))
    shared = towns.folder / "shared"
    recipe = {
        "pipeline_name": "shop",
        "source": towns.source(crosswalks=str(shared)),
        "transformers": embeddings(sidecars[0]),
        "sink": towns.sink,
    }
    (towns.folder / "recipe.yml").write_text(json.dumps(recipe))
    assert "1 updated" in towns.command("ingest", "recipe.yml", "--dry-run")
    assert not shared.exists()
    towns.command("ingest", "recipe.yml")
    join = towns.joins()[FUZZY]
    assert str(shared) in join.sql and len(duckdb.sql(join.sql).fetchall()) == join.evidence.joined_rows


@pytest.mark.parametrize("arguments", [[], ["--publisher", "shop"]])
def test_retract_deletes_published_crosswalks_and_no_other_file(towns, sidecars, arguments):
    shared = towns.folder / "shared"
    towns.ingest(transformers=embeddings(sidecars[0]), crosswalks=str(shared))
    (ours,) = shared.iterdir()
    others = {shared / "notes.parquet", shared / f"crosswalk-{'0' * 12}-{'1' * 12}-{'2' * 20}.parquet"}
    for other in others:
        other.touch()
    forged = msgspec.structs.replace(towns.joins()["orders>stores"], crosswalk=str(shared / "notes.parquet"))
    towns.gms.put(forged.urn, "platformResourceInfo", to_aspect(forged))
    assert f"Crosswalks to delete in {shared}" in towns.command("retract", "--dry-run", *arguments)
    towns.gms.policies.privileges.remove("DELETE_ENTITY")
    towns.command("retract", *arguments, status=1)
    assert ours.exists()
    towns.gms.policies.privileges.add("DELETE_ENTITY")
    assert "were not deleted" in towns.command("retract", *arguments)
    assert set(shared.iterdir()) == others


def test_a_retract_that_fails_late_leaves_no_crosswalk_without_its_record(towns, sidecars, monkeypatch):
    shared = towns.folder / "shared"
    towns.ingest(transformers=embeddings(sidecars[0]), crosswalks=str(shared))
    last, delete = towns.tables()["towns"].urn, towns.gms.delete

    def refuse_the_last(urn):
        if urn == last:
            raise Status(400, "Not now.")
        return delete(urn)

    monkeypatch.setattr(towns.gms, "delete", refuse_the_last)
    towns.command("retract", status=1)
    assert (towns.joins(), list(shared.iterdir())) == ({}, [])


def test_adding_the_transformer_gives_vectors_to_records_that_have_not_changed(published, sidecars):
    assert {record.encoder for record in published.tables().values()} == {""}
    assert published.ingest(transformers=embeddings(sidecars[0])).tables_with_vectors == 4
    assert all(record.encoder and vectors(published, name) for name, record in published.tables().items())
    published.ingest()
    assert published.gms.writes == []


def test_without_the_encoder_extra_exact_joins_are_published_and_fuzzy_ones_stay(
    towns, sidecars, monkeypatch
):
    towns.ingest(transformers=embeddings(sidecars[0]))
    join = towns.joins()[FUZZY]
    write_children(towns.lake, 1)
    towns.catalog_tables()
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "No embeddings in this run" in messages(towns.ingest(transformers=embeddings([])).warnings)
    assert towns.joins()[FUZZY] == join and "log0>customers" in towns.joins()


@pytest.mark.parametrize("embeds", [True, False])
def test_a_column_that_is_denied_loses_its_vector(towns, sidecars, embeds):
    store, transformers = towns.folder / "kept", embeddings(sidecars[0])
    towns.ingest(transformers=transformers, store=store)
    towns.ingest(transformers=transformers * embeds, store=store, column_pattern={"deny": [r"towns\.town"]})
    if embeds:
        assert vectors(towns, "towns").vectors == b""
    else:
        assert "key-vectors" not in Sealer(SECRET).open(towns.tables()["towns"]).cached
    assert vectors(towns, "surveys").keys == (("town",),)


def test_the_recipe_for_a_sidecar_runs_as_it_is(towns, sidecars, s3, monkeypatch):  # noqa: F811
    for name in ("towns", "surveys"):
        duckdb.read_csv(towns.lake / f"{name}.csv").write_parquet(f"{name}.parquet")
        urn = f"urn:li:dataset:(urn:li:dataPlatform:s3,lake/{name},PROD)"
        towns.gms.put(urn, "datasetProperties", {"name": name})
    s3.bucket(
        "lake", {f"{file.stem}/0.parquet": file.read_bytes() for file in towns.folder.glob("*.parquet")}
    )
    s3.bucket("lake-joins")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    monkeypatch.setenv("DATAHUB_JOINS_SIDECAR_URL", sidecars[0])
    recipe = Path(__file__).parents[2] / "recipes/sidecar.yml"
    assert "1 added" in towns.command("ingest", recipe)
    assert towns.joins()[FUZZY].crosswalk.startswith("s3://lake-joins/crosswalks/")
    assert vectors(towns, "towns").keys == (("town",),)
    assert "Writes: 0." in towns.command("ingest", recipe)


def test_a_scan_and_a_recipe_take_the_matcher_of_their_encoder(towns, sidecars):
    models, store = str(towns.folder / "models"), towns.folder / "kept"
    finder = JoinFinder(towns.folder / "scanned", endpoints=[sidecars[0]], models=models)

    def fuzzy_joins():
        towns.ingest(transformers=embeddings(sidecars[0]), models=models, store=store)
        return FUZZY in towns.joins(), any(join.crosswalk for join in finder.scan(towns.lake))

    never = calibrated(Models.load().meaning, np.full(100, 0.99), np.zeros(100, bool))
    for url, found in ((sidecars[1], True), (sidecars[0], False)):
        with connect([url]) as encoder:
            ModelShelf(models).install(matcher_file(encoder.version), never.content())
        assert fuzzy_joins() == (found, found)


def test_the_transformer_is_listed_once(site):
    with pytest.raises(PipelineInitError, match="List polyjoin-embeddings once"):
        run_pipeline(site.source(), site.sink, transformers=embeddings([]) * 2)


def test_retract_leaves_a_stores_own_crosswalks(towns, sidecars):
    towns.ingest(transformers=embeddings(sidecars[0]))
    join = towns.joins()[FUZZY]
    towns.command("retract")
    assert len(duckdb.sql(join.sql).fetchall()) == join.evidence.joined_rows


def test_a_fuzzy_join_stays_when_its_table_can_only_be_sampled(towns, sidecars):
    towns.ingest(transformers=embeddings(sidecars[0]))
    join = towns.joins()[FUZZY]
    write_surveys(towns.lake, rows=5000)
    towns.ingest(transformers=embeddings(sidecars[0]), max_table_bytes="50KB")
    assert towns.joins()[FUZZY] == join


def test_backfill_finds_a_fuzzy_join_across_recipes(towns, sidecars):
    for name in ("towns", "surveys"):
        towns.ingest(name=name, table_pattern={"allow": [name]}, transformers=embeddings(sidecars[0]))
    assert "Give the recipes and backfill one encoder" in towns.backfill("--endpoint", sidecars[1])
    shared = "--crosswalks", towns.folder / "crosswalks"
    towns.backfill("--endpoint", sidecars[0], *shared)
    assert towns.joins()[FUZZY].matching == "fuzzy"
    for arguments in (["--endpoint", sidecars[0]], ["--no-semantic"], ["--no-measure"]):
        towns.backfill(*arguments, *shared)
        assert towns.gms.writes == []


def test_the_transformer_needs_our_source(site):
    source = {"type": "s3", "config": {"path_specs": [{"include": f"{site.lake}/*.csv"}]}}
    with pytest.raises(PipelineInitError, match="only in a recipe whose source is lake-joins"):
        run_pipeline(source, site.sink, transformers=embeddings([]))


def test_backfill_tries_a_table_again_that_it_once_could_not_read(towns, sidecars, monkeypatch):
    for name in ("towns", "surveys"):
        towns.ingest(name=name, table_pattern={"allow": [name]}, transformers=embeddings(sidecars[0]))

    def failing(path, mode):
        if path.endswith("towns.csv"):
            raise OSError(errno.EIO, "Input/output error")
        return open(path, mode)

    for opener, joins in ((failing, 0), (open, 1)):
        monkeypatch.setattr("datahub_joins.storage.files.open", opener, raising=False)
        towns.command("backfill", "--store", "kept", "--endpoint", sidecars[0])
        assert sum(join.matching == "fuzzy" for join in towns.joins().values()) == joins


def test_a_dry_run_does_not_keep_the_next_run_from_deleting_a_crosswalk(towns, sidecars):
    folder, transformers = towns.folder / "crosswalks", embeddings(sidecars[0])
    config = {"store": towns.folder / "kept", "crosswalks": str(folder)}
    towns.ingest(transformers=transformers, **config)
    assert list(folder.glob("*.parquet"))
    config["column_pattern"] = {"deny": [r"surveys\.town"]}
    recipe = {"source": towns.source(**config), "sink": towns.sink, "transformers": transformers}
    Pipeline.create(recipe | {"pipeline_name": "shop"}, dry_run=True, report_to=None, no_progress=True).run()
    towns.ingest(transformers=transformers, **config)
    assert not list(folder.glob("*.parquet"))
