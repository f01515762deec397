"""Iceberg, through its metadata or a catalog. Where the live files are enough, they are read as Parquet."""

import gzip
import io
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from datahub_joins.errors import JoinsError, MissingExtra, UnreadableTable
from datahub_joins.lake.formats.columnar import ArrowPart, ParquetPart, schema_columns
from datahub_joins.lake.partitions import ICEBERG_METADATA
from datahub_joins.lake.parts import TEXT, Path
from datahub_joins.lake.read_errors import reading
from datahub_joins.records.tables import DataFile, Listing, Skipped, Table
from datahub_joins.sources.interface import Wanted
from datahub_joins.storage.access import Access, absolute, is_remote
from datahub_joins.storage.downloads import read_once
from datahub_joins.storage.files import list_files, open_file
from datahub_joins.storage.latency import overlapped

try:
    from pyiceberg.catalog import load_catalog
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io import FileIO, InputFile
    from pyiceberg.manifest import DataFileContent, FileFormat, ManifestContent, ManifestEntry
    from pyiceberg.schema import Schema, index_by_id, index_name_by_id
    from pyiceberg.serializers import FromByteStream
    from pyiceberg.table import StaticTable
    from pyiceberg.transforms import IdentityTransform
    from pyiceberg.types import UUIDType
except ImportError:
    raise MissingExtra("Reading Iceberg", "iceberg") from None


class _Input(InputFile):
    def __init__(self, location: str, access: Access, listed: DataFile | None) -> None:
        super().__init__(location)
        self._access, self._listed = access, listed

    def __len__(self) -> int:
        return list_files(self.location, self._access)[0].size

    def exists(self) -> bool:
        return bool(list_files(self.location, self._access))

    def open(self, seekable: bool = True) -> Any:
        if not is_remote(self.location):
            return open(self.location, "rb")
        if self._listed:
            return open_file(self._listed, self._access)
        return io.BytesIO(read_once(self.location, self._access))


class _Files(FileIO):
    """Gives pyiceberg our stores, and follows a table that was moved from where its metadata says it is."""

    def __init__(self, root: str, access: Access, data: Sequence[DataFile]) -> None:
        super().__init__()
        self._data = {file.uri: file for file in data}
        self._root, self._access = root, access
        self.written_at = root

    def uri(self, location: str) -> str:
        uri = absolute(location)
        return self._root + uri[len(self.written_at) :] if uri.startswith(f"{self.written_at}/") else uri

    def new_input(self, location: str) -> InputFile:
        uri = self.uri(location)
        return _Input(uri, self._access, self._data.get(uri))

    def new_output(self, location: str) -> Any:
        raise PermissionError("the lake is only read")

    def delete(self, location: Any) -> None:
        raise PermissionError("the lake is only read")


def _load(
    root: str, metadata_uri: str, access: Access, data: Sequence[DataFile] = ()
) -> tuple[StaticTable, _Files]:
    files = _Files(root, access, data)
    with files.new_input(metadata_uri).open() as stream:
        content = stream.read()
    # Writers name compressed metadata in two ways, of which pyiceberg knows one.
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    metadata = FromByteStream.table_metadata(io.BytesIO(content))
    files.written_at = absolute(metadata.location)
    return StaticTable(("lake", "table"), metadata, metadata_uri, files, NoopCatalog("lake")), files


def iceberg_table(
    name: str, uri: str, files: Sequence[DataFile], access: Access, metadata: str = ""
) -> Table:
    """The table's current snapshot, given every file in its folder."""
    stored = {file.uri: file for file in files}
    metadata = metadata or _current_metadata(uri, stored, access)
    table, table_files = _load(uri, metadata, access)
    snapshot = table.current_snapshot()
    manifests = snapshot.manifests(table_files) if snapshot else []
    read = overlapped(lambda each: each.fetch_manifest_entry(table_files), manifests, remote=is_remote(uri))
    listed = [entry for entries in read for entry in entries]
    listed.sort(key=lambda entry: table_files.uri(entry.data_file.file_path))
    entries = [entry.data_file for entry in listed]
    if any(entry.content == DataFileContent.EQUALITY_DELETES for entry in entries):
        raise UnreadableTable(
            "it has equality deletes, which pyiceberg cannot apply; compact the table first"
        )
    uris = [table_files.uri(entry.file_path) for entry in entries]
    try:
        live = tuple(stored.get(each) or list_files(each, access)[0] for each in uris)
    except JoinsError:
        raise UnreadableTable("a data file that its metadata names is missing or out of reach") from None
    current = index_name_by_id(table.schema()).items()
    plain = (
        live
        and all(
            entry.file_format == FileFormat.PARQUET and entry.content == DataFileContent.DATA
            for entry in entries
        )
        and not any(each.content == ManifestContent.DELETES and each.has_added_files() for each in manifests)
        and all(index_name_by_id(schema).items() <= current for schema in table.schemas().values())
        and table.name_mapping() is None
        # Writers respell other names in the files, and a default value is in no file at all.
        and all(re.fullmatch(r"[A-Za-z_][\w.]*", column, re.ASCII) for _, column in current)
        and all(field.initial_default is None for field in index_by_id(table.schema()).values())
        and _files_hold_columns(table, listed, live, access)
    )
    if plain:
        return Table(name, uri, "iceberg", live, logged_columns=schema_columns(table.schema().as_arrow()))
    # A table without files counts as known from the catalog alone, so an empty one lists its metadata.
    return Table(name, uri, "iceberg", live or tuple(list_files(metadata, access)), (("metadata", metadata),))


