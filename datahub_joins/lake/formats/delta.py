"""Delta Lake, through its log. Where the live files are all there is to it, they are read as Parquet."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from datahub_joins.errors import MissingExtra, UnreadableTable
from datahub_joins.lake.formats.columnar import ArrowPart, plain_type, schema_columns
from datahub_joins.lake.partitions import partition_values
from datahub_joins.lake.parts import TEXT, Path
from datahub_joins.records.tables import DataFile, Table
from datahub_joins.storage.access import Access, is_remote
from datahub_joins.storage.throttling import despite_throttling

try:
    from deltalake import DeltaTable
except ImportError:
    raise MissingExtra("Reading Delta Lake", "delta") from None

_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "columnMapping"}


def _load(uri: str, access: Access, version: int | None = None) -> DeltaTable:
    options = None
    if is_remote(uri):
        from datahub_joins.storage.buckets import storage_options

        uri, options = storage_options(uri, access)
    log = DeltaTable(uri, version, options)
    # Early releases of deltalake open a table of any version, and hide the features that they do not know.
    reader, features = log.protocol().min_reader_version, log.protocol().reader_features
    if reader > 3 or (reader == 3 and not features and not hasattr(log, "scan")):
        raise NotImplementedError
    return log


@despite_throttling
def delta_table(name: str, uri: str, files: Sequence[DataFile], access: Access) -> Table:
    """The table's latest version, given every file in its folder."""
    log = _load(uri, access)
    stored = {file.uri[len(uri) + 1 :]: file for file in files}
    added = pa.table(log.get_add_actions(flatten=True)) if log.file_uris() else pa.table({"path": []})
    paths = added.column("path").to_pylist()
    live = [stored.get(unquote(path)) or stored.get(path) for path in paths]
    found = tuple(file for file in live if file)
    plain = (
        live
        and all(live)
        and _files_suffice(log)
        and _folders_agree(log, added, [partition_values(uri, file) for file in found])
    )
    found = tuple(sorted(found, key=lambda file: file.uri))
    if plain:
        keys = log.metadata().partition_columns
        columns = schema_columns(field for field in _schema(log) if field.name not in keys)
        return Table(name, uri, "delta", found, logged_columns=columns)
    # A table without files counts as known from the catalog alone, so an empty one lists its log.
    found = found or tuple(file for path, file in stored.items() if path.startswith("_delta_log/"))
    return Table(name, uri, "delta", found, (("version", str(log.version())),))


def _schema(log: DeltaTable) -> pa.Schema:
    schema: Any = log.schema()
    return pa.schema(schema.to_arrow()) if hasattr(schema, "to_arrow") else schema.to_pyarrow()  # Before 1.0.


def _files_suffice(log: DeltaTable) -> bool:
    features = set(log.protocol().reader_features or ()) - _HARMLESS_FEATURES
    # Databricks turns deletion vectors on for every table, also those that have none.
    if features == {"deletionVectors"} and hasattr(log, "deletion_vectors"):
        features = features if any(batch.num_rows for batch in log.deletion_vectors()) else set()
    return not features and log.metadata().configuration.get("delta.columnMapping.mode", "none") == "none"


def _folders_agree(log: DeltaTable, added: pa.Table, folders: Sequence[dict[str, str | None]]) -> bool:
    """The log has the true partition values. Writers need not put them in the path, or escape them alike."""
    keys = log.metadata().partition_columns
    if any(list(values) != keys for values in folders):
        return False
    logged = {key: added.column(f"partition.{key}") for key in keys}
    return all(
        column.to_pylist() == [values[key] for values in folders]
        for key, column in logged.items()
        if plain_type(column.type) == TEXT
    )


class DeltaPart(ArrowPart):
    copy_reason = "its rows depend on the Delta log"

    def __init__(self, uri: str, access: Access, version: int) -> None:
        self._log = _load(uri, access, version)
        # DataHub's own delta-lake extra holds deltalake below 1.0, which has no scan().
        self._old = not hasattr(self._log, "scan")
        if self._old and not _files_suffice(self._log):
            raise UnreadableTable("it has deletion vectors or column mapping, which need a newer deltalake")
        super().__init__(_schema(self._log))

    def record_batches(self, paths: Sequence[Path]) -> Iterator[pa.RecordBatch]:
        columns = list(dict.fromkeys(path[0] for path in paths)) or None
        if self._old:
            yield from self._log.to_pyarrow_dataset().to_batches(columns)
        else:
            yield from pa.RecordBatchReader.from_stream(self._log.scan(columns=columns))
