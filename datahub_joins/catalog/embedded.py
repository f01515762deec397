"""A sink that needs no server: DataHub Lite, and a metadata file for the patches that Lite cannot hold."""

from pathlib import Path

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.api.common import RecordEnvelope
from datahub.ingestion.api.sink import Sink, SinkReport, WriteCallback
from datahub.ingestion.sink.file import FileSink, FileSinkConfig
from datahub.lite.lite_util import get_datahub_lite

from datahub_joins.catalog.recipe.config import EmbeddedCatalogConfig
from datahub_joins.catalog.server.writes import typed


class EmbeddedCatalog(Sink[EmbeddedCatalogConfig, SinkReport]):
    """A run without a server emits everything, so it replaces the last run's catalog, unless it fails."""

    def __post_init__(self) -> None:
        self._folder = Path(self.config.folder).expanduser()
        self._envelopes: list[tuple[RecordEnvelope, WriteCallback]] = []

    def write_record_async(self, record_envelope: RecordEnvelope, write_callback: WriteCallback) -> None:
        self._envelopes.append((record_envelope, write_callback))
        self.report.report_record_written(record_envelope)

    def flush(self) -> None:
        if not self._envelopes:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / "catalog.db.draft"
        draft.unlink(missing_ok=True)
        # Lite commits each aspect. The draft is whole or thrown away, so it need not wait for the disk.
        options = {"synchronous": "OFF", "journal_mode": "MEMORY"}
        lite = get_datahub_lite({"type": "sqlite", "config": {"file": str(draft), "options": options}})
        file = FileSink(self.ctx, FileSinkConfig(filename=str(self._folder / "metadata.json")))
        for envelope, callback in self._envelopes:
            file.write_record_async(envelope, callback)
            record = envelope.record
            if record.changeType != "PATCH":
                lite.write(record if isinstance(record, MetadataChangeProposalWrapper) else typed(record))
        lite.close()
        file.close()
        draft.replace(self._folder / "catalog.db")
        self._envelopes.clear()
