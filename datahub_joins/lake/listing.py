"""Find the tables of a lake, and name them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake.grouping import Grouper
from datahub_joins.lake.path_patterns import FileName, is_hidden, without_partition_values
from datahub_joins.lake.read_errors import reading
from datahub_joins.lake.side_files import extension_of, is_side_json, may_describe
from datahub_joins.lake.sniffing import database_format, format_of_false_workbook, sniff_format
from datahub_joins.records.tables import DataFile, Listing, Skipped, Table
from datahub_joins.sources.interface import Wanted, all_wanted
from datahub_joins.storage.access import Access, absolute, is_remote
from datahub_joins.storage.extensions import DATABASE_EXTENSIONS, known_format, split_extension
from datahub_joins.storage.files import list_files
from datahub_joins.storage.latency import overlapped

# Any trace of a log counts. If the log cannot be read, its table is skipped, and not read as loose files.
_ICEBERG_LOG = r"metadata/(?:[^/]*\.metadata\.json(?:\.gz)?|version-hint\.text|snap-\d[^/]*\.avro)"
_LOG = re.compile(rf"(?:^|(?<=/))(?:_delta_log/[^/]+|{_ICEBERG_LOG})$")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_STORE_FILE = "store.sqlite"
_STORE_DATA = ("copies/", "counts/", "crosswalks/", "search-crosswalks/")


class _Candidate(NamedTuple):
    """A file, or files under one folder, that should be a table."""

    name: str
    full_name: str
    """For when another table has the same name."""
    uri: str
    format: str | None
    files: Sequence[DataFile]
    fault: str = ""


def find_tables(lake: str, access: Access = Access(), wanted: Wanted = all_wanted) -> Listing:
    """Every table under a folder or URI, or in `iceberg://CATALOG[/NAMESPACE]`.

    A table that is not `wanted` is left out unopened, unless another's name depends on it.
    """
    if str(lake).startswith("iceberg://"):
        from datahub_joins.lake.formats.iceberg import catalog_tables

        return catalog_tables(lake, access, wanted)
    root = absolute(lake)
    denied: list[str] = []
    files = list_files(root, access, denied=denied.append)
    denied = [path for path in denied if not is_hidden(path[len(root) :])]
    databases = list(_database_files(root, files, access, wanted))
    if databases and databases[0].uri == root:
        files = []
    candidates = list(_candidates(root, files, access, wanted))
    candidates += [each for each in databases if each.fault]
    namesakes = Counter(candidate.name for candidate in candidates)
    candidates = [
        each
        for each in candidates
        if each.uri == root
        or namesakes[each.name] > 1
        or wanted(f"{each.name}/" if each.format == "excel" else each.name)
    ]
    inside_tables = {path for path in denied for each in candidates if path.startswith(f"{each.uri}/")}
    opened = overlapped(lambda each: _opened(each, denied, access), candidates, remote=is_remote(root))
    found = list(chain(*opened))
    uses = Counter(short for short, _, _ in found)
    named = sorted(
        ((short if uses[short] == 1 else full, each) for short, full, each in found), key=itemgetter(0)
    )
    skipped = [Skipped(without_partition_values(name), each) for name, each in named if isinstance(each, str)]
    for path in denied:
        if path not in inside_tables:
            folder = without_partition_values(f"{path[len(root) + 1 :]}/")[:-1]
            skipped.append(Skipped(folder, "the folder cannot be listed"))
    readable = (replace(each, name=name) for name, each in named if isinstance(each, Table))
    stems = Counter(each.name for each in databases) + uses
    unopened = (
        Table(
            each.name if stems[each.name] == 1 else each.full_name, each.uri, each.format, tuple(each.files)
        )
        for each in databases
        if each.format
    )
    return Listing(tuple(readable), tuple(skipped), tuple(unopened))


def _opened(
    candidate: _Candidate, denied: Sequence[str], access: Access
) -> list[tuple[str, str, Table | str]]:
    """For each of its tables: a short name, a full one, and the table or its fault."""
    try:
        if any(path.startswith(f"{candidate.uri}/") for path in denied):
            raise UnreadableTable("one of its folders cannot be listed")
        if any(_NOT_UNICODE.search(file.uri) for file in candidate.files):
            raise UnreadableTable("its path is not valid UTF-8; rename it")
        if candidate.fault or not candidate.format:
            raise UnreadableTable(candidate.fault)
        tables = _tables(candidate.uri, candidate.format, candidate.files, access)
    except UnreadableTable as error:
        return [
            (_NOT_UNICODE.sub("?", candidate.name), _NOT_UNICODE.sub("?", candidate.full_name), str(error))
        ]
    sheets = [f"/{table.name}" if len(tables) > 1 else "" for table in tables]
    return [
        (candidate.name + sheet, candidate.full_name + sheet, table)
        for sheet, table in zip(sheets, tables, strict=True)
    ]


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
    with reading(wanted or split_extension(uri)[1] or "a known format"):
        # A log always decides: read without it, deleted rows would come back.
        if not (format := _log_format(uri, files)):
            if wanted in ("delta", "iceberg") and files:
                raise UnreadableTable(f"it has no {wanted} log")
            kept = [
                f for f in files if not is_hidden(f.uri[len(uri) :]) and (not keep_file or keep_file(f.uri))
            ]
            format, files = _data_files(uri, kept, access, wanted)
    tables = _tables(uri, format, files, access) if format else []
    if not tables:
        raise JoinsError(f"{uri} holds no data file of a known format, such as .csv, .parquet or .json")
    return replace(tables[0], name=name or split_extension(uri.rpartition("/")[2])[0])


def _candidates(root: str, files: Sequence[DataFile], access: Access, wanted: Wanted) -> Iterator[_Candidate]:
    above, _, own_name = root.rpartition("/")
    prefix = f"{above if len(files) == 1 and files[0].uri == root else root.rstrip('/')}/"
    by_path = {file.uri[len(prefix) :]: file for file in _outside_stores(files)}
    logged: dict[str, list[DataFile]] = {
        path[: log.start()]: [] for path in by_path if (log := _LOG.search(path))
    }
    loose = {}
    for path, file in by_path.items():
        folders = ("", *(path[: slash.end()] for slash in re.finditer("/", path))) if logged else ()
        if (owner := next((folder for folder in folders if folder in logged), None)) is not None:
            logged[owner].append(file)
        elif file.uri == root or not is_hidden(path):
            loose[path] = file
    for folder, inside in logged.items():
        if inside and not is_hidden(folder):
            name, uri = folder[:-1] or own_name, (prefix + folder)[:-1]
            yield _Candidate(name, name, uri, _log_format(uri, inside), inside)
    for group in Grouper(loose, access).groups(logged, wanted):
        members = [loose[path] for path in group.paths]
        if group.folder is None or members[0].uri == root:
            full, uri = group.paths[0], members[0].uri
            name = split_extension(full)[0]
        else:
            name = group.folder + group.title if group.title else group.folder[:-1] or own_name
            full = (
                f"{name}*.{group.format or extension_of(group.paths[0])}"
                if group.title or group.fault
                else name
            )
            uri = (prefix + group.folder)[:-1]
        yield _Candidate(name, full, uri, group.format, members, group.fault)


def _database_files(
    root: str, files: Sequence[DataFile], access: Access, wanted: Wanted
) -> Iterator[_Candidate]:
    """Those with a database's extension, and a root that is a file of no other format."""
    for file in _outside_stores(files):
        is_root = file.uri == root
        if not (file.uri.lower().endswith(DATABASE_EXTENSIONS) or (is_root and not split_extension(root)[1])):
            continue
        path = root.rpartition("/")[2] if is_root else file.uri[len(root) :].lstrip("/")
        name = path.rpartition(".")[0] or path
        if file.size and (is_root or (not is_hidden(path) and (wanted(f"{name}/") or wanted(f"{path}/")))):
            try:
                with reading("a database"):
                    format = database_format(file, access)
                if format:
                    yield _Candidate(name, path, file.uri, format, [file])
                elif path.lower().endswith(DATABASE_EXTENSIONS) and not path.lower().endswith(".db"):
                    raise UnreadableTable("it is damaged, encrypted, or neither SQLite nor DuckDB")
            except UnreadableTable as error:
                yield _Candidate(name, path, file.uri, None, [file], str(error))


