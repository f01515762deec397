"""Find the tables of a lake, and name them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake.file_names import ICEBERG_METADATA, known_format, sniff_format, split_extension
from datahub_joins.lake.read_errors import reading
from datahub_joins.records.tables import DataFile, Listing, Skipped, Table
from datahub_joins.storage.access import Access, absolute, list_files, open_file

_LOG = re.compile(rf"(?:^|(?<=/))(?:_delta_log/\d[^/]*|{ICEBERG_METADATA.pattern})$")
_PART = re.compile(r"part-(?:[rm]-)?(?:\d|[0-9a-f]{8}).*|\d{6}_\d+(?:\..*)?")
_PARTITION = re.compile(r"(?:^|(?<=/))[^=/]+=[^/]*/")
_HIDDEN = re.compile(r"(?:^|/)(?:\.|~\$|_[^/=]*(?:/|$)|_[^/]*$|node_modules/)|_\$folder\$$")
_NOT_DATA = re.compile(r"(?:package|package-lock|datapackage|composer|manifest|.*schema|.*metadata)\.json")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_STORE_FILE = "store.sqlite"
_STORE_DATA = ("copies/", "counts/", "crosswalks/", "search-crosswalks/")
_SMALL_JSON = 256 * 1024


class _Candidate(NamedTuple):
    """A file or a folder that may be a table."""

    path: str
    """From the lake's root."""
    uri: str
    files: Sequence[DataFile]

    @property
    def is_file(self) -> bool:
        return self.files[0].uri == self.uri


def find_tables(lake: str, access: Access = Access()) -> Listing:
    """Every table under a folder or URI, or in `iceberg://CATALOG[/NAMESPACE]`."""
    if str(lake).startswith("iceberg://"):
        from datahub_joins.lake.formats.iceberg import catalog_tables

        return catalog_tables(lake, access)
    root = absolute(lake)
    denied: list[str] = []
    files = list_files(root, access, denied=denied.append)
    denied = [path for path in denied if not _HIDDEN.search(path[len(root) :])]
    inside_tables: set[str] = set()
    found: list[tuple[str, str, Table | Skipped]] = []
    for candidate in _candidates(root, files):
        stem = split_extension(candidate.path)[0] if candidate.is_file else candidate.path
        try:
            if closed := {path for path in denied if path.startswith(f"{candidate.uri}/")}:
                inside_tables |= closed
                raise UnreadableTable("one of its folders cannot be listed")
            if any(_NOT_UNICODE.search(file.uri) for file in candidate.files):
                raise UnreadableTable("its path is not valid UTF-8; rename it")
            tables = [] if _is_stray(candidate, access) else _tables(candidate.uri, candidate.files, access)
        except UnreadableTable as error:
            short, full = (_NOT_UNICODE.sub("?", name) for name in (stem, candidate.path))
            found.append((short, full, Skipped("", str(error))))
            continue
        for table in tables:
            sheet = f"/{table.name}" if len(tables) > 1 else ""
            found.append((stem + sheet, candidate.path + sheet, table))
    uses = Counter(short for short, _, _ in found)
    named = sorted(
        ((short if uses[short] == 1 else full, each) for short, full, each in found), key=itemgetter(0)
    )
    return Listing(
        tuple(replace(each, name=name) for name, each in named if isinstance(each, Table)),
        (
            *(Skipped(name, each.cause) for name, each in named if isinstance(each, Skipped)),
            *(
                Skipped(path[len(root) + 1 :], "the folder cannot be listed")
                for path in denied
                if path not in inside_tables
            ),
        ),
    )


def table_at(
    uri: str,
    access: Access = Access(),
    *,
    name: str | None = None,
    format: str | None = None,
    keep_file: Callable[[str], bool] | None = None,
    files: Sequence[DataFile] | None = None,
) -> Table:
    """One file or folder as one table; of a workbook, the first sheet that holds a table.

    `format` is for files whose extension does not tell, and chooses among the formats in a folder.
    `keep_file` is given each file's URI. `files` saves listing the folder again.
    """
    uri = absolute(uri)
    files = list_files(uri, access) if files is None else files
    wanted = known_format(format) if format else None
    tables = _tables(uri, files, access, wanted, keep_file) if files else []
    if not tables:
        raise JoinsError(f"{uri} holds no data file of a known format, such as .csv, .parquet or .json")
    return replace(tables[0], name=name or split_extension(uri.rpartition("/")[2])[0])


