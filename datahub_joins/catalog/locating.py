"""A recipe's tables, each with the URN that DataHub's own source for it gives."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath
from urllib.parse import quote_plus

from datahub.emitter.mce_builder import make_dataset_urn_with_platform_instance
from datahub.ingestion.source.data_lake_common.path_spec import SUPPORTED_COMPRESSIONS, PathSpec
from datahub.utilities.urns.urn_iter import lowercase_dataset_urn
from msgspec.structs import replace

from datahub_joins.catalog.config import LakeJoinsConfig
from datahub_joins.catalog.records import digest
from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake import Access, find_tables, list_files, table_at
from datahub_joins.lake.stores import absolute
from datahub_joins.records.tables import DataFile, Skipped, Table

_LONGEST_URN = 512
_PLATFORMS = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gcs", "gcs": "gcs", "file": "file"}


@dataclass(frozen=True)
class Located:
    table: Table
    urn: str
    sql_name: str = ""


@dataclass
class Survey:
    tables: list[Located] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    empty_roots: list[str] = field(default_factory=list)
    """Where a listing found no table at all."""


def _root(spec: PathSpec) -> str:
    """The folder or file that a spec names before its first wildcard."""
    fixed = re.split(r"[*{]", spec.include)[0]
    root = fixed if fixed == spec.include else os.path.dirname(fixed)
    if root.endswith(":"):
        raise JoinsError(
            f"The path spec {spec.include} has a wildcard in its bucket. Give each bucket a spec."
        )
    return absolute(root)


def roots(config: LakeJoinsConfig) -> list[str]:
    return [absolute(config.lake)] if config.lake else [_root(spec) for spec in config.path_specs]


def default_publisher(config: LakeJoinsConfig) -> str:
    """For a recipe without a pipeline_name: a name that its filters do not change."""
    places = sorted(set(roots(config)))
    naming = (config.platform_instance, config.env, [rule.model_dump() for rule in config.urn_mapping])
    return f"{PurePosixPath(places[0]).name}-{digest(places, naming)[:8]}"


def survey(config: LakeJoinsConfig, access: Access) -> Survey:
    """Every table of the recipe's lake, before `table_pattern`."""
    found = Survey()
    if config.lake:
        listing = find_tables(config.lake, access)
        found.skipped += listing.skipped
        found.empty_roots += [] if listing.tables else roots(config)
        catalogued = config.lake.startswith("iceberg://")
        datasets = [(table, *_lake_dataset(table, catalogued=catalogued)) for table in listing.tables]
    else:
        datasets = _by_path_specs(config, access, found)
    owners: dict[str, str] = {}
    for table, platform, name in datasets:
        located = _locate(config, table, platform, name)
        if len(quote_plus(located.urn)) > _LONGEST_URN:
            found.skipped.append(
                Skipped(table.name, f"its URN is longer than DataHub's {_LONGEST_URN} bytes")
            )
        elif owners.setdefault(located.urn, table.name) != table.name:
            found.skipped.append(Skipped(table.name, f"it has the same URN as {owners[located.urn]}"))
        else:
            found.tables.append(located)
    return found


def _storage_dataset(uri: str) -> tuple[str, str]:
    """The platform and dataset name in the `s3`, `gcs` and `abs` sources."""
    scheme, separator, path = uri.partition("://")
    if not separator:
        return "file", uri.strip("/")
    if scheme in _PLATFORMS:
        return _PLATFORMS[scheme], path.strip("/")
    host, _, rest = path.partition("/")
    # Azure's names begin with the container, which abfss:// has before an @ and https:// after the account.
    return "abs", (rest if scheme.startswith("http") else f"{host.partition('@')[0]}/{rest}").strip("/")


def _lake_dataset(table: Table, *, catalogued: bool = False) -> tuple[str, str]:
    platform, name = _storage_dataset(table.uri)
    if table.format == "delta":
        return "delta-lake", name
    if table.format == "iceberg":
        # A warehouse keeps `namespace.table` in `namespace/table` or `namespace.db/table`.
        *namespace, last = table.name.split("/") if catalogued else name.split("/")[-2:]
        return "iceberg", ".".join([*(part.removesuffix(".db") for part in namespace), last])
    return platform, "/".join([name, *(value for option, value in table.options if option == "sheet")])


def default_urn(table: Table) -> str:
    return make_dataset_urn_with_platform_instance(*_lake_dataset(table), None)


def _locate(config: LakeJoinsConfig, table: Table, platform: str, name: str) -> Located:
    for rule in config.urn_mapping:
        if match := re.fullmatch(rule.pattern, name):
            mapped = match.expand(rule.name).lower() if rule.lowercase else match.expand(rule.name)
            urn = make_dataset_urn_with_platform_instance(
                rule.platform, mapped, rule.platform_instance, rule.env
            )
            return Located(table, urn, mapped)
    urn = make_dataset_urn_with_platform_instance(platform, name, config.platform_instance, config.env)
    return Located(table, lowercase_dataset_urn(urn) if config.convert_urns_to_lowercase else urn)