def _outside_stores(files: Sequence[DataFile]) -> Sequence[DataFile]:
    """A store may be kept inside its lake, but the copies and crosswalks in it are no tables."""
    stores = [file.uri.removesuffix(_STORE_FILE) for file in files if file.uri.endswith(f"/{_STORE_FILE}")]
    own = tuple(store + inside for store in stores for inside in (_STORE_FILE, *_STORE_DATA))
    return [file for file in files if not file.uri.startswith(own)] if own else files


def _log_format(uri: str, files: Sequence[DataFile]) -> str | None:
    logs = {file.uri[len(uri) + 1] for file in files if _LOG.match(file.uri[len(uri) + 1 :])}
    return "delta" if "_" in logs else "iceberg" if logs else None


def _tables(uri: str, format: str, files: Sequence[DataFile], access: Access) -> list[Table]:
    """The table in a file or folder, not yet named; or a workbook's tables, named by their sheets."""
    if format == "excel":
        return _sheets(uri, tuple(files), access)
    with reading(format):
        if format == "delta":
            from datahub_joins.lake.formats.delta import delta_table

            return [delta_table("", uri, files, access)]
        if format == "iceberg":
            from datahub_joins.lake.formats.iceberg import iceberg_table

            return [iceberg_table("", uri, files, access)]
    return [Table("", uri, format, tuple(files))]


