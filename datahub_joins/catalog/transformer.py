"""The `polyjoin-embeddings` transformer."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager

from datahub.ingestion.api.common import EndOfStream, PipelineContext, RecordEnvelope
from datahub.ingestion.api.transform import Transformer

from datahub_joins.catalog.publish.reconcile import Plan
from datahub_joins.catalog.recipe.config import EmbeddingsConfig
from datahub_joins.catalog.recipe.recipe_run import RecipeRun
from datahub_joins.catalog.source import CONTEXT_ATTRIBUTE, LakeJoinsSource
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.encoder.sidecar.client import SidecarError, connect
from datahub_joins.errors import JoinsError, MissingExtra
from datahub_joins.workspace import Workspace


class PolyJoinEmbeddings(Transformer):
    """Adds pooled key vectors to each table's record, and fuzzy joins to the exact ones.

    The stream holds no values, so the samples come from the source's store, and the work waits for its end.
    """

    def __init__(self, config: EmbeddingsConfig, source: LakeJoinsSource) -> None:
        self._config, self._source = config, source
        source.publishes = False

    @classmethod
    def create(cls, config_dict: dict, ctx: PipelineContext) -> "PolyJoinEmbeddings":
        source = getattr(ctx, CONTEXT_ATTRIBUTE, None)
        if source is None:
            raise JoinsError("polyjoin-embeddings works only in a recipe whose source is lake-joins.")
        return cls(EmbeddingsConfig.model_validate(config_dict or {}), source)

    def transform(self, record_envelopes: Iterable[RecordEnvelope]) -> Iterator[RecordEnvelope]:
        for envelope in record_envelopes:
            if isinstance(envelope.record, EndOfStream) and (run := self._source.run):
                self._source.run = None
                try:
                    for proposal in self._source.publish(self._plan(run)):
                        yield RecordEnvelope(
                            proposal, {"workunit_id": f"{proposal.entityUrn}-{proposal.aspectName}"}
                        )
                except (JoinsError, OSError) as error:
                    self._source.fail(error)
            yield envelope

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

    def _plan(self, run: RecipeRun) -> Plan:
        try:
            with self.connect(run.workspace) as encoder:
                run.embed(encoder)
                return run.plan(encoder)
        except (SidecarError, MissingExtra) as error:
            self._source.report.warning(
                title="No embeddings in this run",
                message="Records and exact joins are published, and fuzzy joins stay as they were.",
                context=str(error),
            )
        return run.plan(encoder_failed=True)
