"""Passing our writes through the other transformers of a recipe, such as DataHub's for owners and tags."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import EndOfStream, PipelineContext, RecordEnvelope
from datahub.ingestion.transformer.transform_registry import transform_registry

from datahub_joins.catalog.server.writes import Proposal, Write, typed
from datahub_joins.errors import JoinsError


def stock_transformers(ctx: PipelineContext) -> list[tuple[str, dict]]:
    """The type and settings of each of the recipe's transformers but ours."""
    listed = ctx.pipeline_config.transformers or () if ctx.pipeline_config else ()
    return [(t.type, t.model_dump().get("config") or {}) for t in listed if t.type != "polyjoin-embeddings"]


def transformed(ctx: PipelineContext, writes: Sequence[Write], entities: Container[str]) -> list[Write]:
    """The writes, with those of these entities replaced by what the transformers make of them.

    The pipeline would hand the result to the sink, which queues it. So we run copies of the transformers.
    """
    transformers = stock_transformers(ctx)
    if not transformers:
        return list(writes)
    offered = [write for write in writes if write.urn in entities and write.change == "UPSERT"]
    records = [*(typed(Proposal(write, ctx.run_id)) for write in offered), EndOfStream()]
    envelopes = [RecordEnvelope(record, {"workunit_id": "lake-joins"}) for record in records]
    for type_, config in transformers:
        try:
            envelopes = list(transform_registry.get(type_).create(config, ctx).transform(envelopes))
        except Exception as error:  # A transformer may raise anything.
            raise JoinsError(f"The transformer {type_} failed, so nothing was written: {error}") from error
    made = defaultdict(list)
    for write in _writes(envelopes):
        made[write.urn].append(write)
    replaced, result = set(map(id, offered)), []
    for write in writes:
        result += made.pop(write.urn, []) if id(write) in replaced else [write]
    # Some add entities of their own, such as a tag.
    return result + [write for group in made.values() for write in group]


def _writes(envelopes: Iterable[RecordEnvelope]) -> Iterable[Write]:
    for record in (envelope.record for envelope in envelopes):
        if not isinstance(record, EndOfStream):
            raw: Any = record.make_mcp() if isinstance(record, MetadataChangeProposalWrapper) else record
            yield Write(raw.entityUrn, raw.aspectName, json.loads(raw.aspect.value), raw.changeType)