def _candidates(root: str, files: Sequence[DataFile]) -> Iterator[_Candidate]:
    own_name = root.rpartition("/")[2]
    if len(files) == 1 and files[0].uri == root:
        yield _Candidate(own_name, root, files)
        return
    prefix = f"{root.rstrip('/')}/"
    files = _outside_stores(files)
    paths = [file.uri[len(prefix) :] for file in files]
    logged = {path[: log.start()] for path in paths if (log := _LOG.search(path))}
    parted = {path[: path.rfind("/") + 1] for path in paths if _PART.fullmatch(path.rpartition("/")[2])}
    # The lake's root is left out: a file there is a table, even if someone put partitions beside it.
    partitioned = {
        (folder, split_extension(path)[1])
        for path in paths
        if (folder := _above_partitions(path)) and not _HIDDEN.search(path)
    }
    members = defaultdict(list)
    for path, file in zip(paths, files, strict=True):
        above = ("", *(path[: slash.end()] for slash in re.finditer("/", path)))
        owner = next((folder for folder in above if folder in logged), None)
        if owner is None and not _HIDDEN.search(path):
            owner = _above_partitions(path)
            if owner is None and (
                above[-1] in parted or (above[-1], split_extension(path)[1]) in partitioned
            ):
                owner = above[-1]
        if owner is not None and not _HIDDEN.search(owner):
            members[owner].append(file)
        elif not _HIDDEN.search(path) and split_extension(path)[1]:
            yield _Candidate(path, file.uri, [file])
    for folder, inside in members.items():
        yield _Candidate(folder[:-1] or own_name, (prefix + folder)[:-1], inside)


def _above_partitions(path: str) -> str | None:
    """The folder that holds the path's first `key=value` folder."""
    partition = _PARTITION.search(path) if "=" in path else None
    return path[: partition.start()] if partition else None


def _outside_stores(files: Sequence[DataFile]) -> Sequence[DataFile]:
    """A store may be kept inside its lake, but the copies and crosswalks in it are no tables."""
    stores = [file.uri.removesuffix(_STORE_FILE) for file in files if file.uri.endswith(f"/{_STORE_FILE}")]
    own = tuple(store + inside for store in stores for inside in _STORE_DATA)
    return [file for file in files if not file.uri.startswith(own)] if own else files


def _is_stray(candidate: _Candidate, access: Access) -> bool:
    """Whether a JSON file is settings or a description, not rows."""
    file = candidate.files[0]
    if not candidate.is_file or not file.uri.lower().endswith(".json"):
        return False
    if _NOT_DATA.fullmatch(file.uri.rpartition("/")[2].lower()):
        return True
    if file.size > _SMALL_JSON:
        return False
    from datahub_joins.lake.formats.json_records import wrapped_rows

    with reading("json"), open_file(file, access) as stream:
        try:
            document = json.loads(stream.read())
        except (ValueError, RecursionError):
            return False  # JSON Lines, or a fault that the reader will name.
    if isinstance(document, dict):
        return wrapped_rows(document) is None
    return not (isinstance(document, list) and any(isinstance(item, dict) for item in document))


def _log_format(uri: str, files: Sequence[DataFile]) -> str | None:
    logs = {file.uri[len(uri) + 1] for file in files if _LOG.match(file.uri[len(uri) + 1 :])}
    return "delta" if "_" in logs else "iceberg" if logs else None


def _tables(
    uri: str,
    files: Sequence[DataFile],
    access: Access,
    wanted: str | None = None,
    keep_file: Callable[[str], bool] | None = None,
) -> list[Table]:
    """The table in a file or folder, not yet named; or a workbook's tables, named by their sheets."""
    # A log always decides: read without it, deleted rows would come back.
    format = _log_format(uri, files)
    with reading(format or wanted or split_extension(uri)[1] or "a known format"):
        if format == "delta":
            from datahub_joins.lake.formats.delta import delta_table

            return [delta_table("", uri, files, access)]
        if format == "iceberg":
            from datahub_joins.lake.formats.iceberg import iceberg_table

            return [iceberg_table("", uri, files, access)]
        if wanted in ("delta", "iceberg"):
            raise UnreadableTable(f"it has no {wanted} log")
        kept = [
            f for f in files if not _HIDDEN.search(f.uri[len(uri) :]) and (not keep_file or keep_file(f.uri))
        ]
        format, data = _data_files(uri, kept, access, wanted)
        if format is None:
            return []
        if format != "excel":
            return [Table("", uri, format, data)]
        from datahub_joins.lake.formats.excel import table_sheets

        return [
            Table(sheet, uri, format, data, (("sheet", sheet),)) for sheet in table_sheets(data[0], access)
        ]


def _data_files(
    uri: str, files: Sequence[DataFile], access: Access, wanted: str | None
) -> tuple[str | None, tuple[DataFile, ...]]:
    if len(files) == 1 and files[0].uri == uri:
        return wanted or split_extension(uri)[1] or sniff_format(files[0], access), tuple(files)
    by_format = defaultdict(list)
    for file in files:
        name = file.uri.rpartition("/")[2]
        stem, format = split_extension(name)
        if (format and not _NOT_DATA.fullmatch(name)) or (
            file.size and "." not in stem and not stem.isupper()
        ):
            by_format[format].append(file)
    if bare := by_format.pop(None, None):
        if format := wanted or sniff_format(bare[0], access):
            by_format[format] += bare
        elif not by_format and any(_PART.fullmatch(file.uri.rpartition("/")[2]) for file in bare):
            raise UnreadableTable("its files have no extension; name their format in a path spec")
    if wanted in by_format:
        by_format = defaultdict(list, {wanted: by_format[wanted]})
    if len(by_format) > 1:
        raise UnreadableTable(
            f"it mixes {' and '.join(sorted(map(str, by_format)))} files; choose one in a path spec"
        )
    format, data = next(iter(by_format.items()), (None, []))
    return format, tuple(sorted(data, key=lambda file: file.uri))
