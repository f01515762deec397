"""The `lake-joins` source."""

import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.decorators import (
    SupportStatus,
    capability,
    config_class,
    platform_name,
    support_status,
)
from datahub.ingestion.api.source import (
    CapabilityReport,
    SourceCapability,
    TestableSource,
    TestConnectionReport,
)
from datahub.ingestion.api.workunit import MetadataWorkUnit

from datahub_joins.catalog.publish.definitions import PLATFORM
from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.delivery import SERVER_SINKS, Delivery
from datahub_joins.catalog.recipe.recipe_run import RecipeRun
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.recipe.urns import default_publisher, survey
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.state.sealing import check_secret
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError, MissingExtra
from datahub_joins.progress import Progress, silent
from datahub_joins.storage.downloads import keeping_downloads
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace

if TYPE_CHECKING:
    from datahub_joins.catalog.recipe.record_vectors import RecordVectors

CONTEXT_ATTRIBUTE = "lake_joins_source"
"""Where the transformer finds the source: the context is all that a pipeline gives both."""


@platform_name("Lake joins", id="lake-joins")
@config_class(LakeJoinsConfig)
@support_status(SupportStatus.BETA)
@capability(SourceCapability.PLATFORM_INSTANCE, "Names the tables as the source that catalogs them does")
@capability(SourceCapability.LINEAGE_COARSE, "Both tables are upstream of each join; see `lineage`")
@capability(SourceCapability.LINEAGE_FINE, "The key columns are upstream of the join's columns")
@capability(
    SourceCapability.DELETION_DETECTION, "Joins that no longer hold are retracted; tables are left alone"
)
@capability(SourceCapability.TEST_CONNECTION, "Lists the lake and the databases")
class LakeJoinsSource(TestableSource):
    """Profiles a lake's tables, finds and measures their joins, and suggests them on the tables' pages."""

    platform = PLATFORM

    def __init__(self, config: LakeJoinsConfig, ctx: PipelineContext) -> None:
        super().__init__(ctx)
        self.config = config
        self.report = LakeJoinsReport(publisher=ctx.pipeline_name or default_publisher(config))
        self.progress: Progress = silent
        self.catalog = Catalog(ctx.graph)
        self.connect_encoder: Callable[[Workspace], AbstractContextManager[Encoder]] | None = None
        """Set by `polyjoin-embeddings`."""
        self.vectors: RecordVectors | None = None
        """For `polyjoin-embeddings`, once the tables are profiled."""
        self._resources = ExitStack()
        self._delivery = Delivery(ctx, self.catalog, self.report)
        if (sink := self._delivery.sink) in SERVER_SINKS and not ctx.graph:
            raise JoinsError(
                f"With the {sink} sink, add `datahub_api` to the recipe: we read before we write."
            )
        if ctx.graph:
            check_secret(config.secret.get_secret_value() if config.secret else None)
        setattr(ctx, CONTEXT_ATTRIBUTE, self)

    @classmethod
    def create(cls, config_dict: dict, ctx: PipelineContext) -> "LakeJoinsSource":
        return cls(LakeJoinsConfig.model_validate(config_dict), ctx)

    def get_report(self) -> LakeJoinsReport:
        return self.report

    def start(self, *, count_rows: bool = True) -> RecipeRun:
        self._resources.enter_context(keeping_downloads())
        store = self._resources.enter_context(Store(self.config.store))
        name, dry_run = self.report.publisher, self.ctx.dry_run_mode
        run = RecipeRun(
            self.config,
            name,
            self.catalog,
            store,
            self.report,
            self.progress,
            dry_run=dry_run,
            count_rows=count_rows,
        )
        self._resources.callback(run.workspace.databases.close)
        return run

    def get_workunits(self) -> Iterable[MetadataWorkUnit]:
        # None of the SDK's processors run: they would write status, browse paths and stale-entity
        # removals for tables that are not ours.
        try:
            run = self.start()
            encoder = self._encoder(run.workspace)
            run.profile()
            plan = run.plan(encoder, encoder_failed=bool(self.connect_encoder and not encoder))
            if encoder:
                from datahub_joins.catalog.recipe.record_vectors import RecordVectors

                self.vectors = RecordVectors(run, encoder, self.report)
            yield from self._delivery.workunits(plan, self.vectors.overlooked(plan) if self.vectors else ())
        except (JoinsError, OSError) as error:
            self._delivery.stop(error)

    def _encoder(self, workspace: Workspace) -> Encoder | None:
        if not self.connect_encoder:
            return None
        try:
            encoder = self._resources.enter_context(self.connect_encoder(workspace))
        except MissingExtra as error:
            self.report.warning(
                title="No embeddings in this run",
                message="Records and exact joins are published, and fuzzy joins stay as they were.",
                context=str(error),
            )
            return None
        # Asking for the version stops the run at a dead sidecar, before it reads any table.
        logging.getLogger("datahub_joins").info("The encoder is %s.", encoder.version)
        return encoder

    def close(self) -> None:
        self._delivery.close()
        self._resources.close()
        super().close()

    @staticmethod
    def test_connection(config_dict: dict) -> TestConnectionReport:
        try:
            config = LakeJoinsConfig.model_validate(config_dict)
            found = survey(config, config.access(), count_rows=False)
            faults = [f"{each.database.address}: {each.fault}." for each in found.databases if each.fault]
            if not (faults or found.tables):
                faults = [f"No readable table was found in {', '.join(found.empty_roots) or 'the recipe'}."]
            failure = " ".join(faults) or None
        except (JoinsError, OSError, ValueError) as error:
            failure = str(error)
        return TestConnectionReport(
            basic_connectivity=CapabilityReport(capable=not failure, failure_reason=failure)
        )