def _by_path_specs(config: LakeJoinsConfig, access: Access, found: Survey) -> list[tuple[Table, str, str]]:
    specs = [spec for spec in config.path_specs if not spec.emit_folders_only]
    listings = {root: _files(root, access) for root in dict.fromkeys(map(_root, specs))}
    groups: dict[str, tuple[PathSpec, list[DataFile]]] = {}
    for spec in specs:
        matched = _group(spec, listings[_root(spec)])
        found.empty_roots += [] if matched else [_root(spec)]
        groups = {path: (spec, files) for path, files in matched.items()} | groups
    # A `{table}` in the file's name leaves a path that is neither the file nor a folder.
    uris = {
        path: absolute(path) if files[0].uri.startswith(f"{absolute(path)}/") else files[0].uri
        for path, (_, files) in groups.items()
    }
    names = _names(uris, groups, [_folder(spec) for spec in specs])
    under = _files_by_folder({file for files in listings.values() for file in files}, set(uris.values()))
    datasets = []
    for path, (spec, files) in sorted(groups.items()):
        try:
            table = _table(spec, uris[path], files, under.get(uris[path], files), access)
        except JoinsError as error:
            found.skipped.append(Skipped(names[path], str(error)))
        else:
            datasets.append((replace(table, name=names[path]), *_storage_dataset(path)))
    return datasets


def _table(spec: PathSpec, uri: str, allowed: list[DataFile], under: list[DataFile], access: Access) -> Table:
    """`under` also holds what the spec leaves out, such as the log that makes a folder a Delta table."""
    if uri == allowed[0].uri and len(allowed) > 1:
        raise UnreadableTable("several files match its {table}, and they are not in a folder of their own")
    named = PurePosixPath(allowed[0].uri).suffixes
    format_ = spec.resolve_format_extension(allowed[0].uri)
    assumed = None if format_ in map(str.lower, named) else format_.lstrip(".")
    keep = {file.uri for file in allowed}.__contains__
    return table_at(uri, access, format=assumed, keep_file=keep, files=under)


def _folder(spec: PathSpec) -> str:
    root = _root(spec)
    return os.path.dirname(root) if root == absolute(spec.include) else root


def _files(root: str, access: Access) -> list[DataFile]:
    try:
        return list_files(root, access)
    except JoinsError as error:
        if str(error).endswith("does not exist"):
            return []
        raise


def _group(spec: PathSpec, files: list[DataFile]) -> dict[str, list[DataFile]]:
    """The files that a spec allows, by table path. The stock source keeps a relative path relative."""
    relative = "://" not in spec.include and not os.path.isabs(spec.include)
    groups = defaultdict(list)
    for file in files:
        path = os.path.relpath(file.uri) if relative else file.uri
        if spec.allowed(path):
            groups[spec.extract_table_name_and_path(path)[1]].append(file)
    return groups


def _files_by_folder(files: set[DataFile], folders: set[str]) -> dict[str, list[DataFile]]:
    under = defaultdict(list)
    for file in sorted(files, key=lambda file: file.uri):
        folder = file.uri
        while folder := folder.rpartition("/")[0]:
            if folder in folders:
                under[folder].append(file)
    return under


def _names(
    uris: dict[str, str], groups: dict[str, tuple[PathSpec, list[DataFile]]], folders: list[str]
) -> dict[str, str]:
    """As the commands name tables: the path from the root, without the extension unless two would collide."""
    shared = takewhile(
        lambda steps: len(set(steps)) == 1, zip(*(f.split("/") for f in folders), strict=False)
    )
    root = "".join(f"{steps[0]}/" for steps in shared)
    whole = {path: uri.removeprefix(root) for path, uri in uris.items()}
    extension = re.compile(
        rf"(\.(csv|tsv|jsonl?|parquet|avro))?(\.({'|'.join(SUPPORTED_COMPRESSIONS)}))?$", re.I
    )
    short = {
        path: extension.sub("", name) if uris[path] == groups[path][1][0].uri else name
        for path, name in whole.items()
    }
    counts = Counter(short.values())
    return {path: name if counts[name] == 1 else whole[path] for path, name in short.items()}


def is_gone(uri: str, access: Access) -> bool:
    """Whether the store says that no data is there. A store that does not answer says no such thing."""
    try:
        files = _files(uri, access)
    except JoinsError:
        return False
    # A job that deletes a table's parts often leaves its `_SUCCESS` and checksums.
    return all(
        file.uri != uri and file.uri.rpartition("/")[2].startswith(("_SUCCESS", ".")) for file in files
    )