def _sheets(uri: str, files: tuple[DataFile, ...], access: Access) -> list[Table]:
    try:
        with reading("excel"):
            from datahub_joins.lake.formats.excel import table_sheets

            sheets = table_sheets(files[0], access)
    except UnreadableTable:
        with reading("excel"):
            format = format_of_false_workbook(files[0], access)
        if format is None:
            raise
        return [Table("", uri, format, files)]
    return [Table(sheet, uri, "excel", files, (("sheet", sheet),)) for sheet in sheets]


def _data_files(
    uri: str, files: Sequence[DataFile], access: Access, wanted: str | None
) -> tuple[str | None, Sequence[DataFile]]:
    """The format and the parts of a file or folder that the caller says is one table."""
    if len(files) == 1 and files[0].uri == uri:
        return wanted or split_extension(uri)[1] or sniff_format(files[0], access), files
    by_format = defaultdict(list)
    for file in files:
        stem, format = split_extension(file.uri.rpartition("/")[2])
        extension = extension_of(stem)
        may_hold_rows = not extension or (extension in ("txt", "dat") and FileName.of(stem).is_generated)
        if format or (file.size and may_hold_rows and not stem.isupper()):
            by_format[format].append(file)
    # Only a file that is named as a schema or a manifest is opened, since a part may hold a single record.
    for format in ("json", None):
        by_format[format] = [
            f for f in by_format[format] if not (may_describe(f) and is_side_json(f, access))
        ]
    if bare := by_format.pop(None):
        if format := wanted or sniff_format(bare[0], access):
            by_format[format] += bare
        elif not any(by_format.values()) and FileName.of(bare[0].uri).is_generated:
            raise UnreadableTable("its files have no extension; name their format in a path spec")
    formats = [wanted] if by_format[wanted] else sorted(str(each) for each in by_format if by_format[each])
    if len(formats) > 1:
        raise UnreadableTable(f"it mixes {' and '.join(map(str, formats))} files; choose one in a path spec")
    return (formats[0], sorted(by_format[formats[0]], key=lambda file: file.uri)) if formats else (None, [])
