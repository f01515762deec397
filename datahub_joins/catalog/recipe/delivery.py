"""How a plan's writes enter a recipe's transformers, and what becomes of them on the other side."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from datahub.configuration.common import DynamicTypedConfig
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import EndOfStream, PipelineContext, RecordEnvelope
from datahub.ingestion.api.transform import Transformer
from datahub.ingestion.api.workunit import MetadataWorkUnit

from datahub_joins.catalog.publish.reconcile import Plan
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Proposal, Write, entity_type, typed
from datahub_joins.errors import JoinsError

SERVER_SINKS = ("datahub-rest", "datahub-kafka")
_CONTEXT_ATTRIBUTE = "lake_joins_delivery"
_AMENDED_ASPECTS = ("datasetProperties", "schemaMetadata")
"""Those of a page's aspects that DataHub's transformers add to. One that sees none may write its own instead."""


class Delivery(Transformer):
    """The last stage of the stream, which the source puts after the recipe's transformers.

    It holds every write until the stream ends, so that a run that fails on the way writes nothing. A server then
    gets them directly: its sinks leave writes in a queue, where they can fail unseen or undo a later rejection.
    """

    def __init__(self, ctx: PipelineContext, catalog: Catalog, report: LakeJoinsReport) -> None:
        self._ctx, self._catalog, self._report = ctx, catalog, report
        self._planned: dict[tuple[str, str], Write] = {}
        self._held: list[RecordEnvelope] = []
        self._stopped = self._is_waiting = False
        self.sink, self._has_other_transformers = "", False
        if recipe := ctx.pipeline_config:
            self.sink = recipe.sink.type if recipe.sink else SERVER_SINKS[0]
            # A pipeline makes its source first, and then a transformer for each entry of this list.
            last = DynamicTypedConfig(type=f"{__name__}.{type(self).__name__}")
            listed = [each for each in recipe.transformers or () if each != last]
            recipe.transformers = [*listed, last]
            self._has_other_transformers = any(each.type != "polyjoin-embeddings" for each in listed)
            setattr(ctx, _CONTEXT_ATTRIBUTE, self)

    @classmethod
    def create(cls, config_dict: dict, ctx: PipelineContext) -> "Delivery":
        return getattr(ctx, _CONTEXT_ATTRIBUTE)

    @property
    def _stores(self) -> bool:
        return self.sink in SERVER_SINKS and not self._ctx.dry_run_mode

    def stop(self, cause: object) -> None:
        self._stopped = True
        self._report.failure(
            title="The run stopped", message="Run it again once this is mended.", context=str(cause)
        )

    def workunits(self, plan: Plan, unchanged: Sequence[Write] = ()) -> Iterator[MetadataWorkUnit]:
        """The stream. The `unchanged` writes go through it too, and are kept only if a transformer changes them.

        DataHub's transformers act only on the slower, typed proposals, so only the entities that show our joins get
        those. A table of another source, a record or a retracted page passes them untouched.
        """
        if self._stores and self._ctx.preview_mode:
            raise JoinsError("A part of a run cannot be published. Add --dry-run to --preview.")
        self._is_waiting = bool(self.sink)
        self._planned = {(write.urn, write.aspect): write for write in plan.writes}
        shown = plan.drawn & {write.urn for write in plan.writes} if self._has_other_transformers else set()
        for write in (*unchanged, *plan.writes, *self._rest_of_pages(shown)):
            if self._stopped:
                return
            self._report.events_produced += 1
            proposal = Proposal(write, self._ctx.run_id)
            if write.urn in shown and write.change == "UPSERT":
                yield typed(proposal).as_workunit(is_primary_source=False)
            else:
                id_ = MetadataWorkUnit.generate_workunit_id(proposal)
                yield MetadataWorkUnit(id_, mcp_raw=proposal, is_primary_source=False)

    def _rest_of_pages(self, urns: Iterable[str]) -> list[Write]:
        there = self._catalog.read((urn for urn in urns if entity_type(urn) == "dataset"), _AMENDED_ASPECTS)
        return [
            Write(urn, name, value)
            for urn, aspects in there.items()
            for name, value in aspects.items()
            if (urn, name) not in self._planned
        ]

    def transform(self, record_envelopes: Iterable[RecordEnvelope]) -> Iterator[RecordEnvelope]:
        try:
            arrived = list(record_envelopes)  # This runs the transformers before it.
        except Exception as error:  # The pipeline would only log it, lose the record and report success.
            cause = error if isinstance(error, JoinsError) else f"{type(error).__name__}: {error}"
            self.stop(f"A transformer failed, so nothing was written. {cause}")
            return
        self._held += [each for each in arrived if not isinstance(each.record, EndOfStream)]
        if not self._stopped and any(isinstance(each.record, EndOfStream) for each in arrived):
            self._is_waiting = False
            try:
                yield from self._deliver(self._held)
            except (JoinsError, OSError) as error:
                self.stop(error)

    def close(self) -> None:
        if self._is_waiting and not self._stopped:
            self.stop("The end of the stream did not pass the transformers, so nothing was written.")

    def _deliver(self, envelopes: list[RecordEnvelope]) -> Iterator[RecordEnvelope]:
        writes = [self._write_of(envelope.record) for envelope in envelopes]
        needless = self._stored_already(filter(None, writes))
        needed = [
            (each, write) for each, write in zip(envelopes, writes, strict=True) if write not in needless
        ]
        self._report.writes = len(needed)
        if not self._stores:
            yield from (self._for_sink(envelope) for envelope, _ in needed)
        elif all(writes):
            self._catalog.apply([write for _, write in needed if write], self._ctx.run_id)
        else:
            raise JoinsError(
                "A transformer made a record that is not a proposal to upsert, create or patch an aspect, "
                "so nothing was written."
            )

    def _write_of(self, record: Any) -> Write | None:
        """The plan's own write if the record still says the same, since a proposal cannot say "delete"."""
        raw: Any = record.make_mcp() if isinstance(record, MetadataChangeProposalWrapper) else record
        if getattr(raw, "changeType", None) not in ("UPSERT", "CREATE", "PATCH") or not raw.aspect:
            return None
        planned = self._planned.get((raw.entityUrn, raw.aspectName))
        if planned and planned.content == raw.aspect.value:
            return planned
        version = (raw.headers or {}).get("If-Version-Match")
        return Write(raw.entityUrn, raw.aspectName, json.loads(raw.aspect.value), raw.changeType, version)

    def _stored_already(self, writes: Iterable[Write]) -> set[Write]:
        """The plan holds only what the catalog lacks, so only what the transformers made is looked up."""
        made = [w for w in writes if w.change == "UPSERT" and w is not self._planned.get((w.urn, w.aspect))]
        return set(made).difference(self._catalog.lacking(made))

    def _for_sink(self, envelope: RecordEnvelope) -> RecordEnvelope:
        record = envelope.record
        if self.sink == "datahub-lite" and isinstance(record, Proposal) and record.changeType != "PATCH":
            return RecordEnvelope(typed(record), envelope.metadata)  # It passes over any other form.
        return envelope
