"""The `polyjoin-embeddings` transformer."""

import json
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from datahub.ingestion.api.common import PipelineContext, RecordEnvelope
from datahub.ingestion.api.transform import Transformer

from datahub_joins.catalog.recipe.config import EmbeddingsConfig
from datahub_joins.catalog.server.writes import Proposal
from datahub_joins.catalog.source import CONTEXT_ATTRIBUTE, LakeJoinsSource
from datahub_joins.catalog.state.catalog_records import TableRecord, from_aspect, record_kind, to_aspect
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.errors import JoinsError
from datahub_joins.workspace import Workspace

_RECORDS_A_BATCH = 256


class PolyJoinEmbeddings(Transformer):
    """Adds its keys' vectors to each table record that passes, and leaves everything else as it is.

    It also lends its encoder to the source, which finds fuzzy joins with it.
    """

    def __init__(self, config: EmbeddingsConfig, source: LakeJoinsSource) -> None:
        self._config, self._source = config, source
        self._batch: list[RecordEnvelope] = []
        source.connect_encoder = self.connect

    @classmethod
    def create(cls, config_dict: dict, ctx: PipelineContext) -> "PolyJoinEmbeddings":
        source = getattr(ctx, CONTEXT_ATTRIBUTE, None)
        if source is None:
            raise JoinsError("polyjoin-embeddings works only in a recipe whose source is lake-joins.")
        if source.connect_encoder:
            raise JoinsError("List polyjoin-embeddings once. Its endpoint takes a list of sidecars.")
        return cls(EmbeddingsConfig.model_validate(config_dict or {}), source)

    def connect(self, workspace: Workspace) -> AbstractContextManager[Encoder]:
        config = self._config
        return connect(
            [config.endpoint] if isinstance(config.endpoint, str) else config.endpoint,
            token=config.token.get_secret_value() if config.token else None,
            models=workspace.model_shelf.location,
            backbone=config.backbone,
            access=workspace.access,
            timeout=config.timeout,
            retries=config.retries,
        )

    def transform(self, record_envelopes: Iterable[RecordEnvelope]) -> Iterator[RecordEnvelope]:
        """Table records wait for a full batch, or for a record of another kind, so that the order is kept."""
        for envelope in record_envelopes:
            if self._source.vectors and _is_table_record(envelope.record):
                self._batch.append(envelope)
                if len(self._batch) == _RECORDS_A_BATCH:
                    yield from self._embedded()
            else:
                yield from self._embedded()
                yield envelope

    def _embedded(self) -> list[RecordEnvelope]:
        batch, self._batch = self._batch, []
        if batch and (vectors := self._source.vectors):
            records = vectors.added_to([_table_record(envelope.record) for envelope in batch])
            for envelope, record in zip(batch, records, strict=True):
                envelope.record.aspect.value = json.dumps(to_aspect(record)).encode()
        return batch


def _is_table_record(record: object) -> bool:
    return (
        isinstance(record, Proposal)
        and record.aspectName == "platformResourceInfo"
        and record_kind(record.entityUrn or "") == "table"
    )


def _table_record(proposal: Any) -> TableRecord:
    record = from_aspect(proposal.entityUrn, json.loads(proposal.aspect.value))
    assert isinstance(record, TableRecord)
    return record
