"""Delta Lake, through its log. Where the live files are all there is to it, they are read as Parquet."""

from collections.abc import Iterator, Sequence
from urllib.parse import unquote

import pyarrow as pa

from datahub_joins.errors import MissingExtra, UnreadableTable
from datahub_joins.lake.columnar import ArrowPart
from datahub_joins.lake.formats import partition_values
from datahub_joins.lake.parts import Path
from datahub_joins.lake.stores import Access, is_remote
from datahub_joins.records.tables import DataFile, Table

try:
    from deltalake import DeltaTable
except ImportError:
    raise MissingExtra("Reading Delta Lake", "delta") from None

_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "columnMapping"}


def _load(uri: str, access: Access, version: int | None = None) -> DeltaTable:
    options = None
    if is_remote(uri):
        from datahub_joins.lake.buckets import storage_options

        uri, options = storage_options(uri, access)
    return DeltaTable(uri, version, options)


def delta_table(name: str, uri: str, files: Sequence[DataFile], access: Access) -> Table:
    """The table's latest version, given every file in its folder."""
    log = _load(uri, access)
    stored = {file.uri[len(uri) + 1 :]: file for file in files}
    paths = sorted(pa.table(log.get_add_actions()).column("path").to_pylist()) if log.file_uris() else []
    live = [stored.get(unquote(path)) or stored.get(path) for path in paths]
    found = tuple(file for file in live if file)
    metadata = log.metadata()
    plain = (
        live
        and all(live)
        and metadata.configuration.get("delta.columnMapping.mode", "none") == "none"
        and _HARMLESS_FEATURES.issuperset(log.protocol().reader_features or ())
        and all(list(partition_values(uri, file)) == metadata.partition_columns for file in found)
    )
    if plain:
        return Table(name, uri, "delta", found)
    # A table without files counts as known from the catalog alone, so an empty one lists its log.
    found = found or tuple(file for path, file in stored.items() if path.startswith("_delta_log/"))
    return Table(name, uri, "delta", found, (("version", str(log.version())),))


class DeltaPart(ArrowPart):
    obstacle = "its rows depend on the Delta log"

    def __init__(self, uri: str, access: Access, version: int) -> None:
        self._log = _load(uri, access, version)
        if not hasattr(self._log, "scan"):
            raise UnreadableTable(
                "it is empty, or has deletion vectors or column mapping, which need a newer deltalake"
            )
        super().__init__(pa.schema(self._log.schema().to_arrow()))

    def record_batches(self, paths: Sequence[Path]) -> Iterator[pa.RecordBatch]:
        columns = list(dict.fromkeys(path[0] for path in paths))
        yield from pa.RecordBatchReader.from_stream(self._log.scan(columns=columns or None))
