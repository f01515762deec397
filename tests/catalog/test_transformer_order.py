"""DataHub's own transformers beside ours, in DataHub's own pipeline."""

import json
import time

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import EndOfStream, RecordEnvelope
from datahub.ingestion.api.transform import Transformer
from datahub.metadata.schema_classes import StatusClass

from datahub_joins.catalog.publish.pages import is_ours
from datahub_joins.catalog.state.catalog_records import from_aspect, record_kind
from tests.catalog.gms import TOKEN
from tests.catalog.shop import SHOP_JOINS, messages, run_pipeline
from tests.catalog.test_transformer import FUZZY, embeddings, sidecars, towns, vectors  # noqa: F401

STOCK = [
    {"type": "simple_add_dataset_tags", "config": {"tag_urns": ["urn:li:tag:x"]}},
    {"type": "simple_add_dataset_ownership", "config": {"owner_urns": ["urn:li:corpuser:steward"]}},
    {"type": "simple_add_dataset_domain", "config": {"domains": ["urn:li:domain:sales"]}},
    {"type": "simple_add_dataset_properties", "config": {"properties": {"team": "lake"}}},
]


class Spy(Transformer):
    """Notes what passes, and whether a table's record has vectors. It can also misbehave."""

    def __init__(self, config):
        self.seen, self.encoders, self._fault = [], [], config.get("fault")

    @classmethod
    def create(cls, config_dict, ctx):
        return cls(config_dict or {})

    def transform(self, record_envelopes):
        for envelope in record_envelopes:
            record = envelope.record
            if self._fault == ("at the end" if isinstance(record, EndOfStream) else len(self.seen)):
                raise ValueError("Out of order.")
            if not isinstance(record, EndOfStream):
                self.seen.append((record.entityUrn, record.aspectName))
                if record_kind(record.entityUrn) == "table":
                    self.encoders.append(
                        from_aspect(record.entityUrn, json.loads(record.aspect.value)).encoder
                    )
            elif self._fault == "deletes":
                deletion = MetadataChangeProposalWrapper(
                    entityUrn=self.seen[-1][0], changeType="DELETE", aspect=StatusClass(False)
                )
                yield RecordEnvelope(deletion, envelope.metadata)
            if self._fault != "swallows the end" or not isinstance(record, EndOfStream):
                yield envelope


def spy(**config):
    return {"type": f"{__name__}.Spy", "config": config}


def into_file(site, transformers, **config):
    """What the file holds, by URN and aspect, and the pipeline."""
    file = site.folder / "out.json"
    sink = {"type": "file", "config": {"filename": str(file)}}
    api = {"server": site.gms.url, "token": TOKEN}  # DataHub's transformer for domains needs one.
    pipeline = run_pipeline(site.source(**config), sink, transformers=transformers, datahub_api=api)
    proposals = json.loads(file.read_text())
    return {(each["entityUrn"], each["aspectName"]): each["aspect"] for each in proposals}, pipeline


def into_server(site, transformers, **config):
    pipeline = run_pipeline(site.source(**config), site.sink, transformers=transformers)
    entities = site.gms.entities.items()
    return {(urn, name): value for urn, aspects in entities for name, value in aspects.items()}, pipeline


def orders(ours):
    """Ours in each place, with the others turned round by one each time."""
    for at in range(len(STOCK) + 1):
        others = STOCK[at:] + STOCK[:at]
        yield [*others[:at], ours, *others[at:]]


@pytest.mark.parametrize("into", [into_file, into_server])
def test_the_order_of_transformers_does_not_matter(towns, sidecars, into, monkeypatch):  # noqa: F811
    seconds, date = time.time(), time.gmtime()
    monkeypatch.setattr(time, "time", lambda: seconds)
    monkeypatch.setattr(time, "gmtime", lambda *_: date)
    start, (ours,), catalogs, streams = towns.gms.snapshot(), embeddings(sidecars[0]), [], []
    for order in orders(ours):
        towns.gms.restore(start)
        at = order.index(ours)
        listed = [*order[:at], spy(), ours, spy(), *order[at + 1 :]]
        catalog, pipeline = into(towns, listed, store=towns.folder / "kept", create_missing_tables=True)
        pipeline.raise_from_status()
        before, after = (each for each in pipeline.transformers if isinstance(each, Spy))
        assert before.seen == after.seen
        assert before.encoders == [""] * 6 and len(after.encoders) == 6 and all(after.encoders)
        catalogs.append(catalog)
        streams.append(after.seen[: pipeline.source.get_report().events_produced])
        assert catalog == catalogs[0]
        assert streams[-1] == streams[0]

    pages = {urn for urn, aspect in catalog if aspect == "viewProperties"}
    assert len(pages) == len(SHOP_JOINS | {FUZZY})
    for aspect, text in [("globalTags", "tag:x"), ("ownership", "steward"), ("domains", "domain:sales")]:
        assert {urn for urn, name in catalog if name == aspect and text in str(catalog[urn, name])} == pages
    assert {urn for (urn, _), value in catalog.items() if "'team'" in str(value)} == pages


@pytest.mark.parametrize("semantics", ["OVERWRITE", "PATCH"])
def test_an_unchanged_night_writes_nothing(towns, sidecars, semantics):  # noqa: F811
    stock = [each | {"config": each["config"] | {"semantics": semantics}} for each in STOCK]
    crosswalks = str(towns.folder / "crosswalks")
    towns.ingest(transformers=[*stock, *embeddings(sidecars[0])], crosswalks=crosswalks)
    assert FUZZY in towns.joins() and vectors(towns, "towns").keys
    report = towns.ingest(transformers=[*embeddings(sidecars[0]), *stock], crosswalks=crosswalks)
    assert (towns.gms.writes, report.writes, report.tables_with_vectors) == ([], 0, 6)


def test_a_transformer_that_takes_our_properties_away_is_not_fought_every_night(site):
    replacing = STOCK[3] | {"config": {"properties": {"team": "lake"}, "replace_existing": True}}
    for _ in range(2):
        site.ingest(transformers=[replacing])
    assert site.gms.writes == []
    assert [page["datasetProperties"]["customProperties"] for page in site.pages().values()] == [
        {"team": "lake"}
    ] * 3


def test_a_page_that_is_written_in_part_keeps_its_name(site):
    site.ingest(transformers=STOCK)
    urn, page = next(iter(site.pages().items()))
    described = page["datasetProperties"]
    del page["viewProperties"]
    site.ingest(transformers=STOCK)
    assert [write["aspectName"] for write in site.gms.writes if is_ours(write["entityUrn"])] == [
        "viewProperties"
    ]
    assert site.gms.entities[urn]["datasetProperties"] == described


@pytest.mark.parametrize("fault", [5, "at the end", "swallows the end"])
def test_a_transformer_that_fails_fails_the_run_and_nothing_is_written(site, fault):
    report = site.ingest(transformers=[spy(fault=fault), STOCK[0]], fails=True)
    assert "nothing was written" in messages(report.failures) and site.gms.writes == []
    written, pipeline = into_file(site, [spy(fault=fault)])
    assert pipeline.has_failures() and written == {}


def test_a_transformers_deletion_of_an_aspect_goes_to_a_file_and_deletes_no_entity_on_a_server(site):
    report = site.ingest(transformers=[spy(fault="deletes")], fails=True)
    assert "not a proposal to upsert" in messages(report.failures) and site.gms.writes == []
    into_file(site, [spy(fault="deletes")])[1].raise_from_status()
    assert json.loads((site.folder / "out.json").read_text())[-1]["changeType"] == "DELETE"