def _files_hold_columns(
    table: StaticTable, entries: Sequence[ManifestEntry], files: Sequence[DataFile], access: Access
) -> bool:
    """A file may leave an identity partition column to the metadata, or store a UUID as bare bytes."""
    names = index_name_by_id(table.schema())
    uuids = {names[n] for n, field in index_by_id(table.schema()).items() if field.field_type == UUIDType()}
    partitions = {
        names.get(field.source_id)
        for spec in table.specs().values()
        for field in spec.fields
        if isinstance(field.transform, IdentityTransform)
    }
    if not (uuids or partitions):
        return True
    # One footer stands for all the files that one commit added with statistics on the same columns.
    samples = {
        (entry.snapshot_id, frozenset(entry.data_file.value_counts or ())): file
        for entry, file in zip(entries, files, strict=True)
    }
    for file in samples.values():
        held = {field.name: field.type for field in ParquetPart(file, access).fields}
        if not partitions <= held.keys() or any(held.get(name, TEXT) != TEXT for name in uuids):
            return False
    return True


def _current_metadata(uri: str, stored: dict[str, DataFile], access: Access) -> str:
    numbered = {
        (int(match[1]), file.version, path)
        for path, file in stored.items()
        if (match := ICEBERG_METADATA.fullmatch(path[len(uri) + 1 :]))
    }
    if hint := stored.get(f"{uri}/metadata/version-hint.text"):
        with open_file(hint, access) as stream:
            wanted = stream.read(200).decode().strip()
        numbered = {each for each in numbered if str(each[0]) == wanted} or numbered
    if not numbered:
        raise UnreadableTable("it has no Iceberg metadata")
    return max(numbered)[2]


def catalog_tables(lake: str, access: Access, wanted: Wanted) -> Listing:
    """The tables of `iceberg://CATALOG[/NAMESPACE]`."""
    name, *namespace = lake.removeprefix("iceberg://").strip("/").split("/")
    try:
        catalog = load_catalog(name, **access.options.get("iceberg", {}).get(name, {}))
        spaces = [tuple(namespace)] if namespace else catalog.list_namespaces()
        for space in spaces:  # Grows as it goes.
            spaces += [inner for inner in catalog.list_namespaces(space) if inner not in spaces]
        identifiers = sorted(identifier for space in spaces for identifier in catalog.list_tables(space))
    except Exception as error:
        cause = f"({type(error).__name__}); check its name, its namespace and its properties"
        raise JoinsError(f"The Iceberg catalog {name} cannot be listed {cause}") from None
    loading = threading.Lock()  # A catalog's client need not be thread-safe.

    def opened(identifier: tuple[str, ...]) -> Table | Skipped:
        try:
            with reading("iceberg"):
                with loading:
                    entry = catalog.load_table(identifier)
                uri, metadata = absolute(entry.location()), absolute(entry.metadata_location)
                return iceberg_table("/".join(identifier), uri, list_files(uri, access), access, metadata)
        except UnreadableTable as error:
            return Skipped("/".join(identifier), str(error))

    found = overlapped(opened, [each for each in identifiers if wanted("/".join(each))], remote=True)
    return Listing(
        tuple(each for each in found if isinstance(each, Table)),
        tuple(each for each in found if isinstance(each, Skipped)),
    )


class IcebergPart(ArrowPart):
    copy_reason = "its rows depend on the Iceberg metadata"

    def __init__(self, table: Table, access: Access, metadata: str) -> None:
        self._table, _ = _load(table.uri, metadata, access, table.files)
        super().__init__(self._table.schema().as_arrow())

    def record_batches(self, paths: Sequence[Path]) -> Iterator[pa.RecordBatch]:
        from pyiceberg.io.pyarrow import ArrowScan

        scan = self._table.scan(selected_fields=tuple(dict.fromkeys(path[0] for path in paths)) or ("*",))
        # pyiceberg fills a column from the partition's value only if the column is optional.
        columns = Schema(
            *(field.model_copy(update={"required": False}) for field in scan.projection().fields)
        )
        arrow = ArrowScan(self._table.metadata, self._table.io, columns, scan.row_filter)
        for task in scan.plan_files():  # Given them all, pyiceberg holds many files in memory at once.
            yield from arrow.to_record_batches([task])
